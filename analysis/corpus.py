"""The INPUT of every analysis command: sound files, each with its individual and its groups."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oscine.audio import find_sounds, is_sound_file, sound_info
from oscine.errors import OscineError, did_you_mean
from oscine.files import PathLike, visible_entries
from oscine.tables import Table, column_name, read_table

MANIFEST_NAME = "manifest.csv"
_ALIASES = {"path": ["file", "filename", "file_name"], "individual": ["bird", "singer", "subject"]}
_ONSET_COLUMN = re.compile(r"(onset|start|start_time|begin_time)(s|_s|_ms|_seconds)?")
_OFFSET_COLUMN = re.compile(r"(offset|stop|end|stop_time|end_time)(s|_s|_ms|_seconds)?")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_NO_TIME = {"", "na", "n/a", "nan", "-", "."}
_FILES_OPENED = 50
_MARGINS_S = 0.5  # As much as a cut clip may hold around its sound.


@dataclass(frozen=True)
class Corpus:
    """One entry for each file.

    `names` are the paths as the user would write them: as typed in a table, or relative to a
    folder. `columns` holds `individual`, if known, and any further columns, as text.
    """

    source: Path
    paths: list[Path]
    names: list[str]
    columns: dict[str, list[str]]
    manifest: Path | None = None
    """The table that gave a folder its columns."""

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def inputs(self) -> list[Path]:
        """All that was read: what a result names, and must not replace."""
        return list(dict.fromkeys(filter(None, [self.source, self.manifest, *self.paths])))

    @property
    def individuals(self) -> list[str]:
        if "individual" not in self.columns:
            raise OscineError(
                f"{self.source} does not say who made each sound. Give a folder with one "
                "sub-folder for each individual, or a table with 'path' and 'individual'."
            )
        return self.column("individual")

    def column(self, name: str) -> list[str]:
        """A column that must have a value for every file."""
        values = self.columns.get(column_name(name))
        if values is None:
            raise OscineError(
                f"{self.source} has no column '{name}'.{did_you_mean(name, self.columns)} "
                f"It has: {', '.join(self.columns) or 'none'}."
            )
        if "" in values:
            raise OscineError(f"{self.source}: {self.names[values.index('')]} has no {name}.")
        return values


def read_corpus(
    source: PathLike, *, stretches: bool = False, manifest: Path | None = None
) -> Corpus:
    """List the sounds of a table, a folder or a single file, without opening them.

    In a folder, the first level of sub-folders gives `individual`, and a second gives `subfolder`.
    A `manifest`, by default the folder's `manifest.csv`, adds its columns to the files that it
    lists. Only a caller that reads `stretches` may be given a table of them.
    """
    path = Path(source)
    if not path.exists():
        raise OscineError(f"There is no file or folder {path}.")
    if path.is_dir():
        corpus = _read_folder(path, manifest or _manifest_in(path))
    elif is_sound_file(path):
        corpus = Corpus(path, [path], [path.name], {})
    else:
        table = _read_manifest(path)
        corpus = _listed_in(table)
        if not stretches:
            _refuse_stretches(table, corpus)
    if not corpus.paths:
        raise OscineError(f"{path} holds no sound files.")
    return corpus


def _manifest_in(folder: Path) -> Path | None:
    found = [entry for entry in visible_entries(folder) if entry.name.lower() == MANIFEST_NAME]
    return found[-1] if found else None


def _read_folder(folder: Path, table: Path | None) -> Corpus:
    paths = find_sounds(folder)
    names = [path.relative_to(folder) for path in paths]
    levels = {
        "individual": ["/".join(name.parent.parts[:1]) for name in names],
        "subfolder": ["/".join(name.parent.parts[1:]) for name in names],
    }
    columns = {level: values for level, values in levels.items() if any(values)}
    if table is not None:
        manifest = _listed_in(_read_manifest(table))
        row_of_path = {path.resolve(): row for row, path in enumerate(manifest.paths)}
        rows = [row_of_path.get(path.resolve()) for path in paths]
        for name, listed in manifest.columns.items():
            unlisted = columns.get(name, [""] * len(paths))
            columns[name] = [
                other if row is None else listed[row]
                for row, other in zip(rows, unlisted, strict=True)
            ]
    return Corpus(folder, paths, [name.as_posix() for name in names], columns, table)


def _read_manifest(path: Path) -> Table:
    return read_table(path, required=["path"], aliases=_ALIASES)


def _listed_in(table: Table) -> Corpus:
    columns = {}
    for name in table.columns:
        if name == "individual":
            columns[name] = table.names(name, allow_empty=True)
        elif name != "path":
            columns[name] = _labels(table, name)
    return Corpus(table.path, table.paths("path"), table.text("path"), columns)


def _labels(table: Table, column: str) -> list[str]:
    """One spelling for each date, also where some cells are empty."""
    typed = table.text(column, allow_empty=True)
    if "" not in typed:
        return table.labels(column)
    filled = iter(table.select([row for row, cell in enumerate(typed) if cell]).labels(column))
    return [cell and next(filled) for cell in typed]


def _refuse_stretches(table: Table, corpus: Corpus) -> None:
    """Each row of a table of syllables would get the result of its whole recording."""
    name = _listed_at_several_onsets(corpus) or _far_longer_than_its_stretch(table, corpus)
    if name:
        raise OscineError(
            f"{corpus.source} lists stretches of {name}, and this command takes whole files. Cut "
            f"them out first: oscine analysis segment RECORDINGS --annotations {corpus.source} "
            "--out DIR (or rename the table's columns of onsets, if they mean something else)."
        )


def _listed_at_several_onsets(corpus: Corpus) -> str | None:
    for column in filter(_ONSET_COLUMN.fullmatch, corpus.columns):
        onset_of: dict[str, str] = {}
        for name, onset in zip(corpus.names, corpus.columns[column], strict=True):
            if onset and onset_of.setdefault(name, onset) != onset:
                return name
    return None


def _far_longer_than_its_stretch(table: Table, corpus: Corpus) -> str | None:
    """A clip that is cut already may carry its times too, but it is about as long as they say."""
    onsets_s, offsets_s = _times_s(table, _ONSET_COLUMN), _times_s(table, _OFFSET_COLUMN)
    longest_s = np.maximum(offsets_s, offsets_s - onsets_s + _MARGINS_S)
    rows = np.flatnonzero(longest_s > 0)
    # Opening every file would take long. The largest for their stretch are the likeliest.
    sizes = np.array([_size(corpus.paths[row]) for row in rows])
    for row in rows[np.argsort(-sizes / longest_s[rows])[:_FILES_OPENED]]:
        with suppress(OscineError):  # The job itself names each file that it cannot read.
            if sound_info(corpus.paths[row]).duration_s > longest_s[row]:
                return corpus.names[int(row)]
    return None


def _times_s(table: Table, name: re.Pattern[str]) -> NDArray[np.float64]:
    """NaN without such a column. One with no unit may as well hold dates or times of day."""
    times_s = np.full(len(table), np.nan)
    for column in filter(name.fullmatch, table.columns):
        rows = [row for row, cell in enumerate(table.cells[column]) if cell.lower() not in _NO_TIME]
        timed = table.select(rows)
        if column.endswith(("_s", "_ms")) or all(map(_NUMBER.fullmatch, timed.cells[column])):
            times_s[rows] = timed.numbers(column) / (1000 if "_ms" in column else 1)
            break
    return times_s


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
