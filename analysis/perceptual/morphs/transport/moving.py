"""Reading two motifs' spectra at the places that a morph's cells come from."""

import numba
import numpy as np

from analysis.perceptual.morphs.transport.frames import (
    FINE_BINS,
    FINE_TIMES,
    OVERLAP,
    Floats,
    Series,
)

_MOST_STRETCH = 2.5


def moved_cells(
    first: Floats, second: Floats, times: Series, paired: Series, shifts: Floats, share: np.float32
) -> Floats:
    """The morph's own `MotifSpectra.cells`, as (3, frames, bins), with the turns into each cell.

    For each frame, `times` has its place in both motifs, and `paired` its row of `shifts`.
    """
    bins = shifts.shape[1]
    moved = _moved(first, second, times, paired, shifts, share)
    moved[1] += (2 * np.pi * (np.arange(bins) % OVERLAP) / OVERLAP).astype(np.float32)
    return moved


# Whole-array expressions and assignments are kept out of here, as each takes a second to compile.
@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _moved(
    first: Floats, second: Floats, times: Series, paired: Series, shifts: Floats, share: np.float32
) -> Floats:
    frames, bins = len(paired), shifts.shape[1]
    moved = np.empty((3, frames, bins), np.float32)
    shift, before = np.zeros(bins, np.float32), np.zeros(bins, np.float32)
    read = np.empty((2, 3, bins), np.float32)
    for frame in range(frames):
        _shifts_at(shifts, paired[frame], share, shift)
        last, following = max(frame - 1, 0), min(frame + 1, frames - 1)
        for side, cells in enumerate((first, second)):
            now = times[side, frame]
            pace = (times[side, following] - times[side, last]) / (following - last)
            away = np.float32(side) - share
            _read(cells, now, (now + times[side, last]) / 2, pace, shift, before, away, read[side])
        for at in range(bins):
            one, other = (np.float32(1) - share) * read[0, 0, at], share * read[1, 0, at]
            # The louder source has more say in the phase, so a lone partial keeps its own.
            loud, louder = one * read[0, 0, at] ** 4, other * read[1, 0, at] ** 4
            say = louder / (loud + louder)
            moved[0, frame, at] = one + other
            for kind in (1, 2):
                turn = read[0, kind, at]
                moved[kind, frame, at] = turn + say * (read[1, kind, at] - turn)
        shift, before = before, shift
    return moved


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _shifts_at(shifts: Floats, pair: float, share: np.float32, found: Floats) -> None:
    """The shift of what has come to each bin at this share of the way."""
    row = min(int(pair), len(shifts) - 2)
    early, late, weight = shifts[row], shifts[row + 1], np.float32(pair - row)
    at, place, shift = 0, np.float32(-1), np.float32(0)
    for middle in range(len(found)):
        next_shift = early[middle] + weight * (late[middle] - early[middle])
        next_place = np.float32(middle) + (share - np.float32(0.5)) * next_shift
        while at < len(found) and at <= next_place:
            found[at] = shift + (next_shift - shift) * (np.float32(at) - place) / (
                next_place - place
            )
            at += 1
        place, shift = next_place, next_shift
    found[at:] = shift


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _read(
    cells: Floats,
    now: float,
    half_a_hop_ago: float,
    pace: float,
    shift: Floats,
    shift_before: Floats,
    away: np.float32,
    read: Floats,
) -> None:
    """One motif's cells for a frame of the morph. Turns grow as their axis is stretched."""
    half, least = np.float32(0.5), np.float32(1 / _MOST_STRETCH)
    slowing = np.float32(1) / max(np.float32(pace), least)
    here, earlier = _rows(cells, now), _rows(cells, half_a_hop_ago)
    below = np.float32(-1)
    for at in range(len(shift)):
        source = np.float32(at) + away * shift[at]
        on_the_way = np.float32(at) + away * half * (shift[at] + shift_before[at])
        read[0, at] = _between(here, source, 0)
        read[1, at] = _between(earlier, on_the_way, 1) / max(source - below, least)
        read[2, at] = _between(here, half * (source + below), 2) * slowing
        below = source


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _rows(cells: Floats, frame: float) -> tuple[Floats, Floats, np.float32]:
    row = min(int(FINE_TIMES * frame), len(cells) - 2)
    return cells[row], cells[row + 1], np.float32(min(FINE_TIMES * frame - row, 1))


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _between(rows: tuple[Floats, Floats, np.float32], place: np.float32, kind: int) -> np.float32:
    early, late, later = rows
    column = min(max(np.float32(FINE_BINS) * place, np.float32(0)), np.float32(len(early) - 1.001))
    left = np.uint32(column)
    right, higher = left + np.uint32(1), column - np.float32(left)
    low = early[left, kind] + later * (late[left, kind] - early[left, kind])
    high = early[right, kind] + later * (late[right, kind] - early[right, kind])
    return low + higher * (high - low)  # type: ignore[no-any-return]
