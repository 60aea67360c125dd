"""A folder of results that appears whole, and safe names for the files in it."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from oscine.console import say
from oscine.errors import OscineError, WorkerKilled
from oscine.files import PathLike, claim_output
from oscine.interrupts import uninterrupted


@contextmanager
def result_folder(
    out: PathLike, entries: Sequence[str], inputs: Iterable[Path], overwrite: bool, job: str = ""
) -> Iterator[Path]:
    """Give a hidden folder, whose `entries` replace those of `out` if the block succeeds.

    The last entry is the job's record, with its `provenance`. Nothing is ever deleted from a
    folder without one: a file in the way is renamed, and a sub-folder refused.

    A `job` names all that the results depend on. The folder then outlasts Ctrl-C or a crash, and
    the same job is given it again, with files that may be cut off.
    """
    folder = claim_output(out, overwrite)
    if folder.is_file():
        raise OscineError(f"{folder} is a file. Give --out the name of a folder.")
    for target in (folder / entry for entry in entries):
        if target.is_dir() and not _is_our_record(folder / entries[-1]):
            raise OscineError(f"{target} was not made by this command. Choose another --out.")
    replaced = [(folder / entry).resolve() for entry in entries]
    for source in map(Path.resolve, inputs):
        if any(target.exists() and source.is_relative_to(target) for target in replaced):
            raise OscineError(
                f"The results would replace the input {source}. Choose another --out."
            )
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with _staging(folder, job) as staging:
            (mark := staging / "intact").touch()
            try:
                yield staging / "new"
            except OSError:
                if mark.exists():  # Or the cause is the other run, which took the folder away.
                    raise
            if not mark.exists():
                raise OscineError(f"Another run began to write {folder}, so this one is dropped.")
            _swap(entries, folder, staging / "new", staging / "old")
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


@contextmanager
def _staging(folder: Path, job: str) -> Iterator[Path]:
    leftovers = list(folder.glob(".partial-*/"))  # Of runs that were stopped.
    staging, is_kept = Path(tempfile.mkdtemp(prefix=f".partial-{job}-", dir=folder)), False
    fresh = staging / "new"
    try:
        for leftover in leftovers:
            (leftover / "intact").unlink(missing_ok=True)  # First, in case its run still goes on.
            is_this_job = job and leftover.name.startswith(f".partial-{job}-")
            if is_this_job and (leftover / "new").is_dir() and not fresh.exists():
                (leftover / "new").rename(fresh)
            shutil.rmtree(leftover)
        fresh.mkdir(exist_ok=True)
        for unfinished in list(fresh.rglob(".partial-*")):  # Of `atomic_path`.
            unfinished.unlink()
        yield staging
    except (KeyboardInterrupt, WorkerKilled):
        is_kept = bool(job) and not (staging / "old").exists()  # After the swap, nothing is left.
        raise
    finally:
        if staging.exists() and not is_kept:
            shutil.rmtree(staging)


def _is_our_record(path: Path) -> bool:
    """Its name is not enough, since users have a `summary.json` or `settings.json` too."""
    return path.is_file() and b'"oscine_version"' in path.read_bytes()


def _swap(entries: Sequence[str], folder: Path, fresh: Path, old: Path) -> None:
    """The record leaves first and comes last, so it never stands beside another run's files."""
    old.mkdir()
    is_ours = _is_our_record(folder / entries[-1])
    moves = [
        (folder / entry, old / entry if is_ours else _spare_name(folder / entry))
        for entry in reversed(entries)
        if (folder / entry).exists()
    ]
    kept = [] if is_ours else list(moves)
    moves += [(fresh / entry, folder / entry) for entry in entries]
    with uninterrupted(), ExitStack() as undo:
        for source, target in moves:
            if source.exists():
                source.rename(target)
                undo.callback(target.rename, source)
        undo.pop_all()
    for source, target in kept:
        say(f"{source} was not made by this command, and is kept as {target.name}.")


def _spare_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.kept-{copy}") for copy in count(1))
    return next(name for name in names if not name.exists())


def refuse_output_inside(source: Path, out: PathLike) -> None:
    if source.is_dir() and Path(out).resolve().is_relative_to(source.resolve()):
        raise OscineError(
            f"{out} lies inside {source}, so its sounds would later pass for recordings. "
            "Choose an --out beside it."
        )


def file_name(text: str) -> str:
    """`text` made safe as one part of a path."""
    return "".join(c if c.isalnum() or c in "-_." else "_" for c in text).strip(".") or "_"


def unique_names(paths: Sequence[Path]) -> list[str]:
    """File stems, numbered where they would clash on a disk that ignores letter case."""
    names, taken = [], set()
    for path in paths:
        name, copy = file_name(path.stem), 1
        while name.lower() in taken:
            copy += 1
            name = f"{file_name(path.stem)}-{copy}"
        taken.add(name.lower())
        names.append(name)
    return names
