"""Birds' answers are drawn from known probabilities, and measured as `analysis behavior` does."""

from functools import partial

import numpy as np
from scipy.special import expit

from analysis.behavior import logistic, performance, progress
from analysis.behavior.birds import Bird
from analysis.behavior.curves import curves
from analysis.behavior.probes import Probed, across_birds, probe_answers
from benchmarks.calibration import Case

SIDES = np.array(["left", "right"], object)
BASELINE = 0.9
_DATES = (np.datetime64("2025-03-01") + np.arange(60)).astype(str).astype(object)
_NAMES = np.array([f"{number}.wav" for number in range(200)], object)


def bird_of(asked_right, went_right, day, sound=0, kind="normal", **more):
    count = len(asked_right)
    columns = {
        "kind": kind, "stage": "test", "visit": 1, "outcome": "answered", "novel": False,
        "day": _DATES[day], "stimulus": _NAMES[sound], "answer": SIDES[1 * asked_right],
        "response": SIDES[1 * went_right], **more,
    }  # fmt: skip
    return Bird("B", {name: np.broadcast_to(cells, count) for name, cells in columns.items()})


def unevenly(rng, units, count):
    return rng.choice(units, count, p=rng.dirichlet(np.full(units, 4.0)))


def mean_accuracy(log_odds, spread):
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    return expit(log_odds + spread * nodes) @ weights / weights.sum()


def probed(rng, log_odds, of_sound, of_day, count, right_sounds=0.5, bias=0.0):
    """Probes among as many normal trials. Sounds and days each move the log odds of success."""
    sound, day = unevenly(rng, len(of_sound), 2 * count), unevenly(rng, len(of_day), 2 * count)
    probe, right = np.arange(2 * count) % 2 == 1, sound < right_sounds * len(of_sound)
    chance = expit(log_odds + of_sound[sound] + of_day[day] + np.where(right, bias, -bias))
    correct = rng.random(2 * count) < np.where(probe, chance, BASELINE)
    kind = np.array(["normal", "probe"], object)[1 * probe]
    bird = bird_of(right, right == correct, day, sound, kind)
    (row,) = performance.probe_conditions(bird, "stage", "condition")
    return Probed(row, next(probe_answers(bird, "stage", "condition")))


def one_bird(rng, log_odds, sounds=8, days=5, **lean):
    moves = rng.normal(0, 0.8, sounds), rng.normal(0, 0.3, days)
    return probed(rng, log_odds, *moves, 200, **lean).row


def room(rng, log_odds, birds=12, **lean):
    shared = rng.normal(0, 0.8, 40), rng.normal(0, 0.2, 6)
    each = [
        probed(rng, log_odds + rng.normal(0, 0.2), *shared, rng.integers(80, 160), **lean)
        for _ in range(birds)
    ]
    return next(across_birds(each))


def covers(row, name, truth):
    return row[f"{name}_low"] <= truth <= row[f"{name}_high"]


def scaled(log_odds, *spreads):
    return (mean_accuracy(log_odds, np.linalg.norm(spreads)) - 0.5) / (BASELINE - 0.5)


def fitted(rng, midpoints, day, count, **columns):
    position = rng.integers(1, 129, count)
    right = rng.random(count) < logistic(position - midpoints, 0.05, 0.95, 0.15, 0)
    bird = bird_of(position > 64, right, day, position=position, **columns)
    return [curve.row() for curve in curves(bird, "stage", "continuum", "position")]


def drifting(rng, days):
    day = unevenly(rng, days, 2000)
    (row,) = fitted(rng, rng.normal(64, 4, days)[day], day, 2000)
    return covers(row, "midpoint", 64)


def two_stages(rng):
    after = np.arange(1200) >= 600
    stage = np.where(after, "after", "before")
    rows = fitted(rng, np.where(after, 40, 72), 1 * after, 1200, stage=stage)
    which = rng.integers(2)
    return covers(rows[which], "midpoint", (72, 40)[which])


def trained(rng, accuracy, count=3000):
    """Ten days of a bird whose bias changes daily, and of which 65% of trials ask for right."""
    day, right = np.sort(unevenly(rng, 10, count)), rng.random(count) < 0.65
    guess = rng.random(count) < expit(rng.normal(1, 1, 10))[day]
    listens = rng.random(count) < 2 * np.broadcast_to(accuracy, 10)[day] - 1
    return bird_of(right, np.where(listens, right, guess), day)


def learned(rng, accuracy, answer):
    return progress.standing(trained(rng, accuracy))["learned"] == answer


def daily_accuracy(rng):
    bird = trained(rng, 0.5 + rng.beta(6, 4, 10) / 2)
    low, high = bird.answers(bird.scored, *performance.UNITS["normal"]).accuracy_interval
    of_guesses = 0.35 + 0.3 * mean_accuracy(1, 1)
    return low <= 0.6 + 0.4 * of_guesses <= high


def fell(rng, last_days):
    trials = rng.gamma(8, np.r_[np.full(36, 400), np.full(4, last_days)] / 8).round()
    days = [{"day": day, "trials": count} for day, count in zip(_DATES, trials, strict=False)]
    return any(progress.falls(days))


case = partial(Case, "behavior", quick_runs=20)
ROOM = "12 birds on the same 40 probe sounds and 6 days"
ONE = "One bird on 8 probe sounds over 5 days"
RISING = np.linspace(0.5, 0.75, 10)
CASES = [
    case(f"{ROOM}, at chance", "`p_chance` < 0.05", "false positives",
         lambda rng: room(rng, 0)["p_chance"] < 0.05),
    case("4 such birds at chance, all biased to the side that has more probes",
         "`p_chance` < 0.05", "false positives",
         lambda rng: room(rng, 0, 4, right_sounds=0.7, bias=1)["p_chance"] < 0.05),
    case("4 such birds, 70% correct", "the mean's interval covers", "coverage",
         lambda rng: covers(room(rng, 1, 4), "mean", scaled(1, 0.8, 0.2, 0.2))),
    case(f"{ROOM}, 63% correct", "`p_chance` < 0.05", "power",
         lambda rng: room(rng, 0.6)["p_chance"] < 0.05),
    case(f"{ONE}, at chance", "`p_chance` < 0.05", "false positives",
         lambda rng: one_bird(rng, 0)["p_chance"] < 0.05),
    case(f"{ONE}, 70% correct", "the accuracy's interval covers", "coverage",
         lambda rng: covers(one_bird(rng, 1), "accuracy", mean_accuracy(1, np.hypot(0.8, 0.3)))),
    case(f"{ONE}, 70% correct", "the scaled interval covers", "coverage",
         lambda rng: covers(one_bird(rng, 1), "scaled", scaled(1, 0.8, 0.3))),
    case("One bird on 40 probe sounds, 70% correct", "`p_chance` < 0.05", "power",
         lambda rng: one_bird(rng, 1, 40)["p_chance"] < 0.05),
    case("Midpoints of 72 and 40 in two stages", "a stage's interval covers", "coverage",
         two_stages),
    case("A midpoint that moves by 4 steps from day to day, over 6 uneven days",
         "its interval covers", "coverage", partial(drifting, days=6)),
    *(case(f"A midpoint that moves by 4 steps from day to day, over {days} uneven days",
           "its interval covers", "coverage", partial(drifting, days=days)) for days in (2, 3)),
    case("One bird on 4 probe sounds, at chance", "`p_chance` < 0.05", "false positives",
         lambda rng: one_bird(rng, 0, 4)["p_chance"] < 0.05),
    case("One bird on 4 probe sounds, 70% correct", "the accuracy's interval covers", "coverage",
         lambda rng: covers(one_bird(rng, 1, 4), "accuracy", mean_accuracy(1, np.hypot(0.8, 0.3)))),
    case("One bird on 40 probe sounds over 2 days, 70% correct", "the accuracy's interval covers",
         "coverage", lambda rng: covers(one_bird(rng, 1, 40, days=2), "accuracy",
                                        mean_accuracy(1, np.hypot(0.8, 0.3)))),
    case("One bird on 40 probe sounds over 2 days, 70% correct", "`p_chance` < 0.05", "power",
         lambda rng: one_bird(rng, 1, 40, days=2)["p_chance"] < 0.05),
    case("One bird at chance, biased to the side that has 80% of the probes",
         "the scaled interval covers", "coverage",
         lambda rng: covers(one_bird(rng, 0, 40, right_sounds=0.8, bias=1.5), "scaled", 0)),
    case("Training accuracy that differs from day to day", "its interval covers", "coverage",
         daily_accuracy),
    case("A bird at 75% whose bias changes daily", "the interval of its last trials covers",
         "coverage",
         lambda rng: covers(progress.standing(trained(rng, 0.75)), "now_balanced", 0.75)),
    case("A biased bird that guesses", 'finding is "yes"', "false positives",
         partial(learned, accuracy=0.5, answer="yes")),
    case("A biased bird that guesses", 'finding is "no"', "power",
         partial(learned, accuracy=0.5, answer="no")),
    case("A bird that stays at 60%", 'finding is "yes"', "false positives",
         partial(learned, accuracy=0.6, answer="yes")),
    case("A bird that rises from 50% to 75%", 'finding is "yes"', "power",
         partial(learned, accuracy=RISING, answer="yes")),
    case("40 days of about 400 trials", "a fall is reported", "false positives",
         partial(fell, last_days=400)),
    case("The last 4 of them have about 50", "a fall is reported", "power",
         partial(fell, last_days=50)),
]  # fmt: skip
