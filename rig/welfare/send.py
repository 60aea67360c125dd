"""A message is sent through a process of its own, and counts as sent if anybody took all of it.

Only that process reads the addresses, so passwords reach neither the records nor the logs. An
address that has not answered within 90 s has failed. Lines of the file never wait for each other,
but recipients within one URL do. A message that is too long for a service goes in pieces, unless
its URL sets `overflow` to `truncate` or `attach`.

If a message reached nobody, the box tries again every 5 minutes. If it reached only some, it is not
sent again, and the notice `address` names the lines at fault. That notice is sent again only if
those lines change, and clears with the next alert that reaches everyone.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from oscine.errors import OscineError
from rig.welfare.send_process import Outcome

TIMEOUT_S = 90.0

Send = Callable[[str, str], str | None]
"""Delivers a title and a body, or raises. If it left somebody out, it says whom."""


class AlertFailed(OscineError):
    """No destination took the alert."""


_REPORT = re.compile(rf"^(\d+) (\d+) ({'|'.join(Outcome)})$", re.MULTILINE)
_FAULTS = {
    Outcome.MALFORMED: "is not an apprise URL",
    Outcome.NOBODY: "refused it or did not answer",
    Outcome.SOME: "reached only some of its recipients",
}


def send_alert(urls_file: Path, title: str, body: str) -> str | None:
    """Send to every address in the file. It counts as sent if any one recipient has it whole.

    Gives None if all have, and otherwise a sentence that names the lines at fault.
    """
    outcomes = _run_send_process(urls_file, title=title, body=body)
    faults = "; ".join(
        f"line {line} {_FAULTS[outcome]}" for line, outcome in outcomes if outcome in _FAULTS
    )
    if not any(outcome in (Outcome.SOME, Outcome.EVERYONE) for _, outcome in outcomes):
        raise _failed(f"no address in {urls_file} took it ({faults}). Check them and the network")
    return f"A message did not reach everyone. In {urls_file}, {faults}." if faults else None


def check_addresses(urls_file: Path) -> None:
    """Refuse a file with no address or a malformed one. Nothing is sent."""
    for line, outcome in _run_send_process(urls_file):
        if outcome is Outcome.MALFORMED:
            raise _failed(f"line {line} of {urls_file} {_FAULTS[outcome]}")


def _run_send_process(urls_file: Path, **message: str) -> list[tuple[int, Outcome]]:
    """The last word on each address, with its line in the file."""
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", "rig.welfare.send_process"],
            input=json.dumps({"urls_file": str(urls_file), **message}).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=TIMEOUT_S,
        )
        printed, finished = process.stdout, process.returncode == 0
    except subprocess.TimeoutExpired as hang:
        printed, finished = hang.stdout or b"", False
    reports = _REPORT.findall(printed.decode(errors="replace"))
    if not finished and not (reports and message):
        raise _failed(f"{urls_file} could not be used. It must be readable, and UTF-8 text")
    if not reports:
        raise _failed(f"there is no address in {urls_file}. Put apprise URLs there, one a line")
    last = {(line, place): (int(line), Outcome(word)) for line, place, word in reports}
    return list(dict.fromkeys(last.values()))


def _failed(cause: str) -> AlertFailed:
    return AlertFailed(f"Alerts cannot be sent: {cause}.")
