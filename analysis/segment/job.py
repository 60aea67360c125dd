"""Finding the syllables, bouts and clips of a whole corpus."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from analysis.clip import Clip
from analysis.corpus import Corpus, Sounds, inputs_named, read_corpus
from analysis.per_clip import failure_of, map_clips
from analysis.segment.annotations import Annotation, annotations_for
from analysis.segment.consensus import Vote, changes_for
from analysis.segment.detect import REASONS, Segmentation, segment, segment_file
from analysis.segment.editing import apart, total_s
from analysis.segment.recording import marks_by_channel, recording_of
from analysis.segment.result import Segments
from analysis.segment.scale import Scale, fits_rate
from analysis.segment.settings import SegmentSettings
from analysis.segment.writing import stems_of
from oscine.errors import OscineError, refuse_if_all_failed
from oscine.files import PathLike

_ARRAYS = ("syllables_s", "bouts_s", "is_firm", *REASONS)


class _Found(NamedTuple):
    """A recording has a row for each channel that was segmented."""

    recordings: Corpus
    syllables: list[Any]  # an Annotation or a Segmentation for each
    failed: list[str]


def find_segments(
    corpus: Sounds,
    settings: SegmentSettings | None = None,
    *,
    annotations: PathLike | None = None,
    tier: str | None = None,
) -> Segments:
    """Find the syllables and bouts of every recording, and choose clips. Nothing is written.

    Parameters
    ----------
    corpus : Corpus, or anything that `read_corpus` takes
        The recordings.
    settings : SegmentSettings or dict, optional
    annotations : str or Path, optional
        Syllables that are already marked, to use in place of detection: one file, a folder of
        files named after the recordings, or a segment folder whose annotations were corrected.
    tier : str, optional
        The tier to use of TextGrids with several.

    Returns
    -------
    Segments

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=2)
    >>> segments = find_segments(Corpus.from_arrays([song.samples], song.rate, individual="a"))
    >>> len(segments.syllables), len(segments.bouts)
    (24, 2)
    """
    settings = SegmentSettings.of(settings)
    given = read_corpus(corpus).with_margins(kept=False)[:]
    if "channel" in settings.model_fields_set:
        own = (clip.channel is not None or not clip.path for clip in given)
        given.clips = [
            c if has else replace(c, channel=settings.channel)
            for c, has in zip(given, own, strict=True)
        ]
    found = _marked(given, annotations, tier) if annotations else _detected(given, settings)
    rows = zip(found.recordings, stems_of(found.recordings), found.syllables, strict=True)
    files = dict.fromkeys(each.file for each in found.syllables if annotations)
    return Segments(
        recordings=found.recordings,
        found=[recording_of(*row, settings) for row in rows],
        annotations=annotations,
        tier=tier,
        settings=settings,
        inputs=[*given.inputs, *files],
        failed=found.failed,
    )


def segment_corpus(
    source: Sounds,
    out: PathLike,
    settings: SegmentSettings | None = None,
    *,
    annotations: PathLike | None = None,
    tier: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """`find_segments`, and then `Segments.save`.

    Parameters
    ----------
    source, settings, annotations, tier
        As for `find_segments`.
    out : str or Path
        The folder for the sounds and tables.
    overwrite : bool
        Replace the segments that were saved there.

    Returns
    -------
    dict
        `Segments.summary`.

    Examples
    --------
    >>> from analysis import Clip
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=2)
    >>> segment_corpus(Clip.from_samples(song.samples, song.rate), "segments")["bouts"]
    2
    """
    Segments.claim(out, overwrite, inputs_named(source))
    segments = find_segments(source, settings, annotations=annotations, tier=tier)
    segments.save(out, overwrite)
    return segments.summary()


def _marked(given: Corpus, source: PathLike, tier: str | None) -> _Found:
    wanted = defaultdict(set)
    for clip in given:
        wanted[clip.path].add(clip.channel)
    rows, clips, marks, failed = [], [], list[Annotation](), []
    for row, whole in enumerate(annotations_for(given, source, tier)):
        try:
            if isinstance(whole, OscineError):
                raise whole
            marked, channels = set(whole.channels) - {None}, wanted[given[row].path]
            if marked and None not in channels and marked.isdisjoint(channels):
                raise OscineError(
                    f"{whole.file} marks nothing on channel {given[row].channel} (counted from 0) "
                    f"of {given[row].path}. Leave out `channel`, so that the marked one is used."
                )
            for channel, own in marks_by_channel(given[row], whole).items():
                rows.append(row)
                clips.append(replace(given[row], channel=channel))
                marks.append(own)
        except OscineError as error:
            failed.append(failure_of(given, row, error))
    refuse_if_all_failed(failed, len(given))
    recordings = given[rows]
    if any(new.channel and old.channel is None for new, old in zip(clips, recordings, strict=True)):
        recordings.columns["channel"] = [str(clip.channel) for clip in clips]
    recordings.clips = clips
    return _Found(recordings, marks, failed)


def _detected(given: Corpus, settings: SegmentSettings) -> _Found:
    # The pieces keep the channel that they were found in, whatever a later job is told.
    given.clips = [replace(clip, channel=clip.channel or 0) for clip in given]
    recordings, found, failed = _detect_all(given, [settings] * len(given))
    votes = [
        Vote(
            each.scale,
            each.threshold_db,
            len(each.syllables_s),
            total_s(each.syllables_s),
            clip.duration_s,
        )
        for each, clip in zip(found, recordings, strict=True)
    ]
    changes = changes_for(votes, recordings.columns.get("individual", [""] * len(votes)))
    again = {
        row: new for row, new in changes.items() if fits_rate(new["low_hz"], recordings[row].rate)
    }
    if again:
        second = _detect_all(
            recordings[list(again)], [settings.changed(**new) for new in again.values()]
        )
        if second.failed:
            raise OscineError(f"A recording changed while it was segmented: {second.failed[0]}")
        for row, new in zip(again, second.syllables, strict=True):
            found[row] = _with_earlier_sounds(new, found[row])
    return _Found(recordings, found, failed)


def _with_earlier_sounds(new: Segmentation, earlier: Segmentation) -> Segmentation:
    """What a recording found in its own band, and no longer holds, is still accounted for."""
    own_s = np.concatenate([earlier.syllables_s, earlier.left_out_s["other_band"]])
    lost_s = apart(own_s, np.concatenate([new.syllables_s, *new.left_out_s.values()]))
    return replace(new, left_out_s=new.left_out_s | {"other_band": lost_s})


def _detect_all(corpus: Corpus, settings: list[SegmentSettings]) -> _Found:
    rows, numbers, arrays, failed = map_clips(
        _detect, corpus, extras=settings, ragged=_ARRAYS, description="Segmenting", thread_safe=True
    )
    found = [
        Segmentation(
            arrays["syllables_s"][at],
            arrays["bouts_s"][at],
            float(numbers["threshold_db"][at]),
            Scale(*numbers["scale"][at].tolist()),
            {reason: arrays[reason][at] for reason in REASONS},
            arrays["is_firm"][at],
        )
        for at in range(len(rows))
    ]
    return _Found(corpus[rows], found, failed)


def _detect(job: tuple[Clip, SegmentSettings]) -> dict[str, Any]:
    clip, settings = job
    if clip.path and not clip.is_stretch:
        found = segment_file(clip.path, settings.changed(channel=clip.channel))
    else:
        found = segment(*clip.read()[:2], settings)
    numbers = {"threshold_db": float(found.threshold_db), "scale": np.array(found.scale, float)}
    return numbers | {name: (vars(found) | found.left_out_s)[name] for name in _ARRAYS}
