"""Measuring the behaviour of one bird or many."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from analysis.behavior import cautions, designs, performance, progress
from analysis.behavior.birds import files_of, find_folders, read_bird
from analysis.behavior.curves import Curve, curves
from analysis.behavior.groups.courses import Course, courses_of
from analysis.behavior.groups.tables import Learner, group_tables
from analysis.behavior.performance import Row
from analysis.behavior.probes import Probed, across_birds, probe_answers
from analysis.behavior.result import Behavior
from analysis.behavior.settings import BehaviorSettings
from oscine.errors import OscineError, did_you_mean, naming
from oscine.files import PathLike
from oscine.parallel import parallel_outcomes
from oscine.tables import column_name
from protocols.uncertainty import Answers
from rig.records.exported import is_export


@dataclass
class _Measured:
    """One bird's results, which are far smaller than its trials. No trials give no `tables`."""

    name: str
    notes: list[str]
    columns: list[str] = field(default_factory=list)
    tables: dict[str, list[Row]] = field(default_factory=dict)
    curves: list[Curve] = field(default_factory=list)
    rt_histogram: dict[str, Any] = field(default_factory=dict)
    probe_answers: list[Answers] = field(default_factory=list)
    """One for each row of probes in its conditions."""
    accounts: designs.Accounts = field(default_factory=dict)
    subject: dict[str, Any] = field(default_factory=dict)
    courses: dict[str, Course] = field(default_factory=dict)


def analyse_behavior(
    folders: PathLike | Iterable[PathLike], settings: BehaviorSettings | None = None, **options: Any
) -> Behavior:
    """Measure learning, side bias, reaction times, psychometric curves and probes.

    Parameters
    ----------
    folders : path or list of paths
        Birds' folders from Oscine or pyoperant, Oscine's CSV exports, or folders of those.
    settings : BehaviorSettings, optional
        Which trials and columns to use.
    **options
        Single settings by name, such as `by="class"`. They override `settings`.

    Returns
    -------
    Behavior
        A bird that cannot be read is left out, and named in its `failed`.

    Examples
    --------
    >>> from rig import simulate
    >>> from rig.experiment.create import init_bird
    >>> _ = simulate(init_bird("B1").parent, days=1, seed=0)
    >>> result = analyse_behavior("B1", block_trials=50)
    >>> result.rows("birds")[0]["simulated"]
    True
    >>> result.save("report").name
    'report'
    """
    settings = (settings or BehaviorSettings()).changed(**options)
    found = find_folders([folders] if isinstance(folders, str | os.PathLike) else folders)
    files = [file for folder in found for file in files_of(folder)]
    outcomes = parallel_outcomes(
        partial(_measure, settings),
        found,
        description="Reading birds",
        light=True,
        cached=False,  # A running box adds trials without changing its main file.
    )
    outcome_of = dict(enumerate(outcomes))
    failed = [str(each) for each in outcome_of.values() if isinstance(each, OscineError)]
    places = {place: each for place, each in outcome_of.items() if isinstance(each, dict)}
    copies = _exports_of_birds_read({found[p]: each["bird"].item() for p, each in places.items()})
    places = {place: each for place, each in places.items() if found[place] not in copies}
    birds: list[_Measured] = [each["bird"].item() for each in places.values()]
    if not any(bird.tables for bird in birds):
        days = " on those days" if settings.since or settings.until else ""
        empty = f"There are no trials{days} in {', '.join(map(str, found[:5]))}."
        raise OscineError("\n".join(dict.fromkeys(failed)) or empty)
    _check_columns(birds, settings)
    result, folder_of = Behavior(settings=settings, inputs=files, failed=failed), dict[str, Path]()
    result.warnings += [f"{each} is passed over: that bird's records are read." for each in copies]
    learners = []
    for bird, folder in zip(birds, (found[place] for place in places), strict=True):
        name = _name_apart(bird, folder, folder_of) if bird.tables else bird.name
        result.warnings += [f"{name}: {note}" for note in bird.notes]
        if bird.tables:
            _add(result, name, bird)
            (row,) = bird.tables["birds"]
            if bird.courses or not row["design_answer"]:  # One that only listens has no criterion.
                learners.append(Learner(name, row["simulated"], bird.subject, bird.courses))
        else:
            result.warnings.append(f"{folder} has no trials to analyse.")
    result.tables["curves"] = [curve.row() for curve in result.curves]
    result.tables["probes"] = _pooled_probes(result, birds)
    tables, warnings = group_tables(learners, settings)
    result.tables |= tables
    result.warnings += warnings
    return result


def write_behavior(result: Behavior, out: PathLike, *, overwrite: bool = False) -> None:
    """Write report.html, summary.json and the tables, as `result.save` does.

    Parameters
    ----------
    result : Behavior
        What `analyse_behavior` gave.
    out : path
        The folder to write in.
    overwrite : bool
        Replace an earlier report there.

    Examples
    --------
    >>> from rig import simulate
    >>> from rig.experiment.create import init_bird
    >>> _ = simulate(init_bird("B1").parent, days=1, seed=0)
    >>> write_behavior(analyse_behavior("B1"), "report")
    """
    result.save(out, overwrite)


def _measure(settings: BehaviorSettings, folder: Path) -> dict[str, _Measured]:
    with naming(folder):
        bird = read_bird(folder, settings.since, settings.until)
    if not len(bird):
        return {"bird": _Measured(bird.name, bird.notes)}
    stage = "" if settings.pool_stages else "stage"
    accounts = designs.accounts_of(bird, settings.last_days)
    tables = {
        "birds": [performance.summary(bird) | progress.standing(bird) | designs.standing(accounts)],
        "learning": list(performance.learning_curve(bird, settings.block_trials)),
        "days": list(performance.days(bird)),
        "activity": progress.activity(bird),
        "conditions": [
            *performance.stage_conditions(bird, stage, settings.by),
            *performance.probe_conditions(bird, stage, settings.by),
        ],
        "probe_stimuli": list(performance.probe_stimuli(bird, stage)),
        "reaction_times": list(performance.reaction_times(bird, stage)),
        "designs": list(designs.rows(accounts)),
    }
    measured = _Measured(
        bird.name,
        [*bird.notes, *cautions.about_data(bird, tables["conditions"])],
        list(bird.trials),
        tables,
        list(curves(bird, stage, settings.continuum, settings.position)),
        performance.rt_histogram(bird),
        list(probe_answers(bird, stage, settings.by)),
        accounts,
        bird.subject,
        courses_of(bird, stage, settings),
    )
    return {"bird": measured}


def _exports_of_birds_read(birds: dict[Path, _Measured]) -> list[Path]:
    """An export often lies beside its bird's folder, and is no second bird."""
    exports = [folder for folder in birds if is_export(folder)]
    names = {bird.name for folder, bird in birds.items() if bird.tables and folder not in exports}
    return [folder for folder in exports if birds[folder].name in names]


def _check_columns(birds: list[_Measured], settings: BehaviorSettings) -> None:
    """A column that was asked for by name must be there for some bird."""
    names = {name: column_name(name) for bird in birds for name in bird.columns}
    for option in sorted(settings.model_fields_set & {"by", "continuum", "position"}):
        if column_name(name := getattr(settings, option)) not in names.values():
            raise OscineError(
                f"`{option}`: no bird has a column '{name}'.{did_you_mean(name, names)}"
            )


def _name_apart(bird: _Measured, folder: Path, folder_of: dict[str, Path]) -> str:
    """Simulations of one experiment share its name. A real bird must not count twice."""
    name = bird.name
    if name in folder_of and bird.tables["birds"][0]["simulated"]:
        name = f"{name} ({folder})"
    if name in folder_of:
        raise OscineError(
            f"{name} is in both {folder_of[name]} and {folder}. Name one of them, or "
            "join the two with: oscine rig import"
        )
    folder_of[name] = folder
    return name


def _add(result: Behavior, name: str, bird: _Measured) -> None:
    for table, rows in bird.tables.items():
        result.tables[table] += [{"bird": name, **row} for row in rows]
    result.curves += [replace(curve, bird=name) for curve in bird.curves]
    result.rt_histograms[name] = bird.rt_histogram
    result.accounts[name] = bird.accounts
    result.warnings += cautions.about_bias(name, bird.tables)
    result.warnings += [f"{name} {fall}." for fall in progress.falls(bird.tables["activity"])]


def _pooled_probes(result: Behavior, birds: list[_Measured]) -> list[Row]:
    probes = result.rows("conditions", kind="probe")
    probed = {row["bird"] for row in probes}
    if len({row["simulated"] for row in result.tables["birds"] if row["bird"] in probed}) > 1:
        raise OscineError(
            "Probes of real and simulated birds cannot be pooled. Analyse them apart."
        )
    answers = [each for bird in birds for each in bird.probe_answers]
    return list(across_birds([Probed(*pair) for pair in zip(probes, answers, strict=True)]))
