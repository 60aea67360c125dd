"""What the results of these jobs have in common: their record, and how they print a table."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from oscine.console import say
from oscine.errors import OscineError
from oscine.files import PathLike, provenance, read_text
from oscine.files.outputs import Inputs, claim_file
from oscine.results import Result, report
from oscine.tables import as_columns

Records = list[dict[str, Any]]

RECORD, PAGE = "provenance.json", "report.html"
_SUFFIX = ".checkpoint"
_INTERVAL = re.compile(r"\([^\s<>]+ to [^\s<>]+\)(?=</td>)")
COMMON_TERMS = {
    "APD": "The auditory perceptual distance: how unlike two sounds are to a model of hearing.",
    "Pixel MSE and RMSE": "The mean squared difference between two spectrograms, and its square "
    "root. They need no model.",
}


class PerceptualResult(Result):
    """A result whose record and summary hold the provenance at their top level.

    Attributes
    ----------
    arguments
        What the job was given beside its settings, such as the channel.
    model_sha256
        Each model file's checksum, since all models of one network are of one size.
    checkpoints
        The folder of the job's checkpoints. They are deleted once the result is saved there.
    saved
        Where the result was last saved.
    """

    TITLE = "Auditory perceptual distance"

    arguments: Mapping[str, Any] = field(default_factory=dict)
    model_sha256: Mapping[str, str] = field(default_factory=dict)
    checkpoints: Path | None = None
    saved: Path | None = None

    @cached_property
    def provenance(self) -> dict[str, Any]:
        settings = {**self.arguments, **dict(self.settings or {})}
        made = provenance(settings, dict.fromkeys(map(Path, self.inputs)), settings.get("seed"))
        return made | {"model_sha256": self.model_sha256}

    def summary(self) -> dict[str, Any]:
        return self._record()

    def save(self, out: PathLike, overwrite: bool = False) -> Path:
        self.saved = super().save(out, overwrite)
        for checkpoint in self.saved.glob(f".*{_SUFFIX}") if self.saved == self.checkpoints else ():
            checkpoint.unlink()
        return self.saved

    def _saved_summary(self, out: PathLike | None, overwrite: bool) -> dict[str, Any]:
        """For the functions that compute and save in one call, and give no result to look at."""
        if out is not None:
            self.save(out, overwrite)
        for message in self.failed:
            say(f"Left out: {message}")
        return self.summary()

    def _record(self) -> dict[str, Any]:
        return {**self.provenance, **super().summary()}


class TableResult(PerceptualResult):
    """A result that is one table, whose `rows` are named as the first of its `FILES` is."""

    rows: Records

    def summary(self) -> dict[str, Any]:
        return {Path(self.FILES[0]).stem: self.rows, **self._record()}

    def _text(self) -> str:
        return table_text(self.rows)

    def _tables(self) -> dict[str, Any]:
        return {Path(self.FILES[0]).stem: lambda: self.rows}


class FileResult(PerceptualResult):
    """A result that is saved as one file, which may replace only a file with its `MARK`."""

    MARK: ClassVar[bytes]

    @classmethod
    def claim(cls, out: PathLike | None, overwrite: bool = False, inputs: Inputs = ()) -> None:
        if out is not None:
            claim_file(out, overwrite, inputs, cls.MARK)

    def save(self, out: PathLike, overwrite: bool = False) -> Path:
        """Write the file `out`, whole or not at all. `overwrite` replaces one of its kind."""
        self._write_files(path := claim_file(out, overwrite, self.inputs, self.MARK))
        self.saved = path
        return path

    def _closing_line(self, saved: Path | None) -> str:
        return str(saved)


def paths_in(given: Any) -> list[Path]:
    """The files and folders that were named, without reading them."""
    return [Path(each) for each in each_source(given) if isinstance(each, str | os.PathLike)]


def each_source(given: Any) -> Sequence[Any]:
    """A job takes one source, or a list of them."""
    is_one = isinstance(given, str | Mapping) or hasattr(given, "columns")
    return [given] if is_one or not hasattr(given, "__iter__") else list(given)


def checkpoint_in(folder: Path | None, *job: Any) -> Path | None:
    """A hidden file named after the job's arrays and plain values, so that no other job uses it."""
    import joblib

    return folder and folder / f".{joblib.hash(job)}{_SUFFIX}"


def made_before(record: Path, candidates: Iterable[str]) -> list[str]:
    """Those of these names that the run which left `record` made. Any other is the user's."""
    if not record.is_file():
        return []
    try:
        made = json.loads(read_text(record, limit_bytes=10**9)).get("made", [])
    except OscineError:
        raise
    except (ValueError, AttributeError) as error:
        raise OscineError(f"{record} is damaged. Choose another `out`.") from error
    return [name for name in candidates if name in made]


def table_text(rows: Sequence[Mapping[str, Any]], names: Sequence[str] = ()) -> str:
    """Aligned columns: those that are named, or all."""
    lines = [names or list(rows[0])]
    lines += [[_cell(row[name]) for name in lines[0]] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def table_html(rows: Records, caption: str) -> report.Html:
    """On a narrow screen, an interval stays on one line."""
    table = report.table(as_columns(rows), caption)
    return report.Html(_INTERVAL.sub(lambda found: found[0].replace(" ", "&nbsp;"), table))


def _cell(value: object) -> str:
    return f"{value:.4g}".replace("nan", "-") if isinstance(value, float) else str(value)
