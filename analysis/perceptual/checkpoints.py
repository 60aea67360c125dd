"""Checkpoints for the trainings that are one step of a longer job."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_SUFFIX = ".checkpoint"


def checkpoint_in(folder: Path | None, *job: Any) -> Path | None:
    """A hidden file named after the job's arrays and plain values, so that no other job uses it."""
    if folder is None:
        return None
    import joblib

    return folder / f".{joblib.hash(job)}{_SUFFIX}"


@contextmanager
def checkpoints_until_done(folder: Path) -> Iterator[Path]:
    """Give the folder, and delete the checkpoints in it if the block succeeds."""
    yield folder
    for checkpoint in folder.glob(f".*{_SUFFIX}"):
        checkpoint.unlink()
