"""Intan .rhd and .rhs recordings, in the traditional layout and in both folder layouts.

neo reads the header, and gives the layout of a block and the gains. Its reader class is not used
for the samples, since it holds every timestamp of a file in memory and refuses a file that a
crash has cut off.

The amplifier channels and the board's analogue inputs are read, under the names shown in Intan's
program. TTL line 1 is the board's first digital input.
"""

import itertools
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oscine.errors import MissingFile, OscineError
from stream.sources.damage import first_bytes, reading
from stream.sources.signals import Signal, Stream, WordStream, read_rows

RHD_MARK, RHS_MARK = b"\x02\x27\x91\xc6", b"\xac\x27\x91\xd6"
_SUFFIXES = (".rhd", ".rhs")
_AMPLIFIER, _ANALOGUE_INPUT = 0, 3  # Signal types.
_DIGITAL_FIELD = "USB board digital input channel"


def recording_of(file: Path) -> Path | None:
    """The header of a folder layout, or else the folder whose files continue one another."""
    if file.suffix.lower() in _SUFFIXES:
        return file if _is_header_alone(file) else file.parent
    headers = (file.with_name(f"info{suffix}") for suffix in _SUFFIXES if file.suffix == ".dat")
    return next((header for header in headers if header.is_file()), None)


def is_traditional(file: Path) -> bool:
    """Whether this is a file with both header and data, whatever it is called."""
    named = file.suffix.lower() in _SUFFIXES
    return not _is_header_alone(file) and (named or first_bytes(file)[:4] in (RHD_MARK, RHS_MARK))


def streams_of(recording: Path) -> list[Stream]:
    if _is_header_alone(recording):
        return [IntanFolder(recording)]
    if recording.is_file():
        return [IntanFiles([recording])]
    files = [file for file in recording.glob("[!.]*") if file.suffix.lower() in _SUFFIXES]
    return [IntanFiles(sorted(files))]


class _Header(NamedTuple):
    rate: float
    analogue: list[dict[str, Any]]
    digital: list[dict[str, Any]]
    block: np.dtype[Any]
    size_bytes: int


class _IntanStream(WordStream):
    name = "intan"

    def __init__(self, path: Path, rate: float, analogue: list[dict[str, Any]]) -> None:
        if not analogue:
            raise OscineError(f"{path} has no amplifier channels and no analogue inputs.")
        self.path, self.rate = path, rate
        self.channels = tuple(
            c["custom_channel_name"] or c["native_channel_name"] for c in analogue
        )
        amplified = [channel["signal_type"] == _AMPLIFIER for channel in analogue]
        self.neural = tuple(itertools.compress(self.channels, amplified))
        self._gains = np.array([channel["gain"] for channel in analogue], np.float32)
        self._zeros = np.array([-c["offset"] / c["gain"] for c in analogue], np.float32).round()

    def _scaled(self, columns: list[int], values: list[NDArray[Any]]) -> Signal:
        steps = np.array(values, np.float32).T - self._zeros[columns]
        return np.ascontiguousarray(steps * self._gains[columns])


class IntanFiles(_IntanStream):
    """The traditional layout: one file, or the files that a long recording was split into."""

    def __init__(self, files: list[Path]) -> None:
        parts = [(file, _read_header(file)) for file in files]
        # A recording that stops just as a new file is begun leaves only a header in that one.
        self._parts = [part for part in parts if _blocks_in(*part)]
        if not self._parts:
            raise OscineError(f"{files[0]} is an Intan header with no data after it.")
        first, header = self._parts[0]
        super().__init__(first if len(files) == 1 else first.parent, header.rate, header.analogue)
        self._fields = [channel["native_channel_name"] for channel in header.analogue]
        self._block, self._block_samples = header.block, header.block["timestamp"].shape[0]
        self._parts.sort(key=lambda part: _timestamps(*part)[0])
        self._first_blocks = np.cumsum([0, *(_blocks_in(*part) for part in self._parts)]).tolist()
        for before, after in itertools.pairwise(self._parts):
            same = (before[1].rate, before[1].block) == (after[1].rate, after[1].block)
            if not same or _timestamps(*after)[0] != _timestamps(*before)[1] + 1:
                raise OscineError(
                    f"{after[0]} does not go on from where {before[0].name} ends, so a file is "
                    "missing or they are of two recordings. Give one file, or a folder that holds "
                    "the files of one recording."
                )

    @property
    def samples(self) -> int:
        return int(self._first_blocks[-1] * self._block_samples)

    def _read(self, columns: list[int], start: int, stop: int) -> Signal:
        return self._scaled(columns, self._values([self._fields[c] for c in columns], start, stop))

    def _words(self, start: int, stop: int) -> NDArray[np.uint32]:
        if _DIGITAL_FIELD not in (self._block.names or ()):
            return np.zeros(stop - start, np.uint32)
        return self._values([_DIGITAL_FIELD], start, stop)[0].astype(np.uint32)

    def _values(self, fields: list[str], start: int, stop: int) -> list[NDArray[Any]]:
        (first, skipped), last = divmod(start, self._block_samples), -(-stop // self._block_samples)
        pieces = []
        spans = itertools.pairwise(self._first_blocks)
        for (file, header), (begin, end) in zip(self._parts, spans, strict=True):
            if begin < last and first < end:
                span = max(first, begin) - begin, min(last, end) - begin
                pieces.append(read_rows(file, self._block, 1, *span, header.size_bytes))
        return [
            np.concatenate([piece[field].ravel() for piece in pieces])[skipped:][: stop - start]
            for field in fields
        ]


class _Place(NamedTuple):
    """Where a channel is: in one column of a file of 16-bit rows."""

    file: Path
    column: int = 0
    width: int = 1


class IntanFolder(_IntanStream):
    """`info.rhd` or `info.rhs`, beside one file for each type of signal or for each channel."""

    def __init__(self, path: Path) -> None:
        header = _read_header(path)
        amplifiers = [c for c in header.analogue if c["signal_type"] == _AMPLIFIER]
        inputs = [c for c in header.analogue if c["signal_type"] == _ANALOGUE_INPUT]
        self._places = _places(path.with_name("amplifier.dat"), "amp", amplifiers)
        if missing := [place.file.name for place in self._places if not place.file.is_file()]:
            raise MissingFile(
                f"{path} is an Intan header, and has neither amplifier.dat nor {missing[0]} "
                "beside it. Copy the whole folder."
            )
        # Here the amplifiers' samples are signed.
        analogue = [channel | {"offset": 0} for channel in amplifiers]
        input_places = _places(path.with_name("analogin.dat"), "board", inputs)
        for channel, place in zip(inputs, input_places, strict=True):
            if place.file.is_file():
                analogue.append(channel)
                self._places.append(place)
        super().__init__(path, header.rate, analogue)
        self._signed = {place.file for place in self._places[: len(amplifiers)]}
        shifts = {
            _own_file(path, "board", line): int(line["native_order"]) for line in header.digital
        }
        shifts[path.with_name("digitalin.dat")] = 0
        self._line_shifts = {file: shift for file, shift in shifts.items() if file.is_file()}

    @cached_property
    def samples(self) -> int:
        """A crash leaves some files a little longer than others."""
        places = [*self._places, *map(_Place, self._line_shifts)]
        count, file = min((p.file.stat().st_size // (2 * p.width), p.file) for p in places)
        longest = max(place.file.stat().st_size // (2 * place.width) for place in places)
        if count == 0 or longest - count > 5 * self.rate:
            raise OscineError(f"{file} is empty or cut off. Copy the whole folder again.")
        return count

    def _read(self, columns: list[int], start: int, stop: int) -> Signal:
        places = [self._places[column] for column in columns]
        rows = {
            file: read_rows(file, "<i2" if file in self._signed else "<u2", width, start, stop)
            for file, width in {(place.file, place.width) for place in places}
        }
        return self._scaled(columns, [rows[place.file][:, place.column] for place in places])

    def _words(self, start: int, stop: int) -> NDArray[np.uint32]:
        words = np.zeros(stop - start, np.uint32)
        for file, shift in self._line_shifts.items():
            words |= read_rows(file, "<u2", 1, start, stop)[:, 0].astype(np.uint32) << shift
        return words


def _is_header_alone(file: Path) -> bool:
    return file.name.lower() in ("info.rhd", "info.rhs")


def _read_header(path: Path) -> _Header:
    from neo.rawio.intanrawio import read_rhd, read_rhs

    with reading(path, "Intan file"):
        mark = first_bytes(path)[:4]
        if mark not in (RHD_MARK, RHS_MARK):
            raise ValueError("it does not start as one")
        read, digital_input = (read_rhd, 4) if mark == RHD_MARK else (read_rhs, 5)
        info, channels, fields, size_bytes, *_ = read(path, "header-attached")
        analogue = [c for c in channels if c["signal_type"] in (_AMPLIFIER, _ANALOGUE_INPUT)]
        if not 0 < info["sampling_rate"] < np.inf or not all("gain" in c for c in analogue):
            raise ValueError("its sample rate or its type of board is unknown")
        digital = [channel for channel in channels if channel["signal_type"] == digital_input]
        return _Header(
            float(info["sampling_rate"]), analogue, digital, np.dtype(fields), size_bytes
        )


def _blocks_in(file: Path, header: _Header) -> int:
    return (file.stat().st_size - header.size_bytes) // header.block.itemsize


def _timestamps(file: Path, header: _Header) -> tuple[int, int]:
    """The numbers of a file's first and last samples."""
    first, last = (
        read_rows(file, header.block, 1, block, block + 1, header.size_bytes)["timestamp"].ravel()
        for block in (0, _blocks_in(file, header) - 1)
    )
    return int(first[0]), int(last[-1])


def _places(shared: Path, prefix: str, channels: list[dict[str, Any]]) -> list[_Place]:
    if shared.is_file():
        return [_Place(shared, column, len(channels)) for column in range(len(channels))]
    return [_Place(_own_file(shared, prefix, channel)) for channel in channels]


def _own_file(sibling: Path, prefix: str, channel: dict[str, Any]) -> Path:
    return sibling.parent / f"{prefix}-{channel['native_channel_name']}.dat"
