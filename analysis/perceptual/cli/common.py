"""The options and the printing that these commands share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

Model = Annotated[Path | None, Parameter(help="A model from `apd train` or `apd tune`.")]
Folder = Annotated[Path, Parameter(help="The folder for the results.")]


def show(summary: Mapping[str, Any], text: str, json: bool) -> None:
    """These jobs stop at a bad file, so none is ever left out."""
    from oscine.batch import announce

    announce({"notes": [], **summary, "failed": []}, text, json)


def table_text(rows: Sequence[Mapping[str, Any]], names: Sequence[str] = ()) -> str:
    """Aligned columns: those that are named, or all."""
    lines = [names or list(rows[0])]
    lines += [[_cell(row[name]) for name in lines[0]] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _cell(value: object) -> str:
    return f"{value:.4g}".replace("nan", "-") if isinstance(value, float) else str(value)
