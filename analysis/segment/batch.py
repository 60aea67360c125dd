"""Segmenting a whole corpus into a folder of clips and tables."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from analysis.corpus import Corpus, read_corpus
from analysis.segment.annotation_files import Annotation, annotations_for
from analysis.segment.detect import segment_file
from analysis.segment.editing import Floats, bout_of, cut_clips, find_bouts
from analysis.segment.folder import KINDS, RECORD, VERSION
from analysis.segment.settings import SegmentSettings
from oscine.audio import read_sound, sound_info
from oscine.batch import Summary, channel_notes, refuse_if_all_failed, sort_outcomes
from oscine.errors import OscineError
from oscine.files import PathLike, provenance, write_json
from oscine.parallel import parallel_outcomes
from oscine.results import file_name, refuse_output_inside, result_folder, unique_names
from oscine.tables import write_table

_OWN_COLUMNS = ("path", "recording", "bout", "onset_s", "offset_s", "label")
_SECONDS_PER_BYTE = 3e-8
_END_SLACK_S = 0.01  # annotation programs round the end of a file


@dataclass(frozen=True, eq=False)
class Recording:
    """One segmented file. `row` is its place in the corpus."""

    row: int
    path: Path
    intervals_s: dict[str, Floats]  # by kind: syllables, bouts, clips
    labels: list[str]
    threshold_db: float
    strays: int


def segment_recordings(
    corpus: Corpus,
    settings: SegmentSettings,
    annotations: PathLike | None = None,
    tier: str | None = None,
) -> tuple[list[Recording], list[str]]:
    """Segment every file, on all cores. Also gives a message for each file that failed."""
    marks = annotations_for(corpus, annotations, tier) if annotations else [None] * len(corpus)
    failed = [str(mark) for mark in marks if isinstance(mark, OscineError)]
    jobs = {
        row: (path, mark)
        for row, (path, mark) in enumerate(zip(corpus.paths, marks, strict=True))
        if not isinstance(mark, OscineError)
    }
    work = partial(_find, settings=settings)
    seconds_each = _SECONDS_PER_BYTE * _mean_bytes(corpus.paths)
    outcomes = parallel_outcomes(
        work, jobs.values(), description="Segmenting", seconds_each=seconds_each
    )
    recordings = []
    for (row, (path, mark)), found in zip(jobs.items(), outcomes, strict=True):
        if isinstance(found, OscineError):
            failed.append(str(found))
            continue
        labels = mark.labels if mark else [""] * len(found["syllables"])
        intervals_s = {kind: found[kind] for kind in KINDS}
        threshold_db, strays = float(found["threshold_db"]), int(found["strays"])
        recordings.append(Recording(row, path, intervals_s, labels, threshold_db, strays))
    return recordings, failed


def _mean_bytes(paths: list[Path]) -> float:
    return sum(path.stat().st_size for path in paths if path.is_file()) / len(paths)


def _find(job: tuple[Path, Annotation | None], settings: SegmentSettings) -> dict[str, Any]:
    path, annotation = job
    duration_s = sound_info(path).duration_s
    if annotation is None:
        found = segment_file(path, settings)
        syllables_s, threshold_db, strays = found.syllables_s, found.threshold_db, found.strays
    else:
        if (end_s := annotation.intervals_s.max(initial=0)) > duration_s + _END_SLACK_S:
            raise OscineError(
                f"{path} lasts {duration_s:.3f} s, but is annotated up to {end_s:.3f} s. "
                "Check that the annotation is of this file, and in seconds."
            )
        syllables_s, threshold_db, strays = annotation.intervals_s.clip(0, duration_s), np.nan, 0
    return {
        "syllables": syllables_s,
        "bouts": find_bouts(syllables_s, settings.bout_gap_s),
        "clips": cut_clips(syllables_s, settings.clip_s, duration_s, settings.bout_gap_s),
        "threshold_db": threshold_db,
        "strays": strays,
    }


def segment_corpus(
    source: PathLike,
    out: PathLike,
    settings: SegmentSettings | None = None,
    *,
    annotations: PathLike | None = None,
    tier: str | None = None,
    overwrite: bool = False,
) -> Summary:
    """Write the syllables, bouts and clips of a folder, table or file of recordings to `out`."""
    settings, corpus = settings or SegmentSettings(), read_corpus(source)
    refuse_output_inside(corpus.source, out)
    inputs = [*corpus.paths, corpus.source, *([Path(annotations)] if annotations else [])]
    entries = [*KINDS, *(f"{kind}.csv" for kind in KINDS), "recordings.csv", RECORD]
    with result_folder(out, entries, inputs, overwrite) as folder:
        recordings, failed = segment_recordings(corpus, settings, annotations, tier)
        stems = _stems(corpus)
        jobs = [(each, stems[each.row]) for each in recordings]
        work = partial(_write_sounds, folder=folder, channel=settings.channel)
        outcomes = parallel_outcomes(work, jobs, description="Cutting", cached=False, threads=True)
        written, _, unreadable = sort_outcomes(outcomes)
        recordings, failed = [recordings[index] for index in written], failed + unreadable
        refuse_if_all_failed(failed, len(corpus))
        for kind in KINDS:
            write_table(folder / f"{kind}.csv", _columns(kind, corpus, recordings, stems))
        write_table(folder / "recordings.csv", _recording_columns(corpus, recordings))
        summary = _summary(recordings, settings) | {"failed": failed}
        made_by = provenance({**dict(settings), "annotations": annotations, "tier": tier}, inputs)
        write_json(folder / RECORD, {"version": VERSION, **summary, "provenance": made_by})
    return summary


def _stems(corpus: Corpus) -> list[str]:
    individuals = corpus.columns.get("individual", [""] * len(corpus))
    return [
        f"{file_name(individual)}/{name}" if individual else name
        for individual, name in zip(individuals, unique_names(corpus.paths), strict=True)
    ]


def _sound_name(kind: str, stem: str, index: int) -> str:
    return f"{kind}/{stem}_{index + 1:04d}.wav"


def _write_sounds(job: tuple[Recording, str], folder: Path, channel: int) -> dict[str, Any]:
    """Read each bout once, and cut all three kinds from it."""
    recording, stem = job
    rate, bouts_s = sound_info(recording.path).rate, recording.intervals_s["bouts"]
    pieces = defaultdict(list)
    for kind, intervals_s in recording.intervals_s.items():
        (folder / kind / stem).parent.mkdir(parents=True, exist_ok=True)
        starts = np.round(intervals_s[:, 0] * rate).astype(int)
        stops = starts + np.round(np.diff(intervals_s)[:, 0] * rate).astype(int).clip(1)
        for index, bout in enumerate(bout_of(intervals_s, bouts_s)):
            pieces[bout].append((starts[index], stops[index], _sound_name(kind, stem, index)))
    for of_bout in pieces.values():
        first, last = min(piece[0] for piece in of_bout), max(piece[1] for piece in of_bout)
        samples = read_sound(recording.path, channel, start=first, stop=last).samples
        subtype = "FLOAT" if np.abs(samples).max() > 1 else "PCM_24"
        for start, stop, name in of_bout:
            # The whole folder appears at once, so each file need not be written atomically.
            soundfile.write(folder / name, samples[start - first : stop - first], rate, subtype)
    return {}


def _columns(
    kind: str, corpus: Corpus, recordings: list[Recording], stems: list[str]
) -> dict[str, list[Any]]:
    carried = [name for name in corpus.columns if name not in _OWN_COLUMNS]
    own = _OWN_COLUMNS[1:] if kind == "syllables" else _OWN_COLUMNS[1:-1]
    columns: dict[str, list[Any]] = {name: [] for name in ("path", *carried, *own)}
    for recording in recordings:
        intervals_s = recording.intervals_s[kind]
        count = len(intervals_s)
        columns["path"] += [_sound_name(kind, stems[recording.row], i) for i in range(count)]
        for name in carried:
            columns[name] += [corpus.columns[name][recording.row]] * count
        columns["recording"] += [corpus.names[recording.row]] * count
        columns["bout"] += (bout_of(intervals_s, recording.intervals_s["bouts"]) + 1).tolist()
        columns["onset_s"] += intervals_s[:, 0].round(6).tolist()
        columns["offset_s"] += intervals_s[:, 1].round(6).tolist()
        if kind == "syllables":
            columns["label"] += recording.labels
    return columns


def _recording_columns(corpus: Corpus, recordings: list[Recording]) -> dict[str, list[Any]]:
    return {
        "recording": [corpus.names[each.row] for each in recordings],
        **{kind: [len(each.intervals_s[kind]) for each in recordings] for kind in KINDS},
        "strays": [each.strays for each in recordings],
        "threshold_db": [round(each.threshold_db, 1) for each in recordings],
    }


def _summary(recordings: list[Recording], settings: SegmentSettings) -> Summary:
    counts = {kind: sum(len(each.intervals_s[kind]) for each in recordings) for kind in KINDS}
    durations_s = np.concatenate([np.diff(each.intervals_s["syllables"]) for each in recordings])
    notes = channel_notes([each.path for each in recordings], settings.channel)
    if songless := [each.path for each in recordings if not each.labels]:
        notes.append(f"Found no syllable in {len(songless)} recording(s), such as {songless[0]}.")
    if counts["bouts"] and not counts["clips"]:
        notes.append(f"No bout holds a clip of {settings.clip_s:g} s. Try a shorter --clip-s.")
    return {
        "recordings": len(recordings),
        **counts,
        "strays": sum(each.strays for each in recordings),
        "median_syllable_s": float(np.median(durations_s)) if durations_s.size else None,
        "notes": notes,
    }
