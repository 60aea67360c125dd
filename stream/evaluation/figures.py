"""The study's plots. They draw what they are given, and compute no result."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from oscine.audio import Samples
from oscine.results.report import legend
from oscine.spectrogram import hz_to_mel
from stream.evaluation.scores import Values
from stream.evaluation.study.leakage import Leakage
from stream.evaluation.study.statistics import Estimate
from stream.stages.mel import Frames, MelSettings
from stream.training.lead import LEADS_BINS, LeadCurve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TICKS_KHZ = (1, 3, 8)
_MOST_DOTS = 400


def spectrogram_rows(
    frames: Mapping[str, Frames],
    mel: MelSettings,
    sounds: Mapping[str, Samples],
    panels: Sequence["Axes"],
) -> None:
    """One spectrogram under another, on one scale, each beside its waveform if `sounds` has it."""
    grid = np.array(panels).reshape(len(frames), -1)
    peak = max((float(np.abs(sound).max()) for sound in sounds.values()), default=1)
    for axes, (title, rows) in zip(grid, frames.items(), strict=True):
        _draw_frames(axes[0], rows, mel)
        axes[0].set_title(title, loc="left", fontsize=10)
        if sounds:
            starts = np.arange(0, len(sounds[title]), mel.hop)
            outline = (each.reduceat(sounds[title], starts) for each in (np.minimum, np.maximum))
            axes[1].fill_between(starts / mel.rate, *outline, color="k", lw=0.3, label=title)
            axes[1].set(xlim=axes[0].get_xlim(), ylim=(-peak, peak), yticks=[], ylabel="Waveform")
    for upper in grid[:-1].flat:
        upper.tick_params(labelbottom=False)
    for bottom in grid[-1]:
        bottom.set_xlabel("Time (s)")


def _draw_frames(axes: "Axes", frames: Frames, mel: MelSettings) -> None:
    low, high = hz_to_mel([mel.low_hz, mel.high_hz])
    extent = (0, len(frames) * mel.bin_s, low, high)
    axes.imshow(frames.T, "magma", origin="lower", aspect="auto", vmin=0, vmax=1, extent=extent)
    axes.set_yticks(hz_to_mel(np.multiply(_TICKS_KHZ, 1000)), map(str, _TICKS_KHZ))
    axes.set(ylabel="kHz", ylim=(low, high))


def score_dots(
    values: Mapping[str, Values], estimates: Mapping[str, Estimate], axes: "Axes"
) -> None:
    """A dot for each motif or pair of motifs, and the mean with its interval."""
    scatter = np.random.default_rng(0)
    for row, (name, all_dots) in enumerate(values.items()):
        dots = scatter.permutation(all_dots.ravel())[:_MOST_DOTS]
        heights = row + scatter.uniform(-0.25, 0.25, len(dots))
        axes.plot(dots, heights, ".", ms=4, alpha=0.5, label=name)
        mean, _, low, high = estimates[name]
        axes.plot([low, high], [row, row], "k", label=f"{name}: 95% interval")
        axes.plot([mean], [row], "k|", ms=14, label=f"{name}: mean")
    axes.set_yticks(range(len(values)), list(values))
    axes.set(xlabel="RMSE, on a scale of 0 to 1", xlim=(0, None), ylim=(len(values) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)


def correlation_curves(
    curves: Mapping[str, Values], motif: Frames, mel: MelSettings, panels: Sequence["Axes"]
) -> None:
    top, bottom = panels
    top.tick_params(labelbottom=False)
    _draw_frames(top, motif, mel)
    for name, curve in curves.items():
        bottom.plot((np.arange(len(curve)) + 0.5) * mel.bin_s, curve, label=name, lw=1.2)
    bottom.set(xlim=top.get_xlim(), xlabel="Time in the motif (s)", ylabel="Spectral correlation")
    legend(bottom)


def lead_curves(
    curves: Mapping[str, LeadCurve], used_bins: Mapping[str, int], mel: MelSettings, axes: "Axes"
) -> None:
    leads_ms = 1e3 * mel.bin_s * LEADS_BINS
    for name, curve in curves.items():
        (line,) = axes.plot(leads_ms, curve.rmse, label=name)
        used_ms = 1e3 * mel.bin_s * used_bins[name]
        height = np.interp(used_ms, leads_ms, curve.rmse)
        axes.plot([used_ms], [height], "o", color=line.get_color(), label=f"used: {used_ms:.0f} ms")
    axes.axvline(0, color="grey", lw=0.5)
    axes.set(xlabel="Lead (ms). Below 0, the decoder waits for later spikes.", ylabel="RMSE")
    legend(axes)


def leakage_dots(leakage: Leakage, panels: Sequence["Axes"]) -> None:
    tests = {
        "Locking to the waveform": (leakage.waveform_z, leakage.waveform_limit),
        "Following loudness with no lead": (leakage.loudness_z, leakage.loudness_limit),
    }
    for axes, (title, (values, limit)) in zip(panels, tests.items(), strict=True):
        axes.plot(values, ".", label="units")
        axes.axhline(limit, color="firebrick", ls="--")
        axes.set(title=title, xlabel="Unit, in order", ylabel="Standard errors")
