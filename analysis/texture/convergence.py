"""How long an excerpt must be for its texture to stand for the rest of the bout.

One excerpt starts at the beginning of a bout and one at its end, and both grow until they meet. At
each length, the cosine similarity of each statistic between the two is measured under the flat
window. The **stable length** is the shortest from which every statistic's mean curve stays at 0.81
or more, with each moment of M counted alone. Two excerpts reach 0.81 when each is 90% like the
bout's lasting texture, which is the level of Chen (2022).

If a curve ends below that, the stable length is not reached. Either the sound keeps changing, as a
sweep does, or the bouts are too short to show it. `stable_lengths_s` tells which statistics did
settle. Steady noise has no correlations between bands, so C0, C1 and C2 are left out for a sound
whose C0 has an RMS under 0.2.

The thesis compares an excerpt with the whole bout that holds it, at a level of 0.9. Those curves
always end at 1, so every sound has such a length, and longer bouts give a longer one. The thesis
also takes the first length at which the level is reached, though a curve can dip again.

In `singers`, excerpts grow by two median syllables, or by one for the thesis's definition. A
stretch has 80 such steps, or as many as fit in 0.8 of a typical bout. Excerpts over 0.48 s are
measured at a reduced rate. They take their envelopes from the whole stretch, except for 180 ms at
each end, which are measured afresh. That keeps similarities within about 0.01 of the exact ones.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from analysis.texture.components import STATISTICS
from analysis.texture.envelopes import SHORTEST_S, rms, to_model_rate
from analysis.texture.features import all_entries, statistic_of_column
from analysis.texture.filters import BANDS, FRAME, RATE_HZ, RMS, Floats, Singles
from analysis.texture.rough import rough_envelopes
from analysis.texture.settings import Definition
from analysis.texture.statistics import measure, texture_of
from oscine.errors import OscineError

# Two excerpts that are each 90% like the bout's lasting texture are 81% like each other.
STABLE_SIMILARITY = {"separate": 0.81, "thesis": 0.9}
MAX_STEPS = 1000  # the work grows with the square of the number of steps

_FIRST_COLUMNS = [np.argmax(statistic_of_column() == name) for name in STATISTICS]
_CORRELATIONS = np.isin(STATISTICS, ("env_C", "mod_C1", "mod_C2"))
_LEAST_C0 = 0.2  # as an RMS, which is about 0.5 for song and falls towards 0 for steady noise

# A cut disturbs the envelopes near it. `_SPLICE_FRAMES` from each end of a clip are measured
# afresh, and the outer `_FRESH_FRAMES` of those are used.
_SPLICE_FRAMES, _FRESH_FRAMES = 96, 72


@dataclass(frozen=True, eq=False)
class Convergence:
    """How alike the textures of a bout's excerpts become as they grow.

    Attributes
    ----------
    lengths_s : ndarray of shape (lengths,)
    similarity : ndarray of shape (bouts, lengths, statistics)
        The cosine similarity of two separate excerpts, or by the thesis's definition that of one
        to its whole bout. It is NaN for correlations that a sound does not have.
    stable_length_s : float or None
        The shortest length from which every statistic's mean stays at `threshold` or more.
        None means that it was not reached.

    Examples
    --------
    >>> import numpy as np
    >>> curves = Convergence(np.array([1.0, 2.0]), np.array([[[0.5, 0.5], [0.9, 0.6]]]), ("a", "b"))
    >>> curves.stable_lengths_s, curves.stable_length_s
    ({'a': 2.0, 'b': None}, None)
    """

    lengths_s: Floats
    similarity: Floats
    statistics: tuple[str, ...] = STATISTICS
    definition: Definition = "separate"

    @property
    def threshold(self) -> float:
        return STABLE_SIMILARITY[self.definition]

    @property
    def mean(self) -> Floats:
        return np.asarray(np.ma.masked_invalid(self.similarity).mean(axis=0).filled(np.nan))

    @property
    def stable_lengths_s(self) -> dict[str, float | None]:
        """The stable length of each statistic that the sounds have."""
        stays = np.logical_and.accumulate(self.mean[::-1] >= self.threshold)[::-1]
        return {
            name: float(self.lengths_s[own.argmax()]) if own.any() else None
            for name, own, last in zip(self.statistics, stays.T, self.mean[-1], strict=True)
            if not np.isnan(last)
        }

    @property
    def stable_length_s(self) -> float | None:
        lengths_s = list(self.stable_lengths_s.values())
        return max(filter(None, lengths_s)) if all(lengths_s) else None


def convergence_curves(
    samples: ArrayLike,
    rate: float,
    step_s: float,
    *,
    definition: Definition = "separate",
    exact: bool = False,
) -> Convergence:
    """Compare the textures of excerpts of one bout, at each multiple of `step_s`.

    All lengths use the flat window, and entries that a length lacks are left out. Excerpts share
    the whole bout's envelopes, which keeps similarities within about 0.01 of `exact` ones.

    Parameters
    ----------
    samples : array of shape (n,)
        One channel, with full scale at 1.
    rate : int
        Samples a second.
    step_s : float
        Excerpts grow by this many seconds.
    definition : {"separate", "thesis"}
        "separate" compares an excerpt from the start with one from the end, until they meet.
        "thesis" compares one from the start with the whole bout, so its curves always end at 1.
    exact : bool
        Measure each excerpt alone and at the full rate, which is slower.

    Returns
    -------
    Convergence

    Examples
    --------
    >>> import numpy as np
    >>> time_s = np.arange(40_000) / 20_000
    >>> sweep = convergence_curves(np.sin(2 * np.pi * 1000 * time_s**2), 20_000, 0.5)
    >>> sweep.lengths_s.tolist(), sweep.stable_length_s
    ([0.5, 1.0], None)
    """
    if definition not in STABLE_SIMILARITY:
        raise OscineError(f"The `definition` is 'separate' or 'thesis', not {definition!r}.")
    sound, are_separate = to_model_rate(samples, rate), definition == "separate"
    longest = sound.size // 2 if are_separate else sound.size
    if not SHORTEST_S <= step_s <= longest / RATE_HZ or longest > MAX_STEPS * step_s * RATE_HZ:
        raise OscineError(
            f"`step_s` must be from {SHORTEST_S} s to the longest excerpt's {longest / RATE_HZ:g} "
            f"s, and give at most {MAX_STEPS} lengths, but it is {step_s:g} s."
        )
    steps = np.arange(1, round(longest / RATE_HZ / step_s)) * step_s
    lengths = np.append(np.round(steps * RATE_HZ).astype(int), longest) // (2 * FRAME) * 2 * FRAME
    singles = (sound * (RMS / rms(sound))).astype(np.float32)
    envelopes, audible = rough_envelopes(singles), np.flatnonzero(sound)

    def excerpt(start: int, length: int) -> Singles:
        """Its level is left as it is, since no cosine depends on that."""
        if exact or length <= 2 * _SPLICE_FRAMES * FRAME:
            return all_entries(measure(sound[start : start + length], RATE_HZ, "flat"))
        own = envelopes[:, start // FRAME : (start + length) // FRAME]
        if length < sound.size:
            own = _from_whole(own, singles[start : start + length])
        return all_entries(texture_of(own, np.full(BANDS, np.nan), "flat", rough=True))

    whole = excerpt(0, sound.size)
    similarity = np.ones((len(lengths), len(STATISTICS)))
    for row, length in enumerate(lengths[lengths < sound.size]):
        last = sound.size - length if are_separate else 0
        if audible[0] < length and audible[-1] >= last:
            other = excerpt(last, length) if are_separate else whole
            similarity[row] = _cosines(excerpt(0, length), other)
        else:  # Digital silence has no texture.
            similarity[row] = 0
    # If bands do not move together, their correlations are sampling error, which never agrees.
    if are_separate and np.mean(whole[statistic_of_column() == "env_C"] ** 2) < _LEAST_C0**2:
        similarity[:, _CORRELATIONS] = np.nan
    return Convergence(lengths / RATE_HZ, similarity[None], definition=definition)


def _cosines(first: Singles, second: Singles) -> Floats:
    """For each statistic, over the entries that both have."""
    a, b = np.where(np.isfinite(first + second), [first, second], 0).astype(np.float64)
    across, of_a, of_b = np.add.reduceat([a * b, a * a, b * b], _FIRST_COLUMNS, axis=1)
    return np.asarray(across / np.sqrt(of_a * of_b))


def _from_whole(envelopes_in_bout: Singles, clip: Singles) -> Singles:
    """Filtering is circular, so a clip's ends meet. A short splice of them meets the same way."""
    reach, fade = _SPLICE_FRAMES * FRAME, (_SPLICE_FRAMES - _FRESH_FRAMES) * FRAME // 2
    splice = np.concatenate([clip[:reach], clip[-reach:]])
    # Crossfading the false join in the middle keeps its click out of the quiet bands.
    share = np.sin(np.linspace(0, np.pi / 2, 2 * fade)) ** 2
    head, tail = clip[reach - fade : reach + fade], clip[-reach - fade : -reach + fade]
    splice[reach - fade : reach + fade] = (1 - share) * head + share * tail
    ends = rough_envelopes(splice)
    envelopes = envelopes_in_bout.copy()
    envelopes[:, :_FRESH_FRAMES] = ends[:, :_FRESH_FRAMES]
    envelopes[:, -_FRESH_FRAMES:] = ends[:, -_FRESH_FRAMES:]
    return envelopes
