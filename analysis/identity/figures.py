"""Figures of a study of calls. They draw results, and compute none."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.identity.arrays import Floats, Indices, Names
from oscine.report import new_figure

_RANGE_DB = 60
_MARKERS = "os^vDP*X<>"


def spectrograms_figure(
    panels: Mapping[str, Floats], hop_s: float, rate: int, top_hz: float
) -> Figure:
    figure = new_figure(4.5 * len(panels), 3.6)
    for axes, (title, linear) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        _draw_image(axes, title, shades(linear), hop_s, rate, top_hz)
    return figure


def pixels_figure(
    rows: Sequence[Mapping[str, Floats]], scale: str, hop_s: float, rate: int, top_hz: float
) -> Figure:
    """Rows of titled maps with values from 0 to 1, which `scale` names."""
    figure = new_figure(4.5 * len(rows[0]), 0.4 + 3.2 * len(rows))
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False)
    for row, panels in zip(grid, rows, strict=True):
        for axes, (title, values) in zip(row, panels.items(), strict=True):
            _draw_image(axes, title, values, hop_s, rate, top_hz)
    figure.colorbar(grid[0, 0].images[0], ax=grid, label=scale, aspect=20 * len(rows))
    return figure


def maps_figure(maps: Mapping[str, Floats], individuals: Names) -> Figure:
    names = np.unique(individuals)
    figure = new_figure(4.2 * len(maps) + 1.8, 4.2)
    for axes, (title, points) in zip(figure.subplots(1, len(maps)), maps.items(), strict=True):
        for index, name in enumerate(names):
            marker = _MARKERS[(index + index // 10) % len(_MARKERS)]
            axes.scatter(*points[individuals == name].T, s=16, color=f"C{index}", marker=marker)
        axes.set(title=title, xticks=[], yticks=[])
    if len(names) <= 40:
        figure.legend(
            figure.axes[0].collections,
            list(names),
            loc="outside right center",
            fontsize=7,
            ncols=1 + len(names) // 23,
        )
    return figure


def accuracies_figure(
    accuracies: Mapping[str, Mapping[str, Mapping[str, float]]],
    references: Mapping[str, tuple[float, float]],
) -> Figure:
    """Bars by validation, distance and representation, with each validation's default method
    and majority-class rate as lines."""
    figure = new_figure(9, 1.2 + 2.6 * len(accuracies))
    rows = figure.subplots(len(accuracies), sharex=True, squeeze=False)[:, 0]
    for axes, (validation, by_distance) in zip(rows, accuracies.items(), strict=True):
        for index, (distance, bars) in enumerate(by_distance.items()):
            places = np.arange(len(bars))
            heights = [100 * accuracy for accuracy in bars.values()]
            colour = colormaps["Paired"](index)
            axes.bar(places + 0.2 * index - 0.3, heights, 0.2, label=distance, color=colour)
            axes.set_xticks(places, [name.replace(", ", "\n") for name in bars], fontsize=8)
        default, majority = references[validation]
        axes.axhline(100 * default, color="C3", label="default method")
        axes.axhline(100 * majority, color="black", linestyle=":", label="majority class")
        axes.set(title=validation.capitalize(), ylabel="Right (%)", ylim=(0, 102))
    figure.legend(*rows[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def confusion_figure(counts: Indices, names: Names) -> Figure:
    """The rows of a (true, predicted) matrix that have calls, shaded by their share of the row."""
    shown = np.flatnonzero(counts.sum(axis=1))
    counts, cell = counts[shown], min(0.36, 14 / len(names))
    figure = new_figure(2.5 + cell * len(names), 2 + cell * len(shown))
    axes = figure.subplots()
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(
            column, row, counts[row, column], ha="center", va="center", color=colour, size=22 * cell
        )
    axes.set_xticks(range(len(names)), names, rotation=90, size=22 * cell)
    axes.set_yticks(range(len(shown)), names[shown], size=22 * cell)
    axes.set(xlabel="Predicted", ylabel="True")
    return figure


def shades(linear: Floats) -> Floats:
    """Levels from 0 to 1 for the eye."""
    level_db = 20 * np.log10(linear / max(linear.max(), 1e-20) + 1e-6)
    return np.asarray(np.clip(1 + level_db / _RANGE_DB, 0, 1))


def _draw_image(
    axes: Axes, title: str, values: Floats, hop_s: float, rate: int, top_hz: float
) -> None:
    extent = (-500 * hop_s, 1000 * hop_s * (values.shape[1] - 0.5), 0, rate / 2000)
    axes.imshow(values, "Greys", origin="lower", aspect="auto", extent=extent, vmin=0, vmax=1)
    axes.set(title=title, xlabel="Time from onset (ms)", ylabel="kHz", ylim=(0, top_hz / 1000))
