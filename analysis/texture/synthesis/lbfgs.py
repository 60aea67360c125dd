"""L-BFGS in single precision. SciPy's spends longer on a step than the texture loss takes."""

from collections import deque
from collections.abc import Callable

import numpy as np

from analysis.texture.filters import Singles
from analysis.texture.synthesis.loops import add_and_project

Objective = Callable[[Singles], tuple[float, Singles]]
History = deque[tuple[Singles, Singles, float]]  # step, change of gradient, their product

_MEMORY = 14
_SUFFICIENT_DECREASE = 1e-4


def minimise(
    objective: Objective, start: Singles, evaluations: int, good_enough: Callable[[], bool]
) -> tuple[Singles, int]:
    """The best point found, and the evaluations spent. `good_enough` is asked after each step."""
    history: History = deque(maxlen=_MEMORY)
    point, (loss, gradient) = start, objective(start)
    step = _direction(gradient, loss, history)
    for spent in range(2, evaluations + 1):
        new_loss, new_gradient = objective(trial := point + step)
        if not new_loss <= loss + _SUFFICIENT_DECREASE * float(gradient @ step):  # also if NaN
            step *= 0.3
            continue
        change = new_gradient - gradient
        if (curvature := float(step @ change)) > 0:
            history.append((step, change, curvature))
        point, loss, gradient = trial, new_loss, new_gradient
        if good_enough():
            return point, spent
        step = _direction(gradient, loss, history)
    return point, evaluations


def _direction(gradient: Singles, loss: float, history: History) -> Singles:
    if not history:  # a sum of squares: aim to remove a fair part of it
        return gradient * np.float32(-0.3 * loss / max(float(gradient @ gradient), 1e-30))
    steps, changes, curvatures = zip(*history, strict=True)
    direction, shares = -gradient, [0.0] * len(history)
    product = float(steps[-1] @ direction)
    for k in reversed(range(len(history))):
        shares[k] = product / curvatures[k]
        onto = steps[k - 1] if k else changes[0]
        product = add_and_project(direction, -shares[k], changes[k], onto)
    scale = curvatures[-1] / float(changes[-1] @ changes[-1])
    direction *= scale
    product *= scale
    for k, onto in enumerate([*changes[1:], steps[-1]]):
        product = add_and_project(direction, shares[k] - product / curvatures[k], steps[k], onto)
    return direction
