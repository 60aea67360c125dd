"""Probes across birds, where birds, sounds and days are crossed units.

As in Figure 3.6 of Chen (2022), probe accuracy is scaled so that 0 is chance and 1 is the bird's
accuracy on its training sounds. It can pass 1 or fall below 0. Chance is a half, or a third with
three choices. The sides weigh the same in both accuracies, however often each was asked for, so a
side bias does not move the result. Probes that all ask for one side cannot tell a bias from skill.

Birds go on learning, so unlike in the thesis each condition has its own baseline. This is the
normal trials between its first and last probe, on the days that had such probes, in the same visit
to the stage. If those are fewer than 100, the nearest others of those days are added. The interval
holds the uncertainty of both accuracies.

Across birds each bird counts once, and three or more get an interval and a test against 0. A bird
whose baseline is not clearly above chance is left out there, and named. A bird with a side bias
stays in, and is marked. Real and simulated birds are never pooled.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.behavior.birds import Bird
from analysis.behavior.performance import Row, probe_groups
from protocols.uncertainty import Answers, Spread, added_by

MIN_BIRDS_TO_TEST = 3
_GROUPED_BY = ("stage", "set", "condition")


class Probed(NamedTuple):
    """One bird's row for some probes, and its answers to them. See `probe_answers`."""

    row: Row
    answers: Answers


def probe_answers(bird: Bird, stage: str, by: str) -> Iterator[Answers]:
    """For each of a bird's probe conditions. The units are day, file name and hash."""
    trials = bird.trials
    for _, rows in probe_groups(bird, stage, by):
        hashes = trials.get("stimulus_sha256")
        yield Answers.of(
            trials["answer"][rows],
            trials["response"][rows],
            trials["day"][rows],
            _file_names(trials["stimulus"][rows]),
            np.full(len(rows), "") if hashes is None else hashes[rows],
        )


def across_birds(probes: list[Probed]) -> Iterator[Row]:
    groups: dict[tuple[str, ...], list[Probed]] = defaultdict(list)
    for each in probes:
        groups[tuple(each.row[name] for name in _GROUPED_BY)].append(each)
    sets = list(dict.fromkeys(key[:2] for key in groups))
    for key in sorted(groups, key=lambda key: (sets.index(key[:2]), key[2])):
        birds = [each for each in groups[key] if not math.isnan(each.row["scaled_low"])]
        scaled = [each.row["scaled"] for each in birds]
        mean = float(np.mean(scaled)) if birds else math.nan
        margin = p_chance = p_t_test = math.nan
        if len(birds) >= MIN_BIRDS_TO_TEST and len(set(scaled)) > 1:
            of_birds, spread = _spreads(birds)
            margin, p_chance = spread.margin(), spread.p_value(mean)
            p_t_test = of_birds.p_value(mean)
        yield {
            **dict(zip(_GROUPED_BY, key, strict=True)),
            "birds": len(birds),
            "stimuli": len(set(_sounds(birds))) if birds else 0,
            "side_biased_birds": sum(each.row["side_biased"] for each in groups[key]),
            "median_scaled": float(np.median(scaled)) if birds else math.nan,
            "mean_scaled": mean,
            "mean_low": mean - margin,
            "mean_high": mean + margin,
            "p_chance": p_chance,
            "p_t_test_of_birds": p_t_test,
        }


def _spreads(birds: list[Probed]) -> tuple[Spread, Spread]:
    """That of the mean scaled accuracy over birds, and the same with sounds and days added."""
    values = [row["scaled"] for row, _ in birds]
    influence = [
        answers.influence() / (row["baseline_accuracy"] - row["chance"]) / len(birds)
        for row, answers in birds
    ]
    of_birds = Spread(float(np.var(values, ddof=1)) / len(birds), len(birds) - 1)
    bird = np.repeat(np.arange(len(birds)), [len(each) for each in influence])
    side = np.concatenate([each.answers.asked for each in birds])
    units = [_joined(birds, 0), _sounds(birds)]
    added = added_by(units, np.concatenate(influence), strata=3 * bird + side, within=bird)
    return of_birds, of_birds + added


def _joined(birds: list[Probed], unit: int) -> NDArray[Any]:
    return np.concatenate([each.answers.units[unit] for each in birds])


def _sounds(birds: list[Probed]) -> NDArray[Any]:
    """Birds have their own copies of a sound. Its hash shows that, or failing it, its name."""
    hashes = _joined(birds, 2)
    return hashes if all(hashes) else _joined(birds, 1)


def _file_names(paths: NDArray[Any]) -> NDArray[Any]:
    """As little of the end of each path as tells them apart."""
    parts = {path: path.replace("\\", "/").split("/") for path in set(paths)}
    for depth in count(1):
        name_of = {path: "/".join(each[-depth:]) for path, each in parts.items()}
        if len(set(name_of.values())) == len(parts) or depth >= max(map(len, parts.values())):
            break
    return np.array([name_of[path] for path in paths], object)
