"""A box's status in a terminal: printed once, or kept up to date while it runs."""

import math
from collections.abc import Callable
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from rig.box.loop import Done, Loop
from rig.control.status import is_go_nogo

REFRESH_S = 1.0


def render(status: dict[str, Any]) -> Group:
    """Everything is `Text`, so that nothing a person typed is read as markup."""
    kind = " (simulated)" if status["simulated"] else ""
    title = Text.assemble((f"{status['bird']}{kind}", "bold"), f": {status['mode']}")
    if status["paused"] and status["mode"] != "paused":
        title.append(", paused")
    if status["phase"]:
        title.append(f" ({status['phase']})")
    if status["time"] and not status["running"]:
        title.append(f", as of {_when(status['time'])}")
    facts = Table.grid(padding=(0, 2))
    for name, fact in _facts(status).items():
        facts.add_row(Text(name, "dim"), Text(fact))
    alerts = [
        Text(f"ALERT {alert['key']}: {alert['message']}", "" if alert["acknowledged"] else "red")
        for alert in status["alerts"]
    ]
    if status["alerts_failing"]:
        alerts.append(Text(status["alerts_failing"], "red"))
    recent = [Text(line, "dim") for line in status["recent"]] if status["running"] else []
    return Group(title, facts, *alerts, *recent)


def print_status(status: dict[str, Any]) -> None:
    Console().print(render(status))


class LiveView:
    """Draws in a thread of its own, so that a stalled terminal never stalls the box."""

    def __init__(self) -> None:
        self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
        self._shown: dict[str, Any] = {}

    def __enter__(self) -> "LiveView":
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def follow(self, loop: Loop, read_status: Callable[[], dict[str, Any]]) -> None:
        def look() -> None:
            status = read_status() | {"time": None}
            if status == self._shown:
                loop.call_later(REFRESH_S, look)
            else:
                self._shown = status
                loop.in_background("terminal", self._draw, look_again)

        def look_again(drawing: Done[None]) -> None:
            if drawing.exception() is None:  # A terminal that was closed stays closed.
                loop.call_later(REFRESH_S, look)

        loop.call_later(0, look)

    def _draw(self) -> None:
        self._live.update(render(self._shown), refresh=True)


def _facts(status: dict[str, Any]) -> dict[str, str]:
    study, today = status["study"], status["today"]
    facts = {}
    if "stage" in study:
        place = f"{study['stage_number']} of {study['stage_count']}"
        ending = ", finished" if study["finished"] else ""
        facts["Stage"] = f"{study['stage']} ({place}{ending}) {study['schedule']}"
        facts["Progress"] = study["progress"]
        facts["Trials"] = f"{study['trials']}"
        if study["accuracy"] is not None:
            facts["Trials"] += f", lately {study['accuracy']:.0%} correct"
        if study["bias"] is not None:
            towards = "go" if is_go_nogo(study) else "to the right"
            facts["Trials"] += f" and {study['bias']:.0%} {towards}"
    if today["date"]:
        correct = "" if today["accuracy"] is None else f", {today['accuracy']:.0%} correct"
        facts["Today"] = f"{today['trials']} trials{correct} ({today['date']})"
        facts["Food today"] = (
            f"{today['earned_food_s']:.0f} s earned and {today['free_food_s']:.0f} s free; "
            f"the minimum is {today['daily_food_s']:g} s"
        )
    if to_come_s := status.get("food_by_hand_s"):  # A box not restarted since 0.1 does not say.
        facts["Food by hand"] = f"{math.ceil(to_come_s)} s still to come"
    facts["Last peck"] = _when(status["last_peck"])
    weight = status["weight_g"]
    facts["Weight"] = f"{weight:g} g at {_when(status['weighed'])}" if weight else "never logged"
    facts["Checked"] = (
        f"food {_when(status['food_checked'])}, water {_when(status['water_checked'])}"
    )
    return {name: fact for name, fact in facts.items() if fact}


def _when(iso_time: str | None) -> str:
    return iso_time[:16].replace("T", " ") if iso_time else "never"
