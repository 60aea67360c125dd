"""Naming birds from what is not their voice, with the same groups held out as for the voice.

- **Noise floor alone** is the spectrum of each clip's quietest moments. In a tight clip this holds
  some of the voice, so it is often above chance. Birds are named from 36 bands of it by linear
  discriminants, in ten folds of whole groups.
- **Length alone** is the length of the sound.
- **Echo alone**, in `calls` only, is the better of two tests. One has linear discriminants on the
  level in six steps around the call's end. The other correlates the fine ripple of the spectrum, in
  1,200 rows, with each bird's mean ripple.
- **Cage alone**, and the like, is a column with `cage`, `box`, `chamber`, `room`, `mic`,
  `microphone` or `recorder` in its name. A `day`, `date` or `session` that is not held out counts
  too. It is shown if it beats chance.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from analysis.recognition.accuracy import numbered
from analysis.recognition.design import Design, Names
from analysis.recognition.noise import Floats
from oscine.splits import deal_folds

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_FOLDS = 10
_FLOOR_BANDS = 36
_SHRINKAGE = 0.1


def name_by_floor(design: Design, floors: Floats) -> Names:
    """From the "floor" of `measure_spectra`, as (clip, frequency)."""
    bands = np.array_split(np.log(floors), min(_FLOOR_BANDS, floors.shape[1]), axis=1)
    levels = np.column_stack([band.mean(axis=1) for band in bands])
    return _held_out(design, partial(_closeness, levels))


def name_by_echo(design: Design, echoes: Mapping[str, Floats]) -> Names:
    """From the "tail" or the "ripple" of `measure_echo`, whichever names more birds."""
    matches = partial(_closeness, echoes["tail"]), partial(_likeness, echoes["ripple"])
    names = (_held_out(design, match) for match in matches)
    return max(names, key=lambda each: design.accuracy(each).value)


def name_by_length(design: Design, lengths_s: ArrayLike) -> Names:
    return _held_out(design, partial(_closeness, np.log(lengths_s)[:, None]))


def name_by_condition(design: Design, values: Names) -> Names:
    """The bird that most often has each clip's value, such as its cage, or "" if none has."""
    return _held_out(design, partial(_shares, numbered(values), values != ""))


def _held_out(design: Design, match: Callable[[Indices, Mask], Floats]) -> Names:
    """`match` gives the held clips' fit to every bird, as (clip, bird), from the other clips."""
    names, birds = np.unique(design.individuals, return_inverse=True)
    units = design.units if design.holds_out else np.arange(len(birds))
    folds = deal_folds(units, _FOLDS, seed=0, classes=birds)
    predicted = np.full(len(birds), "", names.dtype)
    for held in (folds == fold for fold in np.unique(folds)):
        fits = match(birds, held)
        predicted[held] = np.where(np.isfinite(fits.max(axis=1)), names[fits.argmax(axis=1)], "")
    return predicted


def _closeness(features: Floats, birds: Indices, held: Mask) -> Floats:
    """Linear discriminants, with every bird as likely as any other."""
    training = features[~held].astype(np.float64)
    counts = np.bincount(birds[~held], minlength=birds.max() + 1)
    means = _sums(training, birds[~held], len(counts)) / np.maximum(counts, 1)[:, None]
    residuals = training - means[birds[~held]]
    covariance = residuals.T @ residuals / len(residuals)
    covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
    weights = np.linalg.solve(covariance, means.T)
    fits = features[held] @ weights - np.vecdot(means, weights.T) / 2
    return np.where(counts > 0, fits, -np.inf)


def _likeness(patterns: Floats, birds: Indices, held: Mask) -> Floats:
    """The correlation with each bird's mean pattern."""
    sums = _sums(patterns[~held].astype(np.float32), birds[~held], birds.max() + 1)
    lengths = np.linalg.norm(sums, axis=1)
    return np.where(lengths > 0, patterns[held] @ sums.T / (lengths + 1e-30), -np.inf)


def _sums(rows: Floats, birds: Indices, count: int) -> Floats:
    places = birds, np.arange(len(birds))
    members = scipy.sparse.csr_array((np.ones(len(birds), rows.dtype), places), (count, len(birds)))
    return np.asarray(members @ rows)


def _shares(values: Indices, is_given: Mask, birds: Indices, held: Mask) -> Floats:
    counts = np.zeros((values.max() + 1, birds.max() + 1))
    np.add.at(counts, (values[~held], birds[~held]), is_given[~held])
    shares = (counts / np.maximum(counts.sum(axis=0), 1))[values[held]]
    return np.where(shares > 0, shares, -np.inf)
