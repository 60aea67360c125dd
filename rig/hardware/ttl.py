"""A train of pulses marks each sound's onset, and spells its trial number.

The line rises at the onset and stays high for 50 ms. From 60 ms on come 24 bits of the trial
number, most significant first, and one bit of even parity. Each bit is a pulse at the start of a 20
ms slot, which lasts 4 ms for 0 and 14 ms for 1.

The train takes 560 ms. A sound that starts sooner than that after the last keeps its mark, and cuts
the earlier number short. The box's loop times the edges, so record the sync channel as well where
fractions of a millisecond matter.
"""

from bisect import bisect_left
from collections.abc import Iterable
from math import inf

MARK_S = 0.050
FIRST_BIT_S = 0.060
SLOT_S = 0.020
WIDTHS_S = (0.004, 0.014)
BITS = 24
TRAIN_S = FIRST_BIT_S + (BITS + 1) * SLOT_S


def pulse_train(trial: int, onset_s: float) -> list[tuple[float, bool]]:
    """The (time, level) changes for one trial."""
    bits = [trial >> place & 1 for place in reversed(range(BITS))]
    changes = [(onset_s, True), (onset_s + MARK_S, False)]
    for slot, bit in enumerate([*bits, sum(bits) % 2]):
        start_s = onset_s + FIRST_BIT_S + slot * SLOT_S
        changes += [(start_s, True), (start_s + WIDTHS_S[bit], False)]
    return changes


def decode_marks(
    rises_s: Iterable[float], falls_s: Iterable[float]
) -> list[tuple[float, int | None]]:
    """Read a recorded TTL line back.

    Parameters
    ----------
    rises_s, falls_s : array_like of shape (edges,)
        The times of the line's edges, in seconds.

    Returns
    -------
    list of (float, int or None)
        Each sound's onset in seconds, and its trial number. A damaged train's number is None.

    Examples
    --------
    >>> decode_marks([2.0], [2.05])  # The mark of an onset, with no bits after it.
    [(2.0, None)]
    """
    rises, falls = sorted(map(float, rises_s)), [*sorted(map(float, falls_s)), inf]
    widths = [falls[bisect_left(falls, rise)] - rise for rise in rises]
    marks: list[tuple[float, int | None]] = []
    for first, (onset_s, width_s) in enumerate(zip(rises, widths, strict=True)):
        if width_s > (MARK_S + WIDTHS_S[1]) / 2:
            train = slice(first + 1, first + BITS + 2)
            number = _number([rise - onset_s for rise in rises[train]], widths[train])
            # A box that stalls within a train stretches one of its bits. That is no new onset.
            if number is not None or not marks or onset_s >= marks[-1][0] + TRAIN_S:
                marks.append((onset_s, number))
    return marks


def _number(starts_s: list[float], widths_s: list[float]) -> int | None:
    slots = [round((start_s - FIRST_BIT_S) / SLOT_S) for start_s in starts_s]
    if slots != list(range(BITS + 1)) or max(widths_s) >= SLOT_S:
        return None
    bits = [int(width_s > sum(WIDTHS_S) / 2) for width_s in widths_s]
    return None if sum(bits) % 2 else int("".join(map(str, bits[:-1])), 2)
