"""Distances between all pairs of spectrograms, each at its best alignment in time.

Both metrics are rewritten so that the inner loop is as short as the processor allows:
|a - b| = a + b - 2 min(a, b), and (a - b)^2 = a^2 + b^2 - 2 a b. Only the last term depends on
the pair. It is summed for nine shifts at once, over the frames of the shorter call alone.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import numba
import numpy as np
from numpy.typing import ArrayLike

from analysis.identity.arrays import Floats, Indices
from oscine.errors import OscineError
from oscine.parallel import job_limit, parallel_results, uses_cluster

METRICS = ("euclidean", "manhattan")
MAX_SPECTROGRAMS = 10_000
MAX_VALUES = 500_000_000  # Of all together. Their working copy is then 2 GB.

_SHIFTS_AT_ONCE = 9  # With their operands, nine sums fill the vector registers.
_ROWS_AT_ONCE = 6  # Clips that meet each other clip while it is in the cache.
_MOST_STRIPES, _FEWEST_ROWS_IN_A_STRIPE = 128, 48  # Each is one task for a cluster.
_LANES = 8  # Frames start on a whole vector of 32 bytes.
_RUN = 4096  # Values summed in single precision before they join a double.
_WEIGHT = np.float32(-2)  # Of the shared term, in both metrics.
_CANCELLATION = 0.02  # A distance under this share of its terms is summed again directly.


def distances(
    spectrograms: Iterable[ArrayLike],
    metric: str = "manhattan",
    max_shift: int = 4,
    *,
    threads: int | None = None,
) -> Floats:
    """The n x n distances between spectrograms, each the least over shifts in time.

    A distance is summed over the whole of both clips, and outside a clip is 0.

    Parameters
    ----------
    spectrograms : sequence of arrays, each of shape (frequency, time)
        They may differ in length.
    metric : {"manhattan", "euclidean"}
    max_shift : int
        In frames, either way.
    threads : int, optional
        By default the limit of `use_workers`, or else numba's count. Inside
        `use_workers(scheduler=...)` the pairs are shared among the cluster's workers instead.

    Examples
    --------
    >>> distances([[[1.0, 2.0]], [[0.0, 1.0, 3.0]]], max_shift=1).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    if metric not in METRICS:
        raise OscineError(f"There is no metric '{metric}'. Choose {' or '.join(METRICS)}.")
    if max_shift < 0 or max_shift != int(max_shift):
        raise OscineError(f"`max_shift` must be a whole number of frames from 0, not {max_shift}.")
    clips = _checked(spectrograms)
    order = np.argsort([clip.shape[1] for clip in clips], kind="stable")
    ordered, squared = [clips[index] for index in order], metric == "euclidean"
    upper: Floats
    if uses_cluster():
        rows = max(-(-len(clips) // _MOST_STRIPES), _FEWEST_ROWS_IN_A_STRIPE)
        job = partial(_stripe, ordered, int(max_shift), squared, rows, None)
        firsts, upper = range(0, len(clips), rows), np.zeros((len(clips), len(clips)))
        for first, found in zip(firsts, parallel_results(job, firsts, cached=False), strict=True):
            upper[first : first + rows, first:] = found["upper"]
    else:
        upper = _stripe(ordered, int(max_shift), squared, len(clips), threads, 0)["upper"]
    place = np.argsort(order)
    sums = (upper + upper.T)[np.ix_(place, place)]
    return np.sqrt(sums) if squared else sums


def _stripe(
    ordered: list[Floats], max_shift: int, squared: bool, rows: int, threads: int | None, first: int
) -> dict[str, Floats]:
    """The sums between so many `rows` of clips from the `first` on, and all the longer clips."""
    clips = ordered[first:]
    frames = np.array([clip.shape[1] for clip in clips])
    reach = min(max_shift, int(frames[-1]))
    packed, starts = _silence(frames, len(clips[0]), gap=reach + _SHIFTS_AT_ONCE)
    # What each frame adds to a distance where the other clip is, and where it is not.
    inside, outside = np.zeros((2, len(packed)))
    upper = np.zeros((min(rows, len(clips)), len(clips)))

    def pack(row: int) -> None:
        span = slice(starts[row], starts[row] + frames[row])
        packed[span, : len(clips[0])] = clips[row].T
        _sum_frames(packed[span], squared, inside[span], outside[span])

    def fill(row: int) -> None:
        _fill_rows(packed, starts, frames, inside, outside, reach, squared, _WEIGHT, row, upper)

    with ThreadPoolExecutor(threads or job_limit() or numba.get_num_threads()) as pool:
        list(pool.map(pack, range(len(clips))))
        list(pool.map(fill, range(0, len(upper), _ROWS_AT_ONCE)))
    return {"upper": upper}


def _checked(spectrograms: Iterable[ArrayLike]) -> list[Floats]:
    clips = [np.asarray(clip) for clip in islice(spectrograms, MAX_SPECTROGRAMS + 1)]
    if not 0 < len(clips) <= MAX_SPECTROGRAMS:
        given = "more" if clips else 0
        raise OscineError(
            f"Give 1 to {MAX_SPECTROGRAMS} spectrograms, not {given}: all pairs are compared."
        )
    if (values := sum(clip.size for clip in clips)) > MAX_VALUES:
        raise OscineError(
            f"The spectrograms hold {values:,} values, and the limit is {MAX_VALUES:,}. "
            "Give fewer or smaller ones."
        )
    for index, clip in enumerate(clips):
        if clip.ndim != 2 or clip.size == 0 or len(clip) != len(clips[0]):
            raise OscineError(
                f"Spectrogram {index} has the shape {clip.shape}. Each must be (frequency, time), "
                "with the same frequencies as the others and at least one frame."
            )
        if np.iscomplexobj(clip):
            raise OscineError(f"Spectrogram {index} is complex. Give its magnitudes.")
        if not -1e15 < float(clip.min()) <= float(clip.max()) < 1e15:
            raise OscineError(f"Spectrogram {index} holds NaN, infinity or a value beyond 1e15.")
    return clips


def _silence(frames: Indices, rows: int, gap: int) -> tuple[Floats, Indices]:
    """A (time, frequency) array with room for all clips and gaps, and each clip's first frame."""
    edges = gap + np.cumsum(np.append(0, frames + gap))
    width = -(-rows // _LANES) * _LANES
    store = np.zeros(edges[-1] * width + _LANES, np.float32)
    skip = -store.ctypes.data // store.itemsize % _LANES
    return store[skip : skip + edges[-1] * width].reshape(-1, width), edges[:-1]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sum_frames(clip: Floats, squared: bool, inside: Floats, outside: Floats) -> None:
    for frame in range(len(clip)):
        signed = unsigned = 0.0
        for row in range(clip.shape[1]):
            value = np.float64(clip[frame, row])
            term = value * value if squared else value
            signed, unsigned = signed + term, unsigned + abs(term)
        inside[frame], outside[frame] = signed, unsigned


@numba.njit(cache=True, nogil=True, fastmath=True)
def _fill_rows(
    packed: Floats,
    starts: Indices,
    frames: Indices,
    inside: Floats,
    outside: Floats,
    reach: int,
    squared: bool,
    weight: np.float32,
    first_row: int,
    upper: Floats,
) -> None:
    flat, width = packed.reshape(-1), packed.shape[1]
    shared = np.empty(_SHIFTS_AT_ONCE)
    for column in range(first_row + 1, len(starts)):
        begin, end = starts[column], starts[column] + frames[column]
        whole = _total(outside, begin, end)
        for row in range(first_row, min(first_row + _ROWS_AT_ONCE, column, len(upper))):
            start, length = starts[row], frames[row]
            clip = flat[start * width : (start + length) * width]
            own = _total(inside, start, start + length)
            for step in range(2 * reach + 1):
                first = begin - reach + step
                last = first + length
                if step % _SHIFTS_AT_ONCE == 0:
                    _shared_terms(clip, flat[first * width :], width, squared, weight, shared)
                met = own + _total(inside, first, last) + shared[step % _SHIFTS_AT_ONCE]
                unmet = _total(outside, begin, first) + _total(outside, last, end)
                if met + unmet < _CANCELLATION * whole:
                    met = _direct_sum(clip, flat[first * width :], squared)
                if step == 0 or met + unmet < upper[row, column]:
                    upper[row, column] = met + unmet


@numba.njit(cache=True, fastmath=True)
def _total(values: Floats, start: int, stop: int) -> float:
    total = 0.0
    for index in range(np.uint64(start), np.uint64(stop)):
        total += values[index]
    return total


@numba.njit(cache=True, fastmath=True)
def _shared_terms(
    clip: Floats, other: Floats, width: int, squared: bool, weight: np.float32, sums: Floats
) -> None:
    """Weighted sums of the products or minima of `clip` and `other`, moved on 0 to 8 frames.

    A weight that the compiler cannot see turns each addition into a multiply-add. Those run on
    other units of the processor than the minima do, which is 1.5 times as fast.
    """
    sums[:] = 0
    b0, b1, b2 = other, other[width:], other[2 * width :]
    b3, b4, b5 = other[3 * width :], other[4 * width :], other[5 * width :]
    b6, b7, b8 = other[6 * width :], other[7 * width :], other[8 * width :]
    for first in range(0, len(clip), _RUN):
        # Unsigned indices need no check for wrapping, and named sums stay in registers.
        start, stop = np.uint64(first), np.uint64(min(first + _RUN, len(clip)))
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = np.float32(0)
        if squared:
            for i in range(start, stop):
                a = weight * clip[i]
                s0, s1, s2 = s0 + a * b0[i], s1 + a * b1[i], s2 + a * b2[i]
                s3, s4, s5 = s3 + a * b3[i], s4 + a * b4[i], s5 + a * b5[i]
                s6, s7, s8 = s6 + a * b6[i], s7 + a * b7[i], s8 + a * b8[i]
        else:
            for i in range(start, stop):
                a = clip[i]
                s0 += weight * min(b0[i], a)
                s1 += weight * min(b1[i], a)
                s2 += weight * min(b2[i], a)
                s3 += weight * min(b3[i], a)
                s4 += weight * min(b4[i], a)
                s5 += weight * min(b5[i], a)
                s6 += weight * min(b6[i], a)
                s7 += weight * min(b7[i], a)
                s8 += weight * min(b8[i], a)
        for shift, value in enumerate((s0, s1, s2, s3, s4, s5, s6, s7, s8)):
            sums[shift] += value


@numba.njit(cache=True, fastmath=True)
def _direct_sum(clip: Floats, other: Floats, squared: bool) -> float:
    total = 0.0
    for i in range(len(clip)):
        difference = float(clip[i] - other[i])
        total += difference * difference if squared else abs(difference)
    return total
