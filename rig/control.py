"""People's commands to a bird's box, whether it is running or not."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oscine.files import PathLike
from oscine.settings import parse_settings
from rig.commands import Command, Kind
from rig.hardware.lock import exclusive
from rig.inbox import NotRunning, ask
from rig.notify import AlertFailed, message_of, send_alert
from rig.records import Batch, event_row, read_state, store
from rig.settings import ExperimentFile, last_good_experiment
from rig.welfare import Care

NEEDS_A_RUNNING_BOX = ("feed", "reload", "status")


def send_command(
    folder: PathLike, kind: Kind, *, amount: float = 0.0, text: str = "", by: str = ""
) -> str:
    """Gives the reply. A stopped box has the command recorded, and obeys it when it starts."""
    folder = Path(folder)
    fields = {"kind": kind, "amount": amount, "text": text, "by": by}
    command = parse_settings(fields, Command, "The command")
    try:
        return str(ask(folder, command))
    except NotRunning:
        if kind in NEEDS_A_RUNNING_BOX:
            raise
    settings = last_good_experiment(folder)
    with exclusive(folder, str(folder)), _stored_care(folder, settings) as care:
        return care.obey(command)


def report_dead_box(folder: Path, settings: ExperimentFile, problem: Exception) -> None:
    """Tell the lab that a box cannot start. A service tries again and again, but sends no flood."""
    with _stored_care(folder, settings) as care:
        message = f"The box cannot start, so the bird has no light or food. {problem}"
        care.alerts.track("cannot_start", message, "urgent")
        if due := care.alerts.due():
            try:
                send_alert(settings.urls_path(folder), *message_of(settings.bird, due))
            except AlertFailed as failure:
                problem.add_note(str(failure))
            else:
                care.alerts.mark_sent(due)


@contextmanager
def _stored_care(folder: Path, settings: ExperimentFile) -> Iterator[Care]:
    """The caller holds the folder's lock."""
    state, batch = read_state(folder), Batch()
    box = json.loads(state.get("box", "{}"))
    wall_s = box["time"] if state.get("kind") == "simulated" and box else time.time()

    def log(kind: str, message: str, **details: Any) -> None:
        batch.events.append(event_row(wall_s, kind, message, **details))

    care = Care(settings.welfare, state.get("care"), lambda: wall_s, log)
    yield care
    batch.state["care"] = care.saved()
    if batch.events or batch.state["care"] != state.get("care"):
        store(folder, batch)
