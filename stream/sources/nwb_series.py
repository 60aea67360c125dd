"""Sampled series in an NWB file: a microphone, and the threshold crossings of FALCON's B1 files.

A B1 file holds `tx`, (samples, channels) with 1 at each crossing, and `vocalizations`, the sound.
Its trials are motifs with 0.1 s on each side, joined end to end. As in FALCON's own loader, they
are taken to be of equal length, and times count from the file's first sample.

These are read with h5py, since pynwb takes a second to load and would have to keep the file open.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from oscine.errors import OscineError
from stream.names import name_list
from stream.sources.damage import reading
from stream.sources.signals import PIECE_SAMPLES, Signal, Stream
from stream.sources.spikes import Spikes
from stream.spans import Seconds

CROSSINGS, SOUND = "tx", "vocalizations"
MOTIF_MARGIN_S = 0.1
_TOLERANCE_S = 1e-3


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    with reading(path, "NWB file"), h5py.File(path, "r") as file:
        yield file


class Series(Stream):
    """A series under `acquisition`. Its channels are named by their columns, from 0."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        with opened(path) as file:
            present = [key for key, group in file.get("acquisition", {}).items() if "data" in group]
            if name not in present:
                raise OscineError(
                    f"{path} has no series '{name}'. It has: {name_list(present) or 'none'}."
                )
            series = file["acquisition"][name]
            self._samples, *width = series["data"].shape
            self.channels = tuple(map(str, range(width[0] if width else 1)))
            if "timestamps" in series:
                head_s, self._last_s = series["timestamps"][:1000], series["timestamps"][-1]
                self._start_s = float(head_s[0])
                self.rate = round((len(head_s) - 1) / float(head_s[-1] - head_s[0]), 3)
            else:
                self._start_s = float(series["starting_time"][()])
                self.rate = float(series["starting_time"].attrs["rate"])
                self._last_s = self._start_s + (self._samples - 1) / self.rate
            if not 1000 <= self.rate < np.inf:
                raise OscineError(f"{path}: '{name}' has {self.rate:g} samples a second, too few.")

    @property
    def samples(self) -> int:
        return int(self._samples)

    @property
    def start_s(self) -> float:
        return self._start_s

    @property
    def is_unbroken(self) -> bool:
        return bool(abs(self._last_s - self._start_s - self.duration_s) < 2 * _TOLERANCE_S)

    def _read(self, columns: list[int], start: int, stop: int) -> Signal:
        with opened(self.path) as file:
            rows = file["acquisition"][self.name]["data"][start:stop].reshape(stop - start, -1)
            values = rows.astype(np.float32).take(columns, axis=1)
        if not np.isfinite(values).all():
            raise OscineError(f"{self.path}: '{self.name}' holds NaN or infinity.")
        return np.asarray(values)


class Falcon(NamedTuple):
    """A B1 file. `trials` is 0 if it has no table of them."""

    spikes: Spikes
    sound: Series
    trials: int

    @property
    def trial_s(self) -> float:
        return self.sound.duration_s / self.trials

    @property
    def motifs_s(self) -> Seconds | None:
        if not self.trials or self.trial_s <= 2 * MOTIF_MARGIN_S:
            return None
        starts_s = np.arange(self.trials)[:, None] * self.trial_s
        return np.hstack([starts_s + MOTIF_MARGIN_S, starts_s + self.trial_s - MOTIF_MARGIN_S])


def is_falcon(path: Path) -> bool:
    with opened(path) as file:
        if "nwb_version" not in file.attrs and "acquisition" not in file:
            raise OscineError(f"{path} is an HDF5 file, but not NWB. Save its spikes as a table.")
        return f"acquisition/{CROSSINGS}" in file and "units/spike_times" not in file


def read_falcon(path: Path) -> Falcon:
    crossings, sound = Series(path, CROSSINGS), Series(path, SOUND)
    apart_s = crossings.start_s - sound.start_s, crossings.duration_s - sound.duration_s
    if np.abs(apart_s).max() > _TOLERANCE_S:
        raise OscineError(
            f"In {path}, '{CROSSINGS}' lasts {crossings.duration_s:.3f} s from "
            f"{crossings.start_s:.3f} s, and '{SOUND}' {sound.duration_s:.3f} s from "
            f"{sound.start_s:.3f} s. In a FALCON B1 file they cover the same time."
        )
    with opened(path) as file:
        trials = len(file.get("intervals/trials/start_time", ()))
    if trials and (crossings.samples % trials or sound.samples % trials):
        raise OscineError(f"The {trials} trials of {path} are not of one length, as FALCON's are.")
    return Falcon(_as_spikes(crossings), sound, trials)


def _as_spikes(crossings: Series) -> Spikes:
    samples, units = [], []
    for number, piece in enumerate(crossings.blocks(crossings.channels, PIECE_SAMPLES)):
        rows, columns = np.nonzero(piece)
        counts = piece[rows, columns]
        if not np.isin(counts, np.arange(1, 10)).all():
            raise OscineError(f"{crossings.path}: '{CROSSINGS}' does not hold counts of crossings.")
        samples.append(np.repeat(rows + number * PIECE_SAMPLES, counts.astype(int)))
        units.append(np.repeat(columns, counts.astype(int)))
    found = np.concatenate(samples), np.concatenate(units)
    return Spikes.build(*found, crossings.channels, crossings.rate, crossings.path)
