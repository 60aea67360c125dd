"""From clips to a set of calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analysis.band import Band
from analysis.clip import Clip
from analysis.corpus import GROUP_COLUMNS, Corpus, Sounds, read_corpus
from analysis.groups import Groups, choose_groups
from analysis.identity.arrays import Floats, Names
from analysis.identity.calls import scales
from analysis.identity.calls.call_set import UNKNOWN, Calls, CallSet, Origin, samples_at
from analysis.identity.calls.duplicates import find_originals
from analysis.identity.calls.marks import Marked, marked_clips
from analysis.identity.calls.preparation import MAX_CLIP_S, prepare
from analysis.identity.classifier.features import call_features
from analysis.identity.settings import DEFAULTS, USABLE_SHARE_OF_RATE, CallSettings, StudySettings
from analysis.identity.validation import validations
from analysis.per_clip import Finished, channel_notes, map_clips
from analysis.recognition.design import Design
from analysis.recognition.noise import measure_echo, measure_spectra
from analysis.recognition.own import OwnFeatures
from oscine.audio import SoundInfo
from oscine.errors import OscineError

_NO_GROUPS = ("individual", "onset_s", "offset_s", "channel")
_ANY_RATE = 48_000  # If no clip opens, measuring is left to say why.
_MOSTLY_MARGIN = 0.6  # The share of a marked stretch that holds the call.
_PROBLEMS_SHOWN = 5


def load_calls(
    source: Sounds,
    *,
    group_by: str | None = None,
    group_pattern: str | None = None,
    channel: int = 0,
    settings: CallSettings = DEFAULTS,
) -> CallSet:
    """Cut and measure the call in each clip. A clip that cannot be used is an error.

    Parameters
    ----------
    source : Corpus, or anything that `read_corpus` takes
    group_by, group_pattern, channel
        As in `StudySettings`.
    settings : CallSettings

    Returns
    -------
    CallSet
        The distinct `calls`, with their `individuals`, `groups` and `features`, and `rate` in Hz.

    Examples
    --------
    >>> from analysis.identity.synthetic import synthetic_corpus
    >>> load_calls(synthetic_corpus()).groups[:3].tolist()
    ['day1', 'day1', 'day2']
    """
    given = {"group_by": group_by, "group_pattern": group_pattern, "channel": channel}
    chosen = dict(settings) | {name: value for name, value in given.items() if value}
    return _complete(read_calls(source, StudySettings(**chosen)))


def collect_calls(
    clips: Sequence[ArrayLike],
    rate: int,
    individuals: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    names: Sequence[str] | None = None,
    settings: CallSettings = DEFAULTS,
) -> CallSet:
    """`load_calls`, for samples in memory.

    Parameters
    ----------
    clips : sequence of arrays, each of shape (n,)
        One call in each.
    rate : int
        Samples a second.
    individuals, groups : array of shape (clips,)
        Who made each call, and the day or recording that it is from.
    names : sequence of str, optional
        What tables and messages call the clips.
    settings : CallSettings

    Examples
    --------
    >>> from analysis.identity.synthetic import RATE, synthetic_calls
    >>> clips, individuals, days = zip(*synthetic_calls(2, 2, 1))
    >>> len(collect_calls(clips, RATE, individuals, days).calls)
    4
    """
    labels = list(names or (f"clip {row}" for row in range(len(clips))))
    callers = np.asarray(individuals, dtype=str)
    days = None if groups is None else np.asarray(groups, dtype=str)
    if any(np.shape(each) != (len(clips),) for each in (labels, callers, days) if each is not None):
        raise OscineError(f"Give one individual, and any group, for each of {len(clips)} clips.")
    sounds = [Clip.from_samples(np.asarray(clip, np.float32), int(rate)) for clip in clips]
    corpus = Corpus(Path("the clips"), sounds, labels, {"individual": callers.tolist()})
    return _complete(read_calls(corpus, StudySettings(**dict(settings)), days))


def read_calls(
    source: Sounds, study: StudySettings, given_groups: Names | None = None, features: Any = None
) -> CallSet:
    """The calls of the usable clips, as if the others had never been listed."""
    listed = read_corpus(source, channel=study.channel)
    corpus, marked, notes = marked_clips(listed, study.recut)
    names, callers = np.asarray(corpus.names), np.asarray(corpus.individuals)
    for name in names[np.char.lower(callers) == UNKNOWN][:1]:
        raise OscineError(
            f"{name} is given to '{UNKNOWN}', which is the answer for strangers. Leave such calls "
            "out, and label them afterwards with `oscine analysis identify`."
        )
    _groups(corpus, study)  # A wrong column or pattern is refused before the work.
    own = OwnFeatures.read(study, features, corpus)
    done, rate, settings = _measure_all(corpus, marked, study.for_calls(), notes)
    rows, measured, _, failed = done
    usable, ours = corpus[rows], measured.pop("features")
    lost = np.delete(np.arange(len(corpus)), rows).tolist()
    left_out = {row: (corpus.names[row], str(callers[row])) for row in lost}
    names, callers = names[rows], callers[rows]
    calls = Calls(usable.clips, measured.pop("span"), rate)
    originals = find_originals(calls, ours)
    for copy in np.flatnonzero(callers != callers[originals]):
        raise OscineError(
            f"{names[originals[copy]]} and {names[copy]} are the same recording, but are given "
            "to different individuals. Remove the wrong one."
        )
    groups = _groups(usable, study)
    if given_groups is not None:
        groups = Groups("group", given_groups[rows].tolist(), {})
    others = ", ".join(name for name in corpus.columns if name not in _NO_GROUPS)
    if not groups.are_known and study.group_by is None and others:
        notes.append(f"If one of {others} is the day or recording, give it to `group_by`.")
    channel = mode(clip.channel or 0 for clip in usable)
    kept, call_of_input = np.unique(originals, return_inverse=True)
    groups = groups._replace(values=[groups.values[index] for index in kept])
    known = np.asarray(groups.values) if groups.are_known else None
    inputs, own_rows = corpus.inputs, None
    if own:
        folds = validations(callers[kept], known)[0].folds
        own_rows = own.of(listed, np.array(rows)[kept].tolist(), folds)
        inputs += filter(None, [study.features, study.disguised_features])
        notes += own.recorded.notes
    return CallSet(
        calls=calls[kept],
        features=ours if len(kept) == len(ours) else ours[kept],
        individuals=callers[kept],
        groups=known,
        names=names,
        call_of_input=call_of_input,
        settings=settings,
        origin=Origin(inputs, channel, groups.name, notes, study.group_pattern, failed, left_out),
        design=Design.of(usable[kept], groups),
        spectra={name: values[kept] for name, values in measured.items() if name != "channels"},
        own=own_rows,
    )


def map_marked(
    measure: Callable[[Floats, tuple[float, float] | None], Mapping[str, Any]],
    corpus: Corpus,
    marked: Sequence[Marked],
    rate: int,
    settings: CallSettings,
    **how: Any,
) -> Finished:
    """`measure` of each clip's samples at `rate` and its marks, with the file's `channels`."""
    job, spans_s = partial(_measure_clip, measure, rate, settings), [m.span_s for m in marked]
    return map_clips(job, corpus, extras=spans_s, description="Measuring calls", **how)


def _measure_clip(
    measure: Callable[[Floats, tuple[float, float] | None], Mapping[str, Any]],
    rate: int,
    settings: CallSettings,
    marked: tuple[Clip, tuple[float, float] | None],
) -> dict[str, Any]:
    info = _checked_info(marked[0])
    check_rate(info.rate, rate, settings)
    return {**measure(samples_at(marked[0], rate), marked[1]), "channels": info.channels}


def _measure(
    rate: int, settings: CallSettings, samples: Floats, span_s: tuple[float, float] | None
) -> dict[str, Any]:
    call = prepare(samples, rate, settings, span_s=span_s)
    recorded, band_hz = call.clip[call.start : call.stop], settings.band_hz(rate)
    spectra = measure_spectra(recorded, rate, band_hz, around=call.clip)
    spectra |= measure_echo(call.clip, call.start, call.stop, rate, band_hz)
    return {"span": [call.start, call.stop], "features": call_features(call, settings), **spectra}


def check_rate(rate: int, learnt_rate: int, settings: CallSettings) -> None:
    top_hz = settings.band_hz(learnt_rate)[1]
    if settings.band_hz(rate)[1] < top_hz:
        raise OscineError(
            f"The clip has a sample rate of {rate} Hz, too low for calls that reach {top_hz:g} Hz. "
            "Leave it out, or study the calls with a lower `high_hz`."
        )


def _groups(corpus: Corpus, settings: StudySettings) -> Groups:
    groups = choose_groups(corpus, settings.group_by, settings.group_pattern)
    # Days that divide no one's calls still say why the result is within-recording only.
    given = [name for name in GROUP_COLUMNS if any(corpus.columns.get(name, ()))]
    is_settled = groups.are_known or settings.group_by or not given
    return groups if is_settled else choose_groups(corpus, given[0])


def _measure_all(
    corpus: Corpus, marked: list[Marked], given: CallSettings, notes: list[str]
) -> tuple[Finished, int, CallSettings]:
    """Gives also the common rate in Hz and the settings that were found, and adds to `notes`."""
    rates = {}
    for row, clip in enumerate(corpus):
        with suppress(OscineError):  # Measuring names each clip that it cannot use.
            rates[row] = _checked_info(clip).rate
    # At their own rates, the bandwidth of a recorder would give its birds away. If the lowest
    # rate is only that of clips that fail, the others are measured again.
    rows, failed, rate = list(range(len(corpus))), [], -1
    while True:
        examples = list(_examples([marked[row] for row in rows if row in rates]))
        band = scales.band_of(examples, given)
        if rate == (rate := _common_rate([rates[row] for row in rows if row in rates], band)):
            break
        settings = scales.with_scales(given, band, examples, rate)
        job, marks = partial(_measure, rate, settings), [marked[row] for row in rows]
        done = map_marked(job, corpus[rows], marks, rate, settings)
        rows = [rows[place] for place in done.rows]
        failed += done.failed
        if not done.failed:
            break
    notes += channel_notes(corpus[rows][done.stacked["channels"] > 1])
    if any(rates[row] != rate for row in rows):
        notes.append(f"The files differ in sample rate. All were brought to the lowest, {rate} Hz.")
    if (share := scales.share_filled(examples, settings)) < _MOSTLY_MARGIN:
        notes.append(
            f"The given onsets and offsets were used, but a call seems to fill only {share:.0%} of "
            "the time between them. If they hold margins, use `recut=True`."
        )
    return done._replace(rows=rows, failed=failed), rate, settings


def _examples(marked: Sequence[Marked]) -> Iterator[scales.Example]:
    for clip, span_s in marked[:: 1 + len(marked) // scales.SAMPLE_CLIPS]:
        with suppress(OscineError):
            samples, rate = clip.read(MAX_CLIP_S)[:2]
            span = (round(span_s[0] * rate), round(span_s[1] * rate)) if span_s else None
            if np.diff(samples[slice(*span or [None])]).any():
                yield scales.Example(samples, rate, span)


def _common_rate(rates: Sequence[int], band: Band) -> int:
    """The lowest that holds the middle of the calls."""
    enough = [rate for rate in rates if USABLE_SHARE_OF_RATE * rate > scales.middle_hz(band)]
    return min(enough, default=max(rates, default=_ANY_RATE))


def _complete(calls: CallSet) -> CallSet:
    """One error names the bad clips, so they can be mended in one go."""
    if failed := calls.origin.failed:
        more = [f"And {len(failed) - _PROBLEMS_SHOWN} more."] * (len(failed) > _PROBLEMS_SHOWN)
        raise OscineError("\n  ".join([*failed[:_PROBLEMS_SHOWN], *more]))
    return calls


def _checked_info(clip: Clip) -> SoundInfo:
    info = clip.info()
    if info.duration_s > MAX_CLIP_S:
        raise OscineError(
            f"The clip lasts {info.duration_s:.2f} s, and a clip may last {MAX_CLIP_S} s. "
            "Cut it into calls with `oscine analysis segment`, with min_bout_syllables = 1."
        )
    return info
