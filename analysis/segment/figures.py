"""The plots of segmenting: a recording with its cuts, and the lengths of syllables and gaps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from analysis.band import Band, find_band
from analysis.segment.editing import Floats, overlaps
from analysis.segment.recording import Recording
from analysis.segment.scale import FINCH
from oscine.audio import Samples
from oscine.results.report import draw_spectrogram, short_names

_SYLLABLES_SHOWN, _USUAL_S, _MOST_SAMPLES = 30, 4.0, 400_000
_MOST_LABELS, _BINS = 60, 60
_FIRM, _UNSURE, _LEFT_OUT = "#35e0ff", "#ffd23f", "#b8bec6"


class Excerpt(NamedTuple):
    start_s: float
    samples: Samples
    rate: int
    band: Band

    @property
    def stop_s(self) -> float:
        return self.start_s + len(self.samples) / self.rate


def excerpt_of(recording: Recording, start_s: float | None = None) -> Excerpt:
    """About 30 syllables, by default from where most are in doubt."""
    info, syllables_s = recording.clip.info(), recording.intervals_s["syllables"]
    length_s = _USUAL_S
    if len(syllables_s) > 1:
        period_s = float(np.median(np.diff(syllables_s[:, 0])))
        length_s = max(min(_SYLLABLES_SHOWN * period_s, _USUAL_S), 4 * np.diff(syllables_s).mean())
    length_s = min(length_s, _MOST_SAMPLES / info.rate, info.duration_s)
    if start_s is None:
        doubts_s = [syllables_s[~_are_firm(recording)], *recording.left_out_s.values()]
        # Doubts count most, but song goes before a stretch of knocks alone.
        onsets_s = np.sort(np.concatenate([*doubts_s, *doubts_s, syllables_s, [[0, 0]]])[:, 0])
        ends = np.searchsorted(onsets_s, onsets_s + 0.9 * length_s)
        start_s = onsets_s[np.argmax(ends - np.arange(len(ends)))] - 0.05 * length_s
    start_s = float(np.clip(start_s, 0, info.duration_s - length_s))
    samples, rate, _ = recording.clip.stretches([start_s, start_s + length_s])[0].read()
    band = recording.detection.scale.band if recording.detection else find_band([(samples, rate)])
    return Excerpt(start_s, samples - samples.mean(), rate, band or FINCH.band)


def draw_cuts(axes: Any, recording: Recording, excerpt: Excerpt) -> None:
    top_hz = 1.2 * excerpt.band.high_hz
    top_hz = 12_000 if 4000 < top_hz < 12_000 else top_hz
    (name,) = short_names(["/".join(Path(recording.clip.name).parts[-2:])], 70)
    draw_spectrogram(axes, excerpt.samples, excerpt.rate, name, top_hz, excerpt.start_s)
    top_khz, window_s = axes.get_ylim()[1], np.array([[excerpt.start_s, excerpt.stop_s]])
    syllables_s, is_firm = recording.intervals_s["syllables"], _are_firm(recording)
    is_shown = overlaps(syllables_s, window_s)
    others_s = np.concatenate(list(recording.left_out_s.values()))
    for label, spans_s, colour, height in (
        ("syllable", syllables_s[is_shown & is_firm], _FIRM, 0.96),
        ("unsure edge", syllables_s[is_shown & ~is_firm], _UNSURE, 0.96),
        ("left out", others_s[overlaps(others_s, window_s)], _LEFT_OUT, 0.04),
    ):
        axes.hlines([height * top_khz] * len(spans_s), *spans_s.T, colour, lw=5, label=label)
        if colour != _LEFT_OUT:
            sides = axes.get_xaxis_transform()
            axes.vlines(spans_s.ravel(), 0, 1, colour, lw=0.5, alpha=0.7, transform=sides)
    for row in np.flatnonzero(is_shown)[:_MOST_LABELS]:
        if label := recording.marks.labels[row]:
            place = syllables_s[row].mean(), 0.9 * top_khz
            style = {"ha": "center", "va": "top", "fontsize": "small", "clip_on": True}
            axes.text(*place, short_names([label], 9)[0], color="white", **style)
    axes.set_xlim(*window_s[0])


def draw_lengths(panels: Any, recordings: Sequence[Recording]) -> None:
    syllables_s = [each.intervals_s["syllables"] for each in recordings]
    others_s = [spans_s for each in recordings for spans_s in each.left_out_s.values()]
    lengths = {"syllables": np.diff(np.concatenate(syllables_s))[:, 0]}
    lengths["left out"] = np.diff(np.concatenate(others_s))[:, 0]
    gaps_s = np.concatenate([each[1:, 0] - each[:-1, 1] for each in syllables_s])
    _draw_counts(panels[0], lengths, "Length (ms)")
    _draw_counts(panels[1], {"gaps": gaps_s}, "Gap between syllables (ms)")


def _draw_counts(axes: Any, times_s: dict[str, Floats], name: str) -> None:
    times_ms = {label: 1000 * each[each > 0] for label, each in times_s.items() if (each > 0).any()}
    axes.set(xlabel=name, ylabel="Count")
    if not times_ms:
        return
    every_ms = np.concatenate(list(times_ms.values()))
    edges_ms = np.geomspace(every_ms.min() / 1.5, every_ms.max() * 1.5, _BINS)
    for label, each in times_ms.items():
        style = {"color": "#55606b"} if label == "left out" else {"color": "#2b8cbe", "fill": True}
        axes.stairs(np.histogram(each, edges_ms)[0], edges_ms, label=label, **style)
    axes.set_xscale("log")
    # Plain numbers, which are also far quicker to set than powers of ten.
    ticks = np.outer(
        10.0 ** np.arange(-2, 8), [1, 2, 5] if np.ptp(np.log10(edges_ms)) < 2.5 else [1]
    )
    ticks = ticks[(ticks >= edges_ms[0]) & (ticks <= edges_ms[-1])]
    axes.set_xticks(ticks, [f"{tick:,.7g}" for tick in ticks])
    axes.minorticks_off()
    if len(times_ms) > 1:
        axes.legend(frameon=False, fontsize="small")


def _are_firm(recording: Recording) -> Any:
    count = len(recording.marks.labels)
    return recording.detection.is_firm if recording.detection else np.ones(count, bool)
