"""What commands print. Standard output holds the result; all else goes to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from oscine.files import json_text


def print_json(document: Any) -> None:
    sys.stdout.write(json_text(document))


def say(message: str) -> None:
    """Tell the user something beside the result. The text is never read as markup."""
    print(message, file=sys.stderr)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Show a progress bar on a terminal. Gives a function that counts one step."""
    if not description or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(escape(description), total=total)
        yield lambda: bars.advance(task)
