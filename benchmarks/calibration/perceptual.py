"""The perceptual jobs, planted at the level of boundaries, distances and answers."""

from functools import cache, partial

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from analysis import Corpus
from analysis.behavior import PsychometricFit
from analysis.perceptual import (
    Curves,
    LikenessStudy,
    Neighbours,
    Shifts,
    ShiftSettings,
    TuningStudy,
)
from analysis.perceptual.apd.controls import MODEL, PIXEL_MSE, PIXEL_RMSE, UNTRAINED
from analysis.perceptual.apd.job import jigsaw_finding
from analysis.perceptual.apd.shifts import ShiftCosts
from analysis.perceptual.evidence import Design
from analysis.perceptual.morphs.continua import Continuum, cohorts_for, pairs_for
from analysis.perceptual.tuning.comparison import (
    COHORT_MODEL,
    NAIVE,
    OUTPUT,
    TUNED,
    Prediction,
    against_controls,
    compare,
    guesses,
)
from analysis.perceptual.tuning.curves import BirdCurve
from analysis.perceptual.tuning.judgments import Judgments
from analysis.perceptual.tuning.likeness.gains import GainFit
from analysis.perceptual.tuning.likeness.job import held_out_agreements
from analysis.perceptual.tuning.likeness.triplets import Listener, Triplets
from benchmarks.calibration import Case

STEPS = np.arange(1, 129)
MEAN_SIZE = np.sqrt(2 / np.pi)  # Of a standard normal number.
BIRD_SD, CURVE_SD = 3.0, 4.0
YES = 'finding is "yes"'


def holds(row, name, truth):
    return row[f"{name}_low"] <= truth <= row[f"{name}_high"]


def by_continuum(rng, motifs, motif_sd, own_sd):
    """A number for each continuum, to which each of its two motifs adds."""
    pulls = dict(zip("ABCDEFGH", rng.normal(0, motif_sd, 8), strict=True))
    return {a + b: pulls[a] - pulls[b] + rng.normal(0, own_sd) for a, b in pairs_for(motifs)}


def plant_birds(rng, boundaries, motifs, cohort_sizes):
    """Each bird's curves. It favours one side, and strays a little on each continuum."""
    birds = []
    for cohort, size in zip(cohorts_for(motifs), cohort_sizes, strict=False):
        heard = [
            Continuum(a + b, a, b, STEPS, []) for a, b in pairs_for(motifs) if cohort.hears(a, b)
        ]
        for bias in rng.normal(0, BIRD_SD, size):
            own = []
            for continuum in heard:
                sign = 1 if continuum.end in cohort.right else -1
                midpoint = 58 + boundaries[continuum.name] + sign * bias + rng.normal(0, CURVE_SD)
                fit = PsychometricFit(0, 1, 0.2 * sign, midpoint, {"steepness": (0, 1)}, 0.95)
                own.append(BirdCurve(f"bird{len(birds)}", cohort, continuum, fit))
            birds.append(own)
    return birds


def predicted(curve, method, midpoint):
    return Prediction(curve, method, STEPS / 128, midpoint, curve.fit.steepness, "")


def tuning_helps(rng, motifs, cohort_sizes, motif_sd, own_sd, ridge):
    """Ridge regression on the motifs stands in for the adapter. The untuned distance is far off."""
    boundaries, naive = (
        by_continuum(rng, motifs, motif_sd, own_sd),
        by_continuum(rng, motifs, 12, 12),
    )
    predictions = []
    for own in plant_birds(rng, boundaries, motifs, cohort_sizes):
        ends = np.array(
            [[(m == c.continuum.start) - (m == c.continuum.end) for m in "ABCDEFGH"] for c in own]
        )
        midpoints = np.array([each.fit.midpoint for each in own]) - 64
        inverse = np.linalg.inv(ends @ ends.T + 1e3 + ridge * np.eye(len(own)))
        held_out = 64 + midpoints - inverse @ midpoints / inverse.diagonal()
        for held, tuned in zip(own, held_out, strict=True):
            predictions += [
                predicted(held, NAIVE, 64 + naive[held.continuum.name]),
                predicted(held, TUNED, tuned),
                *guesses(held, [each for each in own if each is not held]),
            ]
    return against_controls(predictions).answer == "yes"


def plant_methods(rng, cohort_sizes, error_sds):
    """Half of the variance of each method's errors belongs to the motifs."""
    boundaries = by_continuum(rng, 8, 8, 8)
    curves = [each for own in plant_birds(rng, boundaries, 8, cohort_sizes) for each in own]
    errors = {name: by_continuum(rng, 8, sd / 2, sd / 2**0.5) for name, sd in error_sds.items()}
    return [
        predicted(each, name, 58 + boundaries[each.continuum.name] + own[each.continuum.name])
        for each in curves
        for name, own in errors.items()
    ]


def true_error(sd):
    return MEAN_SIZE * np.sqrt(sd**2 + BIRD_SD**2 + CURVE_SD**2)


LIKE_A_BIRD = np.hypot(BIRD_SD, CURVE_SD)


def tuned_score(rng, sd):
    return compare(plant_methods(rng, (3, 2), {TUNED: sd}), "midpoint").scores[1]


def error_is_covered(rng):
    mean = tuned_score(rng, 12).mean
    return mean.low <= true_error(12) <= mean.high


def excess_is_covered(rng):
    low, high = tuned_score(rng, 12).interval
    return low <= true_error(12) - true_error(LIKE_A_BIRD) <= high


def ratio_is_covered(rng):
    sds = {NAIVE: 20, TUNED: 10, "mean boundary": 15, "middle": 15}
    ratio = against_controls(plant_methods(rng, (3, 2), sds)).ratios[NAIVE]
    return ratio.low <= true_error(10) / true_error(20) <= ratio.high


def cohorts_are_covered(rng):
    predictions = plant_methods(rng, (3, 2), dict.fromkeys((NAIVE, TUNED, OUTPUT, COHORT_MODEL), 9))
    own = [each for each in predictions if each.truth.continuum.name == "AE"]
    study = TuningStudy(
        predictions=own, comparisons=[], models={}, cohort_predictions=[], hold_out="continuum"
    )
    return holds(study.table("cohorts").iloc[0], "birds", 0)


def choices_help(rng, attention, leaning=0.0, sounds=40, trials=1500):
    """Two birds choose among triplets of random points, with this `attention` to two tables."""
    points = rng.normal(size=(sounds, 8))
    vectors = np.pad(points / 8, [(0, 0), (0, 1)], constant_values=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    x, a, b = rng.permuted(np.tile(np.arange(sounds), (trials, 1)), axis=1)[:, :3].T
    heard = points * np.repeat(attention, 4)
    logs = np.log(cdist(heard, heard, "sqeuclidean") + 1e-9)
    side = np.where(rng.random(trials) < expit(3 * (logs[x, b] - logs[x, a]) + leaning), 1, -1)
    near, far = np.where(side > 0, [a, b], [b, a])
    birds, bird = [Listener("study", name) for name in "12"], np.arange(trials) % 2
    triplets = Triplets([""] * sounds, birds, x, near, far, side, bird, 0 * bird, np.ones(trials))
    agreements = held_out_agreements(GainFit(vectors, [(4,), (4,)], triplets), triplets, 0)[0]
    study = LikenessStudy(triplets=triplets, agreements=agreements, model=None)
    return study.finding.answer == "yes"


def answers(rng, rise, drift_sd=0.0, trials=300):
    """Six days, on each of which the boundary lies somewhere about step 64."""
    days, x = np.arange(trials) % 6, rng.choice(STEPS[3::8], trials).astype(float)
    midpoints = rng.normal(64, drift_sd, 6)[days]
    right = rng.random(trials) < 0.5 + rise * (expit(0.2 * (x - midpoints)) - 0.5)
    return Judgments("bird", "AE", x, right.astype(float), days=days.astype(str))


def has_boundary(rng, rise):
    return Curves(rows=[], judgments=[answers(rng, rise)]).finding.answer == "yes"


def drifting_midpoint_is_covered(rng):
    low, high = answers(rng, 0.9, drift_sd=4, trials=1200).fit.intervals["midpoint"]
    return low <= 64 <= high


SIZES = [4, 6, 8, 10, 14, 18, 24, 36]
RECORDING = np.repeat(range(len(SIZES)), SIZES)


def plant_hits(rng, log_odds):
    """Each of eight unequal recordings is easy or hard."""
    chances = expit(log_odds + rng.normal(0, 0.8, len(SIZES)))
    return rng.random(len(RECORDING)) < chances[RECORDING]


def true_share(log_odds):
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    return np.average(expit(log_odds + 0.8 * nodes), weights=weights)


@cache
def syllables():
    columns = {"individual": "bird", "recording": RECORDING.astype(str).tolist()}
    return Corpus.from_arrays([np.ones(9)] * len(RECORDING), 32_000, **columns)


def neighbours(rng, model, pixels, untrained):
    log_odds = {MODEL: model, UNTRAINED: untrained, PIXEL_MSE: pixels}
    hits = {name: plant_hits(rng, each) for name, each in log_odds.items()}
    return Neighbours(syllables=syllables(), hits=hits)


def accuracy_is_covered(rng):
    return holds(neighbours(rng, 2, 2, 2).rows[0], "accuracy", true_share(2))


def jigsaw_is_learned(rng, log_odds):
    accuracy = Design(len(RECORDING), clusters=RECORDING).share(plant_hits(rng, log_odds))
    return jigsaw_finding(accuracy).answer == "yes"


TYPES = np.random.default_rng(0).normal(size=(8, 4))


def plant_costs(rng, recordings, in_time, in_frequency):
    """Syllables of eight types. Their costs differ by type and by recording, with a long tail."""
    types = rng.integers(len(TYPES), size=len(recordings))
    points = TYPES[types] + rng.normal(0, 0.3, (len(types), 4))
    logs = 0.4 * TYPES[types, 0] + rng.normal(0, 0.3, recordings.max() + 1)[recordings]
    costs = np.exp(logs[:, None] + rng.normal(0, 0.4, (len(types), 2))) * [in_time, in_frequency]
    return ShiftCosts.of(
        costs[..., None], cdist(points, points, "sqeuclidean"), types[:, None] != types
    )


def shifts(rng, model_cost):
    recordings = rng.integers(12, size=60)
    in_time = {MODEL: model_cost, UNTRAINED: model_cost, PIXEL_MSE: 1, PIXEL_RMSE: 3}
    costs = {name: plant_costs(rng, recordings, cost, 3) for name, cost in in_time.items()}
    design = Design(len(recordings), clusters=recordings)
    return Shifts(costs=costs, design=design, settings=ShiftSettings(max_shift=1))


@cache
def true_cost():
    rng = np.random.default_rng(0)
    return np.mean([plant_costs(rng, np.arange(400), 1, 1).time.mean() for _ in range(30)])


UNRELATED = "Boundaries unrelated to the sounds"
LIKE_BIRDS = "A method that errs as birds do among themselves"
CROSSED = "Errors shared by motifs, continua and 5 birds"
CASES = [
    Case(*about, quick_runs=20)
    for about in [
        ("apd tune", f"{UNRELATED}: 4 birds, 8 motifs", YES, "false positives",
         partial(tuning_helps, motifs=8, cohort_sizes=(2, 2), motif_sd=0, own_sd=13, ridge=30)),
        ("apd tune", f"{UNRELATED}: 1 bird, 4 motifs", YES, "false positives",
         partial(tuning_helps, motifs=4, cohort_sizes=(1,), motif_sd=0, own_sd=13, ridge=3)),
        ("apd tune", "Boundaries set by the motifs: 4 birds, 8 motifs", YES, "power",
         partial(tuning_helps, motifs=8, cohort_sizes=(2, 2), motif_sd=15, own_sd=2, ridge=0.3)),
        ("apd tune", CROSSED, "interval holds the ratio", "coverage", ratio_is_covered),
        ("apd tune", CROSSED, "interval holds the mean error", "coverage", error_is_covered),
        ("apd tune", CROSSED, "interval holds the excess", "coverage", excess_is_covered),
        ("apd tune", LIKE_BIRDS, "p_value < 0.05", "false positives",
         lambda rng: tuned_score(rng, LIKE_A_BIRD).p_value < 0.05),
        ("apd tune", "A method that errs three times as much as birds", "p_value < 0.05", "power",
         lambda rng: tuned_score(rng, 21).p_value < 0.05),
        ("apd tune", "Cohorts of 3 and 2 birds that hear alike", "interval holds 0", "coverage",
         cohorts_are_covered),
        ("apd fit", "300 answers at random", YES, "false positives", partial(has_boundary, rise=0)),
        ("apd fit", "300 answers that rise from 25% to 75%", YES, "power",
         partial(has_boundary, rise=0.5)),
        ("apd fit", "A midpoint that moves by 4 steps a day", "interval holds the midpoint",
         "coverage", drifting_midpoint_is_covered),
        ("apd neighbours", "86% right, in 8 unequal recordings", "interval holds the accuracy",
         "coverage", accuracy_is_covered),
        ("apd neighbours", "A model only as good as pixel error", YES, "false positives",
         lambda rng: neighbours(rng, 1, 1, -3).finding.answer == "yes"),
        ("apd neighbours", "A model at 94%, and controls at 50%", YES, "power",
         lambda rng: neighbours(rng, 3, 0, 0).finding.answer == "yes"),
        ("apd shifts", "60 syllables of 12 recordings", "interval holds the cost", "coverage",
         lambda rng: holds(shifts(rng, 1).rows[0], "time_cost", true_cost())),
        ("apd shifts", "A shift costs as much as it does pixel error", YES, "false positives",
         lambda rng: shifts(rng, 1).finding.answer == "yes"),
        ("apd shifts", "A shift costs a third as much", YES, "power",
         lambda rng: shifts(rng, 1 / 3).finding.answer == "yes"),
        ("apd train", "Pieces placed by chance, in 8 unequal recordings", YES, "false positives",
         partial(jigsaw_is_learned, log_odds=-1.25)),
        ("apd train", "60% of the pieces placed", YES, "power",
         partial(jigsaw_is_learned, log_odds=0.46)),
    ]
] + [
    Case("apd tune", planted, YES, kind, run, quick_runs=4)
    for planted, kind, run in [
        ("Triplets: birds that hear as the untuned distance does", "false positives",
         partial(choices_help, attention=(1, 1))),
        ("Triplets: birds that only favour a side", "false positives",
         partial(choices_help, attention=(0, 0), leaning=1)),
        ("Triplets: birds that overlook half of the features", "power",
         partial(choices_help, attention=(1, 0))),
    ]
]  # fmt: skip
