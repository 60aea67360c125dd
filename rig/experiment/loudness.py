"""`[sound]` and the stimulus tables state the level at which each stimulus plays.

With `levels = "relative"`, the experiment's loudest file plays at `level_db_spl`, so adding a
louder file lowers all the others. With `"table"`, a stimulus with no level of its own plays at
`level_db_spl`. A file has only one level, so make a copy of it for each. In both cases, each trial
records its level in the column `level_db_spl`.

A table is refused if its column of that name is more than 1 dB from what would play. A simulated
run with no calibration plays files as they are.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import replace

from oscine.errors import OscineError
from protocols.experiment.design import Design
from protocols.stimulus import Stimulus
from rig.experiment.series import Measure, sign_of_series
from rig.experiment.settings import SoundSettings

LEVEL_COLUMN = "level_db_spl"
MEASURES_VERSION = 1
# How far a level that a table states may be from the one that plays.
TOLERANCE_DB = 1.0

Measures = Mapping[str, Measure | None]
"""By the file's hash. None stands for silence."""


def measures_to_json(measures: Measures) -> str:
    return json.dumps({"version": MEASURES_VERSION, "measures": measures}, sort_keys=True)


def measures_from_json(text: str) -> Measures:
    """Those of another version are taken again."""
    stored = json.loads(text)
    kept = stored["measures"] if stored["version"] == MEASURES_VERSION else {}
    return {sha256: values and Measure(*values) for sha256, values in kept.items()}


def with_levels(design: Design, sound: SoundSettings, measures: Measures) -> Design:
    """Where stimuli have levels of their own, each gets it as a column, which its trials record."""
    heard = {sha256: each for sha256, each in measures.items() if each}
    audible = [each for each in design.stimuli if each.sha256 in heard]
    if sound.levels is None:
        _refuse_flattening(audible, sound, heard)
    if not sound.has_own_levels:
        return design
    choose = _relative_levels if sound.levels == "relative" else _table_levels
    cells = {index: f"{level:.2f}" for index, level in choose(audible, sound, heard).items()}
    sets = {
        name: [
            replace(each, columns=each.columns | {LEVEL_COLUMN: cells.get(each.index, "")})
            for each in stimuli
        ]
        for name, stimuli in design.sets.items()
    }
    return Design(design.experiment, sets)


def stated_level(stimulus: Stimulus) -> float | None:
    """The number in its level column, if there is one."""
    try:
        level = float(stimulus.columns.get(LEVEL_COLUMN, "").replace(",", "."))
    except ValueError:
        return None
    return level if math.isfinite(level) else None


def refuse_false_level(stimulus: Stimulus, played_db_spl: float) -> None:
    stated = stated_level(stimulus)
    if stated is not None and abs(stated - played_db_spl) > TOLERANCE_DB:
        raise OscineError(
            f"{stimulus.name} would play at {played_db_spl:.1f} dB SPL, and its trials would "
            f"record the table's {LEVEL_COLUMN} of {stated:g}. To play the table's levels, set "
            'levels = "table" under [sound]. Otherwise, rename that column.'
        )


def _refuse_flattening(
    stimuli: list[Stimulus], sound: SoundSettings, measures: Mapping[str, Measure]
) -> None:
    if sign := sign_of_series(stimuli, measures):
        raise OscineError(
            f"level_db_spl would bring these stimuli to the same {sound.level_db_spl:g} dB SPL, "
            f"but they seem to differ on purpose: {sign}. Say under [sound] which you mean: "
            'levels = "relative" plays the loudest at level_db_spl and keeps the differences, '
            f'levels = "table" takes each level from a column {LEVEL_COLUMN} of the stimulus '
            'table, and levels = "equal" makes them all the same.'
        )


def _relative_levels(
    stimuli: list[Stimulus], sound: SoundSettings, measures: Mapping[str, Measure]
) -> dict[int, float]:
    assert sound.level_db_spl is not None
    in_file = {each.index: measures[each.sha256].level_db for each in stimuli}
    gain_db = sound.level_db_spl - max(in_file.values(), default=0)
    for stimulus in stimuli:
        refuse_false_level(stimulus, in_file[stimulus.index] + gain_db)
    return {index: level + gain_db for index, level in in_file.items()}


def _table_levels(
    stimuli: list[Stimulus], sound: SoundSettings, measures: Mapping[str, Measure]
) -> dict[int, float]:
    unstated = [each for each in stimuli if not each.columns.get(LEVEL_COLUMN)]
    if stimuli and len(unstated) == len(stimuli):
        raise OscineError(
            f'levels = "table" needs a column {LEVEL_COLUMN} in a stimulus table. Add it.'
        )
    levels, level_of_file = {}, dict[str, float]()
    for stimulus in stimuli:
        cell = stimulus.columns.get(LEVEL_COLUMN)
        level = stated_level(stimulus) if cell else sound.level_db_spl
        if level is None and not cell:
            raise OscineError(
                f"{stimulus.name} has no level. Give it one in the column {LEVEL_COLUMN}, or set "
                "level_db_spl under [sound] for all that have none."
            )
        if level is None or level < 0:
            raise OscineError(
                f"{stimulus.name} has '{cell}' under {LEVEL_COLUMN}. Give a number of dB SPL, "
                "such as 65."
            )
        if level_of_file.setdefault(stimulus.name, level) != level:
            raise OscineError(
                f"{stimulus.name} is listed at both {level_of_file[stimulus.name]:g} and {level:g} "
                "dB SPL. Make a copy of the file for each level."
            )
        levels[stimulus.index] = level
    if sign := sign_of_series(unstated, measures):
        raise OscineError(
            f"Stimuli with nothing under {LEVEL_COLUMN} would all play at the same level, but they "
            f"seem to differ on purpose: {sign}. Give each its level in that column."
        )
    return levels
