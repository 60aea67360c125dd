"""`oscine rig init` writes the experiment file of one bird, or of several, from a template.

Most templates take a folder or a table with two classes. Given more, a single bird gets the first
two, and `init` prints the choice. These templates need something else.

- `three-choice` needs three classes, `tutoring` one, and `playback` any number.
- `go-nogo-probes` needs two classes, and a third called `probes`.
- `cues-and-odds` needs a table with the columns for cues and odds.
- `detection` needs the classes `background`, `training` and `test`.
- `chapter2` needs a folder with `motifs.csv` and `morphs.csv`. It has shaping, the motifs, a ramp
  to VR4 and a boundary search.
- `chapter3` needs a table with `path`, `singer`, `set` and `condition`. It has shaping, doubling, a
  ramp to VR2.5 and probes. The sets are `training`, and whichever of `novel`, `shuffled`,
  `synthetic` and `noise` you have, which are probed in that order.

Without `--stimuli`, it writes synthetic whistles to `stand-ins/`, which a real run refuses.

The table of `--birds` needs a `bird` column. It may have a `cohort`, and `left` and `right` to fix
a bird's classes, as in `A+B`. Columns named like keys of `[welfare]` go there, and the rest go
under `[subject]`. If one row is bad, nothing is written.
"""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from string import Template

import tomlkit

from oscine.errors import OscineError, did_you_mean
from oscine.files import PathLike, visible_entries
from oscine.files.outputs import claim_file, write_keeping
from oscine.files.paths import folded
from oscine.settings import parse_settings
from oscine.tables import read_table
from protocols.experiment.design import STAND_IN_FOLDER, Design
from protocols.experiment.settings import EXPERIMENT_VERSION
from protocols.experiment.singer_template import PROBE_SETS, TRAINING, singer_study_text
from rig.experiment.settings import BOX_SECTIONS, EXPERIMENT_FILE, ExperimentFile, load_experiment
from rig.experiment.stimuli import (
    PLAIN_CLASSES,
    classes_in,
    load_design,
    optional_text,
    refuse_slips,
    stimulus_name,
)
from rig.experiment.templates import bird_table, cohorts, stand_ins
from rig.experiment.templates.cohorts import Assignment, Placed
from rig.experiment.templates.tasks import TASKS

TEMPLATES = tuple(TASKS)
STAND_IN_NOTE = (
    "# The stand-ins are synthetic, for `oscine rig simulate`. Name your own sounds below.\n"
)
SUBJECT_HINT = '# subject = { species = "Sturnus vulgaris", sex = "F", hatched = 2024-05-01 }'
_FOLDER_NAME = re.compile(r"\w[\w .+-]*")


@dataclass(frozen=True)
class _NewBird:
    folder: Path
    cohort: str
    sides: Assignment
    sections: bird_table.Sections = field(default_factory=dict)


def init_bird(
    folder: PathLike,
    protocol: str = "two-choice",
    *,
    stimuli: PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """Make a bird's folder, with a short `experiment.toml` to edit.

    Parameters
    ----------
    folder : path
        The bird's folder.
    protocol : str
        "two-choice", "go-nogo", "rest", "chapter2", "chapter3", "interrupt", "one-key",
        "three-choice", "go-nogo-probes", "cues-and-odds", "preference", "tutoring", "detection"
        or "playback".
    stimuli : path, optional
        A folder with a sub-folder for each class, or a table. Without it, synthetic stand-ins are
        written, which a wired box refuses.
    overwrite : bool
        Replace an `experiment.toml` that is there. The old one is kept beside it.

    Returns
    -------
    Path
        The experiment file.

    Examples
    --------
    >>> init_bird("B1").name
    'experiment.toml'
    """
    template = _Template(protocol, stimuli)
    bird = _NewBird(Path(folder), "", template.assignments()[0])
    return template.write([bird], overwrite)[0]


def init_birds(
    folder: PathLike,
    table: PathLike,
    protocol: str = "two-choice",
    *,
    stimuli: PathLike | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Set up `folder/BIRD` for each row of `table`, with classes and sides counterbalanced.

    The birds that are already in `folder` count towards the balance. The table has a `bird`
    column, and may have `cohort`, `left` and `right`. Its other columns go under `[subject]`,
    or under `[welfare]` if they are settings of that section.
    """
    template = _Template(protocol, stimuli)
    rows = read_table(table, required=["bird"], aliases=bird_table.ALIASES)
    names = rows.text("bird")
    cohort_names, lefts, rights = (optional_text(rows, key) for key in ("cohort", "left", "right"))
    _check_names(names, table)
    sides = {
        row: Assignment(_classes_in(lefts[row]), _classes_in(rights[row]))
        for row in range(len(names))
        if lefts[row] or rights[row]
    }
    for row in (row for row, fixed in sides.items() if not all(fixed)):
        raise rows.error(row, "right" if lefts[row] else "left", "give both sides, or neither.")
    sections = bird_table.sections_of_birds(rows)
    sexes = [each["subject"].get("sex") for each in sections]
    choices = template.assignments()
    placed = list(template.birds_in(Path(folder), but=set(map(folded, names))))
    placed += [Placed(fixed, cohort_names[row], sexes[row]) for row, fixed in sides.items()]
    # Birds of one cohort take their turns together, so that each cohort is balanced in itself.
    for row in sorted(set(range(len(names))) - set(sides), key=lambda at: (cohort_names[at], at)):
        sides[row] = cohorts.next_sides(choices, placed, cohort_names[row], sexes[row])
        placed.append(Placed(sides[row], cohort_names[row], sexes[row]))
    birds = [
        _NewBird(
            Path(folder) / name,
            cohort_names[row] or str(sides[row]).strip("|"),
            sides[row],
            sections[row],
        )
        for row, name in enumerate(names)
    ]
    return template.write(birds, overwrite)


def sides_of(folder: PathLike) -> str:
    """One line on which classes a bird's file puts where. Empty if it has no [sides]."""
    sides = load_experiment(folder).sides
    return "; ".join(f"{key}: {', '.join(labels)}" for key, labels in sides if labels)


class _Template:
    def __init__(self, protocol: str, stimuli: PathLike | None) -> None:
        self._name = protocol.strip().lower().replace("_", "-")
        if self._name not in TEMPLATES:
            hint = did_you_mean(protocol, TEMPLATES) or f" Choose from {', '.join(TEMPLATES)}."
            raise OscineError(f"There is no template '{protocol}'.{hint}")
        self._source = None if stimuli is None else Path(stimuli).absolute()
        if self._source is not None and not self._source.exists():
            raise OscineError(f"There is no folder or table {stimuli}.")
        self._task = TASKS[self._name]
        self._answers = self._task.answers

    def assignments(self) -> list[Assignment]:
        task, how = (
            self._task,
            (
                "Give a folder with a sub-folder for each class, or a table with the columns path "
                "and class."
            ),
        )
        for name in (name for name in task.needs if name not in map(folded, self._classes)):
            raise OscineError(f"{self._source} must hold a class called '{name}'. {how}")
        classes = [label for label in self._classes if folded(label) not in task.needs]
        if len(classes) < task.least_classes:
            least = ("one class", "two classes", "three classes")[task.least_classes - 1]
            raise OscineError(f"{self._source} must hold at least {least} of sounds. {how}")
        return task.assign(classes)

    def birds_in(self, room: Path, but: Collection[str]) -> Iterator[Placed]:
        """The sides of the room's birds, as their files stand. Another task's birds have none."""
        for folder in visible_entries(room) if room.is_dir() else ():
            if folded(folder.name) in but or not (folder / EXPERIMENT_FILE).is_file():
                continue
            try:
                experiment = load_experiment(folder)
            except OscineError as error:
                raise OscineError(
                    f"New birds are balanced against {folder.name}, so mend its file first. {error}"
                ) from error
            sides = Assignment(*(_classes_for(answer, experiment) for answer in self._answers))
            is_named_for_sides = experiment.cohort == str(sides).strip("|")
            yield Placed(
                sides, "" if is_named_for_sides else experiment.cohort, experiment.subject.sex
            )

    def write(self, birds: list[_NewBird], overwrite: bool) -> list[Path]:
        """Nothing is written until every bird's file is known to be good."""
        texts, design = [self._text(bird) for bird in birds], None
        for bird, text in zip(birds, texts, strict=True):
            claim_file(bird.folder / EXPERIMENT_FILE, overwrite, [self._source], mark=None)
            design = self._check(bird, text, design)
        for bird, text in zip(birds, texts, strict=True):
            if self._source is None:
                self._write_stand_ins(bird.folder / STAND_IN_FOLDER, bird.sides)
            write_keeping(bird.folder / EXPERIMENT_FILE, text.encode())
        return [bird.folder / EXPERIMENT_FILE for bird in birds]

    def _check(self, bird: _NewBird, text: str, known: Design | None) -> Design | None:
        experiment = parse_settings(tomllib.loads(text), ExperimentFile, bird.folder)
        if self._name == "rest":
            return None
        if self._source is not None:
            return load_design(bird.folder, experiment, known)
        offered = self._classes
        if not all(set(side) <= set(offered) for side in bird.sides):
            raise OscineError(
                f"{bird.folder.name}: the stand-ins have the classes {', '.join(offered)}, and "
                "each side needs one. Give your own sounds with `stimuli`."
            )
        return None

    @cached_property
    def _classes(self) -> list[str]:
        if self._source is None or self._name == "rest":
            return list(self._task.stand_in_classes)
        if self._name in ("chapter2", "chapter3") or self._source.is_file():
            column = "singer" if self._name == "chapter3" else "class"
            path = self._tables(self._source)[0]
            if not path.is_file():
                raise OscineError(
                    f"The {self._name} template needs the table {path}, which is not there. See "
                    'docs/protocols.md, or use `protocol="two-choice"` for a folder of sounds.'
                )
            table = read_table(path, required=[column])
            labels = optional_text(table, column)
            if len({folded(label) for label in labels}) > 2:
                refuse_slips(table, column)
        else:
            labels = list(classes_in(self._source))
        distinct = {folded(label): label for label in reversed(labels) if label}
        return sorted(distinct.values(), key=self._place_in_order)

    def _place_in_order(self, label: str) -> tuple[bool, bool, bool, str]:
        """Classes that are called "left" and "right" come first, and so get those answers."""
        answer = PLAIN_CLASSES.get(folded(label))
        first, second = self._answers
        return answer != first, answer != second, answer != "centre", folded(label)

    def _tables(self, source: Path) -> tuple[Path, Path]:
        """The table of classes, and the table of morphs beside it."""
        name = "motifs.csv" if self._name == "chapter2" else "stimuli.csv"
        classes = source if source.is_file() else source / name
        return classes, classes.with_name("morphs.csv")

    def _text(self, bird: _NewBird) -> str:
        source = self._source or bird.folder / STAND_IN_FOLDER
        classes, morphs = self._tables(source)
        note = STAND_IN_NOTE if self._source is None else ""
        sides = self._sides(bird)
        stimuli = self._sets(bird, classes if note and self._task.has_table else source, note)
        identity = f"version = {EXPERIMENT_VERSION}\nbird = {_toml(bird.folder.resolve().name)}"
        identity += f"\ncohort = {_toml(bird.cohort)}" if bird.cohort else ""
        subject = bird.sections.get("subject")
        identity += "\n" + (
            "\n" + tomlkit.dumps({"subject": subject}).rstrip() if subject else SUBJECT_HINT
        )
        template = Template(
            (files("rig.experiment.templates") / f"{self._name}.toml").read_text("utf-8")
        )
        parts = {"motifs": _quoted(bird, classes), "morphs": _quoted(bird, morphs)}
        if self._name == "chapter3":
            parts["study"] = self._singer_study(bird, stimulus_name(bird.folder, classes))
        text = template.substitute(parts, bird=identity, sides=note + sides, stimuli=stimuli)
        box_sections = tomlkit.parse(f"{BOX_SECTIONS.strip()}\n")
        box_sections["welfare"].update(bird.sections.get("welfare", {}))
        return f"{text}\n{box_sections.as_string()}"

    def _by_answer(self, sides: Assignment) -> dict[str, tuple[str, ...]]:
        first, second = zip(self._answers, sides, strict=True)
        used = {folded(label) for labels in sides for label in labels}
        others = tuple(label for label in self._classes if folded(label) not in used)
        middle = [("centre", others[:1])] if self._name == "three-choice" else []
        by_answer = dict([first, *middle, second])
        if probes := tuple(label for label in others if folded(label) in self._task.needs):
            by_answer["neither"] = probes
        return {answer: labels for answer, labels in by_answer.items() if labels}

    def _sides(self, bird: _NewBird) -> str:
        by_answer = self._by_answer(bird.sides)
        used = {folded(label) for labels in by_answer.values() for label in labels}
        unused = tuple(label for label in self._classes if folded(label) not in used)
        by_answer |= {"unused": unused} if unused and self._source else {}
        return "\n".join(["[sides]", *(f"{key} = {_toml(by_answer[key])}" for key in by_answer)])

    def _sets(self, bird: _NewBird, source: Path, note: str) -> str:
        by_answer, sides = self._by_answer(bird.sides), self._sides(bird)
        is_table = source.is_file() or (self._source is None and self._task.has_table)
        whole = f"{'table' if is_table else 'folder'} = {_quoted(bird, source)}"
        # Where no answer is correct, the classes' names are all that tells the sounds apart.
        needs_names = self._name in ("preference", "tutoring", "playback")
        if not (self._source or bird.cohort or is_table or needs_names):
            lines = (
                f"{key} = {_quoted(bird, source.joinpath(*by_answer[key]))}" for key in by_answer
            )
            heading = '[stimuli.training]  # each a folder, a pattern such as "a*.wav", or a list'
            return note + "\n".join([heading, *lines])
        sets = []
        for name, labels in self._task.sets.items():
            labels = labels or bird.sides.left + bird.sides.right
            if is_table:
                sets.append(f"[stimuli.{name}]\n{whole}\nwhere = {{ class = {_toml(labels)} }}")
            else:
                sets.append(
                    "\n".join([f"[stimuli.{name}]", *_listed(bird, source, by_answer, labels)])
                )
        if sets and not is_table:
            return "\n\n".join(sets)
        return f"{sides}\n\n{note}" + "\n\n".join(sets or [f"[stimuli.training]\n{whole}"])

    def _singer_study(self, bird: _NewBird, table: str) -> str:
        if self._source is None:
            sets = [name for name, _ in stand_ins.PROBE_CLARITY]
            return singer_study_text(table, stand_ins.SONGS_A_SINGER, sets)
        left, right = (
            [name for singer in side for name in self._sets_of_singer[folded(singer)]]
            for side in bird.sides
        )
        songs_a_side = min(left.count(TRAINING), right.count(TRAINING))
        return singer_study_text(table, songs_a_side, left + right)

    @cached_property
    def _sets_of_singer(self) -> dict[str, list[str]]:
        """The set of each of a singer's sounds. A set that no stage would play is refused."""
        assert self._source
        table = read_table(self._tables(self._source)[0], required=["singer", "set"])
        sets, known = defaultdict(list), (TRAINING, *PROBE_SETS)
        rows = zip(table.text("singer"), table.text("set"), strict=True)
        for row, (singer, name) in enumerate(rows):
            if folded(name) not in known:
                remedy = did_you_mean(name, known) or " Add such a set to the experiment by hand."
                raise table.error(row, "set", f"'{name}' is none of {', '.join(known)}.{remedy}")
            sets[folded(singer)].append(folded(name))
        return sets

    def _write_stand_ins(self, folder: Path, sides: Assignment) -> None:
        if self._name == "chapter2":
            stand_ins.write_morphs(folder, *sides)
        elif self._name == "chapter3":
            stand_ins.write_singers(folder, sides.left + sides.right)
        else:
            self._task.write_stand_ins(folder, sum(self._by_answer(sides).values(), ()))


def _quoted(bird: _NewBird, path: Path) -> str:
    return _toml(stimulus_name(bird.folder, path))


def _listed(
    bird: _NewBird, folder: Path, by_answer: dict[str, tuple[str, ...]], wanted: tuple[str, ...]
) -> Iterator[str]:
    """A line for each answer, with the sub-folders or files of its `wanted` classes."""
    entries = {folded(label): paths for label, paths in classes_in(folder).items()}
    for answer, labels in by_answer.items():
        chosen = sorted(set(map(folded, labels)) & set(map(folded, wanted)))
        paths = [path for label in chosen for path in entries.get(label, ())]
        if paths:
            yield f"{answer} = [{', '.join(_quoted(bird, path) for path in paths)}]"


def _toml(value: str | tuple[str, ...]) -> str:
    """JSON's strings and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)


def _classes_for(answer: str, experiment: ExperimentFile) -> tuple[str, ...]:
    """A file without [sides] names a folder for each answer, which is named for its class."""
    paths = (path for source in experiment.stimuli.values() for path in getattr(source, answer))
    return getattr(experiment.sides, answer) or tuple({Path(path).name for path in paths})


def _classes_in(cell: str) -> tuple[str, ...]:
    return tuple(label.strip() for label in cell.split("+") if label.strip())


def _check_names(names: list[str], table: PathLike) -> None:
    if not names:
        raise OscineError(f"{table} lists no birds. Add a row for each.")
    seen = set()
    for name in names:
        if not _FOLDER_NAME.fullmatch(name):
            raise OscineError(
                f"{table}: '{name}' cannot name a bird's folder. Use letters, digits, - and _."
            )
        if folded(name) in seen:
            raise OscineError(f"{table}: bird '{name}' is listed twice. Keep one row.")
        seen.add(folded(name))
