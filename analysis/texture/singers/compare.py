"""How much of the singer each kind of feature holds, for one set of sounds."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_mutual_info_score, balanced_accuracy_score

from analysis.texture.components import statistics_of
from analysis.texture.features import columns_of, statistic_of_column
from analysis.texture.filters import Singles
from analysis.texture.singers import clustering
from analysis.texture.singers.baselines import PRINCIPAL_COMPONENTS
from analysis.texture.singers.settings import SingerSettings
from oscine.parallel import parallel_map

TEXTURE_FEATURES = (*statistics_of("M"), "M", "C0", "P", "C1", "C2", "all")
PCA_FEATURE, VGG_FEATURE = "spectrogram PCA", "VGG19"

Names = NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class Comparison:
    """For each feature, every sound's held-out prediction, and its map position and cluster."""

    singers: Names
    folds: NDArray[np.intp]
    predicted: dict[str, Names]
    layouts: dict[str, Singles]
    clusters: dict[str, NDArray[np.int32]]

    @property
    def chance(self) -> float:
        """Of the balanced accuracy, which weighs singers equally."""
        return 1 / len(set(self.singers))

    def scores(self) -> dict[str, dict[str, Any]]:
        return {feature: self._scores(feature) for feature in self.predicted}

    def _scores(self, feature: str) -> dict[str, Any]:
        correct, clusters = self.predicted[feature] == self.singers, self.clusters.get(feature)
        return {
            "accuracy": float(correct.mean()),
            "balanced_accuracy": balanced_accuracy_score(self.singers, self.predicted[feature]),
            "fold_accuracies": [correct[self.folds == k].mean() for k in np.unique(self.folds)],
            "clusters": None if clusters is None else len(set(clusters)),
            "ami": None if clusters is None else adjusted_mutual_info_score(self.singers, clusters),
        }


def compare_features(
    entries: Singles,
    baselines: dict[str, Singles],
    singers: Names,
    folds: NDArray[np.intp],
    settings: SingerSettings,
) -> Comparison:
    """`entries` holds `features.all_entries` of each sound."""
    predicted = _cross_validate(entries, TEXTURE_FEATURES, singers, folds, settings)
    for name, rows in baselines.items():
        predicted |= _cross_validate(rows, (name,), singers, folds, settings)
    mapped = settings.clustering and len(entries) >= clustering.FEWEST_SOUNDS
    features = TEXTURE_FEATURES if mapped else ()
    # Each worker spends about 20 s starting UMAP, which only a large corpus repays.
    work, seconds_each = partial(_map, entries=entries, seed=settings.seed), len(entries) / 5000
    maps = parallel_map(work, features, description="Clustering", seconds_each=seconds_each)
    layouts = {name: found["layout"] for name, found in zip(features, maps, strict=True)}
    clusters = {name: found["clusters"] for name, found in zip(features, maps, strict=True)}
    return Comparison(singers, folds, predicted, layouts, clusters)


def _cross_validate(
    rows: Singles,
    features: tuple[str, ...],
    singers: Names,
    folds: NDArray[np.intp],
    settings: SingerSettings,
) -> dict[str, Names]:
    jobs = list(product(features, np.unique(folds).tolist()))
    options = {"max_epochs": settings.max_epochs, "random_state": settings.seed}
    work = partial(_classify_fold, rows=rows, singers=singers, folds=folds, options=options)
    found = parallel_map(work, jobs, description="Classifying", seconds_each=0.1 + len(rows) / 2000)
    predicted = {feature: np.empty_like(singers) for feature in features}
    for (feature, fold), result in zip(jobs, found, strict=True):
        predicted[feature][folds == fold] = result["predicted"]
    return predicted


def _classify_fold(
    job: tuple[str, int],
    rows: Singles,
    singers: Names,
    folds: NDArray[np.intp],
    options: dict[str, Any],
) -> dict[str, Any]:
    from analysis.texture.singers.classifier import TextureClassifier  # a rerun needs no torch

    feature, fold = job
    columns = columns_of(feature, rows) if feature in TEXTURE_FEATURES else np.arange(rows.shape[1])
    training, test = (rows[np.ix_(part, columns)] for part in (folds != fold, folds == fold))
    training, test = (part.astype(np.float32, copy=False) for part in (training, test))
    if feature == PCA_FEATURE:
        count = min(PRINCIPAL_COMPONENTS, *training.shape)
        pca = PCA(count, copy=False, iterated_power=2, random_state=options["random_state"])
        training, test = pca.fit_transform(training), pca.transform(test)
    classifier = TextureClassifier(scale_each=feature in TEXTURE_FEATURES, **options)
    return {"predicted": classifier.fit(training, singers[folds != fold]).predict(test)}


def _map(feature: str, entries: Singles, seed: int) -> dict[str, Any]:
    columns = columns_of(feature, entries)
    features, classes = entries[:, columns], statistic_of_column()[columns]
    if len(set(classes)) > 1:
        # Raw kurtosis would drown the other classes, so each is given the same total variance.
        features -= features.mean(axis=0)
        for name in set(classes):
            features[:, classes == name] /= np.linalg.norm(features[:, classes == name]) + 1e-20
    layout = clustering.umap_layout(features, seed)
    return {"layout": layout, "clusters": clustering.cluster(layout, seed)}
