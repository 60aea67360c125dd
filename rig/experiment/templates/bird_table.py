"""What a table of new birds says about each, besides its name, cohort and sides."""

from collections.abc import Callable, Iterable
from typing import Any

from oscine.tables import Table
from rig.experiment.subject import sex_letter
from rig.welfare.care import WelfareSettings

ALIASES = {
    "bird": ["subject", "name"],
    "hatched": ["hatch_date", "hatching_date", "date_hatched", "date_of_birth", "dob"],
    "normal_weight_g": ["normal_weight"],
}
_USED_ELSEWHERE = ("bird", "cohort", "left", "right")
_NOT_KNOWN = ("", "na", "n/a", "-")

Sections = dict[str, dict[str, Any]]


def sections_of_birds(table: Table) -> list[Sections]:
    """Each row's part of `[subject]` and `[welfare]`. An empty cell says nothing."""
    table.refuse_near(dict.fromkeys(WelfareSettings.model_fields, ()))
    birds: list[Sections] = [{"subject": {}, "welfare": {}} for _ in range(len(table))]
    for column in (name for name in table.columns if name not in _USED_ELSEWHERE):
        section = "welfare" if column in WelfareSettings.model_fields else "subject"
        read = _numbers if section == "welfare" else _READERS.get(column)
        cells = table.text(column, allow_empty=True)
        blank = _NOT_KNOWN if read else ("",)
        rows = [row for row, cell in enumerate(cells) if cell.lower() not in blank]
        for row, value in zip(rows, (read or Table.text)(table.select(rows), column), strict=True):
            birds[row][section][column] = value
    return birds


def _numbers(table: Table, column: str) -> list[float]:
    return [int(each) if each.is_integer() else each for each in table.numbers(column).tolist()]


def _sexes(table: Table, column: str) -> Iterable[str]:
    for row, cell in enumerate(table.text(column)):
        try:
            yield sex_letter(cell)
        except ValueError as error:
            raise table.error(row, column, f"{error}.") from error


_READERS: dict[str, Callable[[Table, str], Iterable[Any]]] = {"sex": _sexes, "hatched": Table.dates}
