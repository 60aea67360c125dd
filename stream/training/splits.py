"""Dividing a session into folds. Bouts stay whole, and take the silence around them along."""

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError
from stream.spans import Mask, Spans, mask_of, widened
from stream.training.session import Session

VALIDATION_FOLDS = 10


def fold_of_rows(session: Session, folds: int, seed: int) -> NDArray[np.int64]:
    """Each row's fold, with about as much song in each. With too few bouts, motifs are split."""
    spans = session.song_spans
    groups = session.motif_bouts if len(session.motifs) else np.arange(len(spans))
    if len(np.unique(groups)) < folds:
        groups = np.arange(len(spans))
    if len(spans) < folds:
        raise OscineError(
            f"{folds} folds need at least {folds} motifs, and there are {len(spans)}. "
            "Mark more motifs, or ask for fewer --folds."
        )
    return _spread(spans, deal(groups, np.diff(spans)[:, 0], folds, seed), len(session.counts))


def held_out_tenth(session: Session, seed: int) -> Mask:
    """About a tenth of the song: whole bouts, or the end of the only one."""
    spans, rows = session.song_spans, np.arange(len(session.counts))
    if len(spans) == 1:
        return np.asarray(rows >= spans[0, 1] - max(np.ptp(spans) // VALIDATION_FOLDS, 1))
    folds = fold_of_rows(session, min(VALIDATION_FOLDS, len(spans)), seed)
    song = np.bincount(folds, mask_of(spans, len(rows)))
    return np.asarray(folds == np.argmin(np.abs(song - song.sum() / VALIDATION_FOLDS)))


def deal(
    groups: NDArray[np.int64], sizes: NDArray[np.int64], folds: int, seed: int
) -> NDArray[np.int64]:
    """A fold for each item. Groups go, largest first and ties at random, to the emptiest fold."""
    index = np.unique(groups, return_inverse=True)[1]
    totals = np.bincount(index, sizes)
    # Sizes within a tenth of each other count as ties, so that the seed matters.
    order = np.argsort(-totals * np.random.default_rng(seed).uniform(0.9, 1.1, len(totals)))
    filled, fold = np.zeros(folds), np.empty(len(totals), np.int64)
    for group in order:
        fold[group] = np.argmin(filled)
        filled[fold[group]] += totals[group]
    return fold[index]


def away_from(held_out: Mask, guard: int) -> Mask:
    """The other rows, less those whose frames share sound with a held-out frame."""
    return ~widened(held_out, guard)


def _spread(spans: Spans, values: NDArray[np.int64], length: int) -> NDArray[np.int64]:
    """Give each row the value of the span nearest to it."""
    borders = (spans[1:, 0] + spans[:-1, 1]) // 2
    return values[np.searchsorted(borders, np.arange(length), side="right")]
