"""What commands print. Standard output holds the result; all else goes to standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from oscine.files import json_text, readable

LOG_EVERY_S = 30

_ARGUMENT = re.compile(r"`(\w+)(?:=([^`]+))?`")
_find_flags: ContextVar[Callable[[], Mapping[str, str]]] = ContextVar("find_flags", default=dict)


@contextmanager
def showing_flags(find_flags: Callable[[], Mapping[str, str]]) -> Iterator[None]:
    """Inside the block, messages show a command's flags, which are found by argument name."""
    token = _find_flags.set(find_flags)
    try:
        yield
    finally:
        _find_flags.reset(token)


def with_flags(message: str) -> str:
    """`group_by` as --group-by, and `window="flat"` as --window flat, if the command has them."""

    def as_flag(argument: re.Match[str]) -> str:
        name, value = argument.groups()
        if (flag := _find_flags.get()().get(name)) is None:
            return argument[0]
        return flag if value in (None, "True", "False") else flag + " " + value.strip("\"'")

    return _ARGUMENT.sub(as_flag, message)


def print_json(document: Any) -> None:
    sys.stdout.write(json_text(document))


def say(message: str) -> None:
    """Tell the user something beside the result. The text is never read as markup."""
    print(readable(with_flags(message)), file=sys.stderr)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Show a bar on a terminal, or now and then a line in a log. Gives what counts one step."""
    if not description:
        yield lambda: None
        return
    if not sys.stderr.isatty():
        yield _logged_progress(description, total)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(escape(description), total=total)
        yield lambda: bars.advance(task)


def _logged_progress(description: str, total: int | None) -> Callable[[], None]:
    done, logged_s = 0, time.monotonic()

    def advance() -> None:
        nonlocal done, logged_s
        done += 1
        if time.monotonic() - logged_s >= LOG_EVERY_S:
            logged_s = time.monotonic()
            say(f"{description}: {done}" + (f" of {total}" if total else ""))

    return advance
