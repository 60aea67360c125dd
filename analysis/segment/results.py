"""What the song commands share: a result folder that appears whole, and a list of bad files."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from oscine.audio import sound_info
from oscine.cache import Arrays
from oscine.console import print_json, say
from oscine.errors import OscineError
from oscine.files import PathLike, claim_output
from oscine.settings import Settings, load_settings

Summary = dict[str, Any]
Model = TypeVar("Model", bound=Settings)


@contextmanager
def result_folder(
    out: PathLike, entries: Sequence[str], inputs: Iterable[Path], overwrite: bool
) -> Iterator[Path]:
    """Give a hidden folder, whose `entries` replace those of `out` if the block succeeds.

    The last entry is the job's record. Only a folder that has one is known to be ours, so no
    sub-folder is ever deleted from any other.
    """
    folder = claim_output(out, overwrite)
    for target in (folder / entry for entry in entries):
        if target.is_dir() and not (folder / entries[-1]).exists():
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
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as staging:
            fresh = Path(staging, "new")
            fresh.mkdir()
            yield fresh
            for entry in entries:
                if (folder / entry).exists():
                    shutil.move(folder / entry, Path(staging, entry))
                if (fresh / entry).exists():
                    shutil.move(fresh / entry, folder / entry)
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def refuse_output_inside(source: Path, out: PathLike) -> None:
    if source.is_dir() and Path(out).resolve().is_relative_to(source.resolve()):
        raise OscineError(
            f"{out} lies inside {source}, so its sounds would later pass for recordings. "
            "Choose an --out beside it."
        )


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Add the file's name to errors from functions that see only its samples."""
    try:
        yield
    except OscineError as error:
        if str(path) in str(error):
            raise
        raise OscineError(f"{path}: {error}") from error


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


def channel_notes(paths: Iterable[Path], channel: int) -> list[str]:
    """A line for the user if any of these readable files has several channels."""
    count = sum(sound_info(path).channels > 1 for path in set(paths))
    note = f"Used channel {channel} (counted from 0) of {count} file(s) with several channels."
    return [f"{note} --channel picks another."] if count else []


def sort_outcomes(
    outcomes: Iterable[Arrays | OscineError],
) -> tuple[list[int], list[Arrays], list[str]]:
    """The places of the items that finished, their results, and the messages of the others."""
    rows, found, failed = [], [], []
    for row, outcome in enumerate(outcomes):
        if isinstance(outcome, OscineError):
            failed.append(str(outcome))
        else:
            rows.append(row)
            found.append(outcome)
    return rows, found, failed


def refuse_if_all_failed(failed: Sequence[str], total: int) -> None:
    if len(failed) == total:
        raise OscineError("\n".join(dict.fromkeys(failed)))


def announce(summary: Mapping[str, Any], text: str, json: bool) -> int:
    """Print a command's result, notes and failures, and give its exit status."""
    for note in summary["notes"]:
        say(note)
    if json:
        print_json(summary)
    else:
        print(text)
    if summary["failed"]:
        say(
            "\n  ".join([f"{len(summary['failed'])} failed, and are left out:", *summary["failed"]])
        )
    return 1 if summary["failed"] else 0


def chosen_settings(model: type[Model], file: Path | None, **options: Any) -> Model:
    """The settings of a TOML file, if there is one, overridden by the options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    return (load_settings(file, model) if file else model()).changed(**given)
