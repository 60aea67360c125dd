"""How much of the singer each kind of feature holds, for one set of sounds."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product, zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.recognition.accuracy import Accuracy
from analysis.recognition.design import Names
from analysis.recognition.evidence import Evidence, weigh
from analysis.recognition.own import OWN, OwnResult
from analysis.texture.components import statistics_of
from analysis.texture.features import columns_of, statistic_of_column
from analysis.texture.filters import Singles
from analysis.texture.singers import clustering
from analysis.texture.singers.agreement import agreement_of
from analysis.texture.singers.baselines import PCA_FEATURE, principal_components
from analysis.texture.singers.features import Measured
from analysis.texture.singers.settings import SingerSettings
from oscine.parallel import parallel_map, use_workers

TEXTURE_FEATURES = (*statistics_of("M"), "M", "C0", "P", "C1", "C2", "all")
MAIN_FEATURE = "all"  # Fixed beforehand, since the best of many would beat chance too often.
MEASURES = (
    *("accuracy", "accuracy_low", "accuracy_high"),
    *("balanced_accuracy", "balanced_low", "balanced_high"),
    *("clusters", "ami", "p_ami", "ami_thesis"),
)
_MOST_FOR_TREES_AT_ONCE = 7500  # A tree of so many sounds takes 0.45 GB, and of 15,000 1.8 GB.


@dataclass(frozen=True, eq=False)
class Comparison:
    """For each feature, every sound's held-out prediction, and its map position and cluster.

    `evidence` sets the accuracy of all components beside its controls. `groups` are the days or
    recordings that are shuffled to find how well clusters agree with singers by chance.
    """

    evidence: Evidence
    folds: NDArray[np.intp]
    groups: Names
    predicted: dict[str, Names]
    layouts: dict[str, Singles]
    clusters: dict[str, NDArray[np.int32]]
    is_undertrained: bool
    own: OwnResult | None = None

    @property
    def singers(self) -> Names:
        return self.evidence.design.individuals

    @property
    def names(self) -> list[str]:
        return sorted(set(self.singers.tolist()))

    @property
    def chance(self) -> float:
        """Of the balanced accuracy, which weighs singers equally."""
        return self.evidence.design.chance

    @cached_property
    def confusion(self) -> NDArray[np.intp]:
        """Counts of sounds as (singer, named as) by all components, in the order of `names`."""
        counts = np.zeros((len(self.names),) * 2, np.intp)
        pairs = np.searchsorted(self.names, [self.singers, self.predicted[MAIN_FEATURE]])
        np.add.at(counts, tuple(pairs), 1)
        return counts

    def accuracy(self, feature: str, *, balanced: bool = True) -> Accuracy:
        return self.evidence.design.accuracy(self.predicted[feature], balanced=balanced)

    @cached_property
    def scores(self) -> dict[str, dict[str, Any]]:
        return {feature: self._scores(feature) for feature in self.predicted}

    def _scores(self, feature: str) -> dict[str, Any]:
        values: list[Any] = [*self.accuracy(feature, balanced=False), *self.accuracy(feature)]
        if (clusters := self.clusters.get(feature)) is not None:
            from sklearn.metrics import adjusted_mutual_info_score

            values += [len(set(clusters)), *agreement_of(self.singers, self.groups, clusters)]
            values.append(float(adjusted_mutual_info_score(self.singers, clusters)))
        correct = self.predicted[feature] == self.singers
        by_fold = [correct[self.folds == k].mean() for k in np.unique(self.folds)]
        return {**dict(zip_longest(MEASURES, values)), "fold_accuracies": by_fold}


class _Job(NamedTuple):
    feature: str
    fold: int
    rows: Singles | None  # of a baseline


def compare_features(measured: Measured, settings: SingerSettings) -> Comparison:
    """Classify and cluster. The baselines are used up, which leaves more memory for the rest."""
    entries, singers = measured.entries, np.array(measured.sample.corpus.individuals)
    folds = measured.sample.folds(settings)
    numbers = np.unique(folds).tolist()
    # PCA takes most memory, so it comes before the workers have loaded torch.
    rows_of = {PCA_FEATURE: _components(measured.baselines.pop(PCA_FEATURE), folds, settings.seed)}
    rows_of |= {name: [rows] * len(numbers) for name, rows in measured.baselines.items()}
    if own := measured.sample.own:
        rows_of[OWN] = [own.recorded] * len(numbers)
    jobs = [_Job(name, fold, None) for name, fold in product(TEXTURE_FEATURES, numbers)]
    jobs += [
        _Job(name, *pair) for name in rows_of for pair in zip(numbers, rows_of[name], strict=True)
    ]
    predicted, undertrained = _cross_validate(jobs, entries, singers, folds, settings)
    jobs = [_Job(MAIN_FEATURE, fold, None) for fold in numbers]
    if own and own.disguised is not None:
        jobs += [_Job(OWN, fold, own.disguised) for fold in numbers]
    disguised, _ = _cross_validate(jobs, measured.disguised, singers, folds, settings)
    controls = disguised[MAIN_FEATURE], measured.floors, measured.lengths_s
    evidence = weigh(measured.sample.design, predicted[MAIN_FEATURE], *controls)
    theirs = None
    if own:
        weighed = evidence.of_other(predicted[OWN], disguised.get(OWN))
        theirs = OwnResult(predicted[OWN], weighed, own.files, measured.in_disguise)
    mapped = settings.clustering and len(entries) >= clustering.FEWEST_SOUNDS
    features = TEXTURE_FEATURES if mapped else ()
    work = partial(_map, entries=entries, seed=settings.seed)
    maps = parallel_map(work, features, description="Mapping")
    layouts = {name: found["layout"] for name, found in zip(features, maps, strict=True)}
    with use_workers(jobs=1) if len(entries) > _MOST_FOR_TREES_AT_ONCE else nullcontext():
        work = partial(_cluster, seed=settings.seed)
        cuts = parallel_map(work, layouts.values(), description="Clustering")
    clusters = {name: found["clusters"] for name, found in zip(features, cuts, strict=True)}
    groups = measured.sample.coarsest_groups()
    return Comparison(
        evidence, folds, groups, predicted, layouts, clusters, MAIN_FEATURE in undertrained, theirs
    )


def _components(images: NDArray[np.uint8], folds: NDArray[np.intp], seed: int) -> list[Singles]:
    work = partial(principal_components, images=images, folds=folds, seed=seed)
    found = parallel_map(work, np.unique(folds).tolist(), description="PCA")
    return [each["rows"] for each in found]


def _cross_validate(
    jobs: list[_Job],
    entries: Singles,
    singers: Names,
    folds: NDArray[np.intp],
    settings: SingerSettings,
) -> tuple[dict[str, Names], set[str]]:
    """The names given from each feature, and the features whose training was cut short."""
    options = {"max_epochs": settings.max_epochs, "random_state": settings.seed}
    work = partial(_classify_fold, entries=entries, singers=singers, folds=folds, options=options)
    found = parallel_map(work, jobs, description="Classifying")
    predicted = {job.feature: np.empty_like(singers) for job in jobs}
    for job, result in zip(jobs, found, strict=True):
        predicted[job.feature][folds == job.fold] = result["predicted"]
    return predicted, {
        job.feature for job, result in zip(jobs, found, strict=True) if not result["converged"]
    }


def _classify_fold(
    job: _Job, entries: Singles, singers: Names, folds: NDArray[np.intp], options: dict[str, Any]
) -> dict[str, Any]:
    from analysis.texture.singers.classifier import TextureClassifier  # a rerun needs no torch

    parts = folds != job.fold, folds == job.fold
    if job.rows is None:
        columns = columns_of(job.feature, entries)
        training, test = (entries[np.ix_(part, columns)] for part in parts)
    else:
        training, test = (job.rows[part] for part in parts)
    scale_each = job.rows is None or job.feature == OWN
    classifier = TextureClassifier(scale_each=scale_each, copy=False, **options)
    classifier.fit(training, singers[parts[0]])
    return {"predicted": classifier.predict(test), "converged": classifier.converged_}


def _map(feature: str, entries: Singles, seed: int) -> dict[str, Any]:
    columns = columns_of(feature, entries)
    features = entries.take(columns, axis=1)
    starts = np.unique(statistic_of_column()[columns], return_index=True)[1]
    if len(starts) > 1:
        # Raw kurtosis would drown the other classes, so each is given the same total variance.
        features -= features.mean(axis=0)
        for of_class in np.split(features, np.sort(starts)[1:], axis=1):
            of_class /= np.sqrt(np.vecdot(of_class, of_class).sum()) + 1e-20
    return {"layout": clustering.umap_layout(features, seed)}


def _cluster(layout: Singles, seed: int) -> dict[str, Any]:
    return {"clusters": clustering.cluster(layout, seed)}
