"""Probes across birds, where each bird counts once however many trials it did."""

import math
from collections.abc import Iterator

import numpy as np

from analysis.behavior.performance import Row

MIN_BIRDS_TO_TEST = 3


def across_birds(probes: list[Row]) -> Iterator[Row]:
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
