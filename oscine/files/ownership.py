"""Which files in a folder of results are Oscine's own, and which a user has added or changed.

A hidden file in each such folder, such as `.written-segments.json`, lists what was written, with
checksums. In a folder without one, Oscine goes by the folder's tables and the files' dates, and
keeps what is in doubt.

With `--overwrite`, a file that you added stays where it is. It is renamed `NAME.kept-1` if a result
needs its name, and so is a result that you changed. If a sub-folder of yours has the name of a
result, the command stops.

The files of a folder are swapped together, so its record never stands beside the files of another
run. That holds also when the disk fills up.
"""

import csv
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from oscine.errors import OscineError
from oscine.files import PathLike, read_text, sha256_of, write_json
from oscine.files.outputs import PROVENANCE_MARK, has_mark

VERSION = 1


@dataclass(frozen=True)
class Written:
    """What an earlier run wrote, by the path within its folder."""

    intact: set[str]
    changed: set[str]


def list_name(record: str) -> str:
    """Each kind of job has a list of its own, since several can share one folder."""
    return f".written-{Path(record).stem}.json"


def walk(folder: Path, entries: Iterable[str]) -> Iterator[str]:
    """The files that these entries are or hold. A link counts as a file, and is not followed."""
    for entry in entries:
        if is_folder(path := folder / entry):
            yield from _files_in(path, entry)
        elif os.path.lexists(path):
            yield entry


def _files_in(folder: PathLike, name: str) -> Iterator[str]:
    for child in list(os.scandir(folder)):
        if child.is_dir(follow_symlinks=False):
            yield from _files_in(child, f"{name}/{child.name}")
        else:
            yield f"{name}/{child.name}"


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def list_written(folder: Path, names: Iterable[str], record: str) -> None:
    hashes = {name: sha256_of(folder / name) for name in sorted(names)}
    write_json(folder / list_name(record), {"version": VERSION, "sha256": hashes})


def read_written(folder: Path, entries: Sequence[str]) -> Written | None:
    """None if no job with the last of `entries` as its record has written here."""
    if (listing := folder / list_name(entries[-1])).is_file():
        hashes = _read_list(listing)
        intact = {
            name
            for name in walk(folder, entries)
            if name in hashes and _hash_of(folder / name) == hashes[name]
        }
        return Written(intact, hashes.keys() - intact)
    # Its name is not enough, since users have a `summary.json` or `settings.json` too.
    if has_mark(folder / entries[-1], PROVENANCE_MARK, within_bytes=-1):
        return _written_without_list(folder, entries)
    return None


def _hash_of(path: Path) -> str | None:
    return sha256_of(path) if path.is_file() and not path.is_symlink() else None


def _read_list(path: Path) -> dict[str, str]:
    try:
        listing = json.loads(read_text(path, limit_bytes=10**9))
        if listing["version"] == VERSION:
            return dict(listing["sha256"])
    except OscineError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise OscineError(f"{path} is damaged. Choose another `out`.") from error
    raise OscineError(f"Another version of Oscine wrote {path}. Choose another `out`.")


def _written_without_list(folder: Path, entries: Sequence[str]) -> Written:
    """Oscine 0.1.0 kept no list, but its tables name its sounds, and its record and page came last.

    A table that was edited may name a user's sounds too, so all that it names is kept.
    """
    files = [entry for entry in entries if (folder / entry).is_file()]
    last = [name for name in files if name == entries[-1] or name.endswith(".html")]
    finished_ns = max((folder / name).stat().st_mtime_ns for name in last)

    def is_intact(name: str) -> bool:
        return (folder / name).lstat().st_mtime_ns <= finished_ns

    there, named, intact = set(walk(folder, entries)), set(files), set(filter(is_intact, files))
    if there != named:
        for table in (name for name in files if name.endswith(".csv")):
            sounds = there.intersection(_paths_in(folder / table))
            named |= sounds
            intact.update(filter(is_intact, sounds if table in intact else ()))
    return Written(intact, named - intact)


def _paths_in(table: Path) -> list[str]:
    with table.open(encoding="utf-8", errors="replace", newline="") as lines:
        return [row.get("path") or "" for row in csv.DictReader(lines)]
