"""What every analysis takes: clips, each with its individual and the user's other columns."""

import html
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.clip import Clip
from analysis.clip_table import clips_in, with_kept_margins, with_margins
from analysis.manifest import ALIASES, DAY_COLUMNS, manifests_in, table_of_individuals
from analysis.segmented import (
    KINDS,
    MARGIN_COLUMNS,
    Segmented,
    check_version,
    is_segment_folder,
    is_segment_table,
    pieces_in,
    table_of_pieces,
)
from oscine.audio import find_sounds, is_sound_file
from oscine.errors import MissingFile, OscineError, did_you_mean
from oscine.files import PathLike, readable
from oscine.tables import Table, column_name, read_table
from oscine.tables.in_memory import cell_text, table_from

if TYPE_CHECKING:
    import pandas as pd

Sounds: TypeAlias = "PathLike | Clip | Corpus | Segmented | pd.DataFrame | Iterable[Sounds]"

# `segment` writes each file's name as `recording`, and keeps the user's own column as the first.
RECORDING_COLUMNS = ("source_recording", "recording")
GROUP_COLUMNS = (*DAY_COLUMNS, "group", "subfolder", *RECORDING_COLUMNS)
_ROWS_SHOWN = 8


class Corpus:
    """Clips, with a table of what is known about each. `read_corpus` and `from_arrays` make one.

    A number as index gives a `Clip`. A slice, a list of rows or a mask gives a smaller corpus.

    Attributes
    ----------
    clips : list of Clip
    names : list of str
        Each clip's path as typed in a table or relative to a folder. A stretch has `@` and its
        onset in seconds after that.
    columns : dict of str to list of str
        `individual`, if known, and any further columns, as text. A missing value is empty.
    source : Path
        What messages call the corpus.
    listed_in : list of Path
        The folders and tables that were read.

    Examples
    --------
    >>> import numpy as np
    >>> corpus = Corpus.from_arrays(np.zeros((3, 800)), 8000, individual=["a", "a", "b"], day=1)
    >>> corpus
    <Corpus of 3 clips by 2 individuals; columns: individual, day>
    >>> corpus[0].duration_s
    0.1
    >>> corpus.where(individual="a").names
    ['clip 0', 'clip 1']
    """

    def __init__(
        self,
        source: Path,
        clips: Sequence[Clip | Path],
        names: list[str],
        columns: dict[str, list[str]],
        listed_in: Sequence[Path] = (),
    ) -> None:
        self.source, self.names, self.columns = source, names, columns
        self.clips = [clip if isinstance(clip, Clip) else Clip(clip) for clip in clips]
        self.listed_in = list(listed_in)

    @classmethod
    def from_arrays(cls, arrays: Iterable[ArrayLike], rate: ArrayLike, **columns: Any) -> "Corpus":
        """A corpus of samples in memory.

        Parameters
        ----------
        arrays : sequence of arrays, each of shape (n,)
            One channel each, with full scale at 1. They may differ in length.
        rate : int or sequence of int
            Samples a second, of all or of each.
        **columns
            Such as `individual` and `day`: a value for each clip, or one for all.
        """
        sounds = list(arrays)
        names = [f"clip {row}" for row in range(len(sounds))]
        rates = _for_each("rate", rate, len(sounds))
        clips = list(map(Clip.from_samples, sounds, rates, names))
        return cls(Path("the list of arrays"), clips, names, {}).with_columns(**columns)

    def __len__(self) -> int:
        return len(self.clips)

    def __iter__(self) -> Iterator[Clip]:
        return iter(self.clips)

    @overload
    def __getitem__(self, rows: int) -> Clip: ...
    @overload
    def __getitem__(self, rows: slice | Sequence[int] | NDArray[Any]) -> "Corpus": ...
    def __getitem__(self, rows: Any) -> "Clip | Corpus":
        if isinstance(rows, int | np.integer):
            return self.clips[rows]
        if isinstance(rows, str):
            raise TypeError(f"A corpus is indexed by rows. For a column, use .column({rows!r}).")
        chosen = np.arange(len(self))[rows].tolist()
        columns = {name: [cells[row] for row in chosen] for name, cells in self.columns.items()}
        clips, names = [self.clips[row] for row in chosen], [self.names[row] for row in chosen]
        return Corpus(self.source, clips, names, columns, self.listed_in)

    def __repr__(self) -> str:
        count = len(set(self.columns.get("individual", ())) - {""})
        who = f" by {count} individual{'s' * (count != 1)}" if count else ""
        columns = ", ".join(self.columns) or "none"
        return f"<Corpus of {len(self)} clip{'s' * (len(self) != 1)}{who}; columns: {columns}>"

    def _repr_html_(self) -> str:
        table = self[:_ROWS_SHOWN].to_dataframe().to_html()
        more = f"<p>And {len(self) - _ROWS_SHOWN} more.</p>" * (len(self) > _ROWS_SHOWN)
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{table}{more}"

    @property
    def inputs(self) -> list[Path]:
        """Every folder and file behind it: what a result names, and must not replace."""
        return list(dict.fromkeys(filter(None, [*self.listed_in, *(c.path for c in self.clips)])))

    @property
    def file_names(self) -> list[str]:
        """`names`, without the onsets of stretches."""
        pairs = zip(self.clips, self.names, strict=True)
        return [name.rpartition("@")[0] if clip.is_stretch else name for clip, name in pairs]

    @property
    def individuals(self) -> list[str]:
        """Who made each sound."""
        if "individual" not in self.columns:
            if isinstance(self.source, Path) and (table := table_of_individuals(self.source)):
                raise OscineError(
                    f"{self.source} has no sub-folder for each individual, but {table.name} in it "
                    f"says who made each sound. Give {table} in place of the folder."
                )
            raise OscineError(
                f"{self.source} does not say who made each sound. Give a folder with one "
                "sub-folder for each individual, or a table with 'path' and 'individual'."
            )
        return self.column("individual")

    def column(self, name: str, *, allow_empty: bool = False) -> list[str]:
        """One column, as text. Unless `allow_empty`, every clip must have a value."""
        values = self.columns.get(column_name(name))
        if values is None:
            raise OscineError(
                f"{self.source} has no column '{name}'.{did_you_mean(name, self.columns)} "
                f"It has: {', '.join(self.columns) or 'none'}."
            )
        if not allow_empty and "" in values:
            raise OscineError(f"{self.source}: {self.names[values.index('')]} has no {name}.")
        return values

    def where(self, **wanted: Any) -> "Corpus":
        """The clips that have this value, or one of these values, in each named column."""
        keep = np.ones(len(self), bool)
        for name, values in wanted.items():
            cells = self.column(name, allow_empty=True)
            texts = list(map(cell_text, values if _is_many(values) else [values]))
            for text in sorted(set(texts) - set(cells)):
                raise OscineError(f"No clip has {name} '{text}'.{did_you_mean(text, set(cells))}")
            keep &= np.isin(cells, texts)
        return self[keep]

    def with_columns(self, **columns: Any) -> "Corpus":
        """The same clips, with columns added or replaced: a value for each clip, or one for all."""
        full = {name: _for_each(name, values, len(self)) for name, values in columns.items()}
        added = _columns_of(table_from(full.items(), self.source, ALIASES))
        return Corpus(self.source, self.clips, self.names, self.columns | added, self.listed_in)

    def with_margins(self, kept: bool = True) -> "Corpus":
        """Where a file holds one stretch and at most 0.5 s besides, the whole file instead.

        With `kept`, syllables also get the margins that `segment` kept for them.
        """
        clips, columns = self.clips, dict(self.columns)
        if kept and set(MARGIN_COLUMNS) <= set(columns):
            table = table_from([(name, columns.pop(name)) for name in MARGIN_COLUMNS], self.source)
            sides_s = [table.numbers(name, allow_empty=True) for name in MARGIN_COLUMNS]
            clips = with_kept_margins(clips, np.column_stack(sides_s))
        clips = with_margins(clips)
        rows = zip(clips, self.names, self.file_names, strict=True)
        names = [name if clip.is_stretch else file_name for clip, name, file_name in rows]
        return Corpus(self.source, clips, names, columns, self.listed_in)

    def stretches(
        self, intervals_s: Sequence[ArrayLike], **columns: Iterable[Iterable[Any]]
    ) -> "Corpus":
        """A corpus of stretches of these clips. Nothing is decoded or written.

        Each keeps its clip's columns, and gains `recording`, `onset_s` and `offset_s`.

        Parameters
        ----------
        intervals_s : sequence of arrays, each of shape (n, 2)
            For each clip, onsets and offsets in seconds from its start.
        **columns
            Such as `label`: for each clip, a value for each of its stretches.
        """
        spans_s = [np.asarray(each, float).reshape(-1, 2) for each in intervals_s]
        pieces = [clip.stretches(each) for clip, each in zip(self, spans_s, strict=True)]
        rows = np.repeat(np.arange(len(self)), list(map(len, pieces)))
        made, starts_s = self[rows], np.array([clip.onset_s for clip in self])[rows, None]
        times_s = (np.concatenate([np.empty((0, 2)), *spans_s]) + starts_s).round(6).T.tolist()
        recordings, own = made.file_names, made.columns
        if "recording" in own:  # Files of one recording must still stay in one fold.
            own.setdefault(RECORDING_COLUMNS[0], own["recording"])
        own.pop("label", None)  # That of the whole clip would pass for each stretch's own.
        own["recording"] = recordings
        own["onset_s"], own["offset_s"] = (list(map(repr, each)) for each in times_s)
        made.clips = [piece for each in pieces for piece in each]
        made.names = list(map("{}@{:.10g}".format, recordings, times_s[0]))
        flat = {name: [cell for each in cells for cell in each] for name, cells in columns.items()}
        return made.with_columns(**flat)

    def to_dataframe(self) -> "pd.DataFrame":
        """A row for each clip, with its `path` and columns. `read_corpus` takes it back."""
        import pandas as pd

        pairs = zip(self.clips, self.names, strict=True)
        paths = [str(clip.path or name) for clip, name in pairs]
        frame = pd.DataFrame({"path": paths, **self.columns})
        for name in {"onset_s", "offset_s"} & set(self.columns):
            cells = [cell.replace(",", ".") for cell in self.columns[name]]
            frame[name] = pd.to_numeric(cells, errors="coerce")
        if any(clip.is_stretch for clip in self):
            frame["onset_s"] = [clip.onset_s for clip in self]
            frame["offset_s"] = [clip.offset_s or clip.onset_s + clip.duration_s for clip in self]
        if any(clip.channel is not None for clip in self) and "channel" not in frame:
            frame["channel"] = pd.array([clip.channel for clip in self], "Int64")
        return frame


def read_corpus(source: Sounds, *, kind: str = "syllables", channel: int = 0) -> Corpus:
    """List the clips of a folder, a table or sound files, without decoding them.

    Parameters
    ----------
    source : str, Path, DataFrame, Clip, Corpus, Segments, or a list of these
        In a folder, the first level of sub-folders gives `individual` and a second gives
        `subfolder`, and a `manifest.csv` or `manifest.xlsx` adds its columns. A table or DataFrame
        has `path`, and may have `onset_s` with `offset_s`, `channel`, `individual` and any other
        columns. Paths start at the table's folder, or for a DataFrame at the working folder.
    kind : {"syllables", "bouts", "clips"}
        Which sounds to take from `Segments`, or from the folder that they were saved to.
    channel : int
        The channel, counted from 0, of the clips that have none of their own.

    Returns
    -------
    Corpus

    Examples
    --------
    >>> import pandas as pd
    >>> corpus = read_corpus(pd.DataFrame({"File": ["a.wav", "b.wav"], "Bird": ["007", "red"]}))
    >>> corpus.names, corpus.individuals
    (['a.wav', 'b.wav'], ['007', 'red'])
    """
    if kind not in KINDS:
        raise OscineError(f"The kind of sound is one of {', '.join(KINDS)}, not '{kind}'.")
    corpus = _read(source, kind)
    if not corpus:
        raise OscineError(f"{corpus.source} holds no sound files.")
    if not channel:
        return corpus
    clips = [replace(c, channel=channel) if c.channel is None and c.path else c for c in corpus]
    return Corpus(corpus.source, clips, corpus.names, corpus.columns, corpus.listed_in)


def inputs_named(source: Sounds) -> list[Path]:
    """`source` if it is a path. What is in memory has no name of its own."""
    return [Path(source)] if isinstance(source, str | os.PathLike) else []


def _read(source: Any, kind: str) -> Corpus:
    return source if isinstance(source, Corpus) else _with_recordings(_list(source, kind))


def _list(source: Any, kind: str) -> Corpus:
    if isinstance(source, Corpus):
        return source
    if isinstance(source, Segmented):
        return _not_empty(source.corpus(kind), kind)
    if isinstance(source, Clip):
        return Corpus(source.path or Path(source.name), [source], [source.name], {})
    if isinstance(source, str | os.PathLike):
        return _list_path(Path(source), kind)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        table = table_from(source.items(), Path("the DataFrame"), ALIASES)
        corpus = _listed_in(table, table.paths("path"))
        return Corpus(corpus.source, corpus.clips, corpus.names, corpus.columns)
    if not _is_many(source) or isinstance(source, Mapping):
        raise OscineError(
            f"Cannot take sounds from a {type(source).__name__}. Give a folder, a table or sound "
            "files, or for samples use Corpus.from_arrays(arrays, rate)."
        )
    parts = [_list(each, kind) for each in source]
    if not parts:
        raise OscineError("Name at least one sound file, folder or table of sounds.")
    return parts[0] if len(parts) == 1 else _joined(parts)


def _list_path(path: Path, kind: str) -> Corpus:
    if not path.exists():
        raise MissingFile(f"There is no file or folder {path}.")
    if is_segment_folder(path):
        check_version(path)
        return _not_empty(_read_table(path / f"{kind}.csv"), kind)
    if is_sound_file(path) and not path.is_dir():
        return Corpus(path, [path], [readable(path.name)], {})
    if not (corpus := _read_folder(path) if path.is_dir() else _read_table(path)):
        raise OscineError(f"{path} holds no sound files.")
    return corpus


def _not_empty(pieces: Corpus, kind: str) -> Corpus:
    if not pieces:
        advice = " Segment again with a shorter `clip_s`." if kind == "clips" else ""
        raise OscineError(f"{pieces.source} lists no {kind}.{advice}")
    return pieces


def _read_folder(folder: Path) -> Corpus:
    """Its files are taken whole, whatever times its manifest gives."""
    paths = find_sounds(folder)
    names = [Path(readable(str(path.relative_to(folder)))) for path in paths]
    levels = {
        "individual": ["/".join(name.parent.parts[:1]) for name in names],
        "subfolder": ["/".join(name.parent.parts[1:]) for name in names],
    }
    columns = {level: values for level, values in levels.items() if any(values)}
    corpus = Corpus(folder, paths, [name.as_posix() for name in names], columns, [folder])
    if table := table_of_pieces(folder):
        pieces = _read_table(table)
        for row, listed in _take_columns(corpus, pieces, pieces.columns, range(len(corpus))):
            if (piece := pieces[listed]).is_stretch:  # Its file has margins.
                corpus.clips[row] = replace(piece, source=paths[row])
                corpus.names[row] += f"@{piece.onset_s:.10g}"
    elif manifests := [_listed_in(*each, whole=True) for each in manifests_in(folder, paths)]:
        manifest = manifests[0] if len(manifests) == 1 else _joined(manifests)
        rows = _one_row_a_file(manifest)
        for row, listed in _take_columns(corpus, rows, rows.columns, range(len(corpus))):
            corpus.clips[row] = replace(corpus[row], channel=rows[listed].channel)
        corpus.listed_in = [folder, *manifest.listed_in]
    return corpus


def _one_row_a_file(manifest: Corpus) -> Corpus:
    """Rows of one file fill each other's gaps, and must agree on its groups."""
    merged, first_row = manifest[:], dict[Path, int]()
    for row, clip in enumerate(manifest):
        first = first_row.setdefault(Path(str(clip.path)).resolve(), row)
        for name, cells in merged.columns.items() if first != row else ():
            both = {cells[first], cells[row]} - {""}
            if len(both) > 1 and name in ("individual", "channel", *GROUP_COLUMNS):
                raise OscineError(
                    f"{manifest.source} gives {manifest.names[row]} the {name} '{cells[first]}' "
                    f"and also '{cells[row]}'. Keep one, or give the table itself as the input."
                )
            cells[first] = cells[row] or cells[first]
        if clip.channel is not None:
            merged.clips[first] = clip
    return merged[list(first_row.values())]


def _read_table(path: Path) -> Corpus:
    table = read_table(path, required=["path"], aliases=ALIASES)
    paths = table.paths("path")
    if is_segment_table(path):  # Its times and channels are those of the recordings.
        return _corpus_of(table, pieces_in(table, paths))
    return _listed_in(table, paths)


def _listed_in(table: Table, paths: list[Path], whole: bool = False) -> Corpus:
    return _corpus_of(table, clips_in(table, paths, whole=whole))


def _corpus_of(table: Table, clips: list[Clip]) -> Corpus:
    names = [
        f"{name}@{clip.onset_s:.10g}" if clip.is_stretch else name
        for name, clip in zip(table.text("path"), clips, strict=True)
    ]
    return Corpus(table.path, clips, names, _columns_of(table), [table.path])


def _columns_of(table: Table) -> dict[str, list[str]]:
    return {
        name: (table.names if name == "individual" else table.labels)(name, allow_empty=True)
        for name in table.columns
        if name != "path"
    }


def _joined(parts: list[Corpus]) -> Corpus:
    """Names are whole paths here, since two folders may hold the same names."""
    clips = [clip for part in parts for clip in part]
    names = [clip.name if clip.path else f"clip {row}" for row, clip in enumerate(clips)]
    columns = {
        name: [cell for part in parts for cell in part.columns.get(name, [""] * len(part))]
        for name in dict.fromkeys(name for part in parts for name in part.columns)
    }
    source = Path(f"{parts[0].source} (with {len(parts) - 1} more)")
    listed_in = [path for part in parts for path in part.listed_in]
    # As one table, so that a day or a bird is spelt one way throughout.
    table = table_from(columns.items(), source)
    return Corpus(source, clips, names, _columns_of(table), listed_in)


def _with_recordings(corpus: Corpus) -> Corpus:
    """Pieces that `segment` cut keep their groups, or each would pass for a recording."""
    recordings = corpus.columns.get("recording", [""] * len(corpus))
    rows_in: dict[Path, list[int]] = {}
    for row, (clip, recording) in enumerate(zip(corpus, recordings, strict=True)):
        if clip.path and not recording:
            rows_in.setdefault(clip.path.parent, []).append(row)
    rows_of: dict[Path, list[int]] = {}
    for folder, rows in rows_in.items():
        if table := table_of_pieces(folder):
            rows_of.setdefault(table, []).extend(rows)
    if rows_of:
        corpus = corpus[:]
    own = {name for name, cells in corpus.columns.items() if "" not in cells}
    for table, rows in rows_of.items():
        pieces = _read_table(table)
        wanted = {"individual", *GROUP_COLUMNS} - own
        _take_columns(corpus, pieces, [name for name in pieces.columns if name in wanted], rows)
    return corpus


def _take_columns(
    corpus: Corpus, table: Corpus, names: Iterable[str], rows: Iterable[int]
) -> list[tuple[int, int]]:
    """Copy columns to those `rows` that the table lists. Gives each with its row in the table."""
    row_of = {clip.path.resolve(): row for row, clip in enumerate(table) if clip.path}
    paths = ((row, corpus[row].path) for row in rows)
    found = ((row, row_of.get(path.resolve())) for row, path in paths if path)
    pairs = [(row, listed) for row, listed in found if listed is not None]
    for name in names:
        cells = corpus.columns.setdefault(name, [""] * len(corpus))
        for row, listed in pairs:
            cells[row] = table.columns[name][listed] or cells[row]
    corpus.listed_in.append(table.source)
    return pairs


def _is_many(values: Any) -> bool:
    return np.iterable(values) and not isinstance(values, str | bytes)


def _for_each(name: str, values: Any, count: int) -> list[Any]:
    each = list(values) if _is_many(values) else [values] * count
    if len(each) != count:
        raise OscineError(f"Give one {name} for each of the {count} clips, not {len(each)}.")
    return each
