"""Gains on a distance's features that make it order triplets as listeners do.

The trunk's features lie in tables, with axes such as frequency, time and rate. A feature's log gain
is a sum of terms: one for its table, and one for its place along each axis. The terms are fitted to
the triplets by logistic regression on the log ratio of the two distances. Each listener has its own
consistency and its own leaning to A or B, and neither becomes part of the distance.

A penalty holds the terms near zero. Its size is chosen on held-out sounds, and unless those show a
gain whose 95% interval lies above zero, the distance stays untuned.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from torch import Tensor

from analysis.perceptual.apd.distance import Vectors
from analysis.perceptual.evidence import Design
from analysis.perceptual.tuning.likeness.triplets import Floats, Mask, Numbers, Triplets

PENALTIES = (10.0, 1.0, 0.1)
_FOLDS = 5
_FIRST_AXIS_PLACES, _OTHER_AXIS_PLACES = 8, 4
_USUAL_CONSISTENCY = 3.0  # the log odds of the nearer sound, for each log unit of the ratio
_SAME = 1e-6  # Sounds that are nearer than this count as this near.
_PAIRS_A_BLOCK = 2048


def splits(triplets: Triplets, seed: int) -> Iterator[tuple[Mask, Mask]]:
    """Rows to tune on and rows to test on. Each row is tested once, on an X that tuning never met.

    Where there are several groups of studies, whole groups are held out.
    """
    units = triplets.group if np.ptp(triplets.group) else triplets.x
    order = np.random.default_rng(seed).permutation(np.unique(units))
    for held in np.array_split(order, min(_FOLDS, len(order))):
        tested = np.isin(units, held)
        yield ~triplets.touching(triplets.x[tested]) & ~tested, tested


class GainFit:
    """Fits gains to any part of `triplets`. `vectors` are those of its `sounds`, in `shapes`.

    Features that share all their terms form a cell. Each pair's products are summed within the
    cells once, so a step of the fit never goes through the features.
    """

    def __init__(self, vectors: Vectors, shapes: Sequence[Sequence[int]], triplets: Triplets):
        self._cell_of, terms = _cells(shapes, vectors.shape[1])
        self._terms, self._count = torch.from_numpy(terms), len(vectors)
        self._pairs = np.unique(self._keys(triplets))
        self._ends = torch.from_numpy(np.array(np.divmod(self._pairs, self._count)))
        precise = torch.from_numpy(vectors).double()
        self._squares = self._by_cell(precise.square())
        blocks = torch.split(self._ends, _PAIRS_A_BLOCK, dim=1)
        self._products = torch.cat([self._by_cell(precise[a] * precise[b]) for a, b in blocks])
        self.untuned = np.zeros(terms.shape[1])

    def log_gains(self, terms: Floats) -> Floats:
        """For each feature."""
        return np.asarray((self._terms.numpy() @ terms)[self._cell_of])

    def margins(self, terms: Floats, triplets: Triplets) -> Floats:
        """The log of each triplet's distance to `far` over that to `near`."""
        return self._margins(torch.from_numpy(terms), self._rows(triplets)).numpy()

    def validated(self, triplets: Triplets, seed: int) -> tuple[Floats, float | None]:
        """The terms and their penalty, or no terms and None if held-out sounds do not gain."""
        if not len(triplets):
            return self.untuned, None
        margins = np.zeros((len(PENALTIES), len(triplets)))
        for kept, tested in splits(triplets, seed):
            for row, penalty in zip(margins, PENALTIES, strict=True):
                row[tested] = self.margins(self.fitted(triplets[kept], penalty), triplets[tested])
        before = triplets.agreement(self.margins(self.untuned, triplets))
        gains = np.array([triplets.agreement(row) - before for row in margins])
        best = int(gains.mean(axis=1).argmax())
        design = Design(len(before), clusters=triplets.x[triplets.cases()[0]])
        if not design.mean(gains[best]).low > 0:
            return self.untuned, None
        return self.fitted(triplets, PENALTIES[best]), PENALTIES[best]

    def fitted(self, triplets: Triplets, penalty: float) -> Floats:
        rows, sizes = self._rows(triplets), [len(self.untuned), *[len(triplets.listeners)] * 2]
        listener, side, weight = map(
            torch.from_numpy, (triplets.listener, triplets.side, triplets.weight)
        )

        @torch.enable_grad()
        def cost(values: Floats) -> tuple[float, Floats]:
            every = torch.tensor(values, requires_grad=True)
            terms, consistency, leaning = torch.split(every, sizes)
            slopes = _USUAL_CONSISTENCY * consistency.exp()
            log_odds = slopes[listener] * self._margins(terms, rows) + leaning[listener] * side
            total = weight @ torch.nn.functional.softplus(-log_odds) + penalty * terms @ terms
            total = total + (consistency @ consistency + leaning @ leaning) / 2
            return total.item(), torch.autograd.grad(total, every)[0].numpy()

        found = scipy.optimize.minimize(
            cost,
            np.zeros(sum(sizes)),
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(-4, 4),
            options={"maxiter": 40, "ftol": 1e-5},
        )
        return np.asarray(found.x[: sizes[0]])

    def _margins(self, terms: Tensor, rows: Tensor) -> Tensor:
        weights = (2 * self._terms @ terms).exp()
        lengths = (self._squares @ weights).sqrt()
        cosines = self._products @ weights / lengths[self._ends].prod(dim=0)
        logs: Tensor = (1 - cosines).clamp(min=_SAME).log()[rows]
        return logs[1] - logs[0]

    def _keys(self, triplets: Triplets) -> Numbers:
        """A number for each pair, of X with `near` and with `far`: shape (2, triplets)."""
        others = np.array([triplets.near, triplets.far])
        low, high = np.minimum(triplets.x, others), np.maximum(triplets.x, others)
        return np.asarray(low * self._count + high)

    def _rows(self, triplets: Triplets) -> Tensor:
        return torch.from_numpy(np.searchsorted(self._pairs, self._keys(triplets)))

    def _by_cell(self, values: Tensor) -> Tensor:
        sums = values.new_zeros(len(values), len(self._terms))
        return sums.index_add_(1, torch.from_numpy(self._cell_of), values)


def _cells(shapes: Sequence[Sequence[int]], width: int) -> tuple[Numbers, NDArray[np.float64]]:
    """Each feature's cell, and which terms each cell has. Features after the tables have none."""
    tables = []
    for shape in shapes:
        columns = [np.ones((math.prod(shape), 1))]
        for axis, index in enumerate(np.indices(shape).reshape(len(shape), -1)):
            places = min(shape[axis], _OTHER_AXIS_PLACES if axis else _FIRST_AXIS_PLACES)
            columns.append(np.eye(places)[index * places // shape[axis]])
        tables.append(np.hstack(columns))
    terms = scipy.linalg.block_diag(*tables)
    terms = np.pad(terms, [(0, width - len(terms)), (0, 0)])
    cells, cell_of = np.unique(terms, axis=0, return_inverse=True)
    return cell_of.ravel(), cells
