"""Channels that share one clock, read from disk in pieces: what every raw format gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from oscine.errors import OscineError
from stream.names import name_list
from stream.spans import Seconds

Signal = NDArray[np.float32]
Edges = NDArray[np.int64]  # Rows of (sample, line, state) in order of time. The first line is 0.

NO_EDGES: Edges = np.empty((0, 3), np.int64)
PIECE_SAMPLES = 2**14  # 13 MB of a probe with 384 channels.


class Stream(ABC):
    """One stream of a recording. Time counts from its file's first sample, as a sorter's does."""

    name: str
    path: Path
    rate: float
    channels: tuple[str, ...]  # The analogue ones: electrodes in microvolts, the rest in volts.
    neural: tuple[str, ...] = ()
    auxiliary = (
        False  # A general-purpose card, which holds the electrodes only if nothing else can.
    )
    sync_channel: str | None = None  # An analogue channel that the file declares as its sync input.

    @property
    @abstractmethod
    def samples(self) -> int: ...

    @abstractmethod
    def _read(self, columns: list[int], start: int, stop: int) -> Signal: ...

    @property
    def duration_s(self) -> float:
        return self.samples / self.rate

    @property
    def start_s(self) -> float:
        """When the file starts, by the stream's own count since the acquisition began."""
        return 0.0

    def ttl(self, start: int, stop: int) -> Edges:
        """The edges of every digital line between two samples."""
        return NO_EDGES

    def timestamps_s(self) -> Seconds | None:
        """Rows of (time in the file, time on a clock that all streams share), if it has any."""
        return None

    def first_gap_s(self) -> float | None:
        """Where the stream is first known to have lost samples."""
        return None

    def blocks(
        self, channels: Sequence[str], block_samples: int, start: int = 0, stop: int | None = None
    ) -> Iterator[Signal]:
        """Pieces shaped (samples, channels)."""
        columns = self._columns(channels)
        stop = self.samples if stop is None else min(stop, self.samples)
        for first in range(start, stop, block_samples):
            yield self._read(columns, first, min(first + block_samples, stop))

    def analogue_rises_s(self, channel: str) -> Seconds:
        """When a channel goes from its lowest third to its highest. A noisy edge counts once."""
        ranges = [(piece.min(), piece.max()) for piece in self.blocks([channel], PIECE_SAMPLES)]
        _, low, high, _ = np.linspace(np.min(ranges), np.max(ranges), 4)
        rises, was_high = [], True
        for number, piece in enumerate(self.blocks([channel], PIECE_SAMPLES)):
            sure = np.flatnonzero((piece < low) | (piece > high))
            is_high = np.append(was_high, piece[sure, 0] > high)
            rises.append(number * PIECE_SAMPLES + sure[is_high[1:] & ~is_high[:-1]])
            was_high = is_high[-1]
        return np.asarray(np.concatenate(rises) / self.rate)

    def _columns(self, channels: Sequence[str]) -> list[int]:
        if missing := [name for name in channels if name not in self.channels]:
            raise OscineError(
                f"{self.path} has no channel {name_list(missing)}. "
                f"It has {name_list(self.channels)}, and ends with {self.channels[-1]}."
            )
        if twice := [name for name in channels if self.channels.count(name) > 1]:
            raise OscineError(f"{self.path} has two channels named {twice[0]}. Rename one.")
        return [self.channels.index(name) for name in channels]


class WordStream(Stream):
    """A stream that stores its digital lines at every sample, as the bits of a word."""

    @abstractmethod
    def _words(self, start: int, stop: int) -> NDArray[np.uint32]: ...

    def ttl(self, start: int, stop: int) -> Edges:
        edges, stop = [NO_EDGES], min(stop, self.samples)
        # A line that is high at sample 0 rose at some unknown time before, so that is no edge.
        for first in range(max(start, 1), stop, PIECE_SAMPLES):
            words = self._words(first - 1, min(first + PIECE_SAMPLES, stop))
            changed = np.flatnonzero(words[1:] != words[:-1])
            flipped = words[changed] ^ words[changed + 1]
            rows, lines = np.nonzero(flipped[:, None] >> np.arange(32) & 1)
            states = words[changed[rows] + 1] >> lines & 1
            edges.append(np.column_stack([first + changed[rows], lines, states]))
        return np.concatenate(edges)


def edges_between(edges: Edges, start: int, stop: int) -> Edges:
    return edges[slice(*np.searchsorted(edges[:, 0], [start, stop]))]


def rises_by_line(edges: Edges, rate: float) -> dict[int, Seconds]:
    """The times of the rising edges. Here the first line is 1, as on a rig's labels."""
    samples, lines, _ = edges[edges[:, 2] == 1].T
    return {int(line) + 1: samples[lines == line] / rate for line in np.unique(lines)}


def read_rows(
    path: Path, dtype: DTypeLike, width: int, start: int, stop: int, header_bytes: int = 0
) -> NDArray[Any]:
    """Rows of an interleaved file. It is not mapped, or all of it would end up resident."""
    offset = header_bytes + start * width * np.dtype(dtype).itemsize
    return np.fromfile(path, dtype, (stop - start) * width, offset=offset).reshape(-1, width)
