"""Groups for honest validation: one day is one group, however it was typed or filed."""

import re
from collections.abc import Container, Hashable, Sequence

from analysis.corpus import Corpus

NO_GROUPS = "none"
# `segment` writes each file's name as `recording`, and keeps the user's own column as the first.
RECORDING_COLUMNS = ("source_recording", "recording")

_LOOSE_COLUMNS = ("group", "subfolder")  # often days, but perhaps kinds of sound
_COLUMNS = ("day", "date", "session", *_LOOSE_COLUMNS, *RECORDING_COLUMNS)
_TIME_OF_DAY = re.compile(r"(?<=\d)(T|,? +)\d\d?:\d\d.*")


def recording_column(columns: Container[str]) -> str:
    """The name of the column with each sound's whole recording, which may be absent."""
    return next((name for name in RECORDING_COLUMNS if name in columns), "recording")


def known_groups(corpus: Corpus) -> dict[str, list[str]]:
    """The columns that can serve as groups, the coarsest and so most honest first."""
    columns = {
        name: coarsest_groups(corpus, name)
        for name in _COLUMNS
        if any(corpus.columns.get(name, ()))
    }
    recordings = columns.get(recording_column(columns), [])
    owned = [pair if pair[1] else "" for pair in zip(corpus.individuals, recordings, strict=False)]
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
    if column in ("day", "date"):
        values = [_TIME_OF_DAY.sub("", value) for value in values]
    elif column == "subfolder":
        values = _upper_folders(corpus.individuals, values)
    spelling: dict[str, str] = {}
    return [spelling.setdefault(value.casefold(), value) for value in values]


def _upper_folders(individuals: list[str], folders: list[str]) -> list[str]:
    for depth in range(1, max(folder.count("/") for folder in folders) + 1):
        upper = ["/".join(folder.split("/")[:depth]) for folder in folders]
        if divides(upper, individuals):
            return upper
    return folders
