"""The decoded sound, in a WAV file that is whole after every write."""

import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError
from stream.live.timeline import silence_between

MAX_SAMPLES = (2**32 - 100) // 2


def report_path(output: Path) -> Path:
    """The file beside an output that says what made it."""
    return output.with_name(output.name + ".json")


class Tape:
    """Sample 0 is the start of the first bin. `runs` says where each unbroken run lies."""

    def __init__(self, path: Path, rate: int) -> None:
        self._path, self._rate = path, rate
        self._wave: wave.Wave_write | None = None
        self._end = self._length = 0
        self.runs: list[dict[str, float]] = []

    def write(self, samples: NDArray[np.float32], position: int, bin_position: int) -> None:
        """Add sound that belongs at `position`, made from the bin that starts at `bin_position`."""
        if self._wave is None:
            self._open()
            self._end = bin_position
            # A model with a short lead first voices the moment before its first bin.
            samples, position = (
                samples[max(bin_position - position, 0) :],
                max(position, bin_position),
            )
        if position != self._end or not self.runs:
            self._append(np.zeros(silence_between(self._end, position, self._rate), np.float32))
            times = {"file_s": self._length / self._rate, "acquisition_s": position / self._rate}
            self.runs.append(times)
        self._append(samples)
        self._end = position + len(samples)

    def close(self) -> None:
        if self._wave:
            self._wave.close()
            self._file.close()

    def discard(self) -> None:
        """Remove what was written, and any report of the file that it replaced."""
        if self._wave:
            self.close()
            self._path.unlink()
            report_path(self._path).unlink(missing_ok=True)
            self._wave = None

    def _open(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("wb")
        self._wave = wave.open(self._file, "wb")  # noqa: SIM115
        self._wave.setparams((1, 2, self._rate, 0, "NONE", ""))

    def _append(self, samples: NDArray[np.float32]) -> None:
        assert self._wave
        self._length += len(samples)
        if self._length > MAX_SAMPLES:
            raise OscineError(f"{self._path} has reached the 4 GB that a WAV can hold. Start anew.")
        # `wave` corrects the header at each call.
        self._wave.writeframes(np.rint(samples * 32767).astype("<i2").tobytes())
        self._file.flush()
