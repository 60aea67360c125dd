"""One row of the table of speeds. Each module beside this one lists its rows as FEATURES."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

CACHE = "result-cache"


@dataclass(frozen=True)
class Feature:
    """A job, as a command, as a library call, and as a peer or baseline does it.

    All four run in one scratch folder, each in a process of its own, so they import what they
    need inside themselves. Results go to `out` (a folder, or a stem such as `out.wav`), which is
    deleted between runs.
    """

    name: str
    # Writes the inputs at scale 1 (small) or 10 (large), and says what they are in a few words.
    prepare: Callable[[int], str]
    command: str  # The words after `oscine`, or none for a feature of the library alone.
    library: Callable[[], object]
    # A real tool, or a baseline that does the same work with the same settings, if there is one.
    peer_name: str = ""
    peer: Callable[[], object] | None = None
    scales: tuple[int, ...] = (1, 10)


def clear_results(folder: Path) -> None:
    """Delete what a run left in `folder`."""
    for path in [*folder.glob("out"), *folder.glob("out.*"), folder / CACHE]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
