"""What a command may replace. Every command claims its outputs here, before it does any work.

`--overwrite` replaces what the same kind of command wrote, and nothing else: never an input, a
recording, a bird's records, a backup or a user's own file.

An input is recognised through links and other spellings too. A backup is replaced only by records
that hold all that it holds. Where the output is a single file, such as a sound or a table, the
command knows its own kind of file by the content, and replaces it even if you have edited it.
"""

import os
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import BinaryIO

from oscine.console import say
from oscine.errors import OscineError
from oscine.files import PathLike, atomic_path, visible_entries

# A mark is a pattern near the start of a file, by which a command knows its own earlier output.
MODEL_MARK = rb'(?s)\A.{8}\{.*"oscine":"'
PROVENANCE_MARK = rb'"oscine_version"'
DATABASE_MARK = rb"\ASQLite format 3\0"

RECORDS_FILE = "records.sqlite"
RECORDING_FILES = ("recording.json", "journal.jsonl", "spikes.bin", "microphone.au")

_MARK_WITHIN_BYTES = 1_000_000
_DATABASE_JOURNAL = re.compile(r"-(wal|shm|journal)$")

Inputs = Iterable[PathLike | None]


def claim_file(path: PathLike, overwrite: bool, inputs: Inputs, mark: bytes | None) -> Path:
    """Claim a file that may replace only one with its `mark`.

    Files that people edit have no mark, and are written with `write_keeping`.
    """
    file = Path(path)
    if file.is_dir():
        raise OscineError(f"{file} is a folder. Give the name of a file.")
    refuse_replacing_inputs([file], inputs)
    # Only a backup replaces a database, once it has shown that it holds all of it.
    if not (mark == DATABASE_MARK and _is_records(file)):
        refuse_irreplaceable([file])
    if mark and file.is_file() and file.stat().st_size and not has_mark(file, mark):
        raise OscineError(
            f"{file} already exists and was not made by this command, so even `overwrite` does "
            "not replace it. Choose another name, or move it away."
        )
    return _claim_name(file, overwrite)


def claim_folder(path: PathLike, overwrite: bool, inputs: Inputs, *, bird: bool = False) -> Path:
    """Claim a folder to write in. Only a caller that makes a `bird`'s folder may find records."""
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise OscineError(f"{folder} is a file. Give the name of a folder.")
    refuse_replacing_inputs([folder], inputs)
    names = RECORDING_FILES if bird else (*RECORDING_FILES, RECORDS_FILE)
    refuse_irreplaceable(folder / name for name in names if os.path.lexists(folder / name))
    return _claim_name(folder, overwrite)


def refuse_replacing_inputs(targets: Iterable[Path], inputs: Inputs) -> None:
    """Files are compared as the disk knows them, so links and letter case hide nothing."""
    if taken := {_identity(target) for target in targets if target.exists()}:
        for source in map(Path, filter(None, inputs)):
            if source.exists() and _identity(source) in taken:
                raise OscineError(
                    f"The output would replace the input {source}. Choose another name for it."
                )


def refuse_irreplaceable(files: Iterable[Path]) -> None:
    for file in files:
        if _is_records(file) or _is_journal(file):
            what = "a bird's records or a backup"
        elif file.name.lower() in RECORDING_FILES and _is_recording(file.parent):
            what = "a recording"
        else:
            continue
        raise OscineError(
            f"{file} belongs to {what}, which no command replaces, even with `overwrite`. "
            "Choose another place for the output."
        )


def refuse_output_inside(source: Path, out: PathLike) -> None:
    place = Path(out).resolve()
    if source.is_dir() and any(
        folder.exists() and _identity(folder) == _identity(source)
        for folder in (place, *place.parents)
    ):
        raise OscineError(
            f"{out} lies inside {source}, so its sounds would later pass for recordings. "
            "Choose an `out` beside it."
        )


def open_new(path: Path, overwrite: bool = False) -> BinaryIO:
    """Begin a claimed file that grows in place. Of two runs that claimed it, only one gets it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if overwrite:
        path.unlink(missing_ok=True)
    try:
        return path.open("xb")
    except FileExistsError as error:
        raise OscineError(f"Another run has begun to write {path}. Choose another name.") from error


def write_keeping(path: Path, content: bytes, durable: bool = True) -> None:
    """Write a file that people edit. One that is there and differs is kept beside it."""
    if path.is_file() and (earlier := path.read_bytes()) != content:
        with atomic_path(kept := spare_name(path)) as temporary:
            temporary.write_bytes(earlier)
        say(f"The earlier {path} is kept as {kept.name}.")
    with atomic_path(path, durable) as temporary:
        temporary.write_bytes(content)


def spare_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.kept-{copy}") for copy in count(1))
    return next(name for name in names if not os.path.lexists(name))


def has_mark(file: Path, mark: bytes, within_bytes: int = _MARK_WITHIN_BYTES) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return re.search(mark, content.read(within_bytes)) is not None


def _claim_name(output: Path, overwrite: bool) -> Path:
    taken = any(visible_entries(output)) if output.is_dir() else os.path.lexists(output)
    if taken and not overwrite:
        raise OscineError(f"{output} already exists. Choose another name, or add `overwrite=True`.")
    parent = next(folder for folder in output.absolute().parents if folder.exists())
    if not output.exists():
        # `new/../old` does not exist, but names `old` as soon as its parents are made.
        if ".." in output.absolute().relative_to(parent).parts:
            raise OscineError(f"{output} leads through a folder that is not there. Drop the '..'.")
        if not (parent.is_dir() and os.access(parent, os.W_OK)):
            raise OscineError(f"Cannot write {output}: {parent} is not a writable folder.")
    return output


def _identity(path: Path) -> object:
    status = path.stat()
    return (status.st_dev, status.st_ino or path.resolve())  # Some network drives number no files.


def _is_records(file: Path) -> bool:
    """They are known by their name too, so that damaged ones are safe as well."""
    return file.name.lower() == RECORDS_FILE or has_mark(file, DATABASE_MARK, within_bytes=16)


def _is_journal(file: Path) -> bool:
    """SQLite takes a file of such a name for the newest part of the database beside it."""
    database = _DATABASE_JOURNAL.sub("", file.name)
    return database != file.name and _is_records(file.parent / database)


def _is_recording(folder: Path) -> bool:
    return any((folder / name).exists() for name in RECORDING_FILES[1:])
