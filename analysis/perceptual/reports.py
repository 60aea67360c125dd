"""Results as tables and as the sections of a page."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.behavior.psychometric import PARAMETERS
from analysis.perceptual import plots
from analysis.perceptual.comparison import COHORT_MODEL, METHODS
from analysis.perceptual.judgments import Judgments
from oscine import report
from oscine.files import write_json
from oscine.tables import write_table

if TYPE_CHECKING:  # these import torch, which reporting a fit does not need
    from analysis.perceptual.checks import ShiftCosts
    from analysis.perceptual.morphs import Morpher
    from analysis.perceptual.study import TuningStudy

Rows = list[dict[str, Any]]

SIMULATED = "Simulated listeners gave these answers. They say nothing about real birds."


def columns(rows: Rows) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}


def write_results(
    out: Path, tables: Mapping[str, Rows], section: report.Section, made_by: Mapping[str, Any]
) -> None:
    """Write each table as CSV, `report.html`, and `provenance.json`."""
    for name, rows in tables.items():
        write_table(out / f"{name}.csv", columns(rows))
    report.write_page(out / "report.html", "Auditory perceptual distance", [section], made_by)
    write_json(out / "provenance.json", made_by)


def shift_rows(costs: Mapping[str, "ShiftCosts"]) -> Rows:
    return [
        {"method": name, "shift": lines, "time_cost": time, "frequency_cost": frequency}
        for name, cost in costs.items()
        for lines, time, frequency in zip(
            itertools.count(1), cost.time.mean(axis=0), cost.frequency.mean(axis=0), strict=False
        )
    ]


def shift_section(costs: Mapping[str, "ShiftCosts"]) -> report.Section:
    caption = "Mean cost of a shift, as a share of the median distance between different syllables."
    of_one_line = [row for row in shift_rows(costs) if row["shift"] == 1]
    return report.Section(
        "What a shift costs",
        [report.figure(plots.shift_figure(costs), caption), report.table(columns(of_one_line))],
    )


def morph_section(morpher: "Morpher", start: str, end: str) -> report.Section:
    pictures = dict(zip(morpher.names, morpher.motifs.numpy(), strict=True))
    pictures |= zip([f"{name} rebuilt" for name in morpher.names], morpher.rebuilt(), strict=True)
    images, rate = morpher.images(start, end), morpher.settings.spectrogram.rate
    steps = np.linspace(0, len(images) - 1, 8).round().astype(int)
    names = [f"{start}{end} {step + 1}" for step in steps]
    sounds = morpher.to_sounds(images[steps])
    return report.Section(
        "Morphs",
        [
            report.figure(
                plots.spectrograms_figure(pictures, len(morpher.names)),
                "The motifs, and what the autoencoder makes of them. Birds hear the second row.",
            ),
            report.figure(
                plots.spectrograms_figure(dict(zip(names, images[steps], strict=True))),
                "Steps along one continuum.",
            ),
            *(report.audio(sound, rate, name) for sound, name in zip(sounds, names, strict=True)),
        ],
    )


def curve_rows(judgments: Sequence[Judgments]) -> Rows:
    rows = []
    for each in judgments:
        row: dict[str, Any] = {"bird": each.bird, "continuum": each.continuum}
        for name in PARAMETERS:
            low, high = each.fit.intervals[name]
            row |= {name: getattr(each.fit, name), f"{name}_low": low, f"{name}_high": high}
        extras = {"slope": each.fit.slope, "problem": each.fit.problem, "simulated": each.simulated}
        rows.append(row | extras)
    return rows


def curve_section(judgments: Sequence[Judgments]) -> report.Section:
    everything = columns(curve_rows(judgments))
    shown = (
        "bird",
        "continuum",
        "midpoint",
        "midpoint_low",
        "midpoint_high",
        "steepness",
        "problem",
    )
    return report.Section(
        "Psychometric curves",
        [
            *map(report.warning, caveats(judgments)),
            report.figure(plots.curves_figure(judgments), "Binned answers and fitted curves."),
            report.table({name: everything[name] for name in shown}, "With 95% intervals."),
        ],
    )


def caveats(judgments: Sequence[Judgments]) -> list[str]:
    notes = [SIMULATED] if any(each.simulated for each in judgments) else []
    unfixed = [f"{each.bird} {each.continuum}" for each in judgments if not each.fit.has_boundary]
    return notes + ([f"The data fix no boundary for: {', '.join(unfixed)}."] if unfixed else [])


def prediction_rows(study: "TuningStudy") -> Rows:
    return [
        {
            "bird": each.truth.bird,
            "cohort": each.truth.cohort.name,
            "continuum": each.truth.continuum.name,
            "method": each.method,
            "bird_midpoint": each.truth.fit.midpoint,
            "midpoint": each.fit.midpoint,
            "midpoint_error": each.error("midpoint"),
            "bird_steepness": each.truth.fit.steepness,
            "steepness": each.fit.steepness,
            "steepness_error": each.error("steepness"),
            "problem": each.fit.problem,
        }
        for each in study.predictions
    ]


def score_rows(study: "TuningStudy") -> Rows:
    return [
        {
            "quantity": comparison.quantity,
            "method": score.method,
            "curves": len(score.errors),
            "mean_error": score.errors.mean(),
            "sd": score.errors.std(),
            "excess": score.excess,
            "excess_low": score.interval[0],
            "excess_high": score.interval[1],
            "p_value": score.p_value,
        }
        for comparison in study.comparisons
        for score in comparison.scores
    ]


def cohort_rows(study: "TuningStudy") -> Rows:
    """Where two cohorts share a continuum: how far apart its boundaries lie. Widest first."""
    midpoints: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for each in study.predictions + study.cohort_predictions:
        cell = midpoints[each.truth.continuum.name, each.truth.cohort.name]
        cell[each.method].append(each.estimate("midpoint"))
        if each.method != COHORT_MODEL:
            cell["birds"].append(each.truth.fit.midpoint)
    rows: Rows = [
        {"continuum": first[0], "cohort": first[1], "minus_cohort": second[1]}
        | {
            name: np.mean(midpoints[first][name]) - np.mean(midpoints[second][name])
            for name in ("birds", COHORT_MODEL, *METHODS[2:])
        }
        for first, second in itertools.combinations(sorted(midpoints), 2)
        if first[0] == second[0] and midpoints[first]["birds"] and midpoints[second]["birds"]
    ]
    return sorted(rows, key=lambda row: -abs(row["birds"]))


def tuning_section(study: "TuningStudy", notes: Sequence[str]) -> report.Section:
    first_bird = study.predictions[0].truth.bird
    example = [each for each in study.predictions if each.truth.bird == first_bird]
    parts = [
        *map(report.warning, notes),
        report.paragraph(f"Each curve was predicted with its own {study.hold_out} held out."),
        report.figure(
            plots.errors_figure(study.comparisons), "Absolute errors; triangles are means."
        ),
        report.table(
            columns(score_rows(study)),
            f"Excess is the error beyond '{study.comparisons[0].yardstick}', with 95% limits, "
            "from a mixed model with a random intercept for each continuum.",
        ),
        report.figure(plots.example_figure(example), "One bird, and each method's predictions."),
    ]
    if shared := cohort_rows(study):
        parts += [
            report.figure(
                plots.cohorts_figure(
                    study.predictions + study.cohort_predictions, shared[0]["continuum"]
                ),
                "The continuum on which the birds of two cohorts differ most.",
            ),
            report.table(
                columns(shared),
                "Differences in midpoint between cohorts, in steps. Nothing was held out from the "
                "cohort models.",
            ),
        ]
    return report.Section("Fine-tuning", parts)
