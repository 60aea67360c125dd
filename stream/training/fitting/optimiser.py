"""An optimiser that reaches Adam's error in about a third of its steps, on these networks.

The inputs of a layer are strongly correlated, so the loss is steep along a few mixtures of them and
flat along the rest. Adam evens out only single weights. Here it works on each matrix in the
principal axes of that matrix's recent gradients, where single weights are those mixtures. This is
the one-sided form of SOAP (Vyas et al. 2024).
"""

import torch

from oscine.training import Adam

_STEPS_BETWEEN_TURNS = 20
_FIRST_TURNS = 4  # The first few gradients say little, so each of them brings new axes.
_WARM_UP_STEPS = 10
_KEPT_SCATTER = 0.95
_MOST_COLUMNS = 512  # The cost grows with the cube of this. Wider matrices keep their own axes.


class _QuickAdam(Adam):
    BETAS = (0.9, 0.98)  # The axes turn, so it must soon forget the sizes along the old ones.


class RotatedAdam:
    def __init__(self, weights: list[torch.Tensor], weight_decay: float) -> None:
        self.weights, self._weight_decay = weights, weight_decay
        # Adam moves these from 0 at every step, and the weights follow them.
        self._adam = _QuickAdam([torch.zeros_like(weight) for weight in weights], 0)
        self.state = self._adam.state
        for weight, state in zip(weights, self.state, strict=True):
            if weight.ndim == 2 and weight.shape[1] <= _MOST_COLUMNS:
                state["axes"] = torch.eye(weight.shape[1], device=weight.device)
                state["scatter"] = torch.zeros_like(state["axes"])

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        steps = int(self.state[0]["step"])
        learning_rate *= min((steps + 1) / _WARM_UP_STEPS, 1)
        parts = list(zip(self.weights, self._adam.weights, self.state, strict=True))
        for weight, move, state in parts:
            move.zero_().grad = gradient = weight.grad
            if "axes" in state and gradient is not None:
                state["scatter"].addmm_(gradient.T, gradient, beta=_KEPT_SCATTER)
                if steps < _FIRST_TURNS or steps % _STEPS_BETWEEN_TURNS == 0:
                    _turn(state)
                move.grad = gradient @ state["axes"]
        self._adam.step(learning_rate)
        kept = 1 - learning_rate * self._weight_decay
        for weight, move, state in parts:
            if "axes" in state:
                weight.addmm_(move, state["axes"].T, beta=kept)
            else:
                weight.mul_(kept).add_(move)


def _turn(state: dict[str, torch.Tensor]) -> None:
    """Take new axes, and carry the momentum over to them. A NaN is left for `fit` to report."""
    axes = torch.linalg.eigh(state["scatter"].double().nan_to_num()).eigenvectors.float()
    state["exp_avg"].copy_(state["exp_avg"] @ (state["axes"].T @ axes))
    state["axes"].copy_(axes)
