"""A binomial mixed model of right and wrong answers, with a random intercept for each call.

Every call is tried under every condition. The likelihood then depends on a call only through
how many conditions got it right, so the integral over its intercept is cheap enough to take on
a fine grid, with no Laplace approximation.

The model takes a call's answers as independent once its intercept is known. They are not: similar
conditions make the same mistakes, and what suits one bird may not suit the next. So tests and
standard errors come from how much the birds disagree, and the model's own are named the paper's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from analysis.identity.arrays import Floats, Indices, Mask
from analysis.recognition.accuracy import numbered
from oscine.errors import OscineError
from oscine.student import critical_t

_NODES = np.linspace(-8, 8, 641)
_LOG_WEIGHTS = special.log_softmax(-(_NODES**2) / 2)
_MAX_STANDARD_ERROR = 10  # In log odds. Beyond it, the estimate is on its way to infinity.
_MAX_CALL_SD = 25


@dataclass(frozen=True)
class Term:
    """A test of one factor or interaction, with all the others kept.

    `p_value` is of a score test across birds, and is NaN unless they outnumber the `degrees`.
    `chi_square` and `paper_p_value` are of the likelihood-ratio test, which fires too often.
    """

    name: str
    chi_square: float
    degrees: int
    p_value: float
    paper_p_value: float


@dataclass(frozen=True)
class MixedModel:
    """`estimates` are log odds. Each compares a level with its factor's first level, averaged
    over the other factors; an interaction's is a difference between two such differences.
    `low` and `high` end their 95% intervals."""

    names: list[str]
    estimates: Floats
    standard_errors: Floats
    low: Floats
    high: Floats
    paper_standard_errors: Floats
    call_sd: float
    log_likelihood: float
    terms: list[Term]


def fit_mixed_model(
    correct: ArrayLike, factors: Mapping[str, Sequence[str]], individuals: ArrayLike | None = None
) -> MixedModel:
    """Fit a logit model of all main effects and two-way interactions, with an intercept a call.

    Parameters
    ----------
    correct : array of bool, shape (calls, conditions)
    factors : dict of str to sequence of str
        Each factor's level in each condition.
    individuals : array of shape (calls,), optional
        Who made each call. Birds are then the units of tests and intervals. Without it each call
        is a unit, which is right only if no bird made two.

    Returns
    -------
    MixedModel
        The `estimates` in log odds, with `names`, `standard_errors`, intervals from `low` to
        `high`, and a test of each of `terms`.

    Examples
    --------
    >>> import numpy as np
    >>> correct = np.random.default_rng(0).random((200, 2)) < [0.5, 0.8]
    >>> bool(fit_mixed_model(correct, {"metric": ["euclidean", "manhattan"]}).estimates[1] > 0)
    True
    """
    outcomes = np.asarray(correct, dtype=bool)
    names, owners, design = design_matrix(factors)
    if outcomes.ndim != 2 or outcomes.shape[1] != len(design):
        raise OscineError(f"Give one row for each call, with {len(design)} conditions in each.")
    birds = np.arange(len(outcomes)) if individuals is None else numbered(individuals)
    if birds.shape != (len(outcomes),) or not birds.any():
        raise OscineError("The mixed model needs the individual of each call, and two or more.")
    best, log_likelihood = _maximise(outcomes, design, np.append(np.zeros(len(names)), 1.0))
    curvature = _curvature(best, outcomes, design)
    flattest = np.linalg.eigvalsh(curvature[:-1, :-1])[0]
    if flattest < _MAX_STANDARD_ERROR**-2 or abs(best[-1]) > _MAX_CALL_SD:
        raise OscineError(
            "The mixed model has no finite estimate: some conditions are always right, always "
            "wrong or always agree. It needs more calls, or harder ones."
        )
    terms = []
    for term in dict.fromkeys(owners[1:]):
        kept = np.append(np.array(owners) != term, True)
        null = np.zeros(len(best))
        null[kept], without = _maximise(outcomes, design[:, kept[:-1]], best[kept])
        chi_square, degrees = max(2 * (log_likelihood - without), 0), int(np.sum(~kept))
        slopes = _slopes(null, outcomes, design, birds)
        p_value = _score_test(slopes, _curvature(null, outcomes, design), kept)
        papers = float(special.chdtrc(degrees, chi_square))
        terms.append(Term(term, chi_square, degrees, p_value, papers))
    covariance = np.linalg.pinv(curvature)[:, :-1]
    # A jackknife: one Newton step gives how far the estimates would move without each bird.
    others = 1 - np.bincount(birds)[:, None] / len(birds)
    moves = _slopes(best, outcomes, design, birds) @ covariance / others
    errors = np.sqrt(np.sum(moves**2, axis=0) * (1 - 1 / len(moves)))
    estimates, reach = best[:-1], critical_t(len(moves) - 1) * errors
    spread = errors, estimates - reach, estimates + reach, np.sqrt(covariance.diagonal())
    return MixedModel(names, estimates, *spread, abs(float(best[-1])), log_likelihood, terms)


def design_matrix(factors: Mapping[str, Sequence[str]]) -> tuple[list[str], list[str], Floats]:
    """Each column's name, the term that it belongs to, and the (condition, column) matrix."""
    contrasts = {}
    for factor, levels in factors.items():
        _, *others = dict.fromkeys(levels)
        marks = {level: np.array(levels) == level for level in others}
        contrasts[factor] = {level: mark - mark.mean() for level, mark in marks.items()}
    columns = [("intercept", "intercept", np.ones(len(next(iter(factors.values())))))]
    for factor, coded in contrasts.items():
        columns += [(level, factor, values) for level, values in coded.items()]
    for first, second in combinations(contrasts, 2):
        columns += [
            (f"{one} x {other}", f"{first} x {second}", one_values * other_values)
            for one, one_values in contrasts[first].items()
            for other, other_values in contrasts[second].items()
        ]
    names, owners, values = zip(*columns, strict=True)
    return list(names), list(owners), np.column_stack(values)


def _maximise(outcomes: Mask, design: Floats, start: Floats) -> tuple[Floats, float]:
    result = optimize.minimize(_cost, start, args=(outcomes, design), jac=True, method="BFGS")
    return result.x, -float(result.fun)


def _score_test(slopes: Floats, curvature: Floats, kept: Mask) -> float:
    """Hotelling's test that the birds' `slopes` along the parameters that are not `kept` average
    zero, once the part that the kept ones explain is taken out."""
    birds, degrees = len(slopes), np.sum(~kept)
    if birds <= degrees:
        return np.nan
    explained = np.linalg.pinv(curvature[kept][:, kept]) @ curvature[kept][:, ~kept]
    own = slopes[:, ~kept] - slopes[:, kept] @ explained
    agreement = np.mean(own @ np.linalg.lstsq(own, np.ones(birds))[0]).clip(0, 1)
    return float(special.betaincc(degrees / 2, (birds - degrees) / 2, agreement))


def _slopes(parameters: Floats, outcomes: Mask, design: Floats, birds: Indices) -> Floats:
    """The gradient of each bird's log likelihood, as (bird, parameter)."""
    slopes = np.zeros((birds.max() + 1, len(parameters)))
    np.add.at(slopes, birds, _by_call(parameters, outcomes, design)[1])
    return slopes


def _curvature(parameters: Floats, outcomes: Mask, design: Floats) -> Floats:
    found = optimize.approx_fprime(parameters, lambda at: _cost(at, outcomes, design)[1], 1e-6)
    return np.asarray((found + found.T) / 2)


def _cost(parameters: Floats, outcomes: Mask, design: Floats) -> tuple[float, Floats]:
    log_likelihoods, gradients = _by_call(parameters, outcomes, design)
    return -float(log_likelihoods.sum()), -gradients.sum(axis=0)


def _by_call(parameters: Floats, outcomes: Mask, design: Floats) -> tuple[Floats, Floats]:
    """Each call's log likelihood of the effects and the calls' SD, and its gradient."""
    fixed, call_sd = design @ parameters[:-1], parameters[-1]
    rights, total = np.unique(outcomes.sum(axis=1), return_inverse=True)
    log_odds = fixed[:, None] + call_sd * _NODES
    joint = np.outer(rights, call_sd * _NODES) - np.logaddexp(0, log_odds).sum(axis=0)
    joint += _LOG_WEIGHTS
    peak = joint.max(axis=1)
    at_node, chances = np.exp(joint - peak[:, None]), special.expit(log_odds)
    marginal = peak + np.log(at_node.sum(axis=1))
    at_node /= at_node.sum(axis=1, keepdims=True)
    by_effect = (outcomes - (at_node @ chances.T)[total]) @ design
    by_sd = (at_node * (rights[:, None] - chances.sum(axis=0))) @ _NODES
    return outcomes @ fixed + marginal[total], np.column_stack([by_effect, by_sd[total]])
