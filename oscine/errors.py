"""The one kind of error that users are meant to read."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class OscineError(ValueError):
    """A mistake or fault whose message names the cause and the remedy.

    The message names an argument in backticks, as `group_by` or `overwrite=True`. The command
    prints it alone, with no traceback, and with the flag in the argument's place.
    """


class MissingFile(FileNotFoundError, OscineError):  # In the other order, Dask cannot unpickle it.
    """A file or folder that was named is not there."""


class WorkerKilled(OscineError):
    """The job was stopped from outside, and can be resumed."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Add the file's name to errors from functions that see only its contents."""
    try:
        yield
    except OscineError as error:
        if str(path) in str(error):
            raise
        raise OscineError(f"{path}: {error}") from error


def refuse_if_all_failed(failed: Sequence[str], total: int) -> None:
    if len(failed) == total:
        raise OscineError("\n".join(dict.fromkeys(failed)))


def did_you_mean(typed: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, naming the closest choice; empty if none is close."""
    closest = difflib.get_close_matches(typed.lower(), list(choices), n=1)
    return f" Did you mean '{closest[0]}'?" if closest else ""


def is_huge(value: object, bits: int = 63) -> bool:
    """Whether it is, or lists, a whole number that no array or database could hold."""
    if isinstance(value, list | tuple):
        return any(is_huge(each, bits) for each in value)
    return isinstance(value, int) and value.bit_length() > bits
