"""Knowing the folder that `segment` wrote, and the sounds in it wherever they are named."""

import json
import os
from pathlib import Path
from typing import Any

from analysis.clip import Clip
from oscine.errors import OscineError
from oscine.files import PathLike, read_text
from oscine.tables import Table

KINDS = ("syllables", "bouts", "clips")
RECORD = "segments.json"
ANNOTATIONS = "annotations"
MARGIN_COLUMNS = ("margin_before_s", "margin_after_s")
VERSION = 1
VERSION_WITH_MARGINS = 2  # A reader of version 1 would take the margins for part of the syllable.


class Segmented:
    """What `segment` found, in memory. Every analysis takes it as it takes the saved folder."""

    def corpus(self, kind: str) -> Any:
        """The `Corpus` of one of `KINDS`."""
        raise NotImplementedError


def is_segmented(source: object) -> bool:
    """Whether `source` holds all three `KINDS`, in memory or as a folder."""
    is_path = isinstance(source, str | os.PathLike)
    return isinstance(source, Segmented) or (is_path and is_segment_folder(str(source)))


def is_segment_folder(path: PathLike) -> bool:
    return Path(path, RECORD).is_file()


def check_version(folder: Path) -> None:
    text = read_text(folder / RECORD, limit_bytes=10**9)
    try:
        version = json.loads(text)["version"]
    except (ValueError, KeyError, TypeError) as error:
        raise OscineError(f"{folder / RECORD} is damaged. Segment again.") from error
    if version not in (VERSION, VERSION_WITH_MARGINS):
        raise OscineError(
            f"{folder} has format version {version}, and this Oscine reads up to "
            f"{VERSION_WITH_MARGINS}. "
            "Segment again."
        )


def is_segment_table(path: Path) -> bool:
    return path.stem in KINDS and is_segment_folder(path.parent)


def pieces_in(table: Table, paths: list[Path]) -> list[Clip]:
    """The sounds of one of its tables. A syllable with margins is a stretch of its file."""
    if MARGIN_COLUMNS[0] not in table:
        return list(map(Clip, paths))
    starts_s = table.numbers(MARGIN_COLUMNS[0])
    stops_s = starts_s + table.numbers("offset_s") - table.numbers("onset_s")
    rows = zip(paths, starts_s.tolist(), stops_s.tolist(), strict=True)
    return [Clip(*row, is_final=True) for row in rows]


def table_of_pieces(folder: Path) -> Path | None:
    """The table that lists a folder's sounds, if `segment` filled the folder."""
    folder = folder.resolve()
    for of_kind in (folder, folder.parent):  # There may be a folder for each individual.
        if of_kind.name in KINDS and is_segment_folder(of_kind.parent):
            return of_kind.with_suffix(".csv")
    return None
