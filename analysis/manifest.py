"""The tables that lie in a folder of sounds. One that is there is used, or refused.

Passing over a table of days would let one day's sounds into both training and test.

A table whose name starts with `manifest` describes the sounds of its folder, and each bird's
sub-folder may have its own. Without one, any table at the top of the folder that lists its files
with a `day`, `date` or `session` gives those columns.

The table is refused if it gives one file two days, or if it names files that are not there while
other sounds have no row. To work without it, move it out of the folder. Only `calls` cuts sounds at
a manifest's times. The other analyses just carry them along.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from oscine.audio import is_sound_file
from oscine.errors import OscineError
from oscine.files import visible_entries
from oscine.tables import TABLE_SUFFIXES, MissingColumn, Table, column_name, read_table

ALIASES = {"path": ["file", "filename", "file_name"], "individual": ["bird", "singer", "subject"]}
DATE_COLUMNS = ("day", "date", "recording_day", "recording_date")
DAY_COLUMNS = (*DATE_COLUMNS, "session")
_SPREADSHEETS = (*TABLE_SUFFIXES, ".numbers", ".gsheet")


def manifests_in(folder: Path, sounds: Sequence[Path]) -> Iterator[tuple[Table, list[Path]]]:
    """Each table that describes the folder's `sounds`, with the file of each of its rows.

    A table whose name starts with `manifest` must fit, also in a sub-folder. Where there is none,
    a table of any name that lists files with their days gives those days.
    """
    parents = {sound.parent for sound in sounds}
    inside = {each for parent in parents for each in (parent, *parent.parents)}
    for place in sorted(each for each in inside if each.is_relative_to(folder)):
        tables = [
            entry
            for entry in visible_entries(place)
            if entry.suffix.lower() in _SPREADSHEETS and not entry.name.startswith("~$")
        ]
        manifests = [each for each in tables if each.name.lower().startswith("manifest")]
        found = [read_table(each, ["path"], ALIASES) for each in manifests]
        for table in found or (_dated(tables, sounds) if place == folder else ()):
            paths = table.paths("path")
            _refuse_misfit(table, paths, [each for each in sounds if each.is_relative_to(place)])
            yield table, paths


def table_of_individuals(folder: Path) -> Path | None:
    """A table in the folder that names files and who made them, if there is one."""
    for path in visible_entries(folder) if folder.is_dir() else ():
        if path.suffix.lower() in TABLE_SUFFIXES and not path.name.startswith("~$"):
            with suppress(MissingColumn):
                return read_table(path, ["path", "individual"], ALIASES).path
    return None


def _dated(paths: Sequence[Path], sounds: Collection[Path]) -> Iterator[Table]:
    """A table that names none of the sounds, even without their folders, is about other things."""
    stems = {column_name(sound.stem) for sound in sounds}
    for path in (each for each in paths if each.suffix.lower() in TABLE_SUFFIXES):
        with suppress(MissingColumn):
            table = read_table(path, ["path", "day"], {**ALIASES, "day": DAY_COLUMNS})
            names = (cell.replace("\\", "/") for cell in table.text("path", allow_empty=True))
            if any(column_name(Path(name).stem) in stems for name in names):
                yield read_table(path, ["path"], ALIASES).only("path", *DAY_COLUMNS)


def _refuse_misfit(table: Table, paths: Sequence[Path], sounds: Sequence[Path]) -> None:
    """Rows may outlast their files, and files may lack rows. Both at once is a mismatch."""
    if not len(table):
        raise OscineError(f"{table.path} lists no files. Add its rows, or move it elsewhere.")
    listed, there = [path.resolve() for path in paths], {each.resolve(): each for each in sounds}
    unlisted = there.keys() - set(listed)
    lost = [row for row, path in enumerate(listed) if not (is_sound_file(path) and path.is_file())]
    if unlisted and (lost or len(unlisted) == len(there)):
        row = lost[0] if lost else 0
        example = there[min(unlisted)].relative_to(table.path.parent).as_posix()
        raise table.error(
            row,
            "path",
            f"'{table.text('path')[row]}' is no sound of this folder, and {len(unlisted)} of its "
            f"sounds have no row. Write paths from the table's own folder, as '{example}', or "
            "move the table elsewhere.",
        )
