"""The Bayesian boundary search against the double staircase, on simulated starlings.

Each simulated bird follows one measured psychometric curve and does not learn. Both searches
run through the real curriculum, and both are scored by a fit to all of their answered trials,
corrections apart. Every setting that they share is the same for both, above all the share of
trials inside the window, for which their own defaults differ.

    python -m benchmarks.staircase [--runs N] [--seed S] [--inside-share P]
"""

import argparse
import math
import time
from dataclasses import dataclass, field

import numpy as np

from analysis.behavior import fit_psychometric
from benchmarks.recordings import DATA
from oscine.settings import parse_settings
from protocols.curriculum import Curriculum, first_state
from protocols.experiment.design import Design
from protocols.experiment.settings import Experiment
from protocols.stimulus import Stimulus
from rig.simulation.bird import Curve
from rig.simulation.bird_tables import read_curves

STEPS = 128
TARGET_RMSE = 2.0
KINDS = ("staircase", "boundary_search")
CHECKPOINTS = (100, 150, 200, 250, 300, 400)
INSIDE_SHARE = 0.4


@dataclass
class Run:
    curve: Curve
    positions: list[int] = field(default_factory=list)
    went_right: list[bool] = field(default_factory=list)
    stopped_after: int = 0


def search_design(kind: str, **settings: float) -> Design:
    morphs = [
        Stimulus(str(n), "", "right" if n > STEPS / 2 else "left", continuum="x", position=n)
        for n in range(1, STEPS + 1)
    ]
    stage = {"kind": kind, "max_corrections": 0, **settings}
    return Design(parse_settings({"stage": [stage]}, Experiment), {"morphs": morphs})


def simulate(design: Design, curve: Curve, seed: int, trials: int | None) -> Run:
    """Run for `trials`, or else until the search's own rule stops it."""
    course, run = Curriculum(design, first_state(design, seed)), Run(curve)
    rng = np.random.default_rng(seed)
    while len(run.positions) < trials if trials else not course.state.finished:
        plan = course.plan()
        trial = course.begin(plan, 0.0)
        run.positions.append(plan.stimulus.position)
        run.went_right.append(rng.random() < curve.at(plan.stimulus.position))
        trial.outcome, trial.response = "answered", "right" if run.went_right[-1] else "left"
        trial.correct = None if plan.answer is None else trial.response == plan.answer
        course.complete(plan, trial)
        if course.state.finished and not run.stopped_after:
            run.stopped_after = len(run.positions)
    return run


def score(runs: list[Run], trials: int | None) -> tuple[float, float, float]:
    """Midpoint RMSE, the median factor by which steepness is off, and the share correct.

    An answer is correct if it is on the side of the bird's own true midpoint. A fit that finds no
    boundary is scored as a guess at the middle.
    """
    misses, log_ratios, correct = [], [], []
    for run in runs:
        x, went_right = np.array(run.positions[:trials]), np.array(run.went_right[:trials])
        fit = fit_psychometric(x, went_right)
        found = fit.has_boundary and fit.steepness > 0
        misses.append((fit.midpoint if found else STEPS / 2) - run.curve.midpoint)
        log_ratios.append(abs(math.log(fit.steepness / run.curve.steepness)) if found else math.inf)
        correct.append(np.mean(went_right == (x > run.curve.midpoint)))
    return math.sqrt(np.mean(np.square(misses))), math.exp(np.median(log_ratios)), np.mean(correct)


def print_row(label: str, scores: tuple[float, float, float]) -> None:
    print(f"  {label:>22}  {scores[0]:13.2f}  {scores[1]:15.2f}x  {scores[2]:7.1%}")


def trials_needed(kind: str, curves: list[Curve], seed: int, inside_share: float) -> float:
    """Print the search's table, and give the trials at which it reaches the target for good."""
    endless = {"min_trials": CHECKPOINTS[-1]} if kind == "boundary_search" else {}
    start_s, design = time.process_time(), search_design(kind, inside_share=inside_share, **endless)
    runs = [simulate(design, curve, seed + n, CHECKPOINTS[-1]) for n, curve in enumerate(curves)]
    each_us = (time.process_time() - start_s) / len(runs) / CHECKPOINTS[-1] * 1e6
    print(f"{kind}: {len(runs)} runs, {each_us:.0f} us of CPU a trial")
    print(f"  {'trials':>22}  midpoint RMSE  steepness off by  correct")
    needed, before = math.inf, None
    for trials in CHECKPOINTS:
        scores = score(runs, trials)
        print_row(str(trials), scores)
        if scores[0] > TARGET_RMSE:
            needed, before = math.inf, (scores[0], trials)
        elif needed == math.inf:
            ends = before or (TARGET_RMSE, trials)
            needed = float(np.interp(TARGET_RMSE, (scores[0], ends[0]), (trials, ends[1])))
    design = search_design(kind, inside_share=inside_share)
    runs = [simulate(design, curve, seed + n, None) for n, curve in enumerate(curves)]
    print_row(f"own stop, mean {np.mean([r.stopped_after for r in runs]):.0f}", score(runs, None))
    return needed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1, help="runs for each curve")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--inside-share", type=float, default=INSIDE_SHARE, help="for both")
    options = parser.parse_args()
    birds = read_curves(DATA / "starling_psychometrics" / "psychometric_params.csv")
    curves = [curve for bird in birds.values() for curve in bird.values()] * options.runs
    staircase, search = (
        trials_needed(kind, curves, options.seed, options.inside_share) for kind in KINDS
    )
    print(
        f"Trials for a midpoint RMSE of {TARGET_RMSE:g} steps, with {options.inside_share:.0%} "
        f"inside the window for both: boundary search {search:.0f}, "
        f"staircase {staircase:.0f}; {staircase / search:.1f} times as fast"
    )


if __name__ == "__main__":
    main()
