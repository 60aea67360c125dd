"""torch's AdamW step, without its optimiser class, whose first use imports a compiler for 1.6 s."""

from collections.abc import Sequence

import torch
from torch.optim.adamw import adamw


class Adam:
    def __init__(self, weights: Sequence[torch.Tensor], weight_decay: float) -> None:
        self._weights, self._weight_decay = weights, weight_decay
        # Fused Adam walks memory, so each moment is laid out as its weight is (channels last).
        self.state = {
            str(index): {
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.zeros_like(weight),
                "step": torch.zeros((), device=weight.device),
            }
            for index, weight in enumerate(weights)
        }

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Move each weight that has a gradient."""
        moving = [
            (weight, weight.grad, *state.values())
            for weight, state in zip(self._weights, self.state.values(), strict=True)
            if weight.grad is not None
        ]
        weights, gradients, means, squares, steps = map(list, zip(*moving, strict=True))
        adamw(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
