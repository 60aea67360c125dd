"""What a reader should know of a bird before trusting its numbers.

A side bias is reported over all trials, or else for the last day or for one stage. It is also
reported for each probe condition. Answers within 1 ms of the sound's end mean a blocked beam, and
are reported when they pass 0.5% of the answers.
"""

import math
from collections.abc import Iterator

import numpy as np

from analysis.behavior.birds import Bird
from analysis.behavior.performance import Row, labels
from protocols.designs.detection import DETECTION
from protocols.stimulus import GO_NOGO, SIDES

# No bird is this quick: the beam was broken before the response window opened.
INSTANT_S = 0.001


def about_bias(name: str, tables: dict[str, list[Row]]) -> Iterator[str]:
    """A bias can hide in a long history, or show on one kind of probe alone."""
    (whole,) = tables["birds"]
    if whole["design"] == DETECTION:  # It is right to miss the targets that it cannot hear.
        return
    parts = [(f" on its last day, {row['day']}", row) for row in tables["days"][-1:]]
    parts = [("", whole)] if whole["side_biased"] else parts
    for row, label in zip(tables["conditions"], labels(tables["conditions"]), strict=True):
        if row["kind"] == "probe" or not whole["side_biased"]:
            parts.append((f" in {label}", row))
    for where, row in parts:
        if row["side_biased"]:
            high, go = row["side_bias"] > 0.5, row["towards"] == "go"
            share = row["right_share"] if high else 1 - row["right_share"]
            yield (
                f"{name} is {'biased' if go else 'side-biased'}{where}: {share:.0%} "
                f"{(GO_NOGO if go else SIDES)[high]}, {row['accuracy']:.0%} correct."
            )


def about_data(bird: Bird, conditions: list[Row]) -> Iterator[str]:
    normal = bird.rows_of("normal")
    times_s = bird.trials["rt_s"][normal[~bird.from_onset[normal]]]
    instant = int(np.sum((times_s >= 0) & (times_s < INSTANT_S)))
    if instant > max(0.005 * len(normal), 2):
        yield (
            f"{instant} answers came within 1 ms of the end of the sound, so the beam "
            "was already broken. They are counted."
        )
    probes = zip(labels(conditions), conditions, strict=True)
    if weak := [
        label
        for label, row in probes
        if row["kind"] == "probe" and row["scored"] and math.isnan(row["scaled_low"])
    ]:
        yield (
            f"the baseline is not clearly above chance during {', '.join(weak)}. "
            "That scaled accuracy means little, and is left out across birds."
        )
