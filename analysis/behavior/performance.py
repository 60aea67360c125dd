"""One bird's performance: overall, as it learns, by condition, and in time taken."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from analysis.behavior.birds import Bird, Rows
from protocols import measures
from protocols.measures import Counts

Row = dict[str, Any]
RT_BINS = 40


def summary(bird: Bird) -> Row:
    normal, trials = bird.rows_of("normal"), bird.trials
    return {
        "simulated": bool(trials["simulated"].any()),
        "first_day": trials["day"][0],
        "last_day": trials["day"][-1],
        "all_trials": len(bird),
        "corrections": len(bird.rows_of("correction")),
        "probes": len(bird.rows_of("probe")),
        **_measured(bird, normal),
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
                **_of_counts(bird.counts(rows)),
            }


def days(bird: Bird) -> Iterator[Row]:
    for (day,), rows in bird.groups(bird.rows_of("normal"), "day"):
        median_s = _quartiles(bird, rows)["median_s"]
        yield {"day": day, **_measured(bird, rows), "median_rt_s": median_s}


def conditions(bird: Bird, column: str) -> Iterator[Row]:
    """Normal trials by stage, and probes by set; each divided by the values of `column`."""
    for kind, set_column in (("normal", "stage"), ("probe", "probe_set")):
        for (name, condition), rows in bird.groups(bird.rows_of(kind), set_column, column):
            yield {
                "kind": kind,
                "set": name or kind,
                "condition": str(condition),
                **_measured(bird, rows),
                **_first_exposure(bird, rows),
                **_scaled(bird, rows if kind == "probe" else rows[:0]),
            }


def reaction_times(bird: Bird) -> Iterator[Row]:
    correct = bird.trials["correct"]
    results = {"correct": correct == 1, "wrong": correct == 0, "unscored": np.isnan(correct)}
    for kind in ("normal", "probe"):
        rows = bird.rows_of(kind)
        for result, chosen in results.items():
            quartiles = _quartiles(bird, rows[chosen[rows]])
            if quartiles["answers"]:
                yield {"kind": kind, "result": result, **quartiles}


def label_of(row: Row) -> str:
    parts = dict.fromkeys(filter(None, (row["set"], row["condition"])))
    return " / ".join(parts)


def rt_histogram(bird: Bird) -> dict[str, Any]:
    times_s, correct = (bird.trials[name][bird.scored] for name in ("rt_s", "correct"))
    timed = ~np.isnan(times_s)
    edges_s = np.histogram_bin_edges(times_s[timed], RT_BINS)
    return {
        "edges_s": edges_s,
        "correct": np.histogram(times_s[timed & (correct == 1)], edges_s)[0],
        "wrong": np.histogram(times_s[timed & (correct == 0)], edges_s)[0],
    }


def _measured(bird: Bird, rows: Rows) -> Row:
    counts = bird.counts(rows)
    row = {
        "trials": len(rows),
        "ignored_share": measures.ignored_share(bird.trials["outcome"][rows]),
        **_of_counts(counts),
    }
    if not counts.trials:  # Probes with no correct side still show where the bird went.
        went = [int(np.sum(bird.trials["response"][rows] == side)) for side in ("right", "left")]
        row["right_share"] = measures.share(went[0], sum(went))
    return row


def _of_counts(counts: Counts) -> Row:
    return {
        **_accuracy(counts),
        "d_prime": counts.d_prime,
        "criterion": counts.response_criterion,
        "right_share": counts.right_share,
        "side_bias": counts.side_bias,
        "side_biased": counts.is_side_biased,
    }


def _accuracy(counts: Counts) -> Row:
    low, high = counts.accuracy_interval
    return {
        "scored": counts.trials,
        "accuracy": counts.accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "p_chance": counts.p_chance,
        "p_binomial": measures.p_against_chance(counts.correct, counts.trials),
    }


def _first_exposure(bird: Bird, rows: Rows) -> Row:
    counts = bird.counts(rows[bird.trials["novel"][rows]])
    return {f"first_{name}": value for name, value in _accuracy(counts).items()}


def _scaled(bird: Bird, probe_rows: Rows) -> Row:
    trials = bird.trials
    answered = probe_rows[trials["outcome"][probe_rows] == "answered"]
    probes = bird.counts(answered)
    rows = measures.same_period(answered, bird.scored, trials["day"], trials["visit"])
    baseline = bird.counts(rows)
    low, high = measures.scaled_interval(probes, baseline)
    return {
        "baseline_scored": baseline.trials,
        "baseline_accuracy": baseline.accuracy,
        "scaled": measures.scaled_accuracy(probes.accuracy, baseline.accuracy),
        "scaled_low": low,
        "scaled_high": high,
    }


def _quartiles(bird: Bird, rows: Rows) -> Row:
    times_s = bird.trials["rt_s"][rows]
    times_s = times_s[~np.isnan(times_s)]
    low, median, high = np.percentile(times_s, [25, 50, 75]) if times_s.size else [np.nan] * 3
    return {
        "answers": times_s.size,
        "median_s": median,
        "lower_quartile_s": low,
        "upper_quartile_s": high,
    }
