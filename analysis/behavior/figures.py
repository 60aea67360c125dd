"""The pictures of the behaviour report."""

import math
import textwrap
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.behavior.curves import Curve
from analysis.behavior.performance import Row, labels
from oscine.results import Plot
from oscine.results.report import colours, legend, new_figure, short_names
from protocols.designs.account import Account, Table
from protocols.designs.tasks import PECKS_DURING_SOUND
from protocols.measures import CHANCE, SIDE_BIAS_THRESHOLD

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from analysis.behavior.measured import Measured

BLUE, ORANGE, GREY = "#1f6fb2", "#d9730d", "#8a949e"
CURVES_IN_A_ROW = 4
DATES_ON_AN_AXIS = 7
POINTS_ON_A_CURVE = 16
MOST_GROUPS_DRAWN = 40
# More would run together, and take most of the time of drawing.
MOST_DOTS, MOST_BARS = 200, 45
BIRD_PANELS, BIRD_SIZE_IN = "aaa;www;dbr", (9, 6.4)


def draw_learning(result: "Measured", axes: "Axes") -> None:
    birds = result.by_bird()
    for (name, bird), colour in zip(birds.items(), colours(len(birds)), strict=True):
        x, y = (
            [row[key] for row in bird.rows("learning")] for key in ("scored_so_far", "accuracy")
        )
        axes.plot(x, y, marker=".", linewidth=1, color=colour, label=name)
    for chance in {row["chance"] for row in result.tables["learning"]}:
        axes.axhline(chance, color=GREY, lw=0.8, ls="--")
    axes.set(xlabel="Scored trials", ylabel="Accuracy", xlim=(0, None), ylim=(0, 1.02))
    legend(axes)


def bird_figure(result: "Measured", name: str) -> "Figure":
    drawing = new_figure(*BIRD_SIZE_IN)
    # A fixed layout draws in half the time, which counts in a room of birds.
    drawing.set_layout_engine("none")
    margins = {"left": 0.085, "right": 0.98, "top": 0.97, "bottom": 0.08}
    axes = drawing.subplot_mosaic(
        BIRD_PANELS, gridspec_kw={**margins, "hspace": 0.45, "wspace": 0.3}, height_ratios=[3, 2, 2]
    )
    draw_bird(result, name, axes.values())
    return drawing


def draw_bird(result: "Measured", name: str, panels: Iterable["Axes"]) -> None:
    """Accuracy, trials a day, d', bias and reaction times."""
    axes = dict(zip("awdbr", panels, strict=True))
    blocks, histogram = result.rows("learning", bird=name), result.rt_histograms[name]

    def column(name: str) -> list[float]:
        return [block[name] for block in blocks]

    x, towards = column("scored_so_far"), blocks[-1]["towards"] if blocks else "right"
    marker = "." if len(blocks) <= MOST_DOTS else ""
    dots: dict[str, Any] = {"marker": marker, "markersize": 3, "linewidth": 1}
    low, high = column("accuracy_low"), column("accuracy_high")
    axes["a"].fill_between(x, low, high, alpha=0.25, lw=0.5, label="95% interval")
    axes["a"].plot(x, column("accuracy"), color=BLUE, label=name, **dots)
    axes["d"].plot(x, column("d_prime"), color=BLUE, label=name, **dots)
    axes["b"].plot(x, column("side_bias"), color=ORANGE, label=name, **dots)
    axes["b"].axhspan(1 - SIDE_BIAS_THRESHOLD, SIDE_BIAS_THRESHOLD, color=GREY, alpha=0.15, lw=0)
    for key, label, even in (
        ("a", "Accuracy", blocks[-1]["chance"] if blocks else CHANCE),
        ("d", "d'", 0),
        ("b", f"Bias to {towards}", 0.5),
    ):
        axes[key].axhline(even, color=GREY, lw=0.8, ls="--")
        axes[key].set(xlabel="Scored trials", ylabel=label, xlim=(0, None))
        axes[key].locator_params(nbins=8 if key == "a" else 4)
    axes["a"].set_ylim(0, 1.02)
    axes["b"].set_ylim(-0.02, 1.02)
    for key in "db":  # Three choices have neither.
        axes[key].set_visible(not blocks or CHANCE in column("chance"))
    _mark_stages(axes["a"], blocks)
    _draw_activity(result.rows("activity", bird=name), axes["w"])
    for answer, colour in (("correct", BLUE), ("wrong", ORANGE)):
        axes["r"].stairs(histogram[answer], histogram["edges_s"], color=colour, label=answer)
    axes["r"].set(xlabel=f"Time from the sound's {histogram['timed_from']} (s)", ylabel="Answers")
    axes["r"].legend(frameon=False, fontsize=8)


def _draw_activity(days: list[Row], axes: "Axes") -> None:
    calendar: Any = import_module("matplotlib.dates")  # It has no types.
    dates = np.array([day["day"] for day in days], "datetime64[D]")
    trials = [day["trials"] for day in days]
    if len(days) <= MOST_BARS:
        axes.bar(dates, trials, color=BLUE, label="Trials")
    else:
        edges = calendar.date2num(dates[0]) - 0.5 + np.arange(len(days) + 1)
        axes.stairs(trials, edges, fill=True, color=BLUE, label="Trials")
    axes.xaxis.set_major_locator(calendar.DayLocator(interval=len(days) // DATES_ON_AN_AXIS + 1))
    axes.xaxis.set_major_formatter(calendar.DateFormatter("%Y-%m-%d"))
    axes.set(xlabel="Day", ylabel="Trials a day")


def curves_figure(curves: list[Curve]) -> "Figure":
    rows = math.ceil(len(curves) / CURVES_IN_A_ROW)
    columns = min(len(curves), CURVES_IN_A_ROW)
    drawing = new_figure(1 + 2 * columns, 0.5 + 1.7 * rows)
    grid = drawing.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, curve in zip(grid, curves, strict=False):
        draw_curve(curve, axes)
        axes.set(xlabel="", ylabel="")
    for axes in grid[len(curves) :]:
        axes.set_visible(False)
    drawing.supxlabel("Position", fontsize=10)
    answers = " or ".join(dict.fromkeys(curve.towards for curve in curves))
    drawing.supylabel(f"Share {answers}", fontsize=10)
    return drawing


def draw_curve(curve: Curve, axes: "Axes") -> None:
    x, shares, trials = _pooled(curve)
    axes.scatter(x, shares, s=4 + 30 * trials / trials.max(), color=GREY, lw=0, label="answers")
    if curve.fit.has_boundary:
        line = np.linspace(curve.positions[0], curve.positions[-1], 200)
        axes.plot(line, curve.fit.predict(line), color=BLUE, label="fit")
        axes.axvspan(*curve.fit.intervals["midpoint"], color=BLUE, alpha=0.2, lw=0)
    axes.set(xlabel="Position", ylabel=f"Share {curve.towards}", ylim=(-0.05, 1.05))
    axes.set_title(textwrap.fill(curve.title, 28), fontsize=9)


def plotted_tables(account: Account) -> list[Table]:
    """Those that compare groups by the design's first measure."""
    return [
        table
        for table in account.tables
        if account.design != PECKS_DURING_SOUND
        and table.measures[:1] == account.tables[0].measures[:1]
        and 1 < len(table.rows) <= MOST_GROUPS_DRAWN
    ]


def table_plot(table: Table) -> Plot:
    lines = " Lines are 95% intervals." * any(
        not math.isnan(row[table.measures[0]].low) for row in table.rows.values()
    )
    width_in = min(9.0, 4 + 0.4 * len(table.rows))
    return Plot(partial(_draw_table, table), table.caption + lines, (width_in, 3))


def _draw_table(table: Table, axes: "Axes") -> None:
    measure = table.measures[0]
    estimates, x = [row[measure] for row in table.rows.values()], range(len(table.rows))
    axes.vlines(x, [e.low for e in estimates], [e.high for e in estimates], color=BLUE, label="95%")
    axes.plot(x, [each.value for each in estimates], "o", color=BLUE, label=measure)
    if table.mark is not None:
        axes.axhline(table.mark, color=GREY, lw=0.8, ls="--")
    if estimates[0].form.endswith("%"):
        axes.set_ylim(-0.03, 1.03)
    else:
        axes.axhline(0, color=GREY, lw=0.8)
    names = short_names(table.rows)
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(names)) > 40 else {}
    axes.set_xticks(x, names, fontsize=9, **slant)
    axes.set(xlabel=table.by, ylabel=measure, xlim=(-0.6, len(x) - 0.4))


def probes_plot(result: "Measured") -> Plot:
    caption = (
        "Probe accuracy, scaled so that 0 is chance and 1 is the bird's baseline in the same "
        "period. Each dot is a bird, with its interval; orange is biased on those probes."
    )
    return Plot(partial(_draw_probes, result), caption, (9, 4.2))


def _draw_probes(result: "Measured", axes: "Axes") -> None:
    groups = result.tables["probes"]
    for place, group in enumerate(groups):
        wanted = {name: group[name] for name in ("stage", "set", "condition")}
        rows = result.rows("conditions", kind="probe", **wanted)
        rows = [row for row in rows if not math.isnan(row["scaled_low"])]
        if len(rows) > 2:
            scaled, grey = [row["scaled"] for row in rows], {"color": GREY}
            axes.boxplot(scaled, positions=[place], widths=0.7, showfliers=False, medianprops=grey)
        for row, shift in zip(rows, np.linspace(-0.35, 0.35, len(rows) + 2)[1:], strict=False):
            colour, x = ORANGE if row["side_biased"] else BLUE, place + shift
            own = {"color": colour, "label": row["bird"]}
            axes.vlines(x, row["scaled_low"], row["scaled_high"], alpha=0.35, **own)
            axes.plot(x, row["scaled"], "o", markersize=4, **own)
    for level in (0, 1):
        axes.axhline(level, color=GREY, lw=0.8, ls="--")
    names = short_names(labels(groups), 36)
    axes.set_xticks(range(len(groups)), names, rotation=30, ha="right", fontsize=9)
    axes.set(ylabel="Scaled accuracy", xlim=(-0.6, len(groups) - 0.4))


def _mark_stages(axes: "Axes", blocks: list[Row]) -> None:
    for before, block in zip([None, *blocks], blocks, strict=False):
        if before is None or before["visit"] != block["visit"]:
            start = block["scored_so_far"] - block["scored"]
            axes.axvline(start, color=GREY, lw=0.8)
            axes.annotate(
                block["stage"], (start, 0.03), (3, 0), textcoords="offset points",
                rotation=90, fontsize=8, color="#55606b", va="bottom",
            )  # fmt: skip


def _pooled(curve: Curve) -> tuple[Any, Any, Any]:
    """Neighbouring positions joined for the eye. The fit used each on its own."""
    bins = np.arange(len(curve.positions)) * POINTS_ON_A_CURVE // len(curve.positions)
    _, bins = np.unique(bins, return_inverse=True)
    trials = np.bincount(bins, curve.trials)
    x, shares = (np.bincount(bins, curve.trials * v) for v in (curve.positions, curve.right_share))
    return x / trials, shares / trials, trials
