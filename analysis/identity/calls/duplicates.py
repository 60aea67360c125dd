"""Find calls that are the same recording twice, which would be each other's best match."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import scipy

from analysis.identity.arrays import Floats, Indices
from analysis.identity.calls.preparation import Call
from oscine.spectrogram import rfft

_CANDIDATES = 3
_SKETCH_SIZE = 24
# Waveforms are compared for so many of the closest pairs, and for all that are nearly the same.
_CLOSEST_PAIRS, _NEARLY_SAME = 1000, 0.01
# Two renditions never agree to 50 dB, sample by sample; a rescaled or re-saved file does.
_MAX_MISMATCH = 1e-5
_MIN_OVERLAP = 0.8


def find_originals(calls: Sequence[Call], features: Floats) -> Indices:
    """For each call, the index of its first appearance, at whatever gain or margin."""
    samples = lru_cache(maxsize=_CLOSEST_PAIRS)(lambda index: calls[index].samples)
    copies = [pair for pair in _close_pairs(features) if _same_waveform(*map(samples, pair))]
    ends = np.array(copies, np.intp).reshape(-1, 2).T
    links = scipy.sparse.coo_array((np.ones(len(copies)), tuple(ends)), (len(calls),) * 2)
    recordings = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    return np.asarray(np.unique(recordings, return_index=True)[1][recordings])


def _close_pairs(features: Floats) -> list[list[int]]:
    """Through a tree of short sketches, since comparing all pairs would take quadratic time."""
    if len(features) < 2:
        return []
    sample = features[:: 1 + len(features) // 1000]
    sample = sample - sample.mean(axis=0)
    mixes = np.random.default_rng(0).standard_normal((len(sample), _SKETCH_SIZE), np.float32)
    sketches = features @ np.linalg.qr(sample.T @ mixes)[0]
    count = min(_CANDIDATES + 1, len(features))
    nearest = scipy.spatial.KDTree(sketches).query(sketches, count, eps=2)[1]
    pairs = np.column_stack([np.repeat(np.arange(len(features)), count), nearest.ravel()])
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
    gaps = np.array([(gap := features[one] - features[other]) @ gap for one, other in pairs])
    is_close = gaps <= _NEARLY_SAME * sample.var(axis=0).sum()
    is_close[np.argsort(gaps)[:_CLOSEST_PAIRS]] = True
    return list(pairs[is_close].tolist())


def _same_waveform(one: Floats, other: Floats) -> bool:
    needed = _MIN_OVERLAP * max(len(one), len(other))
    if min(len(one), len(other)) < needed:
        return False
    # A lag that leaves enough overlap is short, so little padding keeps it from wrapping.
    reach = max(len(one), len(other)) - int(needed)
    size = 1 << (max(len(one), len(other)) + reach).bit_length()
    fits = np.fft.irfft(rfft(one, size) * rfft(other, size).conj())
    lag = int(np.abs(np.roll(fits, reach)[: 2 * reach + 1]).argmax()) - reach
    one, other = one[max(lag, 0) :], other[max(-lag, 0) :]
    overlap = min(len(one), len(other))
    if overlap < needed:
        return False
    covariance = np.cov(one[:overlap], other[:overlap])
    return bool(covariance[0, 1] ** 2 > (1 - _MAX_MISMATCH) * covariance[0, 0] * covariance[1, 1])
