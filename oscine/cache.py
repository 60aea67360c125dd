"""Finished per-clip work on disk, so that a stopped job resumes and a repeated one is instant."""

import hashlib
import io
import math
import os
import pickle
import sys
import time
import zipfile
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

_BLOCK_BYTES = 4096
_SHARE_KEPT = 0.9  # Of the limit, so that a full cache is not trimmed after every result.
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
        # One byte for each block stored, by any process: listing a full cache takes seconds.
        self._tally = self._folder / ".tally"
        self._limit_bytes = _limit_gb() * 1e9
        self._job = fingerprint(function)

    def path_for(self, item: Any) -> Path:
        return self._folder / f"{_digest((self._job, item))}.npz"

    def load(self, path: Path) -> Arrays | None:
        """The stored result, or None if it must be computed: it is absent or damaged."""
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            os.utime(path)
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return None
        return arrays

    def store(self, path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
        content = io.BytesIO()  # A zip file is written in many small steps.
        np.savez(content, allow_pickle=False, **arrays)
        try:
            with atomic_path(path, durable=False) as temporary, self._tally.open("ab") as tally:
                tally.write(bytes(math.ceil(content.tell() / _BLOCK_BYTES)))
                temporary.write_bytes(content.getbuffer())
                tallied_bytes = tally.tell() * _BLOCK_BYTES
        except OSError as error:
            raise OscineError(
                f"Cannot keep finished work in {self._folder.parent}: {error.strerror}. Set "
                "OSCINE_CACHE to a writable folder with room, or lower OSCINE_CACHE_GB."
            ) from error
        if tallied_bytes > self._limit_bytes:
            self._trim()

    def _trim(self) -> None:
        """Delete the results that were used longest ago, until the rest fit the limit."""
        seen_bytes = kept_bytes = 0
        for used_s, size, path in sorted(map(_use_and_size, self._folder.glob("*.npz")))[::-1]:
            if path.name.startswith(".") and used_s > time.time() - _ABANDONED_AFTER_S:
                continue  # Another process is writing it.
            seen_bytes += size
            if seen_bytes > _SHARE_KEPT * self._limit_bytes:
                path.unlink(missing_ok=True)
            else:
                kept_bytes = seen_bytes
        os.truncate(self._tally, math.ceil(kept_bytes / _BLOCK_BYTES))


def fingerprint(function: Callable[..., Any], *items: Any) -> str:
    """It changes with the code, the libraries, any argument, and any file named as a `Path`."""
    return _digest((__version__, _library_versions(), _code_stamp(function), function, items))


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
