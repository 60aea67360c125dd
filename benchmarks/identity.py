"""Speed of the call analysis against scipy, metric-learn and plain NumPy, on random data.

python -m benchmarks.identity [distances] [adft] [lmnn] [lmnn-wide] [paper-size]

The default is the first three. In lmnn-wide, metric-learn takes several minutes.
"""

import resource
import sys
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from analysis.identity import LMNN, adaptive_dft, distances
from analysis.identity.paper.lmnn import loss_and_gradient, target_pairs
from benchmarks.identity_peers import direct_adft, metric_learn_lmnn
from benchmarks.timing import duration_text, median_seconds, print_ratio

once = partial(median_seconds, repeats=1, warm_up=0)
rng = np.random.default_rng(0)


def scipy_distances(images, max_shift=4):
    """One cdist for each shift to one side; the other side is its transpose."""
    padded = np.pad(images.astype(np.float64), ((0, 0), (0, 0), (0, max_shift)))
    rows = padded.reshape(len(images), -1)
    least = np.inf
    for shift in range(max_shift + 1):
        least = np.minimum(least, cdist(rows, np.roll(rows, shift, axis=1), "cityblock"))
    return np.minimum(least, least.T)


def time_distances():
    images = rng.random((300, 513, 96), np.float32)
    np.testing.assert_allclose(distances(images[:8]), scipy_distances(images[:8]), rtol=1e-5)
    one_s, two_s = (
        median_seconds(partial(distances, images, threads=count), 3, 0) for count in (1, 2)
    )
    scipy_s = once(lambda: scipy_distances(images))
    print_ratio("Manhattan, 300 x 513 x 96, one thread", one_s, "cdist", scipy_s)
    print_ratio("the same on two threads", two_s, "one", one_s)


def time_adft():
    rate, basis_hz = 48_000, np.linspace(500, 325, 13_056)
    sound = rng.normal(size=len(basis_hz))
    ours_s = median_seconds(lambda: adaptive_dft(sound, rate, basis_hz), 21)
    direct_s = median_seconds(lambda: direct_adft(sound, rate, basis_hz), 3)
    print_ratio("aDFT of a 272 ms call", ours_s, "direct NumPy", direct_s)


def clusters(count, features, classes, spread):
    labels = np.arange(count) % classes
    points = rng.normal(size=(count, features))
    for label in range(classes):
        points[labels == label] += spread * rng.normal(size=features)
    return points, labels


def time_lmnn(features):
    points, labels = clusters(300, features, classes=10, spread=0.15)
    model, peer = LMNN(init="identity"), metric_learn_lmnn(n_neighbors=3, init="identity")
    ours_s = median_seconds(lambda: model.fit(points, labels), 3)
    peer_s = once(lambda: peer.fit(points, labels))
    targets = target_pairs(points, labels, 3)
    peer_loss, _ = loss_and_gradient(peer.components_, points, labels, targets)
    print_ratio(f"LMNN, 300 x {features:,}", ours_s, f"metric-learn, {peer.n_iter_} steps", peer_s)
    print(f"final loss: {model.loss_:.3g}; metric-learn: {peer_loss:.3g}")


def time_paper_size():
    points, labels = clusters(1156, 49_248, classes=20, spread=0.05)
    model = LMNN()
    seconds = once(lambda: model.fit(points, labels))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"LMNN, 1,156 x 49,248: {duration_text(seconds)}, {model.n_iter_} steps, "
        f"peak memory {peak_gb:.2f} GB with the input"
    )


JOBS = {
    "distances": time_distances,
    "adft": time_adft,
    "lmnn": partial(time_lmnn, 500),
    "lmnn-wide": partial(time_lmnn, 2000),
    "paper-size": time_paper_size,
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for name in sys.argv[1:] or list(JOBS)[:3]:
            JOBS[name]()
