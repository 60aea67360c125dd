"""The behaviour of one bird or many, as tables."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from analysis.behavior import performance
from analysis.behavior.birds import Bird, find_folders, read_bird
from analysis.behavior.curves import Curve, curves
from analysis.behavior.performance import Row
from oscine.console import progress
from oscine.errors import OscineError, did_you_mean
from oscine.files import PathLike, provenance
from oscine.settings import Settings, parse_settings
from rig.records import RECORDS_FILE

TABLES = ("birds", "learning", "days", "conditions", "reaction_times", "curves", "probes")
RT_BINS = 40
MIN_BIRDS_TO_TEST = 3
# No bird is this quick: the beam was broken before the response window opened.
INSTANT_S = 0.001


class BehaviorSettings(Settings):
    by: str = "condition"
    continuum: str = "continuum"
    position: str = "position"
    block_trials: int = Field(100, ge=10)
    since: date | None = None
    until: date | None = None


@dataclass
class Behavior:
    """Each of `tables` is a list of rows, ready for `pandas.DataFrame`."""

    tables: dict[str, list[Row]] = field(default_factory=lambda: {name: [] for name in TABLES})
    curves: list[Curve] = field(default_factory=list)
    rt_histograms: dict[str, dict[str, Any]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict)

    def rows(self, table: str, **wanted: Any) -> list[Row]:
        return [row for row in self.tables[table] if wanted.items() <= row.items()]


def analyse_behavior(folders: PathLike | Iterable[PathLike], **options: Any) -> Behavior:
    """Measure the birds in Oscine or pyoperant folders. `options` are `BehaviorSettings`."""
    settings = parse_settings(options, BehaviorSettings)
    found = find_folders([folders] if isinstance(folders, str | os.PathLike) else folders)
    result, folder_of = Behavior(), dict[str, Path]()
    columns = {name: getattr(settings, name) for name in ("by", "continuum", "position")}
    unseen = {option: name for option, name in columns.items() if option in options}
    with progress("Reading birds", len(found)) as advance:
        for folder in found:  # One at a time, so that a room takes no more memory than a bird.
            bird = read_bird(folder, settings.since, settings.until)
            result.warnings += [f"{bird.name}: {note}" for note in bird.notes]
            if len(bird):
                bird = _named_apart(bird, folder, folder_of)
                unseen = {key: name for key, name in unseen.items() if bird.column(name) is None}
                names = list(bird.trials)
                _add(result, bird, settings)
            else:
                result.warnings.append(f"{folder} has no trials to analyse.")
            advance()
    if not folder_of:
        days = " on those days" if settings.since or settings.until else ""
        raise OscineError(f"There are no trials{days} in {', '.join(map(str, found[:5]))}.")
    for option, name in unseen.items():
        raise OscineError(f"--{option}: no bird has a column '{name}'.{did_you_mean(name, names)}")
    result.tables["curves"] = [curve.row() for curve in result.curves]
    result.tables["probes"] = list(_across_birds(result.rows("conditions", kind="probe")))
    probed = {row["bird"] for row in result.rows("conditions", kind="probe")}
    if len({row["simulated"] for row in result.tables["birds"] if row["bird"] in probed}) > 1:
        raise OscineError(
            "Probes of real and simulated birds cannot be pooled. Analyse them apart."
        )
    result.provenance = provenance(settings, [file for f in found for file in _files_of(f)])
    return result


def _named_apart(bird: Bird, folder: Path, folder_of: dict[str, Path]) -> Bird:
    """Simulations of one experiment share its name. A real bird must not count twice."""
    if bird.name in folder_of and bird.trials["simulated"].any():
        bird = replace(bird, name=f"{bird.name} ({folder})")
    if bird.name in folder_of:
        raise OscineError(
            f"{bird.name} is in both {folder_of[bird.name]} and {folder}. Name one of them, or "
            "join the two with: oscine rig import"
        )
    folder_of[bird.name] = folder
    return bird


def _add(result: Behavior, bird: Bird, settings: BehaviorSettings) -> None:
    tables = {
        "birds": [performance.summary(bird)],
        "learning": list(performance.learning_curve(bird, settings.block_trials)),
        "days": list(performance.days(bird)),
        "conditions": list(performance.conditions(bird, settings.by)),
        "reaction_times": list(performance.reaction_times(bird)),
    }
    for name, rows in tables.items():
        result.tables[name] += [{"bird": bird.name, **row} for row in rows]
    result.curves += curves(bird, settings.continuum, settings.position)
    result.rt_histograms[bird.name] = _rt_histogram(bird)
    result.warnings += [*_about_bias(bird.name, tables), *_about_data(bird, tables["conditions"])]


def _rt_histogram(bird: Bird) -> dict[str, Any]:
    times_s, correct = (bird.trials[name][bird.scored] for name in ("rt_s", "correct"))
    timed = ~np.isnan(times_s)
    edges_s = np.histogram_bin_edges(times_s[timed], RT_BINS)
    return {
        "edges_s": edges_s,
        "correct": np.histogram(times_s[timed & (correct == 1)], edges_s)[0],
        "wrong": np.histogram(times_s[timed & (correct == 0)], edges_s)[0],
    }


def _about_bias(name: str, tables: dict[str, list[Row]]) -> Iterator[str]:
    """A bias can hide in a long history, or show on one kind of probe alone."""
    (whole,) = tables["birds"]
    parts = [(f" on its last day, {row['day']}", row) for row in tables["days"][-1:]]
    parts = [("", whole)] if whole["side_biased"] else parts
    for row in tables["conditions"]:
        if row["kind"] == "probe" or not whole["side_biased"]:
            parts.append((f" in {label_of(row)}", row))
    for where, row in parts:
        if row["side_biased"]:
            right = row["side_bias"] > 0.5
            share = row["right_share"] if right else 1 - row["right_share"]
            yield (
                f"{name} is side-biased{where}: {share:.0%} {'right' if right else 'left'}, "
                f"{row['accuracy']:.0%} correct."
            )


def _about_data(bird: Bird, conditions: list[Row]) -> Iterator[str]:
    normal = bird.rows_of("normal")
    answer, response, times_s = (bird.trials[c][normal] for c in ("answer", "response", "rt_s"))
    if centre := int(np.sum((answer == "centre") | (response == "centre"))):
        yield (
            f"{bird.name}: {centre} trials ask for or got the centre port, and are left out. "
            "These measures are for two choices."
        )
    instant = int(np.sum((times_s >= 0) & (times_s < INSTANT_S)))
    if instant > max(0.005 * len(normal), 2):
        yield (
            f"{bird.name}: {instant} answers came within 1 ms of the end of the sound, so the beam "
            "was already broken. They are counted."
        )
    weak = [r for r in conditions if r["kind"] == "probe" and r["scored"]]
    if labels := [label_of(row) for row in weak if math.isnan(row["scaled_low"])]:
        yield (
            f"{bird.name}: the baseline is not clearly above chance during {', '.join(labels)}. "
            "That scaled accuracy means little, and is left out across birds."
        )


def label_of(row: Row) -> str:
    parts = dict.fromkeys(filter(None, (row["set"], row["condition"])))
    return " / ".join(parts)


def _across_birds(probes: list[Row]) -> Iterator[Row]:
    """Each bird counts once, however many trials it did."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in probes:
        groups.setdefault((row["set"], row["condition"]), []).append(row)
    sets = list(dict.fromkeys(name for name, _ in groups))
    for name, condition in sorted(groups, key=lambda key: (sets.index(key[0]), key[1])):
        rows = groups[name, condition]
        scaled = [row["scaled"] for row in rows if not math.isnan(row["scaled_low"])]
        yield {
            "set": name,
            "condition": condition,
            "birds": len(scaled),
            "side_biased_birds": sum(row["side_biased"] for row in rows),
            "median_scaled": float(np.median(scaled)) if scaled else math.nan,
            **_mean_against_zero(scaled),
        }


def _mean_against_zero(values: list[float]) -> Row:
    mean = float(np.mean(values)) if values else math.nan
    half = p_value = math.nan
    if len(values) >= MIN_BIRDS_TO_TEST and len(set(values)) > 1:
        from scipy import special

        freedom, error = len(values) - 1, np.std(values, ddof=1) / math.sqrt(len(values))
        half = error * special.stdtrit(freedom, 0.975)
        p_value = 2 * special.stdtr(freedom, -abs(mean) / error)
    return {
        "mean_scaled": mean,
        "mean_low": mean - half,
        "mean_high": mean + half,
        "p_chance": p_value,
    }


def _files_of(folder: Path) -> list[Path]:
    records = folder / RECORDS_FILE
    return [records] if records.exists() else sorted(folder.glob("*_trialdata_*"))
