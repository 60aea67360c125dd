"""Psychometric fits: recovery and coverage on real starling curves, and a race with psignifit.

python -m benchmarks.psychometric [--timed-fits N] [--compared-fits N] [--repeats N]

The curves are real; the trials are simulated from them. A psignifit fit takes about 10 s,
too long to rank the two by accuracy. So its estimate, the mode of a beta-binomial posterior, is
also found directly with its own priors, and that stand-in is checked against the timed fits.
"""

import argparse
import time
import warnings

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln

from analysis.behavior import fit_psychometric, logistic
from benchmarks.recordings import DATA
from benchmarks.timing import print_ratio
from oscine.tables import read_table

# psignifit's time grows with the number of stimulus levels, so the race uses only ten.
RACE_LEVELS = np.array([1, 30, 44, 54, 61, 68, 75, 85, 99, 128])
RACE_TRIALS = 100
PSIGNIFIT_PARAMETERS = ("gamma", "lambda", "width", "threshold", "eta")


def estimates(fit):
    return [fit.lower, fit.upper, fit.steepness, fit.midpoint]


def error_text(found, truths):
    errors = np.abs(np.array(found) - truths)
    return (
        f"mean error in asymptotes {errors[:, :2].mean():.4f}, midpoint {errors[:, 3].mean():.3f} "
        f"steps; median error in steepness {np.median(errors[:, 2] / truths[:, 2]):.1%}"
    )


def recovery(truths, trials, rng):
    experiments = [
        (x := rng.integers(1, 129, trials), rng.random(trials) < logistic(x, *truth))
        for truth in truths
    ]
    start_s = time.process_time()
    fits = [fit_psychometric(*experiment) for experiment in experiments]
    each_ms = 1e3 * (time.process_time() - start_s) / len(fits)
    bounded = np.array([fit.has_boundary for fit in fits])
    limits = np.array([list(fit.intervals.values()) for fit in fits])
    covered = ((limits[..., 0] <= truths) & (truths <= limits[..., 1]))[bounded].mean(axis=0)
    found = np.array([estimates(fit) for fit in fits])
    print(
        f"{trials} trials, {len(fits)} fits, {each_ms:.0f} ms each, {(~bounded).sum()} without a "
        f"boundary: {error_text(found[bounded], truths[bounded])}; "
        f"95% intervals cover {covered.round(3)} (lower, upper, steepness, midpoint)"
    )


def run_psignifit(yes):
    import psignifit

    data = np.column_stack([RACE_LEVELS, yes, np.full(len(yes), RACE_TRIALS)])
    with warnings.catch_warnings(action="ignore"):
        result = psignifit.psignifit(data, sigmoid="logistic", experiment_type="yes/no", debug=True)
    priors = []
    for name in PSIGNIFIT_PARAMETERS:
        values = np.linspace(*result.debug["bounds"][name], 4001)
        priors.append((values, np.log(result.debug["priors"][name](values) + 1e-300)))
    return from_psignifit(*map(result.parameter_estimate.get, PSIGNIFIT_PARAMETERS)), priors


def from_psignifit(guess, lapse, width, threshold, _):
    return [guess, 1 - lapse, 2 * np.log(19) / width, threshold]


def posterior_mode(yes, priors):
    def cost(parameters):
        shares = logistic(RACE_LEVELS, *from_psignifit(*parameters)).clip(1e-12, 1 - 1e-12)
        a, b = np.array([shares, 1 - shares]) * (1 / parameters[-1] ** 2 - 1)
        fit = np.sum(betaln(a + yes, b + RACE_TRIALS - yes) - betaln(a, b))
        return -fit - sum(
            np.interp(at, *prior) for at, prior in zip(parameters, priors, strict=True)
        )

    bounds = [(values[0], values[-1]) for values, _ in priors[:-1]] + [(1e-3, 0.9)]
    start = [0.05, 0.05, 40, np.interp(RACE_TRIALS / 2, np.sort(yes), RACE_LEVELS), 0.02]
    return from_psignifit(*minimize(cost, start, method="Nelder-Mead", bounds=bounds).x)


def fit_with_oscine(yes):
    return estimates(fit_psychometric(RACE_LEVELS, yes / RACE_TRIALS, trials=RACE_TRIALS))


def race(counts):
    """Gives psignifit's priors, which depend on the levels alone."""
    each_s = []
    for fit in (fit_with_oscine, run_psignifit):
        start_s = time.process_time()
        found = [fit(yes) for yes in counts]
        each_s.append((time.process_time() - start_s) / len(counts))
    print_ratio("One fit with intervals, CPU time", each_s[0], "psignifit", each_s[1])
    theirs, priors = zip(*found, strict=True)
    gaps = np.ptp([theirs, [posterior_mode(yes, priors[0]) for yes in counts]], axis=0)
    print(f"The stand-in is within {gaps.max(axis=0).round(5)} of psignifit")
    return priors[0]


def compare_errors(counts, truths, priors):
    """Both fit the same trials, so their errors are compared pair by pair."""
    ours = np.array([fit_with_oscine(yes) for yes in counts])
    theirs = np.array([posterior_mode(yes, priors) for yes in counts])
    print(f"{len(counts)} curves, {np.isnan(ours[:, 0]).sum()} left out for lack of a boundary")
    errors = np.abs([ours, theirs] - truths)[:, ~np.isnan(ours[:, 0])]
    kinds = {
        "asymptotes": errors[..., :2].mean(axis=2),
        "steepness, as a share": errors[..., 2] / truths[~np.isnan(ours[:, 0]), 2],
        "midpoint": errors[..., 3],
    }
    for name, (our_errors, their_errors) in kinds.items():
        gaps = our_errors - their_errors
        print(
            f"mean error in {name}: {our_errors.mean():.4f}; psignifit {their_errors.mean():.4f}; "
            f"difference {gaps.mean():+.4f} +- {1.96 * gaps.std() / len(gaps) ** 0.5:.4f} (95%)"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timed-fits", type=int, default=2)
    parser.add_argument("--compared-fits", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=4)
    options = parser.parse_args()
    table = read_table(DATA / "starling_psychometrics" / "psychometric_params.csv")
    truths = np.column_stack([table.numbers(name) for name in "akbm"])
    rng = np.random.default_rng(0)
    for trials in (200, 640, 2560):
        recovery(np.tile(truths, (options.repeats, 1)), trials, rng)
    truths = np.resize(rng.permutation(truths), (options.compared_fits, 4))
    counts = [rng.binomial(RACE_TRIALS, logistic(RACE_LEVELS, *truth)) for truth in truths]
    compare_errors(counts, truths, race(counts[: options.timed_fits]))


if __name__ == "__main__":
    main()
