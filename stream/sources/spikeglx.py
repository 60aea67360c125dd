"""SpikeGLX runs: a .bin and a .meta file for each probe band, NI card or OneBox.

neo works out the channels and their gains, which differ by probe. Its reader class is not used
for the samples, since it maps whole files and holds a digital line of a whole run in memory.

A probe's sync input, bit 6 of its SY word, is TTL line 1. The lines of an NI card are its digital
bits, counted from 1. A OneBox has its sync input on line 1 and its digital inputs from line 2.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.errors import MissingFile, OscineError
from stream.sources.damage import reading
from stream.sources.signals import Signal, Stream, WordStream, read_rows

_STREAM_SUFFIX = re.compile(r"\.(imec\d*\.(ap|lf)|nidq|obx\d*\.obx)\.meta$")
_PROBE_FOLDER = re.compile(r"_imec\d+$")
_SYNC_BIT = 6
_MAX_META_BYTES = 5_000_000


def recording_of(file: Path) -> Path | None:
    """The run that a file belongs to, as its folder and its name up to the stream's."""
    meta, data = file.with_suffix(".meta"), file.with_suffix(".bin")
    if file not in (meta, data) or not (_STREAM_SUFFIX.search(meta.name) or _is_pair(meta)):
        return None
    folder = file.parent.resolve()
    return (folder.parent if _PROBE_FOLDER.search(folder.name) else folder) / _run_name(meta)


def streams_of(run: Path) -> list[Stream]:
    """Those whose .bin is there: people often delete the bands that they do not use."""
    files = [*run.parent.glob("*.bin"), *run.parent.glob("*_imec*/*.bin")]
    if not (ours := sorted(file for file in files if recording_of(file) == run)):
        raise MissingFile(
            f"The SpikeGLX run {run} has a .meta file but no .bin. Copy it, or unpack its .cbin."
        )
    return [SpikeGlxStream(file) for file in ours]


class SpikeGlxStream(WordStream):
    def __init__(self, path: Path) -> None:
        from neo.rawio.spikeglxrawio import extract_stream_info

        self.path, meta_path = path, path.with_suffix(".meta")
        if not meta_path.is_file():
            raise MissingFile(f"{path} is a SpikeGLX file without its {meta_path.name}. Copy both.")
        with reading(meta_path, "SpikeGLX header"):
            meta = _read_meta(meta_path)
            names = [entry.split(";")[0] for entry in meta["snsChanMap"]]
            self._width = int(meta["nSavedChans"])
            if len(names) != self._width:
                raise ValueError(f"it names {len(names)} channels and counts {self._width}")
            self.channels = tuple(name for name in names if not name.startswith(("SY", "XD")))
            info = extract_stream_info(meta_path, _for_saved_channels(meta, self.channels))
            self.name, self.rate = info["stream_name"], float(info["sampling_rate"])
            if not 0 < self.rate < np.inf:
                raise ValueError(f"its sample rate is {self.rate}")
            self._first_sample = int(meta.get("firstSample", 0))
            self.sync_channel = _analogue_sync(meta)
        self._scales = np.array(info["channel_gains"][: len(self.channels)], np.float32)
        amplified = [name.startswith("MN") for name in self.channels]
        self._scales[amplified] *= 1e6  # neo gives them in volts.
        self.neural = tuple(name for name in self.channels if name.startswith(("AP", "LF", "MN")))
        self.auxiliary = info["device_kind"] != "imec"
        self._sync_words = [column for column, name in enumerate(names) if name.startswith("SY")]
        self._line_words = [column for column, name in enumerate(names) if name.startswith("XD")]

    @property
    def samples(self) -> int:
        """By the file's size, which a crash leaves out of the header."""
        if count := self.path.stat().st_size // (2 * self._width):
            return count
        raise OscineError(f"{self.path} is empty.")

    @property
    def start_s(self) -> float:
        return self._first_sample / self.rate

    def _read(self, columns: list[int], start: int, stop: int) -> Signal:
        rows = read_rows(self.path, "<i2", self._width, start, stop)
        return np.asarray(rows.take(columns, axis=1) * self._scales[columns])

    def _words(self, start: int, stop: int) -> NDArray[np.uint32]:
        rows = read_rows(self.path, "<u2", self._width, start, stop)
        words = np.zeros(len(rows), np.uint32)
        for place, column in enumerate(self._line_words[:2]):
            words |= rows[:, column].astype(np.uint32) << 16 * place
        if self._sync_words:
            words = words << 1 | rows[:, self._sync_words[0]] >> _SYNC_BIT & 1
        return words


def _is_pair(meta: Path) -> bool:
    return meta.is_file() and meta.with_suffix(".bin").is_file()


def _run_name(meta: Path) -> str:
    return _STREAM_SUFFIX.sub("", meta.name).removesuffix(".meta")


def _read_meta(path: Path) -> dict[str, Any]:
    """Only notes and paths can be other than ASCII, in whatever code page the rig had."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.strip().partition("=") for line in file.read(_MAX_META_BYTES).splitlines()]
    return {
        key.lstrip("~"): value[1:-1].split(")(")[1:] if key.startswith("~") else value
        for key, _, value in lines
    }


def _for_saved_channels(meta: dict[str, Any], channels: tuple[str, ...]) -> dict[str, Any]:
    """neo takes a probe to be saved whole with one sync word, and a run's name to be one word."""
    meta = meta | {"fileName": meta["fileName"].replace(" ", "_")}
    if "imroTbl" not in meta:
        return meta
    table, numbers = meta["imroTbl"], [int(name[2:]) for name in channels]
    if max(numbers, default=0) < len(table):
        table = [table[number] for number in numbers]
    return meta | {"imroTbl": table, "nSavedChans": len(channels) + 1}


def _analogue_sync(meta: dict[str, Any]) -> str | None:
    """The header counts channels as acquired, and fewer may have been saved."""
    if meta.get("syncNiChanType") != "1" or meta.get("syncSourceIdx") == "0":
        return None
    acquired = {entry.split(";")[1].split(":")[0]: entry for entry in meta["snsChanMap"]}
    entry = acquired.get(meta["syncNiChan"])
    return entry.split(";")[0] if entry else None
