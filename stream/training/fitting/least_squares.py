"""Ridge regression from sums of products, so that folds and penalties cost little more than one."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.floating]


class Sums(NamedTuple):
    """All that least squares needs of some rows. The last feature is a constant 1."""

    scatter: Matrix
    cross: Matrix

    @classmethod
    def of(cls, features: Matrix, targets: Matrix) -> Self:
        padded = np.column_stack([features, np.ones(len(features), features.dtype)])
        return cls((padded.T @ padded).astype(float), (padded.T @ targets).astype(float))

    def plus(self, other: "Sums") -> "Sums":
        return Sums(self.scatter + other.scatter, self.cross + other.cross)

    def solutions(self, penalties: Matrix) -> Matrix:
        """(penalties, features, bands). The last feature's weight is a bias, and is not penalised.

        Penalties are multiples of a standardised feature's sum of squares.
        """
        count, totals = self.scatter[-1, -1], self.scatter[-1, :-1]
        mean, mean_target = totals / count, self.cross[-1] / count
        values, vectors = np.linalg.eigh(self.scatter[:-1, :-1] - np.outer(totals, mean))
        rotated = vectors.T @ (self.cross[:-1] - np.outer(totals, mean_target))
        weights = vectors @ (rotated / (values + penalties[:, None] * count)[:, :, None])
        return np.concatenate([weights, (mean_target - mean @ weights)[:, None]], axis=1)


def held_out_errors(whole: Sums, held: Sums, penalties: Matrix) -> Matrix:
    """For each penalty, the squared error on `held` of a fit to the rest of `whole`.

    The squares of the held targets are left out of it, since no fit changes them.
    """
    weights = Sums(whole.scatter - held.scatter, whole.cross - held.cross).solutions(penalties)
    return np.asarray(np.sum(weights * (held.scatter @ weights - 2 * held.cross), axis=(1, 2)))
