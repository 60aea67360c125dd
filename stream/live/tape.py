"""The decoded sound, in a WAV file that is whole after every write."""

import os
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError
from oscine.files.outputs import open_new
from stream.live.timeline import silence_between
from stream.origin import report_path

MAX_SAMPLES = (2**32 - 4096) // 2


class Tape:
    """Sample 0 is the start of the first bin. `runs` says where each unbroken run lies."""

    def __init__(self, path: Path, rate: int, tag: str, overwrite: bool = False) -> None:
        self._path, self._rate, self._overwrite = path, rate, overwrite
        mono_16_bits = struct.pack("<HHIIHH", 1, 1, rate, 2 * rate, 2, 16)
        tags = b"INFO" + _chunk(b"ICMT", tag.encode() + b"\0")
        self._chunks = _chunk(b"fmt ", mono_16_bits) + _chunk(b"LIST", tags)
        self._file: BinaryIO | None = None
        self._end = self._length = self._too_early = 0
        self.runs: list[dict[str, float]] = []

    def write(self, samples: NDArray[np.float32], position: int, bin_position: int) -> None:
        """Add sound that belongs at `position`, made from the bin that starts at `bin_position`."""
        if self._file is None:
            self._open()
            self._end = bin_position
            # A model with a short lead first voices the moment before its first bin.
            self._too_early = max(bin_position - position, 0)
        skipped = min(self._too_early, len(samples))
        samples, position = samples[skipped:], position + skipped
        self._too_early -= skipped
        if self._too_early:
            return
        if position != self._end or not self.runs:
            self._append(np.zeros(silence_between(self._end, position, self._rate), np.float32))
            times = {"file_s": self._length / self._rate, "acquisition_s": position / self._rate}
            self.runs.append(times)
        self._append(samples)
        self._end = position + len(samples)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def discard(self) -> None:
        """Remove what was written, and any report of the file that it replaced."""
        if self._file:
            self.close()
            self._path.unlink()
            report_path(self._path).unlink(missing_ok=True)
            self._file = None

    def _open(self) -> None:
        self._file = open_new(self._path, self._overwrite)
        self._file.write(self._header())

    def _append(self, samples: NDArray[np.float32]) -> None:
        assert self._file
        self._length += len(samples)
        if self._length > MAX_SAMPLES:
            raise OscineError(f"{self._path} has reached the 4 GB that a WAV can hold. Start anew.")
        self._file.write(np.rint(samples * 32767).astype("<i2").tobytes())
        self._file.seek(0)
        self._file.write(self._header())
        self._file.seek(0, os.SEEK_END)

    def _header(self) -> bytes:
        """`wave` writes no tags, and `soundfile` gives the length only when it closes."""
        size = 2 * self._length
        start = b"WAVE" + self._chunks + struct.pack("<4sI", b"data", size)
        return struct.pack("<4sI", b"RIFF", len(start) + size) + start


def _chunk(name: bytes, content: bytes) -> bytes:
    return struct.pack("<4sI", name, len(content)) + content + bytes(len(content) % 2)
