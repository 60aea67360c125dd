"""Groups for honest validation: one day is one group, however it was typed or filed."""

import re

from analysis.corpus import Corpus

_TIME_OF_DAY = re.compile(r"(?<=\d)(T|,? +)\d\d?:\d\d.*")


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
        if len(set(zip(individuals, upper, strict=True))) > len(set(individuals)):
            return upper
    return folders
