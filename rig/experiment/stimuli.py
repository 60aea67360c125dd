"""An experiment's stimuli come from folders, patterns and tables, up to 200,000 in all.

Every column of a stimulus table reaches the trial records. These columns also have a meaning.

- Stimuli are drawn in proportion to `weight`, where an empty cell is 1. Without weights, each side
  gets an equal share of the trials.
- `feed_s` and `timeout_s` replace the values of `[trial]` for one stimulus.
- `level_db_spl` is the stimulus's level, with `levels = "table"` under `[sound]`.
- `continuum` and `position` make the set one of morphs. Positions are whole numbers.
- `from` and `to` name the classes at a continuum's lowest and highest position. The continuum is
  used if they lie on opposite sides. Without them, the lowest position is on the left, and
  `[sides]` is refused.

A slip of typing must not drop a row, so every class in a table needs a side or must be `unused`. A
value in at most two rows is refused if it resembles one that is asked for and is four times as
common.

A box plays a file's first channel, unless it is in stereo. The file is refused if that channel is
40 dB below another, or 20 dB below another and under -60 dB of full scale. A file that is silent in
every channel is taken for a control, and plays as silence.
"""

import difflib
import glob
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oscine.audio import Sound, find_sounds, is_sound_file, read_sound
from oscine.errors import OscineError, did_you_mean
from oscine.files import PathLike, readable, sha256_of, visible_entries
from oscine.files.paths import folded, typed_paths
from oscine.tables import Table, column_name, read_table
from protocols.experiment.design import Design
from protocols.experiment.settings import ByAnswer, Experiment, StimulusSource
from protocols.plan import MAX_FEED_S, MAX_TIMEOUT_S
from protocols.stages.blocks import BlocksSettings
from protocols.stimulus import SIDES, Answer, Stimulus
from rig.experiment.cores import on_all_cores
from rig.experiment.settings import SoundSettings
from rig.hardware.sound.levels import level_db

MAX_STIMULI = 200_000
ANSWERS: dict[str, Answer | None] = {
    "left": "left",
    "centre": "centre",
    "right": "right",
    "go": "go",
    "nogo": "nogo",
    "neither": None,
}
# Classes that need no [sides] section, because their names say what they call for.
_SHORT_FORMS = {"l": "left", "r": "right", "center": "centre", "no-go": "nogo", "no_go": "nogo"}
PLAIN_CLASSES = ANSWERS | {short: ANSWERS[name] for short, name in _SHORT_FORMS.items()}
PATH_ALIASES = {"path": ["file", "filename"]}
# A value in so few rows, beside a like one that is so many times as common, is a slip of typing.
SLIP_ROWS, SLIP_RATIO = 2, 4
# A channel counts as silent this far below another, or less far if it is itself that faint.
SILENT_BELOW_DB, FAINT_BELOW_DB, FAINT_DB = 40, 20, -60
# The dither of a 16-bit file is fainter than this, so a silent control may have it.
DITHER_DB = -85
_LIMITS = {"weight": (1e-6, 10_000), "feed_s": (0.01, MAX_FEED_S), "timeout_s": (0, MAX_TIMEOUT_S)}
_OTHER_WORDS = {
    "weight": ["weighting"],
    "feed_s": ["feeding", "feeder", "hopper", "reward_value"],
    "timeout_s": ["punish_value"],
}


def load_design(
    folder: PathLike,
    experiment: Experiment,
    known: Design | None = None,
    on_file: Callable[[], object] = lambda: None,
) -> Design:
    """Find and hash the stimuli, and refuse an impossible experiment. No sound is decoded.

    Files that have not been touched since `known` was made are not read again.
    """
    finder = _Finder(Path(os.path.abspath(folder)), experiment, known)  # noqa: PTH100
    sets = {}
    for name, source in experiment.stimuli.items():
        try:
            sets[name] = finder.stimuli_of(source, on_file)
        except OscineError as error:
            raise OscineError(f"Stimulus set '{name}': {error}") from error
    finder.check_sides_were_found()
    design = Design(experiment, sets)
    design.check()
    return design


def read_played(path: Path, settings: SoundSettings) -> Sound:
    """The channels that play, unless one is silent beside another. Silence in all is a control."""
    sound = read_sound(path)
    if sound.channels == 1:
        return sound
    channels = [sound.samples, *(read_sound(path, n).samples for n in range(1, sound.channels))]
    levels_db, played = [level_db(each) for each in channels], 2 if settings.stereo else 1
    played_db = (max if settings.allow_silent_channel else min)(levels_db[:played])
    margin_db = FAINT_BELOW_DB if played_db < FAINT_DB else SILENT_BELOW_DB
    if max(levels_db) > max(played_db + margin_db, DITHER_DB):
        loudest, silent = levels_db.index(max(levels_db)) + 1, levels_db.index(played_db) + 1
        remedy = "Save what the bird should hear as a mono file."
        if settings.stereo and loudest <= played:
            remedy = "If it is meant for one side, set allow_silent_channel = true under [sound]."
        raise OscineError(
            f"{path} has its sound in channel {loudest}. A box would play channel {silent}, which "
            f"is silent or nearly so. {remedy}"
        )
    return sound._replace(samples=np.column_stack(channels[:2])) if settings.stereo else sound


def stimulus_name(folder: PathLike, path: PathLike) -> str:
    """What a file is called in the records. A bird's folder can move with its own sounds."""
    # Links are not followed: a lab may link a shared corpus into each bird's folder.
    inside, full = os.path.abspath(folder) + os.sep, os.path.abspath(path)  # noqa: PTH100
    return full.removeprefix(inside).replace(os.sep, "/")


def classes_in(folder: Path) -> dict[str, list[Path]]:
    """Each class's sub-folder. In a folder with none, files named for a class and numbered."""
    if not folder.is_dir():
        raise OscineError(f"there is no folder {folder}.")
    entries = visible_entries(folder)
    classes = {entry.name: [entry] for entry in entries if entry.is_dir()}
    is_flat = not classes
    for loose in filter(is_sound_file, entries):
        label = re.sub(r"[\s_.-]*\d+$", "", loose.stem)
        if not (is_flat and label):
            raise OscineError(
                f"{loose} has no class. Put each class's sounds in a sub-folder, or name the "
                'files of each side, as in left = "sounds/a*.wav".'
            )
        classes.setdefault(label, []).append(loose)
    return classes


def refuse_slips(table: Table, column: str, wanted: set[str] | None = None) -> None:
    """Refuse a rare misspelling of a `wanted` value (by default, any), which would drop its row."""
    cells = [folded(cell) for cell in optional_text(table, column)]
    rows_of = Counter(cells)
    common = {
        rows: [each for each in wanted or rows_of if rows_of[each] >= SLIP_RATIO * rows]
        for rows in range(1, SLIP_ROWS + 1)
    }
    for value, rows in rows_of.items():
        if rows > SLIP_ROWS or value in (wanted or ()):
            continue
        for meant in difflib.get_close_matches(value, common[rows], n=1):
            problem = f"'{value}' looks like a slip for '{meant}'. Mend it, or take the row out."
            raise table.error(cells.index(value), column, problem)


class _Found(NamedTuple):
    path: Path
    stimulus: Stimulus


class _Finder:
    def __init__(self, folder: Path, experiment: Experiment, known: Design | None) -> None:
        self._folder, sides = folder, experiment.sides
        # For each column, the values by which any set or block picks its rows.
        self._chosen: dict[str, set[str]] = defaultdict(set)
        for source in experiment.stimuli.values():
            for column, values in source.where.items():
                self._chosen[column_name(column)].update(folded(value) for value in values)
        for stage in (each for each in experiment.stage if isinstance(each, BlocksSettings)):
            self._chosen["block"].update(folded(block.name) for block in stage.blocks)
        self._named = {label: ANSWERS[key] for key in ANSWERS for label in getattr(sides, key)}
        self._unused = {folded(label) for label in sides.unused}
        # Beside named classes, "L" and "R" are more likely two more singers than sides, and a
        # folder called "centre" is no sign of a third choice.
        beside_named = {name: side for name, side in ANSWERS.items() if side != "centre"}
        plain = beside_named if self._named else PLAIN_CLASSES
        self._answers = {name: side for name, side in plain.items() if name not in self._unused}
        self._answers.update({folded(name): side for name, side in self._named.items()})
        self._classes_seen: set[str] = set()
        self._hashes = {(s.name, s.stamp): s.sha256 for s in known.stimuli} if known else {}
        self._count = 0

    def stimuli_of(self, source: StimulusSource, on_file: Callable[[], object]) -> list[Stimulus]:
        if source.table is not None:
            found = list(self._from_table(self._path(source.table), source))
        elif source.folder is not None:
            found = list(self._from_folder(self._path(source.folder)))
        else:
            found = list(self._from_patterns(source))
        self._count += len(found)
        if self._count > MAX_STIMULI:
            raise OscineError(f"an experiment can have at most {MAX_STIMULI:,} stimuli.")
        if not found and self._named and self._classes_seen:
            self.check_sides_were_found()
        return on_all_cores(lambda each: self._hashed(*each, on_file), found)

    def check_sides_were_found(self) -> None:
        for label in self._named:
            if folded(label) not in self._classes_seen:
                hint = did_you_mean(label, self._classes_seen) or " Add some, or take it out."
                raise OscineError(f"[sides] names class '{label}', which has no stimuli.{hint}")

    def _path(self, typed: str) -> Path:
        return typed_paths([typed], self._folder)[0]

    def _from_patterns(self, source: StimulusSource) -> Iterator[_Found]:
        for label in ByAnswer.model_fields:
            paths = [path for typed in getattr(source, label) for path in self._matches(typed)]
            for path in dict.fromkeys(paths):
                yield _Found(path, Stimulus("", label, ANSWERS[label]))

    def _matches(self, typed: str) -> list[Path]:
        path = self._path(typed)
        if path.is_file():
            return [path]
        if path.is_dir():
            found = find_sounds(path)
        else:
            pattern = str(Path(typed.replace("\\", "/")).expanduser())
            if path.suffix[1:].isalnum():  # *.wav also finds SONG.WAV
                either_case = "".join(f"[{c.lower()}{c.upper()}]" for c in path.suffix)
                pattern = pattern.removesuffix(path.suffix) + either_case
            names = glob.glob(pattern, root_dir=self._folder, recursive=True)  # noqa: PTH207
            found = sorted(filter(is_sound_file, (self._folder / name for name in names)))
        if not found:
            raise OscineError(f"no sound file was found at {path}. Add some, or mend the path.")
        return found

    def _from_folder(self, folder: Path) -> Iterator[_Found]:
        for label, entries in classes_in(folder).items():
            if self._is_used(label):
                stimulus = Stimulus("", label, self._answers[folded(label)])
                for entry in entries:
                    yield from (_Found(path, stimulus) for path in self._matches(str(entry)))

    def _from_table(self, path: Path, source: StimulusSource) -> Iterator[_Found]:
        whole = read_table(path, required=["path", *source.where], aliases=PATH_ALIASES)
        whole.refuse_near(_OTHER_WORDS)
        for column, values in self._chosen.items():
            refuse_slips(whole, column, values)
        table = _rows_where(whole, source.where)
        if "position" in table and any(optional_text(table, "continuum")):
            stimuli = self._on_continua(table)
        else:
            stimuli = self._in_classes(self._known_classes(table, source.class_column))
        names = [name for name in table.columns if name not in ("path", "class")]
        further = {name: optional_text(table, name) for name in names}
        weights, feeds_s, timeouts_s = (_optional_numbers(table, name) for name in _LIMITS)
        paths = table.paths("path")
        for row, stimulus in stimuli:
            columns = {name: cells[row] for name, cells in further.items()}
            timed = replace(stimulus, feed_s=feeds_s[row], timeout_s=timeouts_s[row])
            yield _Found(paths[row], replace(timed, columns=columns, weight=weights[row]))

    def _known_classes(self, table: Table, column: str) -> list[str]:
        """A class that nothing names may be a slip, which must not drop its row unnoticed."""
        labels, known = table.text(column), {*self._answers, *self._unused}
        for row, label in enumerate(labels):
            if folded(label) not in known:
                remedy = "Give it a side under [sides], or list it there as unused."
                hint = did_you_mean(label, known)
                raise table.error(row, column, f"class '{label}' has no side.{hint} {remedy}")
        return labels

    def _in_classes(self, labels: list[str]) -> Iterator[tuple[int, Stimulus]]:
        for row, label in enumerate(labels):
            if self._is_used(label):
                yield row, Stimulus("", label, self._answers[folded(label)])

    def _on_continua(self, table: Table) -> Iterator[tuple[int, Stimulus]]:
        positions = table.integers("position").tolist()
        end_classes: list[tuple[str, str]] = [SIDES] * len(table)
        if "from" in table or "to" in table:
            firsts, lasts = (self._known_classes(table, column) for column in ("from", "to"))
            end_classes = list(zip(firsts, lasts, strict=True))
        elif self._named:
            raise OscineError(
                f"{table.path} does not say which class is at which end of a continuum, so its "
                "sides cannot follow [sides]. Add the columns from and to."
            )
        members = defaultdict(list)
        for row, name in enumerate(table.names("continuum")):
            members[name].append(row)
            if end_classes[row] != end_classes[members[name][0]]:
                raise table.error(row, "from", f"continuum '{name}' had other ends further up.")
        for name, rows in members.items():
            labels = end_classes[rows[0]]
            answers = [self._answers[folded(each)] for each in labels if self._is_used(each)]
            if set(answers) != set(SIDES):
                continue
            low, high = min(positions[row] for row in rows), max(positions[row] for row in rows)
            ends = (low, high) if answers[0] == "left" else (high, low)
            for row in rows:
                nearer = int(2 * positions[row] > low + high)
                step = Stimulus("", labels[nearer], answers[nearer], continuum=name, ends=ends)
                yield row, replace(step, position=positions[row])

    def _is_used(self, label: str) -> bool:
        self._classes_seen.add(folded(label))
        if not (self._named or folded(label) in {*self._answers, *self._unused}):
            raise OscineError(
                f"class '{label}' has no side. Add a [sides] section, such as left = [\"{label}\"]."
            )
        return folded(label) in self._answers

    def _hashed(self, path: Path, stimulus: Stimulus, on_file: Callable[[], object]) -> Stimulus:
        name = stimulus_name(self._folder, path)
        file = self._folder / name
        if readable(name) != name:  # The records could not name it.
            raise OscineError(f"the name of {readable(str(path))} is not in UTF-8. Rename it.")
        try:
            status = file.stat()
            # A copy can keep the old size and modification time, but not the change time.
            stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            if (name, stamp) not in self._hashes:
                self._hashes[name, stamp] = sha256_of(file)
        except OSError as error:
            raise OscineError(f"cannot read {path}: {error.strerror}.") from error
        on_file()
        return replace(stimulus, name=name, sha256=self._hashes[name, stamp], stamp=stamp)


def optional_text(table: Table, column: str) -> list[str]:
    return table.text(column, allow_empty=True) if column in table else [""] * len(table)


def _rows_where(table: Table, where: Mapping[str, tuple[str, ...]]) -> Table:
    for column, wanted in where.items():
        cells = [folded(cell) for cell in optional_text(table, column)]
        values = {folded(value) for value in wanted}
        for missing in values - set(cells):
            hint = did_you_mean(missing, set(cells))
            raise OscineError(f"no row of {table.path} has '{missing}' under '{column}'.{hint}")
        table = table.select([row for row, cell in enumerate(cells) if cell in values])
    return table


def _optional_numbers(table: Table, column: str) -> list[float | None]:
    if column not in table:
        return [None] * len(table)
    low, high = _LIMITS[column]
    values = table.numbers(column, allow_empty=True)
    for row in ((values < low) | (values > high)).nonzero()[0].tolist():
        raise table.error(row, column, f"{values[row]:g} must lie between {low:g} and {high:g}.")
    return [None if math.isnan(value) else value for value in values.tolist()]
