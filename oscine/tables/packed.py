"""The cells of a regular table, left in the file's bytes. Long tables come from programs, whose
cells repeat or share a shape, so whole columns are checked and converted at once."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.coded import Coded, coded

_WIDEST_BYTES = 256  # One longer cell would make every cell of its column that long.
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], "<u8")
_DIGITS_TO_0 = bytes.maketrans(b"123456789", b"0" * 9)


class PackedCells(Mapping[str, list[str]]):
    """Each column's cells, which become strings only when they are asked for."""

    def __init__(self, content: bytes, edges: NDArray[np.intp], names: Sequence[str]) -> None:
        """`edges` are the places of the bytes between cells, from the one before the first."""
        self._content, self._edges, self._width = content, edges, len(names)
        self._places = {name: place for place, name in enumerate(names) if name}
        self._coded: dict[str, Coded] = {}
        self._lists: dict[str, list[str]] = {}
        self.rows = (len(edges) - 1) // len(names)

    @classmethod
    def of(cls, body: str, separator: str, names: Sequence[str]) -> "PackedCells | None":
        """None unless each line has a cell for each name, and nothing is quoted."""
        if not body or '"' in body or "\0" in body:
            return None
        content = b"".join([b"\n", body.encode(), b"\n", bytes(_WIDEST_BYTES)])
        letters = np.frombuffer(content, np.uint8)
        is_edge = letters == ord("\n")
        rows = np.count_nonzero(is_edge) - 1
        is_edge |= letters == ord(separator)
        edges = np.flatnonzero(is_edge)
        line_ends = edges[:: len(names)]
        if len(edges) != rows * len(names) + 1 or (letters[line_ends] != ord("\n")).any():
            return None
        return (
            cls(content, edges, names)
            if np.diff(line_ends).max() < csv.field_size_limit()
            else None
        )

    def __getitem__(self, name: str) -> list[str]:
        if name not in self._lists:
            self._lists[name] = self.coded(name).tolist()
        return self._lists[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def row(self, row: int) -> list[str]:
        start, stop = self._edges[row * self._width : (row + 1) * self._width + 1][[0, -1]]
        line = self._content[start + 1 : stop]
        cells = line.split(self._content[(at := self._edges[1]) : at + 1])
        return [cells[place].decode().strip() for place in self._places.values()]

    def coded(self, name: str) -> Coded:
        if name not in self._coded:
            cells = self.as_bytes(name)
            if cells is None:
                spans = zip(*(each.tolist() for each in self._spans(name)), strict=True)
                typed = coded([self._content[start:stop] for start, stop in spans])
            else:
                typed = coded(cells)
            self._coded[name] = typed.map(bytes.decode).map(str.strip).merged()
        return self._coded[name]

    def as_bytes(self, name: str) -> NDArray[np.bytes_] | None:
        """The cells with any spaces around them, unless one is very long."""
        starts, stops = self._spans(name)
        sizes = stops - starts
        words = max(1, -(-int(sizes.max()) // 8))
        if 8 * words > _WIDEST_BYTES:
            return None
        places = len(self._content) - _WIDEST_BYTES + 1
        cells = np.ndarray(places, f"V{8 * words}", self._content, strides=(1,))[starts]
        grid = cells.view("<u8").reshape(-1, words)
        for word in range(int(sizes.min()) // 8, words):  # What follows each cell is blanked.
            grid[:, word] &= _FIRST_BYTES.take(sizes - 8 * word, mode="clip")
        return cells.view(f"S{8 * words}")

    def _spans(self, name: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        place = self._places[name]
        return self._edges[place : -1 : self._width] + 1, self._edges[place + 1 :: self._width]


def shapes_of(cells: NDArray[np.bytes_], pattern: re.Pattern[bytes]) -> Coded | None:
    """The cells with each digit as 0, of which there are few kinds. None unless all fit."""
    shapes = coded(np.frombuffer(cells.tobytes().translate(_DIGITS_TO_0), cells.dtype))
    return shapes if all(map(pattern.fullmatch, shapes.values)) else None


def decimals_in(cells: NDArray[np.bytes_], shapes: Coded) -> NDArray[np.float64]:
    """The values of cells such as -1.25 and 2e-05. An empty cell is NaN."""
    if any(b"e" in shape or shape.count(b"0") > 15 for shape in shapes.values):
        return np.where(cells == b"", b"nan", cells).astype(np.float64)
    # Up to 15 digits are an exact whole number, so one division rounds just as `float` does.
    letters: Any = cells.view(np.uint8).reshape(len(cells), -1)
    whole = np.zeros(len(cells))
    for place in range(max(map(len, shapes.values))):
        digits = letters[:, place] - np.uint8(ord("0"))
        whole = np.where(digits < 10, 10 * whole + digits, whole)
    return np.asarray(whole / shapes.map(_divisor).array(np.float64))


def _divisor(shape: bytes) -> float:
    sign = -1 if shape.startswith(b"-") else 1
    return float(sign * 10 ** len(shape.partition(b".")[2])) if shape else np.nan
