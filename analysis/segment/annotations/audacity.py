"""Audacity's label tracks: two times and a label on a line, and perhaps frequencies on the next.

A track has no columns, so those follow the label in braces, as in `tet {"Individual": "red"}`.
They then move with the label, and a person can change them. `Channel` there counts from 1.
"""

import json
import re
from pathlib import Path

from analysis.segment.annotations.annotation import (
    HIGH_HZ,
    LOW_HZ,
    Annotation,
    from_fields,
    hertz_text,
    seconds_text,
)
from oscine.audio import SoundInfo
from oscine.tables import Table, read_table

_NUMBER = r'"?[-+]?[\d.,]+([eE][-+]?\d+)?"?'
_TWO_TIMES = re.compile(rf"\s*(\Z|{_NUMBER}[\t;, ]+{_NUMBER}(?![^\s;,]))")
_WITH_FIELDS = re.compile(r'(.*?) ?(\{".*)')
_AWKWARD_LABEL = re.compile(r"""\A["']|\{"|[\t\r\n]""")
_FREQUENCY_ROW, _LABEL = "\\", "label"


def is_label_track(text: str) -> bool:
    """A track has no header. That of a recording with no labels is empty."""
    return _TWO_TIMES.match(text) is not None


def read_label_track(file: Path) -> Annotation:
    table = read_table(file, headerless=["onset_s", "offset_s", _LABEL])
    firsts, seconds, thirds = (table.text(name, allow_empty=True) for name in table.columns)
    rows: list[int] = []
    fields: list[dict[str, str]] = []
    for row, first in enumerate(firsts):
        if first != _FREQUENCY_ROW:
            rows.append(row)
            fields.append(_fields(table, row, thirds[row]))
        elif fields:  # Audacity writes -1 for a frequency that is not set.
            pairs = zip((LOW_HZ, HIGH_HZ), (seconds[row], thirds[row]), strict=True)
            fields[-1] |= {name: hz.replace(",", ".") for name, hz in pairs if hz[:1] != "-"}
    labels, timed = [row.pop(_LABEL) for row in fields], table.select(rows)
    times_s = list(zip(timed.numbers("onset_s"), timed.numbers("offset_s"), strict=True))
    return from_fields(file, times_s, labels, fields)


def audacity_text(marks: Annotation, info: SoundInfo) -> str:
    lines = []
    rows = zip(marks.intervals_s, marks.written_labels, marks.rows_as_fields(), strict=True)
    for times_s, label, fields in rows:
        has_band = all(re.fullmatch(r"[\d.]+", fields.get(name, "")) for name in (LOW_HZ, HIGH_HZ))
        band = [hertz_text(fields.pop(name)) for name in (LOW_HZ, HIGH_HZ)] if has_band else []
        if _AWKWARD_LABEL.search(label):
            label, fields = "", {_LABEL: label, **fields}
        text = f"{label} {json.dumps(fields, ensure_ascii=False)}".strip() if fields else label
        lines += [[*map(seconds_text, times_s), text], *([[_FREQUENCY_ROW, *band]] if band else [])]
    return "".join("\t".join(line) + "\n" for line in lines)


def _fields(table: Table, row: int, text: str) -> dict[str, str]:
    if "\n" in text:
        raise table.error(
            row, _LABEL, "a double quote joins several lines. Put tabs between cells."
        )
    if not (parts := _WITH_FIELDS.fullmatch(text)):
        return {_LABEL: text}
    try:
        typed = json.loads(parts[2])
    except (ValueError, RecursionError) as error:
        problem = """the braces should read like {"Individual": "red", "Call Type": "tet"}."""
        raise table.error(row, _LABEL, problem) from error
    fields = {name: str(value).strip() for name, value in typed.items()}
    return {**fields, _LABEL: parts[1] or fields.get(_LABEL, "")}
