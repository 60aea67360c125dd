"""Gains on a distance's features that make it order triplets as listeners do.

The trunk's features lie in tables, with axes such as frequency, time and rate. A feature's log gain
is a sum of terms: one for its table, and one for its place along each axis. The terms are fitted to
the triplets by logistic regression on the log ratio of the two distances. Each listener has its own
consistency and its own leaning to A or B, and neither becomes part of the distance.

A penalty holds the terms near zero. Its size is chosen on held-out sounds, and unless those show a
gain whose 95% interval lies above zero, the distance stays untuned.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

from analysis.perceptual.apd.distance import Vectors
from analysis.perceptual.evidence import Design
from analysis.perceptual.tuning.likeness.triplets import Floats, Mask, Numbers, Triplets

PENALTIES = (10.0, 1.0, 0.1)
_FOLDS = 5
_FIRST_AXIS_PLACES, _OTHER_AXIS_PLACES = 8, 4
_USUAL_CONSISTENCY = 3.0  # the log odds of the nearer sound, for each log unit of the ratio
_SAME = 1e-6  # Sounds that are nearer than this count as this near.
_LARGEST_TERM = 4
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
        self._cell_of, self._terms = _cells(shapes, vectors.shape[1])
        self._count, self.untuned = len(vectors), np.zeros(self._terms.shape[1])
        self._pairs = np.unique(self._keys(triplets))
        self._ends = np.array(np.divmod(self._pairs, self._count))
        precise, members = vectors.astype(np.float64), np.eye(len(self._terms))[self._cell_of]
        self._squares = np.square(precise) @ members
        blocks = np.array_split(self._ends, 1 + len(self._pairs) // _PAIRS_A_BLOCK, axis=1)
        self._products = np.concatenate([(precise[a] * precise[b]) @ members for a, b in blocks])

    def log_gains(self, terms: Floats) -> Floats:
        """For each feature."""
        return np.asarray((self._terms @ terms)[self._cell_of])

    def margins(self, terms: Floats, triplets: Triplets) -> Floats:
        """The log of each triplet's distance to `far` over that to `near`."""
        near, far = self._rows(triplets)
        logs = self._log_distances(terms)[0]
        return np.asarray(logs[far] - logs[near])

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
        found = scipy.optimize.minimize(
            self.cost,
            np.zeros(len(self.untuned) + 2 * len(triplets.listeners)),
            args=(triplets, self._rows(triplets), penalty),
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(-_LARGEST_TERM, _LARGEST_TERM),
            options={"maxiter": 40, "ftol": 1e-5},
        )
        return np.asarray(found.x[: len(self.untuned)])

    def cost(
        self, values: Floats, triplets: Triplets, rows: Numbers, penalty: float
    ) -> tuple[float, Floats]:
        """With its gradient. `values` are the terms, then each consistency, then each leaning."""
        terms, own = np.split(values, [len(self.untuned)])
        consistency, leaning = own.reshape(2, -1)[:, triplets.listener]
        (near, far), (logs, to_terms) = rows, self._log_distances(terms)
        slopes = _USUAL_CONSISTENCY * np.exp(consistency)
        heard = slopes * (logs[far] - logs[near])
        log_odds = heard + leaning * triplets.side
        cost = (
            triplets.weight @ np.logaddexp(0, -log_odds) + penalty * terms @ terms + own @ own / 2
        )

        pulls = -triplets.weight * scipy.special.expit(-log_odds)
        on_near, on_far = (np.bincount(each, pulls * slopes, len(logs)) for each in rows)
        on_listeners = [
            np.bincount(triplets.listener, pulls * each, len(triplets.listeners))
            for each in (heard, triplets.side)
        ]
        on_terms = to_terms(np.subtract(on_far, on_near, dtype=float)) + 2 * penalty * terms
        return float(cost), np.concatenate([on_terms, np.ravel(on_listeners) + own])

    def _log_distances(self, terms: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Of each pair; and what turns a gradient on them into a gradient on the terms."""
        weights = np.exp(2 * self._terms @ terms)
        squares = self._squares @ weights
        lengths = np.sqrt(squares[self._ends[0]] * squares[self._ends[1]])
        cosines = self._products @ weights / lengths
        distances = np.maximum(1 - cosines, _SAME)

        def to_terms(gradient: Floats) -> Floats:
            on_cosines = -gradient / distances * (distances > _SAME)
            on_sounds = sum(
                np.bincount(end, on_cosines * cosines, self._count) for end in self._ends
            )
            on_weights = (on_cosines / lengths) @ self._products - (
                on_sounds / squares / 2
            ) @ self._squares
            return np.asarray(2 * (weights * on_weights) @ self._terms)

        return np.log(distances), to_terms

    def _keys(self, triplets: Triplets) -> Numbers:
        """A number for each pair, of X with `near` and with `far`: shape (2, triplets)."""
        others = np.array([triplets.near, triplets.far])
        low, high = np.minimum(triplets.x, others), np.maximum(triplets.x, others)
        return np.asarray(low * self._count + high)

    def _rows(self, triplets: Triplets) -> Numbers:
        return np.asarray(np.searchsorted(self._pairs, self._keys(triplets)))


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
