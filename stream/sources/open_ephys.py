"""Recordings in Open Ephys's binary format, read in pieces.

neo is not used, since it fails on what a crash leaves: stale .npy headers, and sample numbers
that disagree in length with the data.
"""

import json
import re
from bisect import bisect_left
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.errors import MissingFile, OscineError
from oscine.files import read_text
from stream.sources.damage import reading
from stream.sources.signals import NO_EDGES, Edges, Signal, Stream, edges_between, read_rows
from stream.spans import Seconds
from stream.stages.detector import is_neural

STRUCTURE, _DATA = "structure.oebin", "continuous.dat"
_CARD_INPUT = re.compile(r"AI\d+")  # What the plugin for NI cards calls its channels.
_TIMESTAMPS_USED = 1000


def recording_of(file: Path) -> Path | None:
    if file.name == _DATA:
        file = file.parent.resolve().parent.parent / STRUCTURE
    return file if file.name == STRUCTURE and file.is_file() else None


def streams_of(structure: Path) -> list[Stream]:
    with reading(structure, "description of a recording"):
        entries = json.loads(read_text(structure, limit_bytes=50_000_000))["continuous"]
        if not entries:
            raise OscineError(f"{structure} lists no continuous data. Record the channels too.")
        return [OpenEphysStream(structure.parent, entry) for entry in entries]


class OpenEphysStream(Stream):
    """Its files are opened only when needed: people delete the streams that they do not use."""

    def __init__(self, root: Path, entry: dict[str, Any]) -> None:
        self._root, self._folder_name = root, entry["folder_name"].strip("/")
        self.name = str(entry.get("stream_name") or self._folder_name)
        self.path = root / "continuous" / self._folder_name / _DATA
        self.rate = float(entry["sample_rate"])
        self.channels = tuple(str(channel["channel_name"]) for channel in entry["channels"])
        if not (self.channels and 0 < self.rate < np.inf):
            raise ValueError(f"the stream {self.name} has no channels or no rate")
        self.neural = tuple(filter(is_neural, self.channels))
        self.auxiliary = all(map(_CARD_INPUT.fullmatch, self.neural))
        self._scales = np.array([c["bit_volts"] for c in entry["channels"]], np.float32)

    @cached_property
    def samples(self) -> int:
        if count := self._data.stat().st_size // (2 * len(self.channels)):
            return count
        raise OscineError(f"{self._data} is empty.")

    @property
    def start_s(self) -> float:
        return int(self._numbers[0]) / self.rate

    def ttl(self, start: int, stop: int) -> Edges:
        return edges_between(self._edges, start, stop)

    def timestamps_s(self) -> Seconds | None:
        """The GUI writes -1 for a stream until it has synchronised it with the main one."""
        for name in ("synchronized_timestamps.npy", "timestamps.npy"):
            path = self._data.with_name(name)
            if path.is_file() and (stamps := _read_npy(path)).dtype.kind == "f" and len(stamps):
                places = np.linspace(0, len(stamps) - 1, _TIMESTAMPS_USED).astype(np.int64)
                places = places[stamps[places] > 0]
                if len(places) and np.ptp(places) > self.samples / 2:
                    return np.column_stack([places / self.rate, stamps[places]])
        return None

    def first_gap_s(self) -> float | None:
        numbers = self._numbers
        if numbers[-1] - numbers[0] == len(numbers) - 1:
            return None
        places = range(len(numbers))
        return bisect_left(places, True, key=lambda n: numbers[n] - numbers[0] != n) / self.rate

    def positions(self, sample_numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where the acquisition's sample numbers fall in the file, stepping over its gaps."""
        # After a crash the data can run on past the last number saved.
        inside = sample_numbers.clip(self._numbers[0], self._numbers[-1])
        places = np.searchsorted(self._numbers, inside)
        return np.asarray(places + sample_numbers - inside, np.int64)

    def _read(self, columns: list[int], start: int, stop: int) -> Signal:
        rows = read_rows(self._data, "<i2", len(self.channels), start, stop)
        return np.asarray(rows.take(columns, axis=1) * self._scales[columns])

    @cached_property
    def _data(self) -> Path:
        return _child(_child(self._root / "continuous", self._folder_name), _DATA)

    @cached_property
    def _numbers(self) -> NDArray[np.int64]:
        if len(numbers := _sample_numbers(self._data.parent)):
            return numbers
        raise OscineError(f"{self._data.parent} has no sample numbers. Copy the whole recording.")

    @cached_property
    def _edges(self) -> Edges:
        found = [NO_EDGES]
        # macOS leaves a ._ file beside each file of a copy.
        for path in sorted(self._root.glob("events/*/TTL*/[!.]*.npy")):
            ours = path.parent.parent.name.lower() == self._folder_name.lower()
            if ours and path.name.endswith("states.npy"):
                numbers, states = _sample_numbers(path.parent), _read_npy(path).astype(np.int64)
                numbers, states = numbers[: len(states)], states[: len(numbers)]
                found.append(
                    np.column_stack([self.positions(numbers), abs(states) - 1, states > 0])
                )
        edges = np.concatenate(found)
        edges = edges[edges[:, 1] >= 0]
        return edges_between(edges[np.argsort(edges[:, 0], kind="stable")], 0, self.samples)


def _child(folder: Path, name: str) -> Path:
    """The entry called `name` in any letter case: the GUI does not always agree with itself."""
    entries = folder.iterdir() if folder.is_dir() else ()
    found = next((entry for entry in entries if entry.name.lower() == name.lower()), None)
    if found is None:
        raise MissingFile(f"There is no {folder / name}. Copy the whole recording folder.")
    return found


def _sample_numbers(folder: Path) -> NDArray[np.int64]:
    """Up to GUI 0.5 they are in timestamps.npy, where later versions keep seconds."""
    for name in ("sample_numbers.npy", "timestamps.npy"):
        if (folder / name).is_file() and (values := _read_npy(folder / name)).dtype.kind == "i":
            return values
    raise OscineError(f"{folder} has no sample numbers. Copy the whole recording folder.")


def _read_npy(path: Path) -> NDArray[Any]:
    """Map a flat array, taking its length from the file's size: a crash leaves a stale header."""
    with reading(path, "NumPy file"), path.open("rb") as file:
        np.lib.format.read_magic(file)
        dtype, offset = np.lib.format.read_array_header_1_0(file)[2], file.tell()
    if dtype.kind not in "iuf":
        raise OscineError(f"{path} does not hold numbers.")
    count = (path.stat().st_size - offset) // dtype.itemsize
    return np.memmap(path, dtype, "r", offset, (count,)) if count else np.empty(0, dtype)
