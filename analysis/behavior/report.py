"""The page of a behaviour analysis."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from analysis.behavior import figures, progress
from analysis.behavior.groups import report as groups_report
from analysis.behavior.performance import Row, labels
from analysis.behavior.probes import MIN_BIRDS_TO_TEST
from oscine.parallel import parallel_map
from oscine.results.report import Html, Section, figure, paragraph, table, warning
from protocols.designs.account import Account
from protocols.measures import CHANCE

if TYPE_CHECKING:
    from analysis.behavior.measured import Measured

CURVES_IN_A_FIGURE = 16
MOST_SOUNDS_LISTED = 24
MOST_ROWS_LISTED = 40
Cells = Mapping[str, Callable[[Row], Any]]

TERMS = {
    "Normal trials": "Trials with feedback. Corrections, remedial trials and probes are left out.",
    "Scored": "Answered trials that have a correct answer.",
    "Learned": f"More than {progress.LEARNED_ABOVE:.0%} correct, by the lower end of the interval, "
    f"in blocks of {progress.JUDGED_TRIALS} scored trials on several days or at a stage's end. "
    "With three choices, more than 47%.",
    "Now": f"The last {progress.JUDGED_TRIALS} scored trials of the last stage. The classes of "
    "sound weigh the same, so a bias cannot raise this score.",
    "Interval": "The figures in brackets hold the true value 95 times in 100. They allow for "
    "differences between days and, for probes, between sounds. A stage in which the bird was "
    "still learning therefore has a wide one.",
    "p": "How often a bird that ignores the sound would do as well or as badly.",
    "Bias": "The share of one answer, if both were asked for equally often. 50% is even.",
    "d'": "How far apart the two classes are for the bird, in standard deviations. 0 is guessing.",
    "Sham": "A trial in which the background goes on in place of a target. A report there is a "
    "false alarm.",
    "Probes": "Test sounds that bring neither food nor a timeout.",
    "Scaled accuracy": "Accuracy on probes, where 0 is chance and 100% is the baseline: the bird's "
    "accuracy on normal trials in the same period. The answers that were asked for weigh the same "
    "in each, so that a bias does not move it.",
    "First exposures": "Trials on which the bird heard a sound for the first time.",
    "Psychometric curve": "The share of one answer along a series of sounds. It runs from its "
    "lower to its upper level, and is halfway at the midpoint. Steepness is how fast it changes.",
}


def sections(result: "Measured") -> Iterator[Section]:
    birds = result.tables["birds"]
    parts = [warning(text) for text in result.warnings]
    if simulated := [row["bird"] for row in birds if row["simulated"]]:
        parts.append(paragraph(f"Simulated, not real: {', '.join(simulated)}."))
    if learners := [row for row in birds if not row["design_answer"]]:
        parts.append(_table(learners, _NOW, "Each bird as it does now."))
    if len(birds) > 1:
        parts += [paragraph(f"{b['bird']} {b['design_text']}") for b in birds if b["design_answer"]]
    yield Section("Birds", parts)
    if result.tables["groups"]:
        yield Section("Groups", list(groups_report.parts(result)))
    if any(row["birds"] for row in result.tables["probes"]):
        yield Section("Probes", list(_probes(result)))
    birds_own = result.by_bird().items()
    drawn = parallel_map(_drawn, birds_own, description="Drawing birds", cached=False, light=True)
    for each in drawn:
        yield each["section"].item()


def learned(bird: Row) -> str:
    words = {"yes": f"learned by {bird['learned_by']}", "no": "not learned"}
    return words.get(bird["learned"], "too early to tell")


def _drawn(named: tuple[str, "Measured"]) -> dict[str, Section]:
    return {"section": Section(named[0], list(_bird(*named)))}


def _probes(result: "Measured") -> Iterator[Html]:
    yield figures.probes_plot(result).html()
    cells = {
        "Birds": _plain("birds"),
        "Sounds": _plain("stimuli"),
        "Mean": _percent("mean_scaled", "mean"),
        "p": _p_value,
        "Median": _percent("median_scaled"),
        "Biased birds": _plain("side_biased_birds"),
    }
    caption = f"Scaled accuracy across birds. A test needs {MIN_BIRDS_TO_TEST} birds."
    yield _conditions(result.tables["probes"], "Probes", cells, caption)


def _bird(name: str, result: "Measured") -> Iterator[Html]:
    if blocks := result.tables["learning"]:
        yield figure(
            figures.bird_figure(result, name),
            f"Each point is up to {max(block['scored'] for block in blocks)} scored trials."
            + " Outside the grey band the bird is biased."
            * any(b["chance"] == CHANCE for b in blocks),
        )
    for stage, found in result.accounts[name].items():
        yield from _accounts(name, stage, found)
    first = {
        "First exposures": _plain("first_scored"),
        "Correct at first": _percent("first_accuracy", "first_accuracy"),
    }
    if stages := result.rows("conditions", kind="normal"):
        yield _conditions(stages, "Stage", {**_PERFORMANCE, **first}, "Normal trials.")
    probes = result.rows("conditions", kind="probe")
    if scored := [row for row in probes if row["scored"]]:
        scaled = {
            "Baseline": _percent("baseline_accuracy", "baseline"),
            "Scaled": _percent("scaled", "scaled"),
        }
        cells = {"Sounds": _plain("stimuli"), **_PERFORMANCE}
        yield _conditions(scored, "Probes", cells, "Probes, against chance.")
        yield _conditions(scored, "Probes", scaled | first, "Probes, against training.")
    if unscored := [row for row in probes if not row["scored"]]:
        yield _conditions(unscored, "Probes", _RESPONSES, "Probes with no correct answer.")
    # Those of go/no-go are in the account of their design.
    if 0 < len(sounds := result.rows("probe_stimuli", towards="right")) <= MOST_SOUNDS_LISTED:
        cells = {"Stage": _plain("stage"), "Sound": _plain("stimulus"), **_RESPONSES}
        yield _table(sounds, cells, "Each probe sound.")
    if times := result.tables["reaction_times"]:
        yield _table(times, _TIMES, "Reaction times, from the end or the onset of the sound.")
    curves = result.curves
    for start in range(0, len(curves), CURVES_IN_A_FIGURE):
        drawing = figures.curves_figure(curves[start : start + CURVES_IN_A_FIGURE])
        yield figure(drawing, "Psychometric curves. The band is the midpoint's interval.")
    if curves:
        rows = [curve.row() | {"title": curve.title} for curve in curves]
        yield _table(rows, _CURVES, "Fits of the psychometric curves.")


def _accounts(name: str, stage: str, found: list[Account]) -> Iterator[Html]:
    for account in found:
        yield paragraph(f"{account.design}, in stage '{stage}': {name} {account.text}")
        for each in account.tables:
            if each in figures.plotted_tables(account):
                yield figures.table_plot(each).html()
            rows = dict(islice(each.rows.items(), MOST_ROWS_LISTED))
            cells = {m: [str(row[m]) or None for row in rows.values()] for m in each.measures}
            rest = f" All {len(each.rows)} are in designs.csv." * (len(rows) < len(each.rows))
            yield table({each.by: list(rows), **cells}, each.caption + rest)


def _conditions(rows: list[Row], title: str, cells: Cells, caption: str) -> Html:
    named = [row | {"label": label} for row, label in zip(rows, labels(rows), strict=True)]
    return _table(named, {title: _plain("label"), **cells}, caption)


def _table(rows: list[Row], cells: Cells, caption: str) -> Html:
    return table({title: list(map(cell, rows)) for title, cell in cells.items()}, caption)


def _plain(key: str) -> Callable[[Row], Any]:
    return lambda row: row[key]


def _percent(key: str, interval: str = "") -> Callable[[Row], str | None]:
    return _number(key, interval, ".0%")


def _number(key: str, interval: str, form: str) -> Callable[[Row], str | None]:
    def cell(row: Row) -> str | None:
        if math.isnan(row[key]):
            return None
        low, high = row.get(f"{interval}_low", math.nan), row.get(f"{interval}_high", math.nan)
        limits = "" if math.isnan(low) else f" ({low:{form}}\xa0to\xa0{high:{form}})"
        return f"{row[key]:{form}}{limits}"

    return cell


def _p_value(row: Row) -> Any:
    return "<0.001" if row["p_chance"] < 0.001 else row["p_chance"]


def _share(key: str, interval: str = "") -> Callable[[Row], str | None]:
    def cell(row: Row) -> str | None:
        share = _percent(key, interval)(row)
        return share and share.replace("%", f"%\xa0{row['towards']}", 1)

    return cell


def _bias(row: Row) -> str | None:
    if row["chance"] != CHANCE:
        return None
    share = _share("right_share" if math.isnan(row["side_bias"]) else "side_bias")(row)
    return f"{share}, biased" if row["side_biased"] else share


_NOW: Cells = {
    "Bird": _plain("bird"),
    "Learned": lambda row: {"yes": f"by\xa0{row['learned_by']}", "no": "no"}.get(
        row["learned"], "unclear"
    ),
    "Correct now": _percent("now_balanced", "now_balanced"),
    "Stage": _plain("now_stage"),
    "Up to": _plain("now_last_day"),
    "Bias": _share("now_side_bias"),
    "Ignored": _percent("now_ignored_share"),
    "d'": _number("now_d_prime", "", ".2f"),
}
_PERFORMANCE: Cells = {
    "Correct": _percent("accuracy", "accuracy"),
    "p": _p_value,
    "Scored": _plain("scored"),
    "Days": _plain("days"),
    "Ignored": _percent("ignored_share"),
    "Bias": _bias,
}
_RESPONSES: Cells = {"Share": _share("right_share", "right_share"), "Answers": _plain("answers")}
_TIMES: Cells = {
    "Stage": _plain("stage"),
    "Trials": lambda row: f"{row['kind']}, {row['result']}",
    "From": _plain("timed_from"),
    "Answers": _plain("answers"),
    "Lower quartile (s)": _plain("lower_quartile_s"),
    "Median (s)": _plain("median_s"),
    "Upper quartile (s)": _plain("upper_quartile_s"),
}
_CURVES: Cells = {
    "Curve": _plain("title"),
    "Midpoint": _number("midpoint", "midpoint", ".3g"),
    "Steepness": _number("steepness", "steepness", ".2g"),
    "Lower": _percent("lower"),
    "Upper": _percent("upper"),
    "Answers": _plain("answers"),
    "Days": _plain("days"),
    "No fit because": _plain("problem"),
}
