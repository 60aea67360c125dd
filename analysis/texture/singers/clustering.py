"""UMAP and agglomerative clustering. Nothing here ever sees a singer's name."""

import warnings
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from analysis.texture.filters import Floats, Singles

NEIGHBOURS = 20
FEWEST_SOUNDS = 30  # with fewer, nearly every sound is every other's neighbour
MOST_CLUSTERS = 50

_SOUNDS_PER_CLUSTER = 5
_SILHOUETTE_SAMPLE = 1500
_BLOCK_ROWS = 256
_SKETCH_COLUMNS = 128
# UMAP itself goes from 500 epochs to these at 10,000 sounds.
_MANY_SOUNDS, _EPOCHS_FOR_MANY = 3000, 200


def umap_layout(features: Singles, seed: int, epochs: int | None = None) -> Singles:
    """Two dimensions, with the thesis's settings: 20 neighbours, cosine distance.

    `features` is used up.
    """
    umap = import_module("umap")  # late, since its first import compiles for a minute
    sketch = _sketch(features, seed)
    with warnings.catch_warnings():
        # It remarks that exact neighbours allow no `transform`, and that its defaults will move.
        warnings.filterwarnings("ignore", module="umap")
        reducer = umap.UMAP(
            n_neighbors=NEIGHBOURS,
            min_dist=0.1,
            metric="cosine",
            n_epochs=epochs or (_EPOCHS_FOR_MANY if len(sketch) > _MANY_SOUNDS else None),
            precomputed_knn=cosine_neighbours(features),
            force_approximation_algorithm=True,
            random_state=seed,
            n_jobs=1,
        )
        return np.asarray(reducer.fit_transform(sketch))


def _sketch(features: Singles, seed: int) -> Singles:
    """A random projection. UMAP copies its input, and uses it only to place unconnected groups."""
    if features.shape[1] <= _SKETCH_COLUMNS:
        return features.copy()
    shape = (features.shape[1], _SKETCH_COLUMNS)
    return features @ np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def cosine_neighbours(features: Singles) -> tuple[NDArray[np.intp], Singles]:
    """Each row's nearest rows, itself first. Exact search beats UMAP's own at these sizes.

    `features` is used up.
    """
    unit = np.divide(features, np.sqrt(np.vecdot(features, features))[:, None], out=features)
    # Rows can be nearly parallel. Centring keeps their small distances above rounding error.
    unit -= unit.mean(axis=0)
    halves = np.vecdot(unit, unit) / 2
    indices, distances = [], []
    for rows in np.array_split(np.arange(len(unit)), len(unit) // _BLOCK_ROWS + 1):
        block = (halves[rows, None] + halves - unit[rows] @ unit.T).clip(0)
        block[np.arange(len(rows)), rows] = -1
        nearest = np.argpartition(block, NEIGHBOURS - 1)[:, :NEIGHBOURS]
        order = np.take_along_axis(block, nearest, axis=1).argsort()
        indices.append(np.take_along_axis(nearest, order, axis=1))
        distances.append(np.take_along_axis(block, indices[-1], axis=1).clip(0))
    return np.concatenate(indices), np.concatenate(distances)


def cluster(points: Singles, seed: int = 0) -> NDArray[np.int32]:
    """Ward's tree, cut at the number of clusters that has the best mean silhouette."""
    from scipy.cluster.hierarchy import fcluster, ward
    from scipy.spatial.distance import cdist

    most = max(2, min(MOST_CLUSTERS, len(points) // _SOUNDS_PER_CLUSTER))
    sample = np.random.default_rng(seed).permutation(len(points))[:_SILHOUETTE_SAMPLE]
    distances, tree = cdist(points[sample], points[sample]), ward(points)
    cuts = (fcluster(tree, count, "maxclust") for count in range(2, most + 1))
    return np.asarray(max(cuts, key=lambda labels: silhouette(distances, labels[sample])))


def silhouette(distances: Floats, labels: NDArray[np.int32]) -> float:
    """As scikit-learn's, which is slower on a matrix of distances."""
    _, own, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return -1.0
    is_member = own[:, None] == np.arange(len(sizes))
    sums = distances @ is_member
    within = sums[is_member] / np.maximum(sizes[own] - 1, 1)
    nearest = np.where(is_member, np.inf, sums / sizes).min(axis=1)
    scores = (nearest - within) / np.maximum(np.maximum(within, nearest), 1e-300)
    return float(np.mean(scores * (sizes[own] > 1)))
