"""The one rule for which clips are held out together. One day is one group, however it is typed.

The groups come from the first of these columns that divides some individual's sounds. Times of day
and letter case are ignored.

1. `day`, `date` or `session`.
2. `group` or `subfolder`. They come last if they divide a recording, as folders of call types do.
   Of several levels of sub-folders, the highest that divides an individual's sounds is used.
3. `source_recording`, which is the column `recording` of the table that `segment` was given.
4. `recording`, which in the tables of `segment` is the file that a sound was cut from.

With no such column each file is a group, and its stretches stay together. The sounds that `segment`
cut keep their days and recordings, also when you name one of its sub-folders or list them in a
table of your own.
"""

import re
from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from analysis.corpus import GROUP_COLUMNS, RECORDING_COLUMNS, Corpus
from analysis.manifest import DATE_COLUMNS, DAY_COLUMNS
from oscine.errors import OscineError
from oscine.files.paths import folded
from oscine.tables import column_name
from oscine.tables.dates import TIME_OF_DAY, one_spelling

__all__ = [
    "NO_GROUPS", "RECORDING_COLUMNS", "Groups", "as_groups",
    "choose_groups", "coarsest_groups", "divides",
    "known_groups", "recording_column", "recordings_of",
]  # fmt: skip

NO_GROUPS = "none"

_FILE = "file"
_LOOSE_COLUMNS = ("group", "subfolder")  # often days, but perhaps kinds of sound
_NEVER_SPLIT = ("recording", _FILE, *_LOOSE_COLUMNS)
# What tells no two days apart in `Day_01`, `day 1` and `day1.0`.
_DAY_SPELLING = re.compile(r"(?<=[a-z])[-_ ]*0*(?=\d)|^0+(?=\d)|(?<=\d)[.,]0$")


class Groups(NamedTuple):
    """Each clip's group, what they are groups of, and that for each individual.

    Unless groups `are_known`, each clip stands alone.
    """

    name: str
    values: list[str]
    name_for: dict[str, str]
    are_known: bool = True


def choose_groups(
    corpus: Corpus,
    group_by: str | None = None,
    group_pattern: str | None = None,
    *,
    divide_all: bool = False,
) -> Groups:
    """The groups that were asked for, or else the coarsest that divide some individual's clips.

    With no such column each file is a group. An individual that is left with one group cannot be
    tested. For a study that must test everyone, `divide_all` gives it the next finer groups.
    """
    owners = _owners(corpus)
    if group_by is not None and group_pattern is not None:
        raise OscineError("Give `group_by` or `group_pattern`, not both.")
    if group_pattern is not None:
        name, values = "part of the file name", _from_pattern(corpus, group_pattern)
    elif group_by is None:
        return _by_default(corpus, divide_all)
    elif (name := column_name(group_by)) == NO_GROUPS:
        return Groups(name, list(map(str, range(len(corpus)))), dict.fromkeys(owners, name), False)
    elif any(corpus.columns.get(name, ())):
        values = coarsest_groups(corpus, name)
        _refuse_gaps(corpus, name, values, range(len(corpus)))
    else:
        raise OscineError(
            f"{corpus.source} gives no '{group_by}' for its sounds. It gives: "
            f"{', '.join(corpus.columns) or 'nothing'}. Name one of those, or use `group_pattern`."
        )
    return Groups(name, values, dict.fromkeys(owners, name))


def recordings_of(corpus: Corpus) -> list[str]:
    """What each clip shares with all that were recorded together with it: the finest groups."""
    recordings = [""] * len(corpus)
    for name in filter(corpus.columns.__contains__, RECORDING_COLUMNS):
        pairs = zip(recordings, coarsest_groups(corpus, name), strict=True)
        recordings = [coarser or own for coarser, own in pairs]
    files = _files(corpus) if "" in recordings else recordings
    rows = zip(_owners(corpus), recordings, files, strict=True)
    return [f"{owner}/{recording}" if recording else file for owner, recording, file in rows]


def _by_default(corpus: Corpus, divide_all: bool) -> Groups:
    known, owners, everyone = known_groups(corpus), _owners(corpus), range(len(corpus))
    files = cache(lambda: _files(corpus))

    def best(rows: Sequence[int]) -> tuple[str, list[str]]:
        who = [(owners[row],) for row in rows]
        own = {name: [cells[row] for row in rows] for name, cells in known.items()}
        varied = (name for name, cells in own.items() if divides(cells, who))
        whole = (name for name in _NEVER_SPLIT if any(own.get(name, ())))
        name = next(varied, None) or next(whole, _FILE)
        values = known.get(name) or files()
        _refuse_gaps(corpus, name, values, rows)
        return name, values

    name, values = best(everyone)
    groups = Groups(name, list(values), dict.fromkeys(owners, name), name in known)
    rows_of = defaultdict(list)
    for row in everyone if divide_all else ():
        rows_of[owners[row]].append(row)
    for owner, rows in rows_of.items():
        groups.name_for[owner], finer = best(rows)
        for row in rows if groups.name_for[owner] != name else ():
            groups.values[row] = f"{groups.name_for[owner]} {finer[row]}"
    return groups


def recording_column(columns: Container[str]) -> str:
    """The name of the column with each sound's whole recording, which may be absent."""
    return next((name for name in RECORDING_COLUMNS if name in columns), "recording")


def known_groups(corpus: Corpus) -> dict[str, list[str]]:
    """The columns that can serve as groups, the coarsest and so most honest first."""
    columns = {
        name: coarsest_groups(corpus, name)
        for name in GROUP_COLUMNS
        if any(corpus.columns.get(name, ()))
    }
    if "recording" not in columns and any(clip.is_stretch or clip.channel for clip in corpus):
        files = _files(corpus)
        columns |= {_FILE: files} if len(set(files)) < len(files) else {}
    recordings = columns.get(recording_column(columns)) or columns.get(_FILE, [])
    owned = [pair if pair[1] else "" for pair in zip(_owners(corpus), recordings, strict=False)]
    for name in _LOOSE_COLUMNS:
        if owned and name in columns and divides(columns[name], owned):
            columns[name] = columns.pop(name)
    return columns


def divides(groups: Sequence[str], wholes: Sequence[Hashable]) -> bool:
    """Whether the sounds of some whole, such as an individual, lie in several groups."""
    pairs = {(whole, group) for whole, group in zip(wholes, groups, strict=True) if whole}
    return len(pairs) > len({whole for whole, _ in pairs})


def coarsest_groups(corpus: Corpus, column: str) -> list[str]:
    """A column without times of day, letter case, or sub-folders below the first that differ."""
    values = corpus.columns[column]
    if column == "subfolder":
        values = _upper_folders(_owners(corpus), values)
    return as_groups(values, column)


def as_groups(values: list[str], column: str) -> list[str]:
    """Each value of a column as the first that means the same."""
    if column in DATE_COLUMNS:
        values = [TIME_OF_DAY.sub("", value) for value in values]
    meanings = list(map(folded, one_spelling(values, are_days=column in DAY_COLUMNS)))
    if column in DAY_COLUMNS:
        meanings = [_DAY_SPELLING.sub("", meaning) for meaning in meanings]
    first: dict[str, str] = {}
    return list(map(first.setdefault, meanings, values))


def _owners(corpus: Corpus) -> list[str]:
    return corpus.columns.get("individual", [""] * len(corpus))


def _files(corpus: Corpus) -> list[str]:
    """One name for each file, by whatever path or link it was reached."""
    folder = cache(Path.resolve)

    @cache
    def real(path: Path) -> str:
        return str(path.resolve() if path.is_symlink() else folder(path.parent) / path.name)

    pairs = zip(corpus, corpus.file_names, strict=True)
    return [real(clip.path) if clip.path else name for clip, name in pairs]


def _upper_folders(individuals: list[str], folders: list[str]) -> list[str]:
    for depth in range(1, max(folder.count("/") for folder in folders) + 1):
        upper = ["/".join(folder.split("/")[:depth]) for folder in folders]
        if divides(upper, individuals):
            return upper
    return folders


def _from_pattern(corpus: Corpus, pattern: str) -> list[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise OscineError(f"'{pattern}' is not a regular expression: {error}.") from error
    values = []
    for name in corpus.file_names:
        match = compiled.search(PureWindowsPath(name).name)
        if match is None or not match[0]:
            raise OscineError(f"The pattern '{pattern}' is not found in the file name {name}.")
        values.append("-".join(filter(None, match.groups())) or match[0])
    return values


def _refuse_gaps(corpus: Corpus, name: str, values: list[str], rows: Sequence[int]) -> None:
    """An individual may have no groups at all, but a stray clip could be from any of them."""
    owners = _owners(corpus)
    grouped = {owners[row] for row in rows if values[row]}
    for row in rows:
        if not values[row] and owners[row] in grouped:
            raise OscineError(
                f"{corpus.names[row]} has no {name}, though other sounds of "
                f"{owners[row] or 'the corpus'} have. Give it one, or use `group_by='none'`."
            )
