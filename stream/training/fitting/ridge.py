"""Ridge regression on a window of bins: the linear baseline."""

from functools import reduce

import numpy as np
import torch
from numpy.typing import NDArray

from stream.training.fitting.examples import Data, windows_before
from stream.training.fitting.least_squares import Sums, held_out_errors
from stream.training.fitting.networks import Network

_PENALTIES = np.logspace(-4, 2, 19)
_INNER_FOLDS = 5
_ROWS_AT_ONCE = 4096


class Linear(Network):
    def __init__(self, units: int, bands: int, window_bins: int) -> None:
        super().__init__(units, window_bins, dropout=0, gain=1)
        self.head = torch.nn.Linear(units * window_bins, bands)

    def forward(self, counts: torch.Tensor) -> torch.Tensor:
        frames: torch.Tensor = self.head(((counts - self.centre) / self.spread).flatten(1))
        return frames[:, None]


def ridge_network(data: Data, window_bins: int) -> Linear:
    """Solve on the training and validation rows, with a penalty from contiguous folds of them.

    One validation tenth is too little to choose by when the recording is short.
    """
    rows = np.flatnonzero(data.training | data.validation)
    centre, spread = data.inputs[rows].mean(axis=0), data.inputs[rows].std(axis=0)
    spread[spread == 0] = 1

    def sums_of(group: NDArray[np.intp]) -> Sums:
        windows = (windows_before(data.inputs, group, window_bins) - centre) / spread
        return Sums.of(windows.reshape(len(group), -1), data.targets[group])

    folds = [
        reduce(Sums.plus, map(sums_of, np.array_split(fold, -(-len(fold) // _ROWS_AT_ONCE))))
        for fold in np.array_split(rows, min(_INNER_FOLDS, len(rows)))
    ]
    whole = reduce(Sums.plus, folds)
    errors = sum(held_out_errors(whole, fold, _PENALTIES) for fold in folds)
    (best,) = whole.solutions(_PENALTIES[[np.argmin(errors)]])
    network = Linear(len(centre), data.targets.shape[1], window_bins)
    arrays = {"centre": centre, "spread": spread, "head.weight": best[:-1].T, "head.bias": best[-1]}
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return network.eval()
