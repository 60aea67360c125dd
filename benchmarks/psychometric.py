"""Psychometric fits: recovery and coverage on real starling curves, and a race with psignifit.

python -m benchmarks.psychometric [--peer-fits N] [--repeats N]

The curves are real; the trials are simulated from them. Each psignifit fit takes about 10 s.
"""

import argparse
import time
import warnings

import numpy as np

from analysis.behavior import fit_psychometric, logistic
from benchmarks.recordings import DATA
from benchmarks.timing import print_ratio
from oscine.tables import read_table

# psignifit's time grows with the number of stimulus levels, so the race uses only ten.
RACE_LEVELS = np.array([1, 30, 44, 54, 61, 68, 75, 85, 99, 128])
RACE_TRIALS = 100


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


def fit_with_psignifit(yes):
    import psignifit

    data = np.column_stack([RACE_LEVELS, yes, np.full(len(yes), RACE_TRIALS)])
    with warnings.catch_warnings(action="ignore"):
        result = psignifit.psignifit(data, sigmoid="logistic", experiment_type="yes/no")
    best = result.parameter_estimate
    return [best["gamma"], 1 - best["lambda"], 2 * np.log(19) / best["width"], best["threshold"]]


def fit_with_oscine(yes):
    return estimates(fit_psychometric(RACE_LEVELS, yes / RACE_TRIALS, trials=RACE_TRIALS))


def race(truths, rng):
    counts = [rng.binomial(RACE_TRIALS, logistic(RACE_LEVELS, *truth)) for truth in truths]
    each_s = []
    for name, fit in (("Oscine", fit_with_oscine), ("psignifit", fit_with_psignifit)):
        start_s = time.process_time()
        found = [fit(yes) for yes in counts]
        each_s.append((time.process_time() - start_s) / len(counts))
        print(f"{name}, {len(counts)} curves: {error_text(found, truths)}")
    print_ratio("One fit with intervals, CPU time", each_s[0], "psignifit", each_s[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-fits", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    table = read_table(DATA / "starling_psychometrics" / "psychometric_params.csv")
    truths = np.column_stack([table.numbers(name) for name in "akbm"])
    rng = np.random.default_rng(0)
    for trials in (200, 640, 2560):
        recovery(np.tile(truths, (options.repeats, 1)), trials, rng)
    race(rng.permutation(truths)[: options.peer_fits], rng)


if __name__ == "__main__":
    main()
