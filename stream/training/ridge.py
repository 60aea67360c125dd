"""Ridge regression on a window of bins: the linear baseline."""

import numpy as np
import torch

from stream.training.examples import Data, windows_before
from stream.training.networks import Network

# Penalties tried, as multiples of a standardised input's sum of squares.
_PENALTIES = np.logspace(-4, 2, 13)
_ROWS_AT_ONCE = 4096


class Linear(Network):
    def __init__(self, units: int, bands: int, window_bins: int) -> None:
        super().__init__(units, window_bins, dropout=0, gain=1)
        self.head = torch.nn.Linear(units * window_bins, bands)

    def forward(self, counts: torch.Tensor) -> torch.Tensor:
        frames: torch.Tensor = self.head(((counts - self.centre) / self.spread).flatten(1))
        return frames[:, None]


def ridge_network(data: Data, window_bins: int) -> Linear:
    """Solve on the training rows, with the penalty that does best on the validation rows."""
    seen, rows = data.inputs[data.training], np.flatnonzero(data.training)
    centre, spread = seen.mean(axis=0), seen.std(axis=0)
    spread[spread == 0] = 1

    def features(chosen: np.ndarray) -> np.ndarray:
        windows = (windows_before(data.inputs, chosen, window_bins) - centre) / spread
        return np.asarray(windows.reshape(len(chosen), window_bins * len(centre)))

    size, mean_target = window_bins * len(centre), data.targets[rows].mean(axis=0)
    scatter, cross, total = (
        np.zeros((size, size)),
        np.zeros((size, len(mean_target))),
        np.zeros(size),
    )
    for group in np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE)):
        piece = features(group)
        scatter += piece.T @ piece
        cross += piece.T @ (data.targets[group] - mean_target)
        total += piece.sum(axis=0)
    mean = total / len(rows)
    values, vectors = np.linalg.eigh(scatter - np.outer(total, mean))
    rotated = vectors.T @ cross
    solutions = [vectors @ (rotated / (values + p * len(rows))[:, None]) for p in _PENALTIES]
    held = features(np.flatnonzero(data.validation)) - mean
    wanted = data.targets[data.validation] - mean_target
    best = min(solutions, key=lambda weights: float(np.sum((held @ weights - wanted) ** 2)))

    network = Linear(len(centre), len(mean_target), window_bins)
    arrays = {"centre": centre, "spread": spread, "head.weight": best.T}
    arrays["head.bias"] = mean_target - mean @ best
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return network.eval()
