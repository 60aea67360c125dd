"""Reading features that another program made, such as BirdNET's or Perch's embeddings.

| Form | Holds |
|---|---|
| A table or DataFrame | `path` (or `file`, `file_path`, `filename`), perhaps `start` and `end` in seconds, and either a list of numbers in `embedding` or a column for each feature. BirdNET-Analyzer's `--file_output` and OpenSoundscape's `embed` give these. |
| A folder | For each sound `NAME.birdnet.embeddings.txt`, `NAME_START_END.birdnet.embeddings.txt` or `NAME.npy`, in the sounds' own sub-folders |
| A `.npz` file | `path` and `embeddings`, and perhaps `start` and `end`, under the names that a table may use |
| A `.npy` file or an array | A row for each row of the table of sounds, in its order |

Further axes of an array, such as Perch's windows and channels, are averaged. Of a table's columns,
those that describe the sound (its times, bird, day and the like) never count as features.
"""  # noqa: E501

import os
import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.corpus import GROUP_COLUMNS
from analysis.manifest import ALIASES
from oscine.errors import MissingFile, OscineError
from oscine.files import read_text
from oscine.tables import Table, read_table
from oscine.tables.in_memory import table_from
from oscine.tables.layout import MAX_TABLE_BYTES, names_for

Singles = NDArray[np.float32]

_ALIASES = {
    "path": [
        *ALIASES["path"],
        "paths",
        "file_path",
        "filepath",
        "input",
        "source_id",
        "sound_files",
    ],
    "start": ["onset_s", "start_s", "start_time", "begin_time_s", "timestamp_s"],
    "end": ["offset_s", "end_s", "end_time", "end_time_s"],
    "embedding": ["embeddings", "features"],
}
_NO_FEATURES = {
    *(name for names in _ALIASES.values() for name in names),
    *(*_ALIASES, *GROUP_COLUMNS, "individual", *ALIASES["individual"], "label", "class", "fold"),
    *("channel", "index", "unnamed_0", "x", "id", "selec", "selection"),
}
_NUMBERED = re.compile(r"(\D*)\d+")
_FEWEST_IN_AN_EMBEDDING = 64
_BIRDNET = ".birdnet.embeddings.txt"
_WINDOW_IN_NAME = re.compile(r"(.*)_(\d+\.\d+)_(\d+\.\d+)")


class Embeddings(NamedTuple):
    """(row, feature) `values`. Each row has a path and a (start, end), NaN if it has no times."""

    source: Path
    values: Singles
    paths: list[str] | None
    windows_s: NDArray[np.float64]
    notes: list[str]


def read_embeddings(source: Any, known_columns: Collection[str] = ()) -> Embeddings:
    """From a path, a DataFrame or an array. The corpus's `known_columns` are no features."""
    if hasattr(source, "iloc"):
        frame = source.reset_index(drop=not any(source.index.names))
        cells = ((name, map(_listed, column)) for name, column in frame.items())
        return _of_table(
            table_from(cells, Path("The DataFrame of features"), _ALIASES), known_columns
        )
    if not isinstance(source, str | os.PathLike):
        return _of_arrays(Path("The array of features"), {"embedding": source})
    if not (path := Path(source)).exists():
        raise MissingFile(f"There is no file or folder of features {path}.")
    if path.is_dir():
        return _of_folder(path)
    if path.suffix.lower() in (".npy", ".npz"):
        return _of_arrays(path, _load(path))
    if path.suffix.lower() in (".parquet", ".pkl", ".sqlite", ".h5", ".pt"):
        raise OscineError(f"Features cannot be read from {path}. Save them as CSV or .npz.")
    return _of_table(read_table(path, ["path"], _ALIASES), known_columns)


def _of_table(table: Table, known_columns: Collection[str]) -> Embeddings:
    notes, values = [], []
    if "embedding" in table:
        for row, cell in enumerate(table.text("embedding")):
            values.append(_numbers(cell, f"{table.path}, line {table.lines[row]}"))
    else:
        names = [name for name in table.columns if name not in {*_NO_FEATURES, *known_columns}]
        prefixes = [match[1] if (match := _NUMBERED.fullmatch(name)) else name for name in names]
        commonest = max(set(prefixes), key=prefixes.count, default="")
        if prefixes.count(commonest) >= _FEWEST_IN_AN_EMBEDDING:
            names = [name for name, its in zip(names, prefixes, strict=True) if its == commonest]
        names = [name for name in names if re.match(r"[-+.,]*\d", table.text(name)[0])]
        if not names:
            raise OscineError(f"{table.path} has no column 'embedding', and no columns of numbers.")
        shown = names if len(names) <= 30 else [*names[:2], "...", names[-1]]
        notes.append(f"Your {len(names)} features are the columns {', '.join(shown)}.")
        values = list(np.column_stack([table.numbers(name) for name in names]))
    times = [table.numbers(name) for name in ("start", "end") if name in table]
    return _checked(table.path, values, table.text("path"), times)._replace(notes=notes)


def _of_arrays(source: Path, stored: dict[str, Any]) -> Embeddings:
    arrays = dict(zip(names_for(list(stored), _ALIASES), stored.values(), strict=True))
    if "embedding" not in arrays:
        raise OscineError(f"{source} holds {', '.join(stored)}. Save `path` and `embeddings`.")
    rows = arrays["embedding"]
    if not np.iterable(rows) or any(np.asarray(row).dtype.kind not in "fiub" for row in rows):
        raise OscineError(f"{source} must hold numbers, with a row for each sound.")
    paths = arrays["path"].astype(str).tolist() if "path" in arrays else None
    times = [arrays[name] for name in ("start", "end") if name in arrays]
    return _checked(source, list(map(_averaged, rows)), paths, times)


def _of_folder(folder: Path) -> Embeddings:
    files = sorted(path for path in folder.rglob("*") if not path.name.startswith("."))
    rows = [row for path in files for row in _rows_of_file(path)]
    if not rows:
        raise OscineError(
            f"{folder} holds no NAME{_BIRDNET} or NAME.npy. For BirdNET's or Perch's database, "
            "export a table first, as with BirdNET's --file_output."
        )
    paths, starts_s, ends_s, values = zip(*rows, strict=True)
    return _checked(folder, list(values), list(paths), [starts_s, ends_s])


def _rows_of_file(path: Path) -> Iterator[tuple[str, float, float, Singles]]:
    if path.suffix == ".npy":
        yield str(path.with_suffix("")), np.nan, np.nan, _averaged(_load(path)["embedding"])
    elif path.name.endswith(_BIRDNET):
        sound = str(path).removesuffix(_BIRDNET)
        for line in filter(str.strip, read_text(path, limit_bytes=MAX_TABLE_BYTES).splitlines()):
            numbers = _numbers(line, str(path))
            if "\t" in line:
                yield sound, float(numbers[0]), float(numbers[1]), numbers[2:]
            elif named := _WINDOW_IN_NAME.fullmatch(sound):
                yield named[1], float(named[2]), float(named[3]), numbers
            else:
                yield sound, np.nan, np.nan, numbers


def _checked(
    source: Path, rows: list[Any], paths: list[str] | None, times: list[Any]
) -> Embeddings:
    sizes = sorted({len(row) for row in rows})
    if len(sizes) != 1 or not sizes[0]:
        raise OscineError(
            f"{source} has rows of {' and '.join(map(str, sizes[:3])) or 'no'} features. "
            "Give the same ones, from one model, for every sound."
        )
    if any(len(each) != len(rows) for each in [*times, paths or rows]):
        raise OscineError(f"{source} must have one path, and any times, for each row of features.")
    values, windows_s = np.array(rows, np.float32), np.full((len(rows), 2), np.nan)
    if len(times) == 2:
        windows_s[:] = np.transpose(times)
    if not (is_finite := np.isfinite(values).all(axis=1)).all():
        which = paths[is_finite.argmin()] if paths else f"row {is_finite.argmin()}"
        raise OscineError(f"{source}: a feature of {which} is NaN or infinite. Make it again.")
    return Embeddings(source, values, paths, windows_s, [])


def _load(path: Path) -> dict[str, Any]:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"embedding": loaded}
        with loaded:
            arrays = dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise OscineError(
            f"{path} is damaged, or holds Python objects. Save plain arrays, with paths as text."
        ) from error
    return {"embedding": arrays.popitem()[1]} if len(arrays) == 1 else arrays


def _numbers(text: str, place: str) -> Singles:
    try:
        return np.array(re.sub(r"[][,;]", " ", text).split(), np.float32)
    except ValueError as error:
        raise OscineError(
            f"{place}: the features are not a whole list of numbers ({error}). Save them again, "
            "with a column for each or as .npz."
        ) from error


def _averaged(values: Any) -> Singles:
    array = np.atleast_1d(np.asarray(values, np.float32))
    return np.asarray(array.mean(axis=tuple(range(array.ndim - 1))))


def _listed(cell: Any) -> Any:
    """NumPy would print a long array with its middle left out."""
    return _averaged(cell).tolist() if isinstance(cell, np.ndarray) else cell
