"""The report on singers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from analysis.recognition import evidence
from analysis.texture.components import LABELS
from analysis.texture.convergence import Convergence
from analysis.texture.singers.figures import Comparisons, features_in, plots, singers_in
from analysis.texture.terms import TEXTURE_TERMS
from oscine.results.report import Html, Section, paragraph, table

TERMS = {
    "Bout and clip": "A bout is song with no long pause. A clip is a piece of fixed length that "
    "was cut from a bout.",
    **TEXTURE_TERMS,
    "All": "M, C0, P, C1 and C2 together. The finding rests on these.",
    "Spectrogram PCA": "The main patterns (principal components) of the spectrograms, as a "
    "baseline that uses no texture. VGG19, if shown, is an image network's view of them.",
    **evidence.TERMS,
    "Similarity": "The cosine of the angle between two sets of statistics: 1 if they have the same "
    "pattern, and 0 if they are unrelated.",
    "UMAP": "A way to draw sounds on a map, so that those with similar textures lie together.",
    "AMI": "Adjusted mutual information: how well clusters agree with singers. It is 1 if they are "
    "the same, and 0 if they agree no better than when whole days or recordings are shuffled "
    "among singers. The thesis's AMI shuffles single sounds, so days alone can make it high.",
}

_CLUSTERING = (
    "Each feature is mapped to two dimensions by UMAP, and nearby sounds are grouped into clusters "
    "without the singers' names. Noise and microphones can form clusters too, so read this beside "
    "the controls."
)
_CLASSIFICATION = (
    "For each feature, a neural network names the singer of sounds that it was not trained on."
)


def sections(
    comparisons: Comparisons,
    grouped_by: dict[str, dict[str, str]],
    curves: Convergence | None,
    stable_length_by_singer_s: dict[str, float | None],
) -> list[Section]:
    made = plots(comparisons, curves)
    page = [_overview(comparisons, grouped_by)]
    for kind, each in comparisons.items():
        page.append(each.evidence.section(kind, f"{kind.capitalize()}: bird or recording?"))
        if each.own:
            page.append(each.own.section(each.evidence, f"{kind.capitalize()}: your features"))
    confusions = [made[f"confusion_{kind}"].html() for kind in comparisons]
    page.append(Section("Who is confused with whom", confusions))
    parts = [paragraph(_CLASSIFICATION), made["accuracy"].html(), _accuracies(comparisons)]
    page.append(Section("Accuracy by feature", parts))
    if curves:
        text, *tables = _convergence(curves, stable_length_by_singer_s)
        page.append(Section("Stable length", [text, made["convergence"].html(), *tables]))
    if mapped := {kind: each for kind, each in comparisons.items() if each.layouts}:
        shown = [made[name].html() for name in ("map_env_mean", "map_all", "clusters")]
        page.append(Section("Clusters", [paragraph(_CLUSTERING), *shown, *_agreements(mapped)]))
    return page


def stable_length_text(curves: Convergence) -> str:
    if curves.stable_length_s is None:
        late = [LABELS[name] for name, found in curves.stable_lengths_s.items() if found is None]
        others_s = max(filter(None, curves.stable_lengths_s.values()), default=None)
        others = f" The other statistics settle by {others_s:.3g} s." if others_s else ""
        return (
            f"The stable length is not reached: separate excerpts of {curves.lengths_s[-1]:.3g} s, "
            f"the longest tried, still differ in {', '.join(late)}.{others}"
        )
    whose = "By the thesis's definition, the" if curves.definition == "thesis" else "The"
    return f"{whose} stable length is {curves.stable_length_s:.3g} s."


def _overview(comparisons: Comparisons, grouped_by: Mapping[str, dict[str, str]]) -> Section:
    singers = singers_in(comparisons)
    columns: dict[str, list[Any]] = {"Singer": singers}
    for kind, each in comparisons.items():
        columns[kind.capitalize()] = [int(np.sum(each.singers == name)) for name in singers]
    columns["Held out together"] = [
        " or ".join(dict.fromkeys(used[name] for used in grouped_by.values() if name in used))
        for name in singers
    ]
    return Section("Data", [table(columns, "The sounds that were drawn from each singer.")])


def _convergence(curves: Convergence, by_singer: Mapping[str, float | None]) -> list[Html]:
    how = {
        "separate": "Two excerpts grow from the two ends of a stretch of song, and never overlap.",
        "thesis": "An excerpt grows until it is the whole stretch that it is compared with. So "
        "every sound has such a length, and longer stretches give a longer one.",
    }
    text = (
        f"{stable_length_text(curves)} {how[curves.definition]} The stable length is the shortest "
        f"from which the similarity of every statistic stays at {curves.threshold} or more."
    )
    by_statistic = {LABELS[name]: found for name, found in curves.stable_lengths_s.items()}
    parts = [paragraph(text)]
    for heading, lengths_s in {"Statistic": by_statistic, "Singer": by_singer}.items():
        cells = [found or "not reached" for found in lengths_s.values()]
        parts.append(table({heading: lengths_s, "Stable length (s)": cells}))
    return parts


def _accuracies(comparisons: Comparisons) -> Html:
    features = features_in(comparisons)
    columns = {"Feature": [LABELS.get(name, name) for name in features]}
    for kind, each in comparisons.items():
        columns[kind.capitalize()] = [
            each.accuracy(name).cell if name in each.predicted else "" for name in features
        ]
    return table(columns, "Balanced accuracy, with its 95% interval.")


def _agreements(comparisons: Comparisons) -> list[Html]:
    measures = {"clusters": "Clusters", "ami": "AMI", "p_ami": "p", "ami_thesis": "Thesis's AMI"}
    return [
        table(
            {"Feature": [LABELS.get(name, name) for name in each.clusters]}
            | {
                title: [each.scores[k][key] for k in each.clusters]
                for key, title in measures.items()
            },
            f"Clusters of {kind}.",
        )
        for kind, each in comparisons.items()
    ]
