"""The report on singers: the equivalents of Figures 3.2 to 3.4 of Chen (2022)."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.texture.convergence import STABLE_SIMILARITY, Convergence
from analysis.texture.singers.compare import Comparison
from oscine.report import Html, Section, figure, new_figure, paragraph, table, warning

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Scores = Mapping[str, Mapping[str, Mapping[str, Any]]]  # by kind of sound, feature and measure

LABELS = {
    "env_mean": "mean",
    "env_var": "SD / mean",
    "env_skew": "skew",
    "env_kurt": "kurtosis",
    "env_C": "C0",
    "mod_power": "P",
    "mod_C1": "C1",
    "mod_C2": "C2",
    "spectrogram PCA": "spectrogram\nPCA",
}
_MAPPED_FEATURES = ("env_mean", "all")


def sections(
    comparisons: Mapping[str, Comparison], curves: Convergence | None, summary: Mapping[str, Any]
) -> list[Section]:
    parts = [_overview(comparisons, summary)]
    if curves is not None:
        parts.append(convergence_section(curves))
    if mapped := {kind: each for kind, each in comparisons.items() if each.layouts}:
        parts.append(_clustering(mapped, {kind: summary["scores"][kind] for kind in mapped}))
    return [*parts, classification_section(summary)]


def _overview(comparisons: Mapping[str, Comparison], summary: Mapping[str, Any]) -> Section:
    singers = sorted({str(name) for each in comparisons.values() for name in each.singers})
    columns: dict[str, list[Any]] = {"Singer": list(singers)}
    for kind, each in comparisons.items():
        columns[kind.capitalize()] = [int(np.sum(each.singers == name)) for name in singers]
        columns[f"Folds of {kind} keep together"] = list(
            map(summary["grouped_by"][kind].get, singers)
        )
    parts = [
        table(columns, "The sounds used. All are measured with the flat window."),
        warning(
            "Texture also holds the microphone, the cage and the background. If singers were "
            "recorded with different equipment, they can be told apart by that alone, and "
            "grouped folds do not prevent it."
        ),
    ]
    if any("nothing" in used.values() for used in summary["grouped_by"].values()):
        parts.append(warning("The split is random, so sounds of one recording lie on both sides."))
    parts += map(paragraph, summary["notes"])
    parts += [warning(f"Left out: {message}") for message in summary["failed"]]
    return Section("Data", parts)


def convergence_section(curves: Convergence) -> Section:
    drawing = new_figure(9, 4)
    axes = drawing.subplots()
    low, high = np.percentile(curves.similarity, [25, 75], axis=0)
    for index, name in enumerate(curves.statistics):
        axes.plot(curves.lengths_s, curves.mean[:, index], label=LABELS[name])
        axes.fill_between(curves.lengths_s, low[:, index], high[:, index], alpha=0.12)
    axes.axhline(STABLE_SIMILARITY, color="grey", linestyle=":")
    axes.axvline(curves.stable_length_s, color="grey", linestyle=":")
    axes.set(xlabel="Clip length (s)", ylabel="Cosine similarity to the whole bout")
    drawing.legend(loc="outside right upper", frameon=False)
    lengths = {LABELS[name]: [value] for name, value in curves.stable_lengths_s.items()}
    return Section(
        "Convergence",
        [
            paragraph(
                f"The stable length is {curves.stable_length_s:.3g} s: from there on, every "
                f"statistic stays at {STABLE_SIMILARITY:.0%} of the whole bout's or more. Clips "
                f"grow by the median syllable, {1000 * curves.lengths_s[0]:.0f} ms, to "
                f"{curves.lengths_s[-1]:.3g} s. A clip is part of its bout, so every curve ends "
                "at 1, and longer bouts give a longer stable length."
            ),
            figure(drawing, f"Mean and quartiles over {len(curves.similarity)} bouts."),
            table(lengths, "The stable length of each statistic, in seconds."),
        ],
    )


def _clustering(comparisons: Mapping[str, Comparison], scores: Scores) -> Section:
    drawing = new_figure(9, 3.2)
    _draw_bars(axes := drawing.subplots(), scores, "ami")
    axes.set(ylabel="Adjusted mutual information")
    return Section(
        "Clustering",
        [
            paragraph(
                "Each feature is mapped to two dimensions by UMAP and clustered by Ward's method. "
                "The number of clusters is the one with the best mean silhouette, so it owes "
                "nothing to the singers' names."
            ),
            *(_maps(comparisons, feature) for feature in _MAPPED_FEATURES),
            figure(drawing, "Agreement of clusters with singers: 0 is chance, and 1 is perfect."),
            _score_table(scores, {"ami": "AMI", "clusters": "clusters"}),
        ],
    )


def _maps(comparisons: Mapping[str, Comparison], feature: str) -> Html:
    from matplotlib import colormaps

    drawing = new_figure(9, 2.8)
    singers = sorted({str(name) for each in comparisons.values() for name in each.singers})
    palette = colormaps["tab10" if len(singers) <= 10 else "tab20"]
    panels = np.reshape(drawing.subplots(1, 2 * len(comparisons)), (-1, 2))
    handles = {}
    for (by_singer, by_cluster), (kind, each) in zip(panels, comparisons.items(), strict=True):
        points, size = each.layouts[feature], np.clip(2000 / len(each.singers), 1, 12)
        for index, singer in enumerate(singers):
            own = points[each.singers == singer]
            handles[singer] = by_singer.scatter(*own.T, s=size, color=palette(index % palette.N))
        by_cluster.scatter(
            *points.T, s=size, c=colormaps["tab20b"](7 * each.clusters[feature] % 20)
        )
        by_singer.set(title=f"{kind}: singers", xticks=[], yticks=[])
        by_cluster.set(title=f"{kind}: clusters", xticks=[], yticks=[])
    drawing.legend(
        handles.values(), handles, loc="outside lower center", ncols=7, markerscale=3, frameon=False
    )
    what = "all components" if feature == "all" else "the envelope means"
    return figure(drawing, f"UMAP of {what}, coloured by singer and by cluster.")


def classification_section(summary: Mapping[str, Any]) -> Section:
    drawing = new_figure(9, 3.5)
    _draw_bars(axes := drawing.subplots(), summary["scores"], "balanced_accuracy")
    for chance in set(summary["chance"].values()):
        axes.axhline(chance, color="black", linestyle=":")
    axes.set(ylabel="Balanced accuracy")
    measures = {"balanced_accuracy": "balanced accuracy", "accuracy": "accuracy"}
    return Section(
        "Classification",
        [
            paragraph(
                "A network of four hidden layers names the singer of each sound, from a fold "
                "that it was not trained on. Balanced accuracy is the mean over singers."
            ),
            figure(drawing, "Held-out accuracy by feature. The dotted line is chance."),
            _score_table(summary["scores"], measures),
        ],
    )


def _draw_bars(axes: "Axes", scores: Scores, measure: str) -> None:
    width = 0.8 / len(scores)
    for index, (kind, by_feature) in enumerate(scores.items()):
        values = {
            name: each[measure] for name, each in by_feature.items() if each[measure] is not None
        }
        places = np.arange(len(values))
        axes.bar(places - 0.4 + (index + 0.5) * width, list(values.values()), width, label=kind)
        axes.set_xticks(places, [LABELS.get(name, name) for name in values], fontsize=9)
    axes.set_ylim(top=1.02)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)


def _score_table(scores: Scores, measures: Mapping[str, str]) -> Html:
    first = next(iter(scores.values()))
    features = [name for name in first if first[name][next(iter(measures))] is not None]
    columns: dict[str, list[Any]] = {"Feature": [LABELS.get(name, name) for name in features]}
    for kind, by_feature in scores.items():
        for measure, title in measures.items():
            columns[f"{kind.capitalize()}: {title}"] = [
                by_feature[name][measure] for name in features
            ]
    return table(columns)
