"""The plots of results. They draw what they are given, and compute nothing."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oscine.results import Plot, report

if TYPE_CHECKING:  # these import torch or SciPy
    from analysis.perceptual.spectrograms import Image
    from analysis.perceptual.tuning.comparison import Comparison, Prediction
    from analysis.perceptual.tuning.judgments import Judgments

_UNITS = {"midpoint": "steps", "steepness": "per step"}
_DOTS_A_CURVE = 16


def _grid(
    draw: Callable[[Any], None],
    caption: str,
    titles: Sequence[str],
    columns: int,
    size_in: tuple[float, float],
) -> Plot:
    """A panel for each title, and none beyond them."""
    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)

    def draw_titled(axes: Any) -> None:
        panels = np.ravel(axes)
        for panel, title in zip(panels, titles, strict=False):
            panel.set_title(title, fontsize=10)
            panel.spines[["top", "right"]].set_visible(False)
        for panel in panels[len(titles) :]:
            panel.set_axis_off()
        draw(panels[: len(titles)])

    whole_in = (max(size_in[0] * columns, 6), size_in[1] * rows + 0.6)
    return Plot(draw_titled, caption, whole_in, (rows, columns))


def _curves_grid(
    draw: Callable[[Any], None],
    caption: str,
    titles: Sequence[str],
    columns: int,
    size_in: tuple[float, float],
    y_label: str = "right pecks",
) -> Plot:
    """Panels of shares along a continuum, with one legend for them all."""

    def draw_labelled(panels: Any) -> None:
        draw(panels)
        for place, panel in enumerate(panels):
            panel.set(ylim=(-0.05, 1.05), xlabel="morph position", ylabel=y_label)
            panel.xaxis.label.set_visible(place + columns >= len(titles))
            panel.yaxis.label.set_visible(place % columns == 0)
        holder = panels[min(columns, len(panels)) - 1].inset_axes((0, 0, 1, 1))
        holder.set_axis_off()
        colours = {line.get_label(): line.get_color() for each in panels for line in each.lines}
        for name in sorted(colours):
            holder.plot([], [], color=colours[name], linewidth=2, label=name)
        report.legend(holder)

    return _grid(draw_labelled, caption, titles, columns, size_in)


def losses_plot(losses: Mapping[str, Sequence[float]]) -> Plot:
    def draw(axes: Any) -> None:
        for name, values in losses.items():
            axes.plot(range(1, len(values) + 1), values, ".-", label=name.removesuffix("_loss"))
        axes.set(xlabel="epoch", ylabel="squared error in rank")
        axes.legend(frameon=False)

    return Plot(draw, "The jigsaw's loss.", (6, 3.5))


def distances_plot(distances: "Image") -> Plot:
    def draw(axes: Any) -> None:
        axes.figure.colorbar(axes.imshow(distances, vmin=0), ax=axes, label="distance")
        axes.set(xlabel="sound", ylabel="sound")
        axes.locator_params(integer=True)

    return Plot(draw, "The distance between each pair of sounds, counted from 0.", (5.5, 4.5))


def shifts_plot(costs: Mapping[str, Sequence[Any]]) -> Plot:
    """For each distance, the costs (clips, shifts) of shifts in time and in frequency."""

    def draw(panels: Any) -> None:
        for name, cost in costs.items():
            for panel, shares in zip(panels, cost, strict=True):
                lines = np.arange(1, shares.shape[1] + 1)
                panel.plot(lines, 100 * shares.mean(axis=0), ".-", label=name)
        for panel, unit in zip(panels, ("frames", "bands"), strict=True):
            panel.set(xlabel=f"shift ({unit})", ylabel="cost (%)", ylim=(0, None))
            panel.locator_params(axis="x", integer=True)
        report.legend(panels[1])

    caption = "Mean cost of a shift, as a share of the median distance between different syllables."
    return _grid(draw, caption, ["Shift in time", "Shift in frequency"], 2, (3.6, 2.6))


def curves_plot(judgments: Sequence["Judgments"], listeners: Sequence[str]) -> Plot:
    """A panel for each continuum, with each listener's binned answers and fitted curve."""
    names, birds = sorted({each.continuum for each in judgments}), sorted(set(listeners))

    def draw(panels: Any) -> None:
        colours = dict(zip(birds, report.colours(len(birds)), strict=True))
        for each, bird in zip(judgments, listeners, strict=True):
            panel, style = (
                panels[names.index(each.continuum)],
                {"color": colours[bird], "label": bird},
            )
            weights = np.ones(len(each.right)) if each.trials is None else each.trials
            counts, x_sums, right_sums = (
                np.histogram(each.positions, _DOTS_A_CURVE, weights=weights * values)[0]
                for values in (1, each.positions, each.right)
            )
            seen = counts > 0
            x, right = x_sums[seen] / counts[seen], right_sums[seen] / counts[seen]
            panel.plot(x, right, ".", markersize=3, **style)
            if each.fit.has_boundary:
                x = np.linspace(each.positions.min(), each.positions.max(), 100)
                panel.plot(x, each.fit.predict(x), linewidth=1, **style)

    caption = "The share of right pecks along each continuum: binned answers and fitted curves."
    return _curves_grid(draw, caption, names, 4, (1.9, 1.5))


def example_plot(predictions: Sequence["Prediction"]) -> Plot:
    """One bird's curves, beside what each method predicted without having seen them."""
    truths = list(dict.fromkeys(each.truth for each in predictions))

    def draw(panels: Any) -> None:
        for truth, panel in zip(truths, panels, strict=False):
            x = truth.continuum.positions
            panel.plot(x, truth.fit.predict(x), "k", linewidth=2.5, label=f"the bird, {truth.bird}")
        for each in predictions:
            panel = panels[truths.index(each.truth)]
            panel.plot(each.truth.continuum.positions, each.p_right, linewidth=1, label=each.method)

    titles = [truth.continuum.name for truth in truths]
    caption = "One bird's share of right pecks on each continuum, and what each method predicted."
    return _curves_grid(draw, caption, titles, 4, (1.9, 1.5))


def errors_plot(comparisons: Sequence["Comparison"]) -> Plot:
    comparisons = [each for each in comparisons if each.scores]

    def draw(panels: Any) -> None:
        for comparison, panel in zip(comparisons, panels, strict=True):
            scores = comparison.scores[::-1]
            places, means = range(len(scores)), np.array([score.mean for score in scores])
            for place, score in zip(places, scores, strict=True):
                heights = place + np.linspace(-0.25, 0.25, len(score.errors))
                panel.plot(
                    score.errors, heights, ".", color="0.75", markersize=3, label=score.method
                )
            panel.hlines(places, means[:, 1], means[:, 2], color="C0", label="95% interval")
            panel.plot(means[:, 0], places, "o", color="C0", label="mean")
            panel.set_yticks(places, [score.method for score in scores])
            widest = max(score.errors.max() for score in scores)
            panel.set(xlabel=f"error ({_UNITS[comparison.quantity]})", xlim=(0, 1.05 * widest or 1))

    titles = [f"Error in {each.quantity}" for each in comparisons]
    caption = "Errors on held-out continua: each curve in grey, and the mean with its 95% interval."
    return _grid(draw, caption, titles, 2, (4, 2.8))


def agreements_plot(listeners: Sequence[str], shares: Mapping[str, Sequence[float]]) -> Plot:
    """For each method, its agreement with each listener."""

    def draw(axes: Any) -> None:
        places = np.arange(len(listeners))
        for (name, own), marker in zip(shares.items(), "o+x", strict=True):
            axes.plot(100 * np.array(own), places, marker, fillstyle="none", label=name)
        axes.set_yticks(places, listeners)
        axes.set(xlabel="agreement (%)", ylim=(len(listeners) - 0.5, -0.5))
        report.legend(axes)

    caption = "Each listener's agreement with each method, on held-out sounds. Chance is 50%."
    return Plot(draw, caption, (7, min(1.4 + 0.3 * len(listeners), 20)))


def cohorts_plot(predictions: Sequence["Prediction"], continuum: str) -> Plot:
    """One continuum as cohorts hear it, and as the distance does before and after tuning."""
    from analysis.perceptual.tuning.comparison import COHORT_MODEL, NAIVE, TUNED

    shown = [each for each in predictions if each.truth.continuum.name == continuum]
    cohorts = sorted({each.truth.cohort.name for each in shown})

    def draw(panels: Any) -> None:
        birds, whole, held_out = panels
        colours = dict(zip(cohorts, report.colours(len(cohorts)), strict=True))
        for each in shown:
            truth, x, cohort = each.truth, each.truth.continuum.positions, each.truth.cohort.name
            style = {"color": colours[cohort], "label": cohort}
            flip = float(truth.fit.steepness < 0)  # cohorts may answer a motif on opposite sides
            if each.method == TUNED:
                birds.plot(x, abs(flip - truth.fit.predict(x)), **style)
                held_out.plot(x, abs(flip - each.p_right), **style)
            elif each.method == COHORT_MODEL:
                whole.plot(x, abs(flip - each.p_right), **style)
            elif each.method == NAIVE:
                whole.plot(x, abs(flip - each.p_right), color="grey", label="before tuning")

    titles = [f"Birds on {continuum}", "APD tuned on each cohort", f"APD tuned without {continuum}"]
    caption = "The continuum on which the birds of two cohorts differ most."
    y_label = f"share answered as motif {shown[0].truth.continuum.end}"
    return _curves_grid(draw, caption, titles, 3, (2.6, 2.2), y_label)
