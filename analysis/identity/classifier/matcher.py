"""The default classifier: the nearest call by angle, once each caller's own variation is shrunk.

Directions in which one individual's calls differ from each other (effort, distance, the room)
are scaled down by within-class whitening, as in speaker recognition. Unlike discriminant
analysis it keeps every call, so an individual may have several kinds of call, or only one call.

Nothing is searched for: the weights of the views and the shrinkage both follow from the
training calls by formula, so a held-out call cannot influence them.

A call is compared with at most 5,000 known calls, shared evenly among the individuals, so that time
grows only in step with their number. All of them still shape the whitening.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from analysis.identity.arrays import Floats, Indices, Names

RIDGE = 0.4  # Of the mean eigenvalue. With more, the whitening is milder.
_MOST_KEPT, _FEWEST_KEPT_EACH = 5000, 5
_CALLS_AT_ONCE = 1000
_FEWEST_FOR_ANGLES = 10  # Among fewer features, an angle leaves out too much of a distance.
# Keeps a view finite in which each individual always gives exactly the same values.
_LEAST_WITHIN_SHARE = 1e-3


class Matcher:
    """Fitted on construction to (call, feature) rows, whose columns are views of these sizes."""

    def __init__(
        self, features: Floats, individuals: Names, view_sizes: Sequence[int], ridge: float = RIDGE
    ) -> None:
        self.individuals, labels, counts = np.unique(
            individuals, return_inverse=True, return_counts=True
        )
        labels, order = np.sort(labels), np.argsort(labels, kind="stable")
        residuals = features[order].astype(np.float32, copy=False)
        firsts = np.cumsum(counts) - counts
        means = np.array([own.mean(axis=0) for own in np.split(residuals, firsts[1:])])
        residuals -= means[labels]
        self._centre = means.mean(axis=0)
        means -= self._centre
        self._weights = _view_weights(residuals, means, counts, view_sizes)
        residuals *= self._weights
        means *= self._weights
        kept = _kept(labels, firsts, counts)
        self._labels, self._means, self._residuals = labels[kept], means, residuals[kept]
        self._firsts = np.searchsorted(self._labels, np.arange(len(counts)))

        # The covariance is inverted through the calls, or through fewer rows with the same one.
        self._has_roots = len(residuals) > min(residuals.shape[1], _MOST_KEPT)
        self._basis = basis = _roots(residuals) if self._has_roots else residuals
        gram = basis @ basis.T
        with_residuals = basis @ self._residuals.T if self._has_roots else gram
        with_calls = with_residuals + (basis @ means.T)[:, self._labels]
        squares = _squares(self._residuals + means[self._labels])
        mean_eigenvalue = np.trace(gram) / max(len(labels) - len(counts), 1)
        least = 1e-5 * squares.sum()
        gram[np.diag_indices_from(gram)] += max(ridge * mean_eigenvalue, least, 1e-12)
        self._factor = linalg.cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
        self._removed, self._lengths = self._whiten(with_calls, squares)

    def similarities(self, features: Floats) -> Floats:
        """As (call, individual): the cosine to that individual's most similar call."""
        blocks = np.split(features, range(_CALLS_AT_ONCE, len(features), _CALLS_AT_ONCE))
        return np.concatenate([self._similarities(block) for block in blocks])

    def _similarities(self, features: Floats) -> Floats:
        calls = (features.astype(np.float32) - self._centre) * self._weights
        with_residuals = calls @ self._residuals.T
        with_basis = calls @ self._basis.T if self._has_roots else with_residuals
        removed, lengths = self._whiten(with_basis.T, _squares(calls))
        products = with_residuals + (calls @ self._means.T)[:, self._labels]
        products -= removed.T @ self._removed
        if calls.shape[1] < _FEWEST_FOR_ANGLES:
            gaps = lengths[:, None] ** 2 + self._lengths**2 - 2 * products
            alike = 1 / (1 + gaps / np.mean(self._lengths**2))
        else:
            alike = products / lengths[:, None] / self._lengths
        return np.asarray(np.maximum.reduceat(alike, self._firsts, axis=1))

    def _whiten(self, with_basis: Floats, squares: Floats) -> tuple[Floats, Floats]:
        """The part of each call that whitening takes away, and the length that is left."""
        removed = linalg.solve_triangular(self._factor, with_basis, lower=True, check_finite=False)
        return removed, np.sqrt(np.maximum(squares - _squares(removed.T), 1e-12))


def _kept(labels: Indices, firsts: Indices, counts: Indices) -> Indices | slice:
    """Of calls in order of individual, all, or some at even steps through each one's."""
    if len(labels) <= _MOST_KEPT:
        return slice(None)
    most = max(_MOST_KEPT // len(counts), _FEWEST_KEPT_EACH)
    return np.flatnonzero((np.arange(len(labels)) - firsts[labels]) * most % counts[labels] < most)


def _roots(residuals: Floats) -> Floats:
    """Rows with the same scatter as the residuals, and no more of them than there are columns."""
    scatter = (residuals.T @ residuals).astype(np.float64)
    factor, order, rank, _ = linalg.lapack.dpstrf(scatter)  # Cholesky's, for any rank.
    return np.asarray(np.triu(factor)[: max(rank, 1), np.argsort(order)], np.float32)


def _view_weights(
    residuals: Floats, means: Floats, counts: Indices, view_sizes: Sequence[int]
) -> Floats:
    """For each feature, the weight that gives its view a within-individual variance of 1."""
    firsts = np.cumsum(view_sizes) - view_sizes
    within = np.add.reduceat(_squares(residuals.T), firsts)
    between = np.add.reduceat(counts @ means**2, firsts)
    variance = np.maximum(within, _LEAST_WITHIN_SHARE * between) / len(residuals)
    weights = np.divide(1, np.sqrt(variance), out=np.zeros(len(firsts)), where=variance > 1e-12)
    return np.repeat(weights, view_sizes).astype(np.float32)


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
