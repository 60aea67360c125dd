"""The folder that `oscine stream record` writes, version 1. `stream.read_recording` reads it.

Its files only grow, and a row that a crash cut short is ignored. A crash loses at most the block
under way, and a power cut loses two seconds. The first two seconds are written once the thresholds
are set. All times are samples on the folder's own clock, which starts at 0.

- `recording.json` has `format`, `version`, `rate_hz`, the microphone's channel, the settings, and
  the detector with its thresholds, noise, polarities and dropped channels. The detector is null for
  spikes from Open Ephys.
- `spikes.bin` has rows of a sample (int64) and a unit number (int32), little-endian.
- `microphone.au` is float32 in the channel's own units, usually volts. It grows by 430 MB an hour
  at 30 kHz.
- `journal.jsonl` has one JSON list on each line, as below.

| Journal line | Meaning |
|---|---|
| `["unit", name]` | The next unit number, from 0 |
| `["run", sample, acquisition_sample]` | From here on, the clocks differ by this much. |
| `["gap", start, stop]` | There was no data, or NaN. It is not trained on. |
| `["playback", start, stop]` | The bird could hear the node. It is not trained on. |
| `["ttl", sample, line, state]` | An edge. Lines count from 0 here, and from 1 in the GUI. |
| `["bout", start, stop]` | A bout, as counted live |
| `["length", samples]` | Everything up to here is on the disk. |

A bout is counted live when 0.3 s of sound stands 12 dB above the noise floor, and it ends after 0.5
s of quiet. Training does not use these bouts, but finds the song anew.
"""

import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError
from oscine.files import PathLike, provenance, read_text, write_json
from oscine.files.outputs import RECORDING_FILES, claim_folder, open_new
from stream.settings import DetectorSettings
from stream.spans import merge_stretches
from stream.stages.binner import Integers

FORMAT, VERSION = "oscine-recording", 1
HEADER, JOURNAL, SPIKES, MICROPHONE = RECORDING_FILES

SPIKE_ROW = np.dtype([("sample", "<i8"), ("unit", "<i4")])
MAX_TEXT_BYTES = 500_000_000

# Unlike WAV, Sun's AU format may leave its length open, and has no 4 GB limit.
_AU_HEADER = struct.Struct(">4s5I")
_AU_OPEN_LENGTH, _AU_FLOAT32 = 0xFFFFFFFF, 6


@dataclass(frozen=True)
class Recording:
    """`gaps`, `playback` and `bouts` are rows of (start, stop); `ttl` of (sample, line, state)."""

    rate_hz: float
    n_samples: int
    unit_names: tuple[str, ...]
    spike_samples: Integers
    spike_units: Integers
    detector: DetectorSettings | None
    microphone: Path | None
    ttl: Integers
    gaps: Integers
    playback: Integers
    bouts: Integers

    @property
    def unusable(self) -> Integers:
        """The stretches without data, and those in which the bird could hear the node."""
        return merge_stretches(np.concatenate([self.gaps, self.playback]))


def is_recording(path: PathLike) -> bool:
    return (Path(path) / HEADER).is_file()


def read_recording(folder: PathLike) -> Recording:
    """Read a folder, also one that is still being written or whose writer was killed.

    Parameters
    ----------
    folder
        A folder from `oscine stream record`.

    Returns
    -------
    Recording
        `spike_samples` and `spike_units`, (spikes,), the `unit_names`, the `microphone` file,
        and the `ttl` edges, `gaps`, `playback` and `bouts`. Times are in samples at `rate_hz`.

    Examples
    --------
    >>> from stream.sources.record_folder import RecordingWriter, reserved
    >>> with reserved("day") as folder:  # In place of `oscine stream record`.
    ...     writer = RecordingWriter(folder, 30_000, None, None)
    ...     writer.add_gap(600)
    ...     writer.close()
    >>> read_recording("day").gaps.tolist()
    [[0, 600]]
    """
    try:
        return _read(Path(folder))
    except OscineError:
        raise
    except (KeyError, TypeError, ValueError, FileNotFoundError, RecursionError) as error:
        raise OscineError(f"{folder} is damaged: {error!r}. Copy it again.") from error


def _read(folder: Path) -> Recording:
    header = json.loads(read_text(folder / HEADER, limit_bytes=MAX_TEXT_BYTES))
    if (header["format"], header["version"]) != (FORMAT, VERSION):
        raise OscineError(
            f"{folder} is of format version {header['version']}, and this Oscine reads version "
            f"{VERSION}. Update Oscine."
        )
    # Spikes first: while the writer runs, a unit is in the journal before its first spike.
    rows = (folder / SPIKES).stat().st_size // SPIKE_ROW.itemsize
    spikes = np.fromfile(folder / SPIKES, SPIKE_ROW, count=rows)
    journal = _read_journal(folder / JOURNAL)
    names = tuple(name for (name,) in journal.get("unit", []))
    microphone = folder / MICROPHONE if header["microphone"] else None
    n_samples = max((end for (end,) in journal.get("length", [])), default=0)
    if microphone:
        n_samples = (microphone.stat().st_size - _AU_HEADER.size) // 4
    spikes = spikes[(spikes["sample"] >= 0) & (spikes["sample"] < n_samples)]
    spikes = spikes[np.argsort(spikes["sample"], kind="stable")]
    if len(spikes) and not 0 <= spikes["unit"].min() <= spikes["unit"].max() < len(names):
        raise ValueError("spikes of a unit that the journal does not name")

    def table(kind: str, columns: int = 2) -> Integers:
        return np.array(journal.get(kind, []), np.int64).reshape(-1, columns)

    return Recording(
        rate_hz=float(header["rate_hz"]),
        n_samples=n_samples,
        unit_names=names,
        spike_samples=spikes["sample"].astype(np.int64),
        spike_units=spikes["unit"].astype(np.int64),
        detector=DetectorSettings.model_validate(header["detector"])
        if header["detector"]
        else None,
        microphone=microphone,
        ttl=table("ttl", 3),
        gaps=table("gap"),
        playback=merge_stretches(table("playback").clip(0, n_samples)),
        bouts=table("bout"),
    )


def _read_journal(path: Path) -> dict[str, list[Any]]:
    entries: dict[str, list[Any]] = {}
    # Whatever follows the last newline was cut off by a crash.
    for line in read_text(path, limit_bytes=MAX_TEXT_BYTES).split("\n")[:-1]:
        kind, *values = json.loads(line)
        entries.setdefault(kind, []).append(values)
    return entries


@contextmanager
def reserved(path: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Hold a folder for one recording, so that a second run is refused before any data comes.

    `overwrite` allows a folder with other files in it. A recording is never replaced.
    """
    folder = claim_folder(path, overwrite, [])
    if (folder / HEADER).exists():
        raise OscineError(f"{folder / HEADER} is in the way. Choose another folder.")
    is_new = not folder.exists()
    open_new(folder / JOURNAL).close()
    try:
        yield folder
    finally:
        if not (folder / SPIKES).exists():
            (folder / JOURNAL).unlink()
            if is_new and not any(folder.iterdir()):
                folder.rmdir()


class RecordingWriter:
    """Each call is with the operating system when it returns; `sync` puts it on the disk."""

    def __init__(
        self,
        folder: Path,
        rate_hz: float,
        microphone: str | None,
        detector: DetectorSettings | None,
        settings: Any = None,
    ) -> None:
        self._spikes = open_new(folder / SPIKES)
        self._journal = (folder / JOURNAL).open("ab")
        self._microphone = open_new(folder / MICROPHONE) if microphone else None
        if self._microphone:
            fields = (_AU_HEADER.size, _AU_OPEN_LENGTH, _AU_FLOAT32, round(rate_hz), 1)
            _append(self._microphone, _AU_HEADER.pack(b".snd", *fields))
        self.n_samples = 0
        self.units: dict[str, int] = {}
        for name in detector.channels if detector else ():
            self.unit_number(name)
        header = {"rate_hz": rate_hz, "microphone": microphone, "detector": detector}
        write_json(
            folder / HEADER,
            {"format": FORMAT, "version": VERSION, **header, **provenance(settings)},
        )

    def unit_number(self, name: str) -> int:
        if name not in self.units:
            self.units[name] = len(self.units)
            self.note("unit", name)
        return self.units[name]

    def note(self, kind: str, *values: int | str) -> None:
        _append(self._journal, json.dumps([kind, *values]).encode() + b"\n")

    def add_spikes(self, samples: Integers, units: Integers) -> None:
        rows = np.empty(len(samples), SPIKE_ROW)
        rows["sample"], rows["unit"] = samples, units
        _append(self._spikes, rows.tobytes())

    def add_sound(self, samples: NDArray[np.float32]) -> None:
        """Move the clock on by these samples, which are kept if there is a microphone."""
        if self._microphone:
            _append(self._microphone, samples.astype(">f4").tobytes())
        self.n_samples += len(samples)

    def add_gap(self, n_samples: int) -> None:
        self.note("gap", self.n_samples, self.n_samples + n_samples)
        self.add_sound(np.zeros(n_samples, np.float32))

    def sync(self) -> None:
        self.note("length", self.n_samples)
        for file in self._files():
            os.fsync(file.fileno())

    def close(self) -> None:
        self.sync()
        for file in self._files():
            file.close()

    def _files(self) -> list[BinaryIO]:
        return [file for file in (self._journal, self._spikes, self._microphone) if file]


def _append(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.flush()
