"""The day or recording of each call: from a column, sub-folders or a pattern in the file names."""

import re
from pathlib import PureWindowsPath
from typing import NamedTuple

from analysis.corpus import Corpus
from analysis.groups import NO_GROUPS, coarsest_groups, divides, known_groups
from analysis.identity.arrays import CallError
from oscine.tables import column_name


class Groups(NamedTuple):
    name: str
    values: list[str]


def find_groups(
    corpus: Corpus, column: str | None = None, pattern: str | None = None
) -> Groups | None:
    """The groups that were asked for, or else the coarsest that divide some individual's calls."""
    if column is not None and pattern is not None:
        raise CallError("Give --group-by or --group-pattern, not both.")
    if pattern is not None:
        return Groups("part of the file name", _from_pattern(corpus, pattern))
    if column is None:
        known = known_groups(corpus)
        varied = [name for name, values in known.items() if divides(values, corpus.individuals)]
        column = [*varied, *known, NO_GROUPS][0]
    name, columns = column_name(column), corpus.columns
    if name == NO_GROUPS:
        return None
    if not any(columns.get(name, ())):
        raise CallError(
            f"{corpus.source} gives no '{column}' for its calls. It gives: {', '.join(columns)}. "
            "Name one of those, or use --group-pattern."
        )
    return Groups(name, _without_gaps(corpus, name, coarsest_groups(corpus, name)))


def _from_pattern(corpus: Corpus, pattern: str) -> list[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise CallError(f"'{pattern}' is not a regular expression: {error}.") from error
    values = []
    for name in corpus.names:
        match = compiled.search(PureWindowsPath(name).name)
        if match is None or not match[0]:
            raise CallError(f"The pattern '{pattern}' is not found in the file name {name}.")
        values.append("-".join(filter(None, match.groups())) or match[0])
    return values


def _without_gaps(corpus: Corpus, name: str, values: list[str]) -> list[str]:
    """An individual may have no groups at all, but a stray call could be from any of them."""
    pairs = list(zip(corpus.individuals, values, strict=True))
    grouped = {individual for individual, value in pairs if value}
    for file, (individual, value) in zip(corpus.names, pairs, strict=True):
        if not value and individual in grouped:
            raise CallError(
                f"{file} has no {name}, though other calls of {individual} have. Give it one, "
                f"or use --group-by {NO_GROUPS}."
            )
    return values
