"""Reading text, and writing results so that nothing is lost or half-written."""

import errno
import hashlib
import io
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

from oscine import __version__
from oscine.errors import MissingFile, OscineError

PathLike = str | os.PathLike[str]

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LETTERS_OF_BYTES = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)
}


def readable(text: str) -> str:
    """Text in which the bytes of a Latin-1 file name have become their letters.

    Python keeps such bytes as lone surrogates, which no file or plot takes. `typed_paths` finds
    the file again by this name.
    """
    return text if text.isascii() else text.translate(_LETTERS_OF_BYTES)


def read_bytes(path: PathLike, *, limit_bytes: int) -> bytes:
    try:
        if Path(path).stat().st_size > limit_bytes:
            raise OscineError(f"{path} is larger than the limit of {limit_bytes / 1e6:g} MB.")
        return Path(path).read_bytes()
    except OSError as error:
        kind = MissingFile if isinstance(error, FileNotFoundError) else OscineError
        raise kind(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: PathLike, *, limit_bytes: int) -> str:
    """Read a file of at most `limit_bytes` in UTF-8, UTF-16 or Windows-1252. Lines end in LF."""
    return text_of(read_bytes(path, limit_bytes=limit_bytes), path)


def text_of(content: bytes, path: PathLike) -> str:
    from charset_normalizer import from_bytes  # Many commands read no text.

    # Its scores are for prose. They reject short tables, and can prefer "Â°" to "°".
    readings = from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    reading = min(readings, key=lambda each: each.encoding == "cp1252", default=None)
    if reading is None or "\0" in (text := str(reading))[:100].rstrip("\0"):
        raise OscineError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 (in a "
            "spreadsheet, 'CSV UTF-8')."
        )
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


@contextmanager
def atomic_path(path: PathLike, durable: bool = True) -> Iterator[Path]:
    """Give a temporary path that becomes `path` only if the block succeeds.

    The suffix is kept, since writers choose their format by it. A `durable` file is flushed
    first, or a power cut could leave the new name on an empty file.
    """
    final = Path(path)
    final.parent.mkdir(parents=True, exist_ok=True)
    temporary = final.with_name(f".partial-{os.urandom(6).hex()}{final.suffix}")
    try:
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        temporary.replace(final)
    except OSError as error:
        if error.errno in NO_ROOM and not error.filename:
            error.filename = str(final)
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def watching_room(path: Path) -> Iterator[None]:
    """For a library that writes `path` itself, and hides or misnames a full disk."""
    try:
        yield
    finally:
        if path.is_file():
            with path.open("ab", buffering=0) as file:
                size = file.tell()
                file.write(b"\0" * 2**16)  # This one may be cut short without an error.
                file.write(b"\0")
                file.truncate(size)


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(readable(text), encoding="utf-8")


def plain(value: Any) -> Any:
    """`value` in JSON's own types. NaN and infinity, which JSON lacks, become null."""
    if hasattr(value, "model_dump"):
        return plain(value.model_dump(mode="json"))
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.isoformat() if isinstance(value, date) else value


def json_text(document: Any) -> str:
    """Strict JSON of mappings, sequences, arrays, settings, paths and dates."""
    return json.dumps(plain(document), indent=2) + "\n"


def write_json(path: PathLike, document: Any) -> None:
    write_text(path, json_text(document))


def sha256_of(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries in order, without hidden ones such as `.DS_Store` and `._song.wav`."""
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))


def provenance(
    settings: Any, inputs: Iterable[PathLike] = (), seed: int | None = None
) -> dict[str, Any]:
    """What made a result: the version, the settings, the seed, and each input with its size."""
    return {
        "oscine_version": __version__,
        "settings": plain(settings),
        "seed": seed,
        "inputs": [
            {"path": str(path), "bytes": path.stat().st_size if path.is_file() else None}
            for path in map(Path, inputs)
        ],
    }
