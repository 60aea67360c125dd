"""A bird's performance is measured overall, as it learns, by condition, and in time taken.

A hundred trials on eight sounds are not a hundred pieces of evidence about other sounds, even if
twelve birds heard them. Each interval therefore allows for the units that its trials share.

- **Normal trials** count days. The training sounds are the task itself, so they are taken as given.
  The test against chance is Fisher's, since each trial's side is drawn at random.
- **One bird's probes** count sounds and days. The test is a t-test with both sides weighted
  equally, or Fisher's where that is stricter.
- **Probes across birds** count birds, sounds and days. The test is a t-test of the scaled accuracy.
  `p_t_test_of_birds` is the plain t-test, which ignores the sounds.
- **Psychometric curves** count days.
- **One day, one block and a baseline** count trials, and have Fisher's test.

The variance of an estimate is that of its trials or birds, plus the covariance of trials that share
a sound, plus that of trials that share a day. Each is corrected for the unit's own weight in the
estimate, and fewer units give fewer degrees of freedom. An accuracy then gets Wilson's interval, on
the number of independent trials that its own trials are worth. Two birds heard the same sound if
its hash is the same or, in pyoperant's records, its file name.

A single day, or a single sound on a side, cannot be compared with another. The result then holds
for that day or those sounds only, and the columns `days` and `stimuli` give the counts. Tests are
not corrected for the number of conditions.

No interval is narrower than the t interval of its days alone, or of its sounds alone. Two days say
little about how much days differ, so their interval is wide, and a third day narrows it greatly.
A test against chance can still pass on two days, since no day helps a bird that guesses.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from analysis.behavior.birds import Bird, Rows
from protocols import measures
from protocols.measures import Counts
from protocols.uncertainty import share_interval

Row = dict[str, Any]
RT_BINS = 40
_QUARTERS = np.array([0.25, 0.5, 0.75])
# Training sounds are the task itself, while probes stand for other sounds of their kind.
UNITS = {"normal": ("day",), "probe": ("day", "stimulus")}


def summary(bird: Bird) -> Row:
    normal, trials = bird.rows_of("normal"), bird.trials
    return {
        "simulated": bool(trials["simulated"].any()),
        "first_day": trials["day"][0],
        "last_day": trials["day"][-1],
        "all_trials": len(bird),
        "corrections": len(bird.rows_of("correction")),
        "probes": len(bird.rows_of("probe")),
        **_measured(bird, normal, "normal"),
        "median_rt_s": _quartiles(bird, normal)["median_s"],
    }


def learning_curve(bird: Bird, block_trials: int) -> Iterator[Row]:
    """Blocks of scored trials. None spans two stages, so a stage's last block may be short."""
    scored, trials = bird.scored, bird.trials
    changes = np.flatnonzero(np.diff(trials["visit"][scored])) + 1
    for begin, end in zip([0, *changes], [*changes, len(scored)], strict=True):
        for start in range(begin, end, block_trials):
            rows = scored[start : min(start + block_trials, end)]
            yield {
                "stage": trials["stage"][rows[0]],
                "visit": trials["visit"][rows[0]],
                "day": trials["day"][rows[-1]],
                "scored_so_far": start + len(rows),
                **_of_block(bird.counts(rows)),
                "towards": bird.towards(rows),
            }


def days(bird: Bird) -> Iterator[Row]:
    for (day,), rows in bird.groups(bird.rows_of("normal"), "day"):
        median_s = _quartiles(bird, rows)["median_s"]
        yield {"day": day, **_measured(bird, rows, "normal"), "median_rt_s": median_s}


def stage_conditions(bird: Bird, stage: str, by: str) -> Iterator[Row]:
    """Normal trials, divided by two columns. With no name for `stage`, the stages are pooled."""
    for key, rows in bird.groups(bird.rows_of("normal"), stage, stage, by):
        yield _condition(bird, "normal", key, rows)


def probe_conditions(bird: Bird, stage: str, by: str) -> Iterator[Row]:
    for key, rows in probe_groups(bird, stage, by):
        yield _condition(bird, "probe", key, rows)


def probe_groups(bird: Bird, stage: str, by: str) -> Iterator[tuple[tuple[Any, ...], Rows]]:
    return bird.groups(bird.rows_of("probe"), stage, "probe_set", by)


def probe_stimuli(bird: Bird, stage: str) -> Iterator[Row]:
    for (own_stage, name, stimulus), rows in probe_groups(bird, stage, "stimulus"):
        yield {
            "stage": own_stage,
            "set": name or "probe",
            "stimulus": stimulus,
            **_responses(bird, rows, "probe"),
        }


def reaction_times(bird: Bird, stage: str) -> Iterator[Row]:
    correct = bird.trials["correct"]
    results = {"correct": correct == 1, "wrong": correct == 0, "unscored": np.isnan(correct)}
    for kind in ("normal", "probe"):
        for (own_stage, _), rows in bird.groups(bird.rows_of(kind), stage, "answers_from"):
            for result, chosen in results.items():
                quartiles = _quartiles(bird, rows[chosen[rows]])
                if quartiles["answers"]:
                    place = {"kind": kind, "stage": own_stage, "result": result}
                    yield place | quartiles | {"timed_from": bird.timed_from(rows[0])}


def labels(rows: list[Row]) -> list[str]:
    """A name for each row of conditions. Probes name their stage only if there are several."""
    stages = {row["stage"] for row in rows if row.get("kind", "probe") == "probe"}
    keys = ("stage", "set", "condition") if len(stages) > 1 else ("set", "condition")
    return [" / ".join(dict.fromkeys(filter(None, map(row.get, keys)))) for row in rows]


def rt_histogram(bird: Bird) -> dict[str, Any]:
    """Of the answers that are timed as the last one is."""
    origin = bird.timed_from(bird.scored[-1]) if len(bird.scored) else "end"
    times_s, correct = (
        bird.trials[c][_timed_alike(bird, bird.scored)] for c in ("rt_s", "correct")
    )
    timed = ~np.isnan(times_s)
    edges_s = np.histogram_bin_edges(times_s[timed], RT_BINS)
    return {
        "timed_from": origin,
        "edges_s": edges_s,
        "correct": np.histogram(times_s[timed & (correct == 1)], edges_s)[0],
        "wrong": np.histogram(times_s[timed & (correct == 0)], edges_s)[0],
    }


def _condition(bird: Bird, kind: str, key: tuple[Any, ...], rows: Rows) -> Row:
    stage, name, condition = key
    return {
        "kind": kind,
        "stage": stage,
        "set": name or kind,
        "condition": str(condition),
        "stimuli": bird.distinct("stimulus", rows),
        "days": bird.distinct("day", rows),
        **_measured(bird, rows, kind),
        **_first_exposure(bird, rows, kind),
        **_scaled(bird, rows if kind == "probe" else rows[:0]),
    }


def _measured(bird: Bird, rows: Rows, kind: str) -> Row:
    return {
        "trials": len(rows),
        "ignored_share": bird.ignored_share(rows),
        **_of_counts(bird.answers(rows, *UNITS[kind]), kind),
        **_responses(bird, rows, kind),
    }


def _responses(bird: Bird, rows: Rows, kind: str) -> Row:
    """Where the bird went, whether or not there was a correct side."""
    ports = bird.coded("response")[rows]
    answered = ports != measures.NO_PORT
    rows, right = rows[answered], ports[answered] == measures.RIGHT
    units = [bird.coded(name)[rows] for name in UNITS[kind]]
    low, high = share_interval(right, units, bird.coded("answer")[rows])
    return {
        "answers": len(rows),
        "towards": bird.towards(rows),
        "right_share": measures.share(int(right.sum()), len(rows)),
        "right_share_low": low,
        "right_share_high": high,
    }


@lru_cache(maxsize=2**13)
def _of_block(counts: Counts) -> Row:
    """A bird that has learned repeats the same few counts."""
    return _of_counts(counts, "normal")


def _of_counts(counts: Counts, kind: str) -> Row:
    return {
        **_accuracy(counts, kind),
        "chance": counts.chance,
        "d_prime": counts.d_prime,
        "criterion": counts.response_criterion,
        "right_share": counts.right_share,
        "side_bias": counts.side_bias,
        "side_biased": counts.is_side_biased,
    }


def _accuracy(counts: Counts, kind: str) -> Row:
    low, high = counts.accuracy_interval
    p_fisher = counts.p_fisher
    p_shuffled = p_fisher if counts.choices == 2 else counts.p_shuffled
    return {
        "scored": counts.trials,
        "accuracy": counts.accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        # Each normal trial's side is drawn by chance, so no day can help a bird that guesses.
        "p_chance": p_shuffled if kind == "normal" else counts.p_chance,
        "p_fisher": p_fisher,
        "p_binomial": measures.p_against_chance(counts.correct, counts.trials)
        if counts.choices == 2
        else np.nan,
    }


def _first_exposure(bird: Bird, rows: Rows, kind: str) -> Row:
    row = _accuracy(bird.answers(rows[bird.trials["novel"][rows]], "day"), kind)
    return {f"first_{name}": value for name, value in row.items()}


def _scaled(bird: Bird, probe_rows: Rows) -> Row:
    trials = bird.trials
    answered = probe_rows[trials["outcome"][probe_rows] == "answered"]
    probes = bird.answers(answered, *UNITS["probe"])
    rows = measures.same_period(answered, bird.scored, trials["day"], trials["visit"])
    baseline = bird.counts(rows)
    low, high = measures.scaled_interval(probes, baseline)
    # A few probes may all have gone to the sides, though there were three choices.
    return ({"chance": baseline.chance} if baseline.trials else {}) | {
        "baseline_scored": baseline.trials,
        "baseline_accuracy": baseline.even_accuracy,
        "baseline_low": baseline.even_interval[0],
        "baseline_high": baseline.even_interval[1],
        "scaled": measures.scaled_accuracy(
            probes.even_accuracy, baseline.even_accuracy, baseline.chance
        ),
        "scaled_low": low,
        "scaled_high": high,
    }


def _timed_alike(bird: Bird, rows: Rows) -> Rows:
    """Times from the onset and from the end cannot be pooled, so the last trial's kind counts."""
    from_onset = bird.from_onset[rows]
    return np.asarray(rows[from_onset == from_onset[-1:]])


def _quartiles(bird: Bird, rows: Rows) -> Row:
    times_s = bird.trials["rt_s"][_timed_alike(bird, rows)]
    times_s = np.sort(times_s[~np.isnan(times_s)])
    # As `np.percentile`, which takes five times as long on one day's trials.
    places, ranks = _QUARTERS * (times_s.size - 1), np.arange(times_s.size)
    low, median, high = np.interp(places, ranks, times_s) if times_s.size else [np.nan] * 3
    return {
        "answers": times_s.size,
        "median_s": median,
        "lower_quartile_s": low,
        "upper_quartile_s": high,
    }
