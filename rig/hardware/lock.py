"""One process at a time. The kernel drops these locks when their holder dies, however it dies."""

import errno
import fcntl
import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from oscine.errors import OscineError


class InUse(OscineError):
    """Another process holds the lock."""


@contextmanager
def exclusive(path: Path, what: str) -> Iterator[None]:
    """Lock an existing folder or file, which needs no write access. `what` names it in errors."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InUse(f"Another process is using {what}. Stop it first.") from error
        yield
    finally:
        os.close(descriptor)


@contextmanager
def exclusive_hardware(parts: Iterable[str]) -> Iterator[None]:
    """Hold named parts against every user and every panel file on this machine.

    Each lock is a name in Linux's abstract socket space, which needs no file and no permission.
    Nothing listens on it.
    """
    with ExitStack() as held:
        for part in parts:
            name = held.enter_context(socket.socket(socket.AF_UNIX))
            try:
                name.bind(f"\0oscine {part}")
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                raise InUse(
                    f"Another Oscine process is driving this panel (it holds {part}). Stop it "
                    "first; to find its service, run: systemctl list-units 'oscine-*'"
                ) from error
        yield
