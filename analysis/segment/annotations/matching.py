"""Which annotation, and which of its rows, are of which recording.

In a folder, a file is of the recording that it is named after. Among namesakes it is of the one
whose folders end most like its own. Where its rows name recordings, they decide. A recording with
no file of its own is looked for in the rows of the folder's tables. Paths in rows are matched by
their ends, since tables often come from another computer.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath

from analysis.corpus import Corpus
from analysis.segment.annotations.annotation import Annotation
from analysis.segment.annotations.reading import SUFFIXES, read_annotations
from analysis.segment.annotations.writing import annotation_stems, corrected_files, home_of
from analysis.segmented import ANNOTATIONS, is_segment_folder, is_segment_table
from oscine.audio import SOUND_SUFFIXES
from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.files.paths import folded
from oscine.tables import TABLE_SUFFIXES, MissingColumn

# What programs put between a recording's name and the suffix.
_PROGRAM_ENDING = re.compile(
    r"(\.table\.\d+(\.\D.*)?|\.birdnet\..*|\.band\.limited\..*"
    r"|\.selections|\.not|\.audacity|[._ -]labels)$"
)
Parts = tuple[str, ...]


def annotations_for(
    corpus: Corpus, source: PathLike, tier: str | None = None
) -> list[Annotation | OscineError]:
    """The annotation of each clip's file, from one file for all or from a folder of them."""
    if not all(clip.path for clip in corpus):
        raise OscineError(
            f"`annotations` are of files, and {corpus.source} holds samples. Give the recordings."
        )
    paths = [Path(str(clip.path)) for clip in corpus]
    recordings, read = _Recordings(paths), cache(partial(read_annotations, tier=tier))
    if is_segment_folder(source):
        found = _from_folder(recordings, Path(source, ANNOTATIONS), read)
    elif Path(source).is_dir():
        found = _from_folder(recordings, Path(source), read)
    else:
        found = _from_file(recordings, Path(source), read(Path(source)))
    return [found[path] for path in paths]


class _Recordings:
    def __init__(self, paths: Iterable[Path]) -> None:
        self.parts = {path: path.resolve().parts for path in paths}

    def rows_in(self, whole: Annotation) -> dict[Path, Annotation]:
        """The rows of each recording that a table names."""
        rows_of: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(whole.recordings):
            rows_of[name].append(row)
        names_of: dict[Parts, list[str]] = defaultdict(list)
        for name in whole.named:
            if owner := self._owner(name, Path(str(whole.file))):
                names_of[owner].append(name)
        for owner, names in names_of.items():
            if len(set(map(_typed, names))) > 1:
                raise OscineError(
                    f"{whole.file}: both '{names[0]}' and '{names[1]}' fit {Path(*owner)}. "
                    "Write paths from the table's own folder."
                )
        return {
            path: whole.select(sorted(row for name in names_of[parts] for row in rows_of[name]))
            for path, parts in self.parts.items()
            if parts in names_of
        }

    @cached_property
    def _by_ending(self) -> dict[tuple[bool, Parts], set[Parts]]:
        by_ending = defaultdict(set)
        for parts in self.parts.values():
            for ending in _endings(parts):
                by_ending[ending].add(parts)
        return by_ending

    def _owner(self, name: str, table: Path) -> Parts | None:
        endings = _endings(_typed(name).parts)
        # A row that names an existing file means that file, even if it is not in the corpus.
        if (beside := table.parent / _typed(name)).is_file():
            endings = [(True, beside.resolve().parts)]
        for ending in endings:
            if len(found := self._by_ending.get(ending, set())) > 1:
                raise OscineError(f"{table}: '{name}' fits several recordings. Add its folder.")
            if found:
                return next(iter(found))
        return None


def _endings(parts: Parts) -> list[tuple[bool, Parts]]:
    """The longest first: exactly, and then without letter case and the kind of sound file."""
    loose = (*map(folded, parts[:-1]), _bare("".join(parts[-1:])))
    return [
        (is_exact, each[start:])
        for start in range(len(parts))
        for is_exact, each in ((True, parts), (False, loose))
    ]


def _typed(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def _bare(name: str) -> str:
    path = PurePosixPath(folded(name))
    return path.stem if path.suffix in (*SOUND_SUFFIXES, ".cbin") else path.name


def _from_file(
    recordings: _Recordings, file: Path, whole: Annotation
) -> dict[Path, Annotation | OscineError]:
    if not whole.named and not is_segment_table(file):
        if len(set(recordings.parts.values())) > 1:
            raise OscineError(
                f"{file} does not say which recording each row is from. Add a 'path' column, "
                "or give the folder that holds one annotation file for each recording."
            )
        return dict.fromkeys(recordings.parts, whole)
    owned = recordings.rows_in(whole)
    if is_segment_table(file):  # A recording with no syllable has no row there.
        return {path: owned.get(path, whole.select([])) for path in recordings.parts}
    return {
        path: owned.get(path) or OscineError(f"{path} has no row in {file}.")
        for path in recordings.parts
    }


def _from_folder(
    recordings: _Recordings, folder: Path, read: Callable[[Path], Annotation]
) -> dict[Path, Annotation | OscineError]:
    files = sorted(file for file in folder.rglob("[!.]*") if file.suffix.lower() in SUFFIXES)
    files_of = _named_after(recordings, files, folder)
    corrected, unread = cache(corrected_files), list[str]()

    @cache
    def in_tables() -> dict[Path, list[Annotation]]:
        found = defaultdict(list)
        for file in (file for file in files if file.suffix.lower() in (".txt", *TABLE_SUFFIXES)):
            try:
                for path, rows in recordings.rows_in(read(file)).items():
                    found[path].append(rows)
            except MissingColumn:
                continue  # Not every table in a folder is an annotation.
            except OscineError as error:
                unread.append(f" A table that may list it was not read: {error}")
        return found

    def of_one(path: Path) -> Annotation:
        if not (own := files_of[path]) and len(listed := in_tables()[path]) == 1:
            return listed[0]
        if len(own) > 1 and (home := home_of(folder)):  # The three that `segment` wrote.
            own = [file for file in own if file.resolve() in corrected(home)] or own[-1:]
        if len(found := own or [Path(str(each.file)) for each in in_tables()[path]]) != 1:
            names = f": {', '.join(map(str, found))}. Give a folder with one" if found else ""
            raise OscineError(
                f"{path} needs one annotation file in {folder}, not {len(found)}{names}."
                + "".join(unread[:1]) * (not found)
            )
        if not (whole := read(own[0])).named:
            return whole
        own_names = [name for name in whole.named if _bare(_typed(name).name) == _bare(path.name)]
        if len(own_names) == 1:  # Its name and its folder have said which namesake is meant.
            return whole.select([row for row, n in enumerate(whole.recordings) if n in own_names])
        if rows := recordings.rows_in(whole).get(path):
            return rows
        raise OscineError(
            f"{own[0]} is named after {path}, but its rows are of {whole.named[0]}. Mend the names "
            "in it, or delete their column."
        )

    results: dict[Path, Annotation | OscineError] = {}
    for path in recordings.parts:
        try:
            results[path] = of_one(path)
        except OscineError as error:
            results[path] = error
    return results


def _named_after(
    recordings: _Recordings, files: list[Path], folder: Path
) -> dict[Path, list[Path]]:
    """`a.wav.not.mat`, `a.Table.1.selections.txt` and `a.txt` are all of `a.wav`."""
    by_folders: dict[tuple[str, Parts], list[Path]] = defaultdict(list)
    for path, parts in recordings.parts.items():
        for name in {folded(path.stem), folded(path.name)}:
            for start in range(len(parts)):
                by_folders[name, parts[start:-1]].append(path)
    fits: dict[Path, dict[int, list[Path]]] = {path: defaultdict(list) for path in recordings.parts}
    places = annotation_stems(list(recordings.parts))
    skipped = folder.name == ANNOTATIONS and is_segment_folder(folder.parent)  # a program's name
    for file in files:
        place = Path(*file.relative_to(folder).parts[skipped:-1])
        stem, folders = folded(file.stem), file.resolve().parts[:-1]
        name = stem if (stem, ()) in by_folders else _PROGRAM_ENDING.sub("", stem)
        for start in range(len(folders) + 1):
            if paths := by_folders.get((name, folders[start:])):
                if len(paths) > 1:  # As `a.wav` and `day2/a.wav`, if the folder mirrors theirs.
                    paths = [path for path in paths if places[path].parent == place] or paths
                if len({recordings.parts[path] for path in paths}) == 1:
                    for path in paths:
                        fits[path][len(folders) - start].append(file)
                break
    return {path: by_fit[max(by_fit)] if by_fit else [] for path, by_fit in fits.items()}
