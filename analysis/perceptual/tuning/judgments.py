"""Birds' answers to morphs, read from a box's records or a table.

A table has the columns `continuum` and `position`, as in `morphs.csv`, and `response`, which is
`left`, `right` or `none` (or 0 and 1). In place of `response`, it may give the share `p_right`,
and the number of `trials` behind it. Rows with no continuum are passed over.

These columns are optional.

- `bird` names the listener. Without it, the file's name does.
- `stage` and `visit` give each stage, and each return to it, a curve of its own. `tune` takes the
  last one that has a boundary.
- `day` lets the intervals allow for a curve that moves from day to day.
- `kind` leaves out the rows that are neither `normal` nor empty, such as corrections and probes.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from analysis.behavior.psychometric import PARAMETERS, PsychometricFit, fit_psychometric
from analysis.groups import as_groups
from analysis.manifest import DAY_COLUMNS
from analysis.perceptual.result import each_source, paths_in
from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.parallel import parallel_map
from oscine.tables import Table, read_table
from protocols.trial import Kind

Floats = NDArray[np.float64]
Trials = PathLike | Iterable[PathLike]

SIMULATED = "Simulated listeners gave these answers. They say nothing about real birds."
CURVE_TERMS = {
    "Continuum": "Morphs that go in steps from one motif to another. AE goes from A to E.",
    "Midpoint": "The bird's boundary: the step at which its curve of right pecks is half way up.",
    "Steepness": "How fast the curve rises there, per step. It is negative if the curve falls.",
}

_ALIASES = {"bird": ["individual", "subject"]}
_RIGHTNESS = {"left": 0.0, "l": 0.0, "0": 0.0, "right": 1.0, "r": 1.0, "1": 1.0}
_UNANSWERED = {"", "none"}


@dataclass(frozen=True, eq=False)
class Judgments:
    """One bird's answers on one continuum in one stage: single trials, or shares of right pecks."""

    bird: str
    continuum: str
    positions: Floats
    right: Floats
    trials: Floats | None = None
    simulated: bool = False
    heard: Mapping[int, str] = field(default_factory=dict)
    """The SHA-256 of the file played at each position, where a box recorded it."""
    stage: str = ""
    days: NDArray[np.str_] | None = None

    @cached_property
    def fit(self) -> PsychometricFit:
        """Where the days are known, its intervals allow for a curve that moves between them."""
        positions, right, trials, days = self.positions, self.right, self.trials, self.days
        if days is not None and trials is not None and (trials >= 1).all():
            counts = np.rint([right * trials, (1 - right) * trials]).astype(int).ravel()
            positions, days = np.tile(positions, 2).repeat(counts), np.tile(days, 2).repeat(counts)
            right, trials = np.repeat([1.0, 0.0], len(right)).repeat(counts), None
        are_single = trials is None and np.isin(right, (0, 1)).all()
        return fit_psychometric(positions, right, trials=trials, days=days if are_single else None)


def read_judgments(sources: Trials, *, pool_stages: bool = False) -> list[Judgments]:
    """Read birds' folders and tables. Only answered trials count, and no corrections or probes.

    Parameters
    ----------
    sources
        Birds' folders, or tables with `continuum`, `position`, and `response` or `p_right`.
    pool_stages
        Join a bird's trials from all stages.

    Returns
    -------
    list of Judgments
        One for each `bird`, `continuum` and `stage`, with `positions` and `right` of shape (rows,).

    Examples
    --------
    >>> from oscine.tables import write_table
    >>> answers = {"position": range(1, 10), "p_right": [0, 0, 0.1, 0.2, 0.5, 0.8, 0.9, 1, 1]}
    >>> write_table("bird.csv", answers | {"continuum": ["AB"] * 9, "trials": [50] * 9})
    >>> read_judgments("bird.csv")[0].positions.shape
    (9,)
    """
    if len(paths := paths_in(listed := each_source(sources))) < len(listed):
        raise OscineError("Give trials as the names of birds' folders, or of tables.")
    judgments: list[Judgments] = []
    for source in paths:
        found = (_of_records if source.is_dir() else _of_table)(source, pool_stages)
        if not found:
            raise OscineError(f"{source} holds no answered trials on morphs yet.")
        if twice := {(j.bird, j.continuum) for j in found} & {
            (j.bird, j.continuum) for j in judgments
        }:
            raise OscineError(
                "Bird {} on continuum {} comes from two of the sources. Give each bird its own "
                "name, or join its trials in one table.".format(*min(twice))
            )
        judgments += found
    if not judgments:
        raise OscineError("Name at least one bird's folder or table of trials.")
    return judgments


def fit_all(judgments: Sequence[Judgments]) -> None:
    """Work out each one's `fit` now, on all cores."""
    found = parallel_map(_fit, judgments, description="Fitting curves")
    for each, arrays in zip(judgments, found, strict=True):
        intervals = dict(zip(PARAMETERS, map(tuple, arrays["intervals"].tolist()), strict=True))
        lower, upper, steepness, midpoint, confidence = arrays["values"].tolist()
        problem = arrays["problem"].item() or None
        fit = PsychometricFit(lower, upper, steepness, midpoint, intervals, confidence, problem)
        vars(each)["fit"] = fit  # Where `cached_property` keeps it.


def _fit(judgments: Judgments) -> dict[str, Any]:
    fit = judgments.fit
    return {
        "values": [fit.lower, fit.upper, fit.steepness, fit.midpoint, fit.confidence],
        "intervals": [fit.intervals[name] for name in PARAMETERS],
        "problem": fit.problem or "",
    }


def listeners(judgments: Sequence[Judgments]) -> list[str]:
    """Each one's bird, with the stage if that bird has several."""
    staged = {each.bird for each in judgments if each.stage}
    several = {bird for bird in staged if len({j.stage for j in judgments if j.bird == bird}) > 1}
    return [f"{j.bird} ({j.stage})" if j.bird in several else j.bird for j in judgments]


def caveats(judgments: Sequence[Judgments]) -> list[str]:
    """What a reader of these curves should know."""
    notes = [SIMULATED] if any(each.simulated for each in judgments) else []
    named = zip(listeners(judgments), judgments, strict=True)
    unfixed = [f"{name} {each.continuum}" for name, each in named if not each.fit.has_boundary]
    return notes + ([f"The data fix no boundary for: {', '.join(unfixed)}."] if unfixed else [])


def _of_records(folder: Path, pool_stages: bool) -> list[Judgments]:
    from rig import read_trials  # tables need nothing of the box

    columns = read_trials(folder, pecks=False)
    if "continuum" not in columns:
        return []
    answered = (columns["kind"] == "normal") & np.isin(columns["response"], ("left", "right"))
    kept = {name: column[answered] for name, column in columns.items()}
    stages = (
        [""] * len(kept["day"])
        if pool_stages
        else _stages(kept["bird"], kept["stage"], kept["visit"])
    )
    return [
        Judgments(
            bird or folder.resolve().name,
            continuum,
            positions := kept["position"][rows].astype(float),
            (kept["response"][rows] == "right").astype(float),
            simulated=bool(kept["simulated"][rows].any()),
            heard=dict(zip(map(int, positions), kept["stimulus_sha256"][rows], strict=True)),
            stage=stage,
            days=kept["day"][rows],
        )
        for (bird, continuum, stage), rows in _groups(kept["bird"], kept["continuum"], stages)
    ]


def _of_table(source: Path, pool_stages: bool) -> list[Judgments]:
    table = read_table(source, required=["continuum", "position"], aliases=_ALIASES)
    if ("response" in table.columns) == ("p_right" in table.columns):
        raise OscineError(f"{source} needs one column: response (left or right), or p_right.")
    if "response" in table.columns and "trials" in table.columns:
        raise OscineError(f"{source}: `trials` goes with p_right. Beside `response`, rename it.")
    table = table.select(_rows_of_judgments(table))
    positions = table.numbers("position")
    right = _responses(table) if "response" in table.columns else _shares(table)
    trials = table.numbers("trials") if "trials" in table.columns else None
    simulated = np.isin(_words(table, "simulated", "0"), ("1", "true", "yes"))
    birds = table.names("bird") if "bird" in table.columns else [source.stem] * len(positions)
    stages = [""] * len(table)
    if "stage" in table.columns and not pool_stages:
        stages = _stages(birds, table.text("stage", allow_empty=True), _words(table, "visit", ""))
    day = next((name for name in DAY_COLUMNS if name in table.columns), None)
    days = np.array(as_groups(table.labels(day, allow_empty=True), day)) if day else None
    return [
        Judgments(
            bird,
            continuum,
            positions[rows],
            right[rows],
            None if trials is None else trials[rows],
            bool(simulated[rows].any()),
            stage=stage,
            days=None if days is None else days[rows],
        )
        for (bird, continuum, stage), rows in _groups(birds, table.names("continuum"), stages)
    ]


def _words(table: Table, column: str, default: str) -> list[str]:
    if column not in table.columns:
        return [default] * len(table)
    return [cell.casefold() for cell in table.text(column, allow_empty=True)]


def _rows_of_judgments(table: Table) -> list[int]:
    kinds, responses = _words(table, "kind", "normal"), _words(table, "response", "given")
    known = get_args(Kind)
    for row, kind in enumerate(kinds):
        if kind and kind not in known:
            raise table.error(row, "kind", f"'{kind}' is none of {', '.join(known)}.")
    return [
        row
        for row, continuum in enumerate(_words(table, "continuum", ""))
        if continuum and kinds[row] in ("normal", "") and responses[row] not in _UNANSWERED
    ]


def _responses(table: Table) -> Floats:
    words = _words(table, "response", "")
    for row, word in enumerate(words):
        if word not in _RIGHTNESS:
            raise table.error(row, "response", f"'{word}' is not left, right or none.")
    return np.array([_RIGHTNESS[word] for word in words])


def _shares(table: Table) -> Floats:
    shares = table.numbers("p_right")
    if (outside := (shares < 0) | (shares > 1)).any():
        raise table.error(int(outside.argmax()), "p_right", "give a share from 0 to 1, not %.")
    return shares


def _stages(birds: Iterable[str], names: Iterable[str], visits: Iterable[Any]) -> list[str]:
    """A return to a stage gets a name of its own, so that it is not pooled with the first visit."""
    seen: dict[tuple[str, str], dict[Any, int]] = defaultdict(dict)
    stages = []
    for bird, name, visit in zip(birds, names, visits, strict=True):
        number = seen[bird, name].setdefault(visit, len(seen[bird, name]) + 1)
        stages.append(name if number == 1 else f"{name}, visit {number}")
    return stages


def _groups(*columns: Iterable[str]) -> list[tuple[tuple[str, ...], list[int]]]:
    """The rows of each bird, continuum and stage. Stages stay in the order in which they came."""
    groups = defaultdict(list)
    for row, key in enumerate(zip(*columns, strict=True)):
        if key[1]:
            groups[tuple(map(str, key))].append(row)
    return sorted(groups.items(), key=lambda group: group[0][:2])
