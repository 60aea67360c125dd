"""Cutting and rearranging song without cutting a syllable.

Intervals are (n, 2) arrays of onsets and offsets in seconds.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oscine.errors import OscineError

Floats = NDArray[np.float64]

CLIP_TOLERANCE_S = 0.05  # the most silence before a clip's first syllable, or after its bout
_CLEARANCE_S = 0.002  # the least silence between a cut and a syllable
_LONGEST_CROSSFADE_S = 0.008


def find_bouts(syllables_s: ArrayLike, gap_s: float = 0.5) -> Floats:
    """Join intervals that overlap or are less than `gap_s` apart.

    Parameters
    ----------
    syllables_s : array of shape (n, 2)
        Onsets and offsets in seconds.
    gap_s : float
        The shortest pause between bouts.

    Returns
    -------
    ndarray of shape (bouts, 2)
        Onsets and offsets in seconds.

    Examples
    --------
    >>> find_bouts([[0.0, 0.1], [0.2, 0.3], [1.0, 1.1]]).tolist()
    [[0.0, 0.3], [1.0, 1.1]]
    """
    intervals = np.asarray(syllables_s, dtype=np.float64).reshape(-1, 2)
    if not len(intervals):
        return intervals
    onsets, offsets = intervals[np.argsort(intervals[:, 0])].T
    offsets = np.maximum.accumulate(offsets)
    # The slack keeps a gap of exactly `gap_s` from being decided by rounding.
    apart = onsets[1:] - offsets[:-1] >= gap_s - 1e-9
    return np.column_stack([onsets[np.append(True, apart)], offsets[np.append(apart, True)]])


def bout_of(intervals_s: Floats, bouts_s: Floats) -> NDArray[np.intp]:
    """The index of the bout that holds the middle of each interval."""
    return np.asarray(np.searchsorted(bouts_s[:, 0], intervals_s.mean(axis=1), side="right") - 1)


def total_s(intervals_s: Floats) -> float:
    return float(np.diff(intervals_s).sum())


def overlaps(intervals_s: Floats, others_s: Floats) -> NDArray[np.bool_]:
    """Whether each interval shares some time with one of the others."""
    joined_s = find_bouts(others_s, 0)
    begun = np.searchsorted(joined_s[:, 0], intervals_s[:, 1], side="left")
    return np.asarray(begun > np.searchsorted(joined_s[:, 1], intervals_s[:, 0], side="right"))


def apart(intervals_s: Floats, others_s: Floats) -> Floats:
    return intervals_s[~overlaps(intervals_s, others_s)]


def margins_s(syllables_s: Floats, others_s: Floats, margin_s: float, duration_s: float) -> Floats:
    """The background before and after each syllable, up to `margin_s`, with no other sound in it.

    A margin ends halfway to the next sound, so that it holds neither that sound's faint start nor
    the background of another syllable.
    """
    sounds_s = find_bouts(np.concatenate([syllables_s, others_s]), 0)
    halves_s = (sounds_s[1:, 0] - sounds_s[:-1, 1]) / 2
    before_s, after_s = np.append(sounds_s[:1, 0], halves_s), np.append(halves_s, 0)
    after_s[-1:] = duration_s - sounds_s[-1:, 1].sum()
    own = bout_of(syllables_s, sounds_s)
    room_s = np.column_stack([before_s[own], after_s[own]])
    return np.where(sounds_s[own] == syllables_s, room_s, 0).clip(0, margin_s)


def cut_clips(
    syllables_s: ArrayLike, clip_s: float, duration_s: float, bout_gap_s: float = 0.5
) -> Floats:
    """Stretches of exactly `clip_s`, each inside one bout, that start and end between syllables.

    Parameters
    ----------
    syllables_s : array of shape (n, 2)
        Onsets and offsets in seconds.
    clip_s, duration_s : float
        The lengths of a clip and of the recording.
    bout_gap_s : float
        The shortest pause between bouts.

    Returns
    -------
    ndarray of shape (clips, 2)
        Onsets and offsets in seconds. Clips do not overlap.

    Examples
    --------
    >>> cut_clips([[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]], 0.4, 1.0).round(3).tolist()
    [[0.074, 0.474]]
    """
    sounds = find_bouts(syllables_s, 2 * _CLEARANCE_S)
    bouts = find_bouts(sounds, bout_gap_s)
    bout_ends = bouts[bout_of(sounds, bouts), 1] + CLIP_TOLERANCE_S
    # Gap i lies before sound i, and the last one after the last sound.
    opens = np.append(0.0, sounds[:, 1] + _CLEARANCE_S)
    closes = np.append(sounds[:, 0] - _CLEARANCE_S, duration_s)
    starts, free_from_s = [], 0.0
    for i, onset_s in enumerate(sounds[:, 0]):
        earliest = max(opens[i], onset_s - CLIP_TOLERANCE_S, free_from_s)
        latest = min(closes[i], bout_ends[i] - clip_s)
        gap = np.searchsorted(opens, latest + clip_s, side="right") - 1  # the last within reach
        earliest, latest = max(earliest, opens[gap] - clip_s), min(latest, closes[gap] - clip_s)
        if gap > i and earliest <= latest:
            starts.append((earliest + latest) / 2)
            free_from_s = starts[-1] + clip_s
    return np.add.outer(starts, [0.0, clip_s]).reshape(-1, 2)


def shuffle_syllables(
    samples: ArrayLike, rate: int, syllables_s: ArrayLike, seed: int = 0
) -> tuple[Floats, Floats]:
    """The sound with its syllables in another order, and where they now are.

    The length stays. Each syllable takes half of the gap on either side with it, and the joins
    are equal-power crossfades inside the gaps, so the background neither clicks nor dips.

    Parameters
    ----------
    samples : array of shape (n,)
        One channel, with full scale at 1.
    rate : int
        Samples a second.
    syllables_s : array of shape (n, 2)
        Onsets and offsets in seconds.
    seed : int
        Fixes the order.

    Returns
    -------
    shuffled : ndarray, shaped like `samples`
    moved_s : ndarray of shape (n, 2)
        The syllables' new onsets and offsets in seconds.

    Examples
    --------
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> shuffled, moved_s = shuffle_syllables(song.samples, song.rate, song.syllables_s)
    >>> shuffled.shape == song.samples.shape
    True
    """
    sound = np.asarray(samples, dtype=np.float64)
    spans = np.round(find_bouts(syllables_s, 2 * _CLEARANCE_S) * rate).astype(int)
    if sound.ndim != 1 or len(spans) < 2 or spans[0, 0] < 0 or spans[-1, 1] > sound.size:
        raise OscineError("Shuffling needs one channel that holds at least two separate syllables.")
    half_gaps = (spans[1:, 0] - spans[:-1, 1]) // 2
    usual = int(np.median(half_gaps))
    room = np.array([min(usual, spans[0, 0]), *half_gaps, min(usual, sound.size - spans[-1, 1])])
    cuts = np.append(spans[:, 0] - room[:-1], spans[-1, 1] + room[-1])
    reaches = room.clip(_CLEARANCE_S * rate / 2, _LONGEST_CROSSFADE_S * rate / 2).astype(int)

    order, rng = np.arange(len(spans)), np.random.default_rng(seed)
    while (np.diff(order) == 1).all():
        rng.shuffle(order)
    pieces = [sound[: cuts[0]], *(sound[cuts[i] : cuts[i + 1]] for i in order), sound[cuts[-1] :]]
    shuffled = np.concatenate(pieces)
    joins = np.cumsum([piece.size for piece in pieces[:-1]])
    offset = sound.mean()
    for join, ending, starting in zip(joins, [0, *(order + 1)], [*order, len(spans)], strict=True):
        steps = np.arange(-(reach := min(reaches[ending], reaches[starting])), reach)
        angles = np.pi / 2 * (steps + reach + 0.5) / (2 * reach)
        fading = (sound.take(cuts[ending] + steps, mode="clip") - offset) * np.cos(angles)
        rising = (sound.take(cuts[starting] + steps, mode="clip") - offset) * np.sin(angles)
        inside = (join + steps >= 0) & (join + steps < sound.size)
        shuffled[join + steps[inside]] = (fading + rising + offset)[inside]
    return shuffled, (spans[order] + (joins[:-1] - cuts[order])[:, None]) / rate


def with_ramps(samples: ArrayLike, rate: int, ramp_s: float) -> Floats:
    """A copy that fades in and out along raised cosines."""
    sound = np.array(samples, dtype=np.float64)
    count = min(round(ramp_s * rate), sound.size // 2)
    rise = np.sin(np.pi / 2 * (np.arange(count) + 0.5) / max(count, 1)) ** 2
    sound[:count] *= rise
    sound[sound.size - count :] *= rise[::-1]
    return sound
