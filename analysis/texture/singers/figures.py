"""The pictures of a study of singers, with the equivalents of Figures 3.2 to 3.4 of Chen (2022)."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from analysis.texture.components import LABELS
from analysis.texture.convergence import Convergence
from analysis.texture.singers.compare import Comparison
from oscine.results import Plot
from oscine.results.report import colours, legend, short_names

Comparisons = Mapping[str, Comparison]  # by kind of sound


def plots(comparisons: Comparisons, curves: Convergence | None) -> dict[str, Plot]:
    caption = "Held-out accuracy by feature, with 95% intervals. The dotted line is chance."
    made = {"accuracy": Plot(partial(_draw_accuracy, comparisons), caption, (8, 3.5))}
    for kind, each in comparisons.items():
        made[f"controls_{kind}"] = each.evidence.plot()
        caption = (
            f"Who is taken for whom, from all components of the {kind}. Shades are row shares."
        )
        side_in = 2.8 + 0.24 * len(each.names)
        made[f"confusion_{kind}"] = Plot(
            partial(_draw_confusion, each), caption, (side_in, side_in)
        )
    if curves:
        caption = f"Mean and quartiles over {len(curves.similarity)} stretches of song."
        made["convergence"] = Plot(partial(_draw_convergence, curves), caption, (7.5, 4))
    if mapped := {kind: each for kind, each in comparisons.items() if each.layouts}:
        caption = "Agreement of clusters with singers, beyond that of shuffled days or recordings."
        made["clusters"] = Plot(partial(_draw_agreement, mapped), caption, (8, 3.2))
        for feature, what in {"env_mean": "the envelope means", "all": "all components"}.items():
            caption = f"UMAP of {what}, coloured by singer and by cluster."
            draw = partial(_draw_maps, mapped, feature)
            made[f"map_{feature}"] = Plot(draw, caption, (7, 2.8 * len(mapped)), (len(mapped), 2))
    return made


def features_in(comparisons: Comparisons) -> list[str]:
    return list(dict.fromkeys(name for each in comparisons.values() for name in each.predicted))


def singers_in(comparisons: Comparisons) -> list[str]:
    return sorted({name for each in comparisons.values() for name in each.names})


def _draw_convergence(curves: Convergence, axes: Any) -> None:
    for name in curves.stable_lengths_s:
        index = curves.statistics.index(name)
        (line,) = axes.plot(curves.lengths_s, curves.mean[:, index], label=LABELS[name])
        quartiles = np.nanpercentile(curves.similarity[..., index], [25, 75], axis=0)
        axes.fill_between(curves.lengths_s, *quartiles, color=line.get_color(), alpha=0.12, lw=0)
    axes.axhline(curves.threshold, color="grey", linestyle=":")
    if curves.stable_length_s:
        axes.axvline(curves.stable_length_s, color="grey", linestyle=":")
    other = "a separate excerpt" if curves.definition == "separate" else "the whole stretch"
    axes.set(xlabel="Length of excerpt (s)", ylabel=f"Similarity to {other}")
    legend(axes)


def _draw_confusion(found: Comparison, axes: Any) -> None:
    counts, names = found.confusion, short_names(found.names)
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, label="share of the singer's sounds")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", c=colour, size=8)
    axes.set_xticks(range(len(names)), names, rotation=90, size=9)
    axes.set_yticks(range(len(names)), names, size=9)
    axes.set(xlabel="Named as", ylabel="Singer")


def _draw_maps(comparisons: Comparisons, feature: str, panels: Any) -> None:
    singers = singers_in(comparisons)
    pairs = zip(panels[::2], panels[1::2], comparisons.items(), strict=True)
    for by_singer, by_cluster, (kind, each) in pairs:
        points, size = each.layouts[feature], np.clip(4000 / len(each.singers), 1, 12)
        for singer, colour in zip(singers, colours(len(singers)), strict=True):
            by_singer.scatter(*points[each.singers == singer].T, s=size, color=colour, label=singer)
        numbers = np.unique(clusters := each.clusters[feature])
        for number, colour in zip(numbers, colours(len(numbers)), strict=True):
            by_cluster.scatter(*points[clusters == number].T, s=size, color=colour)
        for axes, by in ((by_singer, "singer"), (by_cluster, "cluster")):
            axes.set(title=f"{kind.capitalize()} by {by}", xticks=[], yticks=[])
            axes.set(xlabel="UMAP 1", ylabel="UMAP 2")
    for handle in (dots := panels[0].collections):  # Dots of a large map are too small to match.
        handle.set_sizes([30])
    legend(panels[0])
    for handle in dots:
        handle.set_sizes(panels[1].collections[0].get_sizes())


def _draw_accuracy(comparisons: Comparisons, axes: Any) -> None:
    _draw_bars(comparisons, ["balanced_accuracy", "balanced_low", "balanced_high"], axes)
    for chance in {each.chance for each in comparisons.values()}:
        axes.axhline(chance, color="black", linestyle=":")
    axes.set(ylabel="Balanced accuracy")


def _draw_agreement(comparisons: Comparisons, axes: Any) -> None:
    _draw_bars(comparisons, ["ami"], axes)
    axes.set(ylabel="AMI")


def _draw_bars(comparisons: Comparisons, measures: list[str], axes: Any) -> None:
    """The first of `measures` gives the bars, and two more their intervals."""
    width, labelled = 0.8 / len(comparisons), 0
    for index, (kind, each) in enumerate(comparisons.items()):
        shown = {k: found for k, found in each.scores.items() if found[measures[0]] is not None}
        values, *limits = ([found[name] for found in shown.values()] for name in measures)
        places = np.arange(len(shown)) - 0.4 + (index + 0.5) * width
        axes.bar(places, values, width, label=kind)
        if limits:
            axes.vlines(places, *limits, color="black", linewidth=1)
        if len(shown) > labelled:
            labelled = len(shown)
            names = [LABELS.get(name, name) for name in shown]
            names = ["\n".join(name.rsplit(" ", 1)) for name in names]
            axes.set_xticks(range(len(shown)), names, fontsize=8)
    axes.set(xlabel="Feature", ylim=(None, 1.02))
    legend(axes)
