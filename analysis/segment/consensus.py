"""What a corpus says about the scale of its recordings.

A recording with under half a second of sound is a poor guide to its own scale, and may hold only
knocks. It is cut again in the band in which most of the corpus's sound was found, or most of its
individual's if that animal is of another kind. If its sounds are also far shorter than theirs, they
are clicks, and it takes their times too. A clip that one sound fills is no knock, so it takes only
a band that is like its own. One that is cut so tightly that it shows no background takes the
usual threshold.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.segment.scale import Scale

_PLENTY_S, _FILLED_SHARE = 0.5, 0.2
_SHORTER_RATIO, _TIGHT_RATIO = 3, 1.5


class Vote(NamedTuple):
    """The scale that a recording chose alone, and what it found there."""

    scale: Scale
    threshold_db: float
    syllables: int
    sounding_s: float
    duration_s: float


def changes_for(votes: Sequence[Vote], individuals: Sequence[str]) -> dict[int, dict[str, float]]:
    """For each recording that should be cut again, the settings that it takes from the others."""
    if not (of_corpus := _usual(votes)):
        return {}
    rows_of, changes = defaultdict(list), dict[int, dict[str, float]]()
    for row, individual in enumerate(individuals):
        rows_of[individual].append(row)
    for rows in rows_of.values():
        usual = _usual([votes[row] for row in rows]) or of_corpus
        usual = of_corpus if usual.scale.is_like(of_corpus.scale) else usual
        changes |= {row: taken for row in rows if (taken := _taken(votes[row], usual))}
    return changes


def _taken(own: Vote, usual: Vote) -> dict[str, float]:
    is_filled = own.sounding_s > _FILLED_SHARE * own.duration_s
    if own.sounding_s >= _PLENTY_S or (is_filled and not own.scale.is_like(usual.scale)):
        return {}
    taken, usual_s = usual.scale.band._asdict(), usual.sounding_s / usual.syllables
    if not own.syllables and own.duration_s < _TIGHT_RATIO * usual_s:
        return taken | {"threshold_db": usual.threshold_db}
    if not is_filled and _SHORTER_RATIO * own.sounding_s < usual_s * own.syllables:
        taken = usual.scale._asdict()
    return {} if taken.items() <= own.scale._asdict().items() else taken


def _usual(votes: Sequence[Vote]) -> Vote | None:
    """The votes for the kind of band that found most sound, as one with their middle values."""
    found_s: dict[Scale, float] = defaultdict(float)
    for vote in votes:
        found_s[vote.scale] += vote.sounding_s
    if not any(found_s.values()):
        return None
    best = max(found_s, key=lambda one: sum(s for two, s in found_s.items() if one.is_like(two)))
    alike = [vote for vote in votes if vote.syllables and vote.scale.is_like(best)]
    scales, thresholds_db, *counts = zip(*alike, strict=True)
    values, sounding_s = np.column_stack([scales, thresholds_db]), counts[1]
    *scale, threshold_db = np.quantile(
        values, 0.5, 0, weights=sounding_s, method="inverted_cdf"
    ).tolist()
    return Vote(Scale(*scale), threshold_db, *map(sum, counts))
