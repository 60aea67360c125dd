"""Tables with a row for each syllable: Raven's, BirdNET's, warbleR's, and any CSV or workbook.

Raven and warbleR count channels from 1, and other tables from 0. A selection that Raven shows in
several views counts once. The label is the first of `_LABELS` that holds anything. Every other
column is kept, but for those that only place the selection. warbleR's frequencies become Hz.
"""

from pathlib import Path

import numpy as np

from analysis.clip_table import channels_in
from analysis.segment.annotations.annotation import (
    CHANNEL,
    HIGH_HZ,
    LOW_HZ,
    Annotation,
    checked,
    hertz_text,
    seconds_text,
)
from analysis.segment.editing import Floats
from analysis.segmented import MARGIN_COLUMNS, is_segment_table
from oscine.audio import SoundInfo
from oscine.errors import OscineError
from oscine.tables import Table, read_table
from oscine.tables.writing import ESCAPED_FORMULA, quoted

_SAME_FILE_S = 0.01  # Raven rounds its times
_TIMES = {
    "onset_s": [
        "begin_time_s",
        "onset",
        "onsets",
        "start",
        "start_s",
        "start_seconds",
        "start_time_s",
    ],
    "offset_s": [
        "end_time_s",
        "offset",
        "offsets",
        "end",
        "end_s",
        "stop",
        "stop_s",
        "stop_seconds",
    ],
}
_PATHS = (
    "path", "notated_path", "begin_path", "begin_file", "sound_files", "sound_file", "file",
    "filename", "file_name", "filepath", "file_path", "audio_file", "audio_path",
)  # fmt: skip
_PLAIN_LABELS = ("label", "labels", "annotation")
_LABELS = (*_PLAIN_LABELS, "syllable", "common_name", "species", "name", "type")
_PLACING = {"selection", "selec", "view", "channel", "file_offset_s", "end_file", "end_path"}
_FREQUENCIES = {
    "low_freq_hz": (LOW_HZ, 1),
    "high_freq_hz": (HIGH_HZ, 1),
    "bottom_freq": (LOW_HZ, 1000),
    "top_freq": (HIGH_HZ, 1000),
}


def read_selections(file: Path) -> Annotation:
    table = read_table(file, required=list(_TIMES), aliases=_TIMES)
    if is_segment_table(file):  # Its paths are those of the cut sounds.
        table = table.only(
            *(n for n in table.columns if n not in ("path", "bout", *MARGIN_COLUMNS))
        )
    path = next((name for name in (*_PATHS, "recording") if name in table), None)
    table = _each_selection_once(table, path)
    recordings = table.text(path) if path else []
    texts = {name: table.text(name, allow_empty=True) for name in table.columns}
    label = next((name for name in _LABELS if any(texts.get(name, ()))), None)
    used = {*_TIMES, *_PATHS, *_PLACING, path} | (set(_PLAIN_LABELS) & {label})
    used |= {name for name in _PLAIN_LABELS if not any(texts.get(name, ()))}
    columns = {}
    for name in (name for name in texts if name not in used):
        if name in _FREQUENCIES:
            title, unit_hz = _FREQUENCIES[name]
            columns[title] = _in_hertz(table, name, unit_hz)
        else:
            columns[table.typed_names.get(name, name)] = texts[name]
    labels = texts[label] if label else [""] * len(table)
    times_s = _times_s(table, recordings)
    return checked(Annotation(times_s, labels, recordings, channels_in(table), columns, file))


def raven_text(marks: Annotation, info: SoundInfo) -> str:
    """A selection table. A syllable with no frequencies of its own gets the whole height."""
    count, own = len(marks.labels), dict(marks.columns)
    whole_hz = {LOW_HZ: "0", HIGH_HZ: f"{info.rate / 2:.10g}"}
    columns = {
        "Selection": list(map(str, range(1, count + 1))),
        "View": ["Spectrogram 1"] * count,
        CHANNEL: [str((channel or 0) + 1) for channel in marks.channels],
        "Begin Time (s)": list(map(seconds_text, marks.intervals_s[:, 0])),
        "End Time (s)": list(map(seconds_text, marks.intervals_s[:, 1])),
        **{
            n: [hertz_text(cell or hz) for cell in own.pop(n, [""] * count)]
            for n, hz in whole_hz.items()
        },
        "Label" if "annotation" in map(str.lower, own) else "Annotation": marks.written_labels,
        **own,
    }
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join("\t".join(map(_cell, row)) + "\n" for row in rows)


def _cell(text: str) -> str:
    """Raven takes a line as it stands, but its tables are opened in spreadsheets too."""
    text = " ".join(text.replace("\t", " ").splitlines())
    if len(text) > 1 and ESCAPED_FORMULA.match(f"'{text}"):
        return f"'{text}"
    return quoted(text) if text.startswith('"') else text


def _in_hertz(table: Table, column: str, unit_hz: int) -> list[str]:
    known = [row for row, cell in enumerate(table.cells[column]) if cell not in ("", "NA")]
    hertz = dict(zip(known, unit_hz * table.select(known).numbers(column), strict=True))
    return [f"{hertz[row]:.12g}" if row in hertz else "" for row in range(len(table))]


def _each_selection_once(table: Table, path: str | None) -> Table:
    """Each view has its own measurements. Tables that were joined use a number more than once."""
    if "selection" not in table or "view" not in table:
        return table
    names = [name for name in ("selection", "channel", path, *_TIMES) if name and name in table]
    first_row: dict[tuple[str, ...], int] = {}
    merged = table.select(range(len(table)))
    for row, key in enumerate(zip(*(table.cells[name] for name in names), strict=True)):
        if (first := first_row.setdefault(key, row)) != row:
            for cells in merged.cells.values():
                cells[first] = cells[first] or cells[row]
    return merged.select(list(first_row.values()))


def _times_s(table: Table, recordings: list[str]) -> Floats:
    """Raven's own times run on through a sequence of files."""
    onsets_s, offsets_s = table.numbers("onset_s"), table.numbers("offset_s")
    if "file_offset_s" in table:
        in_file_s = table.numbers("file_offset_s")
        if not recordings and len(table) and np.ptp(onsets_s - in_file_s) > _SAME_FILE_S:
            raise OscineError(
                f"{table.path} spans several recordings but does not name them. "
                "Add Raven's measurement 'Begin File', and save it again."
            )
        return np.column_stack([in_file_s, in_file_s + offsets_s - onsets_s])
    in_time = np.array(recordings)[np.argsort(onsets_s)] if recordings else np.array([])
    files = len(set(recordings))
    if "view" in table and files > 1 and (in_time[1:] != in_time[:-1]).sum() == files - 1:
        raise OscineError(
            f"{table.path} spans several recordings, and its times may run on from one to the "
            "next. Add Raven's measurement 'File Offset', and save it again."
        )
    return np.column_stack([onsets_s, offsets_s])
