"""With `level_db_spl` and no `levels`, Oscine asks before it evens out levels that seem meant.

Levels seem to differ on purpose in any of these cases.

- Two files at least 2 dB apart have the same length and envelope, as copies of one sound do.
- The files' levels go in even steps of whole decibels, or span 40 dB.
- The levels follow a column with a name such as `level`, `attenuation` or `gain_db`.

Other series, such as different songs at uneven levels, look like chance and are made equal.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oscine.audio import Sound
from protocols.stimulus import Stimulus
from rig.hardware.sound.levels import channels_of, level_db

PARTS = 32
# The least difference of level that counts as meant.
LEAST_STEP_DB = 2.0
# Recordings that a lab would play side by side lie closer together than this.
WIDEST_BY_CHANCE_DB = 40.0
# Between shapes, as a share of the sound's RMS. Two bursts of one noise differ more than copies do.
COPY_DISTANCE, STEADY_DISTANCE = 0.02, 0.12
# How much the parts of a steady sound vary, as a share of its RMS.
STEADY_SPREAD = 0.08
# A tone's mean magnitude is 0.90 of its RMS, and a noise's 0.80.
FULLNESS_APART = 0.03
MAX_COMPARED = 200
_LEVEL_WORDS = re.compile(r"level|atten|intensity|loudness|volume|(\b|_)(db|spl|gain)(\b|_)")


class Measure(NamedTuple):
    """What is remembered of a sound, so that it need not be decoded again."""

    level_db: float
    duration_ms: int
    fullness: float
    shape: str
    """The RMS of each of its parts over that of the whole, in fortieths, as hexadecimal."""


Measured = Sequence[tuple[Stimulus, Measure]]


def measure(sound: Sound) -> Measure | None:
    """Of the louder channel. None for silence."""
    samples = max(channels_of(sound.samples), key=level_db)
    level = level_db(samples)
    if level == -np.inf:
        return None
    unit = np.abs(samples - samples.mean(dtype=np.float64)) / 10 ** (level / 20)
    parts = [np.sqrt(part @ part / max(len(part), 1)) for part in np.array_split(unit, PARTS)]
    shape = bytes(min(round(40 * part), 255) for part in parts).hex()
    duration_ms = round(1000 * sound.duration_s)
    return Measure(round(level, 3), duration_ms, round(float(unit.mean()), 3), shape)


def sign_of_series(stimuli: Sequence[Stimulus], measures: Mapping[str, Measure]) -> str | None:
    """Why the levels of these stimuli seem to differ on purpose, if they do. Leave silence out."""
    measured = [(each, measures[each.sha256]) for each in stimuli]
    measured.sort(key=lambda pair: pair[1].level_db)
    if not measured or _range_db(measured) < LEAST_STEP_DB:
        return None
    sets = defaultdict(list)
    for pair in measured:
        sets[pair[0].set_name].append(pair)
    for group in (*sets.values(), measured):
        if sign := _named_in_table(group) or _even_steps(group):
            return sign
    if _range_db(measured) >= WIDEST_BY_CHANCE_DB:
        return _apart(measured)
    return _one_sound_at_two_levels(measured)


def _range_db(measured: Measured) -> float:
    return measured[-1][1].level_db - measured[0][1].level_db


def _apart(measured: Measured) -> str:
    quietest, loudest = measured[0][0].name, measured[-1][0].name
    return f"{quietest} is {_range_db(measured):.0f} dB below {loudest}"


def _named_in_table(measured: Measured) -> str | None:
    names = dict.fromkeys(name for stimulus, _ in measured for name in stimulus.columns)
    for name in filter(_LEVEL_WORDS.search, names):
        cells = (
            (re.search(r"-?\d*\.?\d+", pair[0].columns.get(name, "")), pair) for pair in measured
        )
        numbered = [(float(number[0]), pair) for number, pair in cells if number]
        values, rows = [value for value, _ in numbered], [pair for _, pair in numbered]
        if len(set(values)) > 1 and _range_db(rows) >= LEAST_STEP_DB:
            levels = [each.level_db for _, each in rows]
            if abs(np.corrcoef(values, levels)[0, 1]) > 0.8:
                return f"their levels follow the column '{name}', and {_apart(rows)}"
    return None


def _even_steps(measured: Measured) -> str | None:
    gaps = [high.level_db - low.level_db for (_, low), (_, high) in pairwise(measured)]
    steps = [gap for gap in gaps if gap > 0.1]
    size = round(steps[0]) if len(steps) > 1 else 0
    # Three chance levels fall into small even steps more readily than many do.
    least_db, tolerance_db = (LEAST_STEP_DB, 0.1) if len(steps) > 2 else (5, 0.05)
    if size >= least_db and all(abs(step - size) < tolerance_db for step in steps):
        return f"their levels go in steps of {size} dB, and {_apart(measured)}"
    return None


def _one_sound_at_two_levels(measured: Measured) -> str | None:
    """Copies of a sound at other gains, or steady tones or noises of one length."""
    by_duration = defaultdict(list)
    for pair in measured:
        by_duration[pair[1].duration_ms].append(pair)
    for group in (each for each in by_duration.values() if _range_db(each) >= LEAST_STEP_DB):
        shapes = np.array([list(bytes.fromhex(each.shape)) for _, each in group], np.float32) / 40
        levels, fullness = np.array([(each.level_db, each.fullness) for _, each in group]).T
        is_steady = shapes[:, 2:-2].std(axis=1) < STEADY_SPREAD  # Ramps aside.
        for one in range(0, len(group), 1 + len(group) // MAX_COMPARED):
            distances = np.sqrt(np.square(shapes - shapes[one]).mean(axis=1))
            alike = distances < np.where(is_steady & is_steady[one], STEADY_DISTANCE, COPY_DISTANCE)
            alike &= np.abs(fullness - fullness[one]) < FULLNESS_APART
            for other in np.flatnonzero(alike & (np.abs(levels - levels[one]) >= LEAST_STEP_DB)):
                both = [group[at] for at in sorted((one, int(other)))]
                return f"{_apart(both)}, though the two have the same length and envelope"
    return None
