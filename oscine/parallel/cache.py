"""Finished per-clip work on disk, so that a stopped job resumes and a repeated one is instant.

The environment variable `OSCINE_CACHE` names the folder, which is `~/.cache/oscine` by default.
`OSCINE_CACHE_GB` limits its size, to 5 GB by default, and the results that were used longest ago
are deleted first.

A result is computed afresh when its sound file, a setting, Oscine's code or the version of a
numerical library has changed. Each one has a checksum, and a damaged one is computed again.

The sounds that a stopped `segment` had cut wait for it in a hidden folder inside `--out`. If two
commands write to one `--out` at once, the earlier one's work is dropped.
"""

import hashlib
import io
import os
import pickle
import sys
import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from oscine import __version__
from oscine.errors import OscineError
from oscine.files import atomic_path

Arrays = dict[str, NDArray[Any]]

DEFAULT_LIMIT_GB = 5.0

_CHECKSUM_BYTES = 32
# Of the limit. The room that a trim leaves is used up before the next in one case of 20,000.
_SHARE_KEPT, _SHARE_BETWEEN_TRIMS = 0.9, 0.01
_ABANDONED_AFTER_S = 3600
_NUMERICAL_LIBRARIES = (
    "numba", "numpy", "scikit-learn", "scipy", "soundfile", "soxr", "torch", "umap-learn",
)  # fmt: skip


class Cache:
    """The results of one function, found by its code, its arguments and the files they name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        # A folder of our own inside the user's, so that trimming deletes nothing of theirs.
        self._folder = Path(os.environ.get("OSCINE_CACHE") or Path(home, "oscine")) / "results-1"
        self._limit_bytes = _limit_gb() * 1e9
        self._job = fingerprint(function)

    def path_for(self, item: Any) -> Path:
        return self._folder / f"{_digest((self._job, item))}.npz"

    def load(self, path: Path) -> Arrays | None:
        """The stored result, or None if it must be computed: it is absent or damaged."""
        try:
            stored = path.read_bytes()
            os.utime(path)
        except FileNotFoundError:
            return None
        content, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
        if checksum != _checksum(path, content):
            return None
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return dict(arrays)

    def store(self, path: Path, arrays: Mapping[str, Any]) -> None:
        if any(array.dtype.hasobject for array in arrays.values()):
            raise ValueError("Object arrays cannot be kept, since they would need pickle.")
        content = io.BytesIO()  # A zip file is written in many small steps.
        np.savez(content, **arrays)
        checksum = _checksum(path, content.getvalue())
        stored = content.getvalue() + checksum
        try:
            with atomic_path(path, durable=False) as temporary:
                temporary.write_bytes(stored)
        except OSError as error:
            raise OscineError(
                f"Cannot keep finished work in {self._folder.parent}: {error.strerror}. Set "
                "OSCINE_CACHE to a writable folder with room, or lower OSCINE_CACHE_GB."
            ) from error
        # Listing a full cache takes seconds, so each result draws lots for it, by its size.
        # That needs no count shared between processes.
        lot = int.from_bytes(checksum) / 256**_CHECKSUM_BYTES
        if lot * _SHARE_BETWEEN_TRIMS * self._limit_bytes < len(stored):
            self._trim()

    def _trim(self) -> None:
        """Delete the results that were used longest ago, until the rest fit the limit."""
        seen_bytes = 0
        for used_s, size, path in sorted(map(_use_and_size, self._folder.glob("*.npz")))[::-1]:
            if path.name.startswith(".") and used_s > time.time() - _ABANDONED_AFTER_S:
                continue  # Another process is writing it.
            seen_bytes += size
            if seen_bytes > _SHARE_KEPT * self._limit_bytes:
                path.unlink(missing_ok=True)


def fingerprint(function: Callable[..., Any], *items: Any) -> str:
    """It changes with the code, the libraries, any argument, and any file named as a `Path`."""
    return _digest((__version__, _library_versions(), _code_stamp(function), function, items))


def _checksum(path: Path, content: bytes) -> bytes:
    """With the name, so that one result cannot pass for another."""
    digest = hashlib.sha256(path.name.encode())
    digest.update(content)
    return digest.digest()


def _use_and_size(path: Path) -> tuple[float, int, Path]:
    try:
        status = path.stat()
    except FileNotFoundError:  # Another process has just trimmed it.
        return 0, 0, path
    return status.st_mtime, status.st_size, path


@cache
def _library_versions() -> list[tuple[str, str]]:
    return [
        (name, installed.version)
        for name in _NUMERICAL_LIBRARIES
        for installed in metadata.distributions(name=name)
    ]


def _limit_gb() -> float:
    typed = os.environ.get("OSCINE_CACHE_GB", DEFAULT_LIMIT_GB)
    try:
        return float(typed)
    except ValueError as error:
        raise OscineError(f"OSCINE_CACHE_GB must be a number, not '{typed}'.") from error


class _Fingerprinter(pickle.Pickler):
    """Walks a value to hash it. These bytes are never stored or loaded."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):
            return tuple, (_file_stamp(value),)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            # Hashed where it lies: its pickle would be a copy, and depend on its layout.
            content = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return tuple, ((value.dtype.descr, value.shape, content.digest()),)
        if isinstance(value, BaseModel):
            return tuple, ((type(value).__qualname__, dict(value)),)
        return NotImplemented


def _digest(value: Any) -> str:
    digest = hashlib.sha256()
    walker = _Fingerprinter(SimpleNamespace(write=digest.update))
    walker.fast = True  # Equal values hash alike, whether or not they share objects.
    walker.dump(value)
    return digest.hexdigest()


def _file_stamp(path: Path) -> tuple[Any, ...]:
    if not path.is_file():
        return (str(path.absolute()),)
    status = path.stat()
    # The change time also catches a copy that keeps the size and the modification time.
    return str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _code_stamp(function: Callable[..., Any]) -> str:
    while isinstance(function, partial):
        function = function.func
    return _package_stamp(function.__module__.partition(".")[0]) + _package_stamp("oscine")


@cache
def _package_stamp(name: str) -> str:
    module = sys.modules[name]
    sources = [
        path for root in getattr(module, "__path__", ()) for path in Path(root).rglob("*.py")
    ]
    return _digest(sorted(sources) or Path(getattr(module, "__file__", "")))
