"""Clips with the onsets and offsets that the user gave for their calls."""

from typing import NamedTuple

from analysis.clip import Clip
from analysis.clip_table import clips_in
from analysis.corpus import RECORDING_COLUMNS, Corpus
from oscine.errors import OscineError
from oscine.tables.in_memory import table_from


class Marked(NamedTuple):
    """A clip with its margins, and the call's onset and offset in it if those were given."""

    clip: Clip
    span_s: tuple[float, float] | None


def marked_clips(corpus: Corpus, recut: bool) -> tuple[Corpus, list[Marked], list[str]]:
    """The corpus with its margins, the same clips with their marks, and notes."""
    widened = corpus.with_margins()
    if recut:
        return widened, [Marked(clip, None) for clip in widened], []
    given, notes = _with_listed_times(corpus)
    return widened, list(map(_marked, widened, given)), notes


def _marked(whole: Clip, given: Clip) -> Marked:
    if not given.is_stretch:
        return Marked(whole, None)
    onset_s = given.onset_s - whole.onset_s
    return Marked(whole, (onset_s, onset_s + given.duration_s))


def _with_listed_times(corpus: Corpus) -> tuple[list[Clip], list[str]]:
    """A folder's files come whole, with its manifest's times among their columns."""
    paths = [clip.path for clip in corpus if clip.path and not clip.is_stretch]
    if len(paths) < len(corpus) or not corpus.columns.keys().isdisjoint(RECORDING_COLUMNS):
        return corpus.clips, []
    columns = {**corpus.columns, "channel": [""] * len(paths)}.items()  # The clips have theirs.
    try:
        return clips_in(table_from(columns, corpus.source), paths), []
    except OscineError as error:
        return corpus.clips, [f"The calls were cut automatically, and not at their times: {error}"]
