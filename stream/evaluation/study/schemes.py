"""The cross-validation schemes and controls. Each decodes every motif with a model blind to it.

Song-wise folds keep bouts whole, because the motifs of one bout are alike. Only a lone bout is
split. The thesis makes its folds of single motifs. To do the same, give each row of the motif table
its own `bout`, and the intervals and tests are then by motif too. Part-wise folds leave the same
part out of every motif.

A fold's test frames take no part in its training, early stopping or scaling. Song-wise folds also
skip the frames that share samples with them. Parts are too short for that guard, so it is left out
there, as in the thesis. The times of the song, the time warping and the leads are worked out once
from the whole recording.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError
from oscine.splits import deal_folds
from stream.evaluation.study.statistics import Groups
from stream.evaluation.warping import Indices, ShuffleMask
from stream.spans import Mask, mask_of
from stream.stages.mel import Frames, MelSettings
from stream.training.dataset import at_lead
from stream.training.fitting.examples import Data, windows_before
from stream.training.recipe import Recipe
from stream.training.session import Session
from stream.training.splits import VALIDATION_FOLDS, away_from, fold_of_rows

Scheme = Literal["song-wise", "part-wise", "shuffled", "shifted"]


class Fold(NamedTuple):
    scheme: Scheme
    recipe: Recipe
    number: int


class Split(NamedTuple):
    training: Mask
    validation: Mask
    test: Mask


@dataclass(frozen=True)
class Design:
    """What all folds share. `mel` is the scale for scoring; each fold fits its own to learn on."""

    session: Session
    mel: MelSettings
    fold_of_row: NDArray[np.int64]
    part_of_row: NDArray[np.int64]  # -1 outside motifs.
    warped_rows: Indices
    mask: ShuffleMask
    seed: int
    window_lead_bins: int | None = None  # For windowed models, if it is not the session's.

    @property
    def groups(self) -> Groups:
        return Groups(self.session.motif_bouts, self.fold_of_row[self.session.motifs[:, 0]])

    @property
    def fold_count(self) -> int:
        return int(self.fold_of_row.max()) + 1

    def test_rows(self, fold: Fold) -> Mask:
        numbers = self.part_of_row if fold.scheme == "part-wise" else self.fold_of_row
        return np.asarray(numbers == fold.number)

    def split(self, fold: Fold) -> Split:
        """As in the thesis, windowed models learn from motifs alone, and stop by a tenth."""
        session, test = self.session, self.test_rows(fold)
        # A part is about as long as a frame's window, so guarding it would treble the hole.
        known = ~test if fold.scheme == "part-wise" else away_from(test, session.guard_rows)
        if fold.recipe.window_bins is None:
            return Split(known, np.zeros_like(known), test)
        left = known[session.motifs.sum(axis=1) // 2] | (fold.scheme == "part-wise")
        motifs, bouts = session.motifs[left], session.motif_bouts[left]
        if len(np.unique(bouts)) < VALIDATION_FOLDS:
            bouts = np.arange(len(motifs))
        tenths = min(VALIDATION_FOLDS, len(motifs))
        tenth = deal_folds(bouts, tenths, self.seed + fold.number, sizes=np.diff(motifs)[:, 0])
        checked = mask_of(motifs[tenth == tenths - 1], len(test))
        return Split(mask_of(motifs, len(test)) & known & ~checked, checked & known, test)


def make_design(
    session: Session, mel: MelSettings, warped_rows: Indices, folds: int, parts: int, seed: int
) -> Design:
    fold_of_row = fold_of_rows(session, folds, seed)
    if len(session.motifs) - np.bincount(fold_of_row[session.motifs[:, 0]]).max() < 2:
        raise OscineError(
            "A fold would leave fewer than two motifs to train on. Mark motifs in more bouts."
        )
    if parts > (shortest := int(np.diff(session.motifs).min())):
        raise OscineError(
            f"The shortest motif has {shortest} frames, too few for {parts} parts. Lower `parts`."
        )
    part_of_row = np.full(len(fold_of_row), -1)
    for start, stop in session.motifs:
        part_of_row[start:stop] = np.arange(stop - start) * parts // (stop - start)
    mask = ShuffleMask.random((warped_rows.shape[1], mel.bands), seed)
    return Design(session, mel, fold_of_row, part_of_row, warped_rows, mask, seed)


def decode_fold(design: Design, fold: Fold) -> dict[str, Frames]:
    """The fold's test rows; under the shuffle, its warped motifs with the mask reverted."""
    session, split = design.session, design.split(fold)
    mel = session.mel_from(split.training)
    counts = session.counts
    if fold.recipe.window_bins and design.window_lead_bins is not None:
        counts = at_lead(session, design.window_lead_bins).counts
    if fold.scheme == "shifted":
        counts = np.roll(counts, _shift_rows(design), axis=0)
    data = Data(counts, session.targets(mel), split.training, split.validation)
    if fold.scheme == "shuffled":
        frames = _decode_shuffled(design, fold.recipe, data, split.test)
    else:
        frames = _decode(data, fold.recipe, design.seed, split.test)
    return {"frames": design.mel.from_power(mel.to_power(frames))}


def _decode(data: Data, recipe: Recipe, seed: int, test: Mask) -> Frames:
    from stream.training.fitting.learner import fit_network, predict  # Only the workers need torch.

    return predict(fit_network(data, recipe, seed).network, data.inputs, test)


def _shift_rows(design: Design) -> int:
    """A shift, far from none, that brings the fewest motifs onto the start of another."""
    onsets, length = design.session.motifs[:, 0], len(design.fold_of_row)
    near = mask_of(onsets[:, None] + np.array([-10, 10]), length)
    shifts = np.linspace(length // 4, 3 * length // 4, 101).astype(int)
    return int(shifts[np.argmin(near[(onsets + shifts[:, None]) % length].sum(axis=1))])


def _decode_shuffled(design: Design, recipe: Recipe, data: Data, test: Mask) -> Frames:
    """Each warped frame keeps the window of spikes that really came before it."""
    rows, bins = design.warped_rows, recipe.window_bins or 1
    inputs = windows_before(data.inputs, rows.ravel(), bins).reshape(rows.size * bins, -1)
    shuffled = design.mask.apply(data.targets[rows]).reshape(rows.size, -1)
    ends_window = np.arange(len(inputs)) % bins == bins - 1

    def laid_out(mask: Mask) -> Mask:
        return np.asarray(np.repeat(mask[rows.ravel()], bins) & ends_window)

    targets = np.repeat(shuffled, bins, axis=0)
    laid = Data(inputs, targets, laid_out(data.training), laid_out(data.validation))
    frames = _decode(laid, recipe, design.seed, laid_out(test))
    return design.mask.revert(frames.reshape(-1, *design.mask.order.shape))
