"""The thesis's singer classifier: four hidden layers with dropout."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn
from torch.nn.functional import cross_entropy

from oscine.errors import OscineError
from oscine.training import Schedule, best_device, fit, seeded

_DROPOUT = 0.2
_LEAST_BATCH, _MOST_BATCH = 64, 256
_BATCHES = 16  # in an epoch, if those limits allow
_LEARNING_RATE = 1e-3  # for the least batch; it grows with the root of the size
_LEAST_BATCHES = 8  # in an epoch, so that patience means the same for a small corpus
_VALIDATION_SHARE = 0.15
_PATIENCE = 5
_NEGLIGIBLE_LOSS = 0.01  # on separable data the loss falls for ever


class TextureClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A feed-forward network that stops early on a part of its own training data.

    `fit` takes features of shape (sounds, entries) and a label for each sound. Every class weighs
    the same, however few its examples. `converged_` says whether it had stopped improving.

    Parameters
    ----------
    hidden : tuple of int
        The widths of the hidden layers.
    max_epochs : int
        The most passes over the training data.
    scale_each : bool
        Scale the centred inputs one by one, or else all by one factor, which suits principal
        components.
    random_state : int
        The seed.
    copy : bool
        If false, `fit` centres and scales its very input.

    Examples
    --------
    >>> model = TextureClassifier(max_epochs=5).fit([[0.0], [0.1], [1.0], [1.1]], list("aabb"))
    >>> model.predict([[0.05], [1.05]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        hidden: tuple[int, ...] = (256, 128, 64, 32),
        max_epochs: int = 500,
        scale_each: bool = True,
        random_state: int = 0,
        copy: bool = True,
    ) -> None:
        self.hidden, self.max_epochs = hidden, max_epochs
        self.scale_each, self.random_state, self.copy = scale_each, random_state, copy

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features = np.array(X, dtype=np.float32, copy=self.copy or None)
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        if features.ndim != 2 or len(features) != len(codes) or not np.isfinite(features).all():
            raise OscineError("The classifier needs one row of finite features for each label.")
        self._learn_scaling(features)
        inputs, labels = (torch.as_tensor(each, device=best_device()) for each in (features, codes))
        held = _validation_rows(codes, np.random.default_rng(self.random_state))
        training = np.flatnonzero(~held)
        validation = torch.as_tensor(np.flatnonzero(held) if held.any() else training)
        batch = int(np.clip(len(training) // _BATCHES, _LEAST_BATCH, _MOST_BATCH))
        with seeded(self.random_state):
            network = _network([features.shape[1], *self.hidden], len(self.classes_))

        def batches(rng: np.random.Generator) -> Iterator[torch.Tensor]:
            passes = -(-_LEAST_BATCHES * batch // len(training))
            rows = np.concatenate([rng.permutation(training) for _ in range(passes)])
            yield from torch.split(torch.as_tensor(rows), batch)

        # Holding out a singer's day makes him rare in training, just when he is common in the test.
        weights = 1 / torch.bincount(labels)

        def loss(rows: torch.Tensor) -> torch.Tensor:
            return cross_entropy(network(inputs[rows]), labels[rows], weights)

        schedule = Schedule(
            epochs=self.max_epochs,
            learning_rate=_LEARNING_RATE * (batch / _LEAST_BATCH) ** 0.5,
            patience=_PATIENCE,
            seed=self.random_state,
        )
        history = fit(
            network,
            schedule,
            batches=batches,
            loss=loss,
            validate=lambda: round(float(loss(validation)), 3),
            least_loss=_NEGLIGIBLE_LOSS,
            description="",
        )
        is_faultless = min(history.validation_loss) <= _NEGLIGIBLE_LOSS
        self.network_ = network
        self.converged_ = is_faultless or history.epochs_since_best >= _PATIENCE
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:
        with torch.no_grad():
            return np.asarray(self.network_(self._tensor(X)).softmax(dim=1).cpu())

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def _learn_scaling(self, features: NDArray[np.float32]) -> None:
        """Find the centre and scale of the features, and apply them in place."""
        self.mean_ = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        features -= self.mean_
        spread = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
        if not self.scale_each:
            spread[:] = np.sqrt(np.mean(spread**2))
        # Rounding noise in a constant feature must not be blown up to unit size.
        self.scale_ = np.where(spread > 1e-5 * np.abs(self.mean_), spread, np.float32(np.inf))
        features /= self.scale_

    def _tensor(self, features: ArrayLike) -> torch.Tensor:
        scaled = np.asarray(features, dtype=np.float32) - self.mean_
        scaled /= self.scale_
        return torch.as_tensor(scaled, device=best_device())


class _Dropout(nn.Module):
    """On a CPU, torch's own takes as long to draw its mask as the layers take to run."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return values
        return values * torch.rand_like(values).ge_(_DROPOUT).div_(1 - _DROPOUT)


def _network(widths: list[int], classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), _Dropout()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], classes)).to(best_device())


def _validation_rows(codes: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.bool_]:
    held = np.zeros(len(codes), dtype=bool)
    for code in range(codes.max() + 1):
        rows = rng.permutation(np.flatnonzero(codes == code))
        held[rows[: round(_VALIDATION_SHARE * len(rows))]] = True
    return held
