"""The annotations of a segment folder: a file for each recording in each program's format.

They lie as the recordings do, under `annotations/raven`, `audacity` and `praat`, with times from
the start of the sound file. A recording with no syllable has its files too, and a syllable with no
label is written as `(unlabelled)`.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from analysis.segment.annotations.annotation import Annotation
from analysis.segment.annotations.audacity import audacity_text
from analysis.segment.annotations.praat import praat_text
from analysis.segment.annotations.selections import raven_text
from analysis.segmented import ANNOTATIONS, RECORD, is_segment_folder
from oscine.audio import SoundInfo
from oscine.files.ownership import list_name, read_written, walk
from oscine.files.paths import folded

FORMATS = {
    "raven": (".Table.1.selections.txt", raven_text),
    "audacity": (".txt", audacity_text),
    "praat": (".TextGrid", praat_text),
}


def annotation_stems(paths: Sequence[Path]) -> dict[Path, Path]:
    """Each file's place below the folder of them all. `a.wav` beside `a.flac` keeps its suffix."""
    parts = {path: path.resolve().parts for path in paths}
    levels = zip(*(each[:-1] for each in parts.values()), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    below = {path: Path(*each[max(shared, 1) : -1], path.name) for path, each in parts.items()}
    uses = Counter(folded(str(name.with_suffix(""))) for name in set(below.values()))
    return {
        path: name if uses[folded(str(name.with_suffix("")))] > 1 else name.with_suffix("")
        for path, name in below.items()
    }


def annotation_file(program: str, stem: Path) -> str:
    return f"{ANNOTATIONS}/{program}/{stem.as_posix()}{FORMATS[program][0]}"


def write_annotations(folder: Path, stem: Path, marks: Annotation, info: SoundInfo) -> None:
    for program, (_, text_of) in FORMATS.items():
        (file := folder / annotation_file(program, stem)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text_of(marks, info), encoding="utf-8", errors="replace")


def home_of(place: Path) -> Path | None:
    """The segment folder, if `place` is its folder of annotations or lies in that."""
    folders = (place.resolve(), *place.resolve().parents)
    ours = (each for each in folders if each.name == ANNOTATIONS and is_segment_folder(each.parent))
    return next((each.parent for each in ours), None)


def corrected_files(out: Path) -> set[Path]:
    """The annotations in a segment folder that a person has changed or added."""
    if not (out / list_name(RECORD)).is_file():
        return set()
    written = read_written(out, [ANNOTATIONS, RECORD])
    names = set(walk(out, [ANNOTATIONS])) - (written.intact if written else set())
    return {(out / name).resolve() for name in names if not Path(name).name.startswith(".")}
