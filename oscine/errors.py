"""The one kind of error that users are meant to read."""

import difflib
from collections.abc import Iterable


class OscineError(Exception):
    """A mistake or fault whose message names the cause and the remedy.

    The command prints the message alone, with no traceback.
    """


class WorkerKilled(OscineError):
    """The job was stopped from outside, and can be resumed."""


def did_you_mean(typed: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, naming the closest choice; empty if none is close."""
    closest = difflib.get_close_matches(typed.lower(), list(choices), n=1)
    return f" Did you mean '{closest[0]}'?" if closest else ""
