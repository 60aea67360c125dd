"""The default method on calls that it has not seen, and the controls that keep it honest."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from analysis.identity.arrays import Floats, Indices, Mask, Names
from analysis.identity.calls.call_set import Calls, CallSet
from analysis.identity.calls.preparation import Call
from analysis.identity.classifier.features import VIEW_SIZES, call_features
from analysis.identity.classifier.matcher import Matcher
from analysis.identity.classifier.views import WHOLE_UP_TO_CALLS, Views
from analysis.identity.settings import CallSettings
from analysis.identity.validation import Score, Validation, validations
from analysis.recognition.accuracy import numbered
from analysis.recognition.evidence import Evidence, weigh
from analysis.recognition.noise import Disguise
from analysis.recognition.own import OwnResult
from oscine.audio import Sound
from oscine.parallel import parallel_map, parallel_results

MOST_FITS, MOST_FITS_OF_MANY = 100, 30  # For a validation. Further folds share fits.
SHUFFLES = 5
_FITS_OF_A_CONTROL = 10
_ABSENT = -1  # The similarity to an individual that was held out altogether.


def held_out_similarities(
    features: Floats,
    individuals: Names,
    folds: Indices,
    wanted: Mask,
    *,
    max_fits: int | None = None,
    view_sizes: Sequence[int] = VIEW_SIZES,
) -> Floats:
    """(call, individual) similarities of the `wanted` calls, each from a fit without its fold.

    Where there are more folds than `max_fits`, several are held out at once.
    """
    if max_fits is None:
        max_fits = most_fits(len(features))
    by_individual = np.argsort(individuals, kind="stable")
    # Dealt in order of individual, so that one individual's folds go to different fits.
    order = list(dict.fromkeys(folds[by_individual][wanted[by_individual]].tolist()))
    batches = [np.isin(folds, order[first::max_fits]) for first in range(min(len(order), max_fits))]
    job = partial(_fit_and_match, features, individuals, view_sizes)
    results = parallel_map(job, batches, description="Holding calls out")
    similarities = np.full((len(features), len(np.unique(individuals))), _ABSENT, np.float32)
    for batch, result in zip(batches, results, strict=True):
        similarities[batch] = result["similarities"]
    return similarities


def most_fits(calls: int) -> int:
    return MOST_FITS if calls <= WHOLE_UP_TO_CALLS else MOST_FITS_OF_MANY


def best_matches(similarities: Floats, individuals: Names) -> Names:
    return np.asarray(np.unique(individuals)[similarities.argmax(axis=1)])


def shuffled_scores(calls: CallSet, seed: int = 0, views: Views | None = None) -> list[Score]:
    """Scores with the names dealt anew among whole groups, or among calls if there are none.

    A group's calls still share a name, so any leak between them would show here.
    """
    groups = validations(calls.individuals, calls.groups)[0].groups
    units = np.arange(len(calls.calls)) if groups is None else numbered(calls.individuals, groups)
    owners = calls.individuals[np.unique(units, return_index=True)[1]]
    rng, scores = np.random.default_rng(seed), []
    for _ in range(SHUFFLES):
        dealt = rng.permutation(owners)
        _, labels, counts = np.unique(dealt, return_inverse=True, return_counts=True)
        has_another = counts[labels] > 1
        names, way = dealt[units], Validation("shuffled", units, has_another[units], groups)
        scores.append(way.score(names, _control_names(views or calls.views, names, way)))
    return scores


def weigh_calls(calls: CallSet, way: Validation, predicted: Names, seed: int = 0) -> Evidence:
    """The names `predicted` under `way`, beside the controls for recording conditions."""
    job = partial(_describe_in_disguise, _disguise_of(calls), calls.settings)
    order, seeded = np.random.default_rng(seed).permutation(len(calls.calls)), _seeded(calls, seed)
    items = (seeded[row] for row in order)
    # They are made sooner than they could be stored.
    with closing(
        parallel_results(job, items, description="Disguising calls", cached=False)
    ) as found:
        views = Views.as_they_come((each["features"] for each in found), order, VIEW_SIZES)
    disguised = _control_names(views, calls.individuals, way)
    controls = calls.spectra["floor"], calls.calls.lengths_s, calls.spectra
    return weigh(calls.design, predicted, disguised, *controls)


def own_views(features: Floats) -> Views:
    """A user's features may be in any units, so each is given the same spread."""
    centred = features - features.mean(axis=0, dtype=np.float64).astype(np.float32)
    spread = centred.std(axis=0)
    # Rounding noise in a constant feature must not be blown up to unit size.
    centred /= np.where(spread > 1e-6 * np.abs(features[0]), spread, np.inf)
    return Views.of(centred, [features.shape[1]])


def weigh_own(calls: CallSet, way: Validation, ours: Evidence, seed: int) -> OwnResult | None:
    """The user's features under the same `way` and controls as `ours`, if there are any."""
    if calls.own is None:
        return None
    rows, sizes, _ = own_views(calls.own.recorded)
    found = held_out_similarities(rows, calls.individuals, way.folds, way.scored, view_sizes=sizes)
    predicted, disguised = np.where(way.scored, best_matches(found, calls.individuals), ""), None
    if calls.own.disguised is not None:
        disguised = _control_names(own_views(calls.own.disguised), calls.individuals, way)
    sounds = partial(_sounds_in_disguise, calls, seed)
    return OwnResult(predicted, ours.of_other(predicted, disguised), calls.own.files, sounds)


def _disguise_of(calls: CallSet) -> Disguise:
    return Disguise.of(calls.spectra, calls.design, calls.rate, calls.settings.band_hz(calls.rate))


def _seeded(calls: CallSet, seed: int) -> list[tuple[Calls, list[int]]]:
    return [(calls.calls[row : row + 1], [seed, row]) for row in range(len(calls.calls))]


def _sounds_in_disguise(calls: CallSet, seed: int) -> Iterator[Sound]:
    disguise = _disguise_of(calls)
    for (call,), own_seed in _seeded(calls, seed):
        yield Sound(disguise.apply(call.samples, own_seed), calls.rate)


def _describe_in_disguise(
    disguise: Disguise, settings: CallSettings, seeded: tuple[Calls, list[int]]
) -> dict[str, Floats]:
    sound = disguise.apply(seeded[0][0].samples, seeded[1])
    return {"features": call_features(Call.cut(sound, disguise.rate, 0, len(sound)), settings)}


def _control_names(views: Views, individuals: Names, way: Validation) -> Names:
    rows, sizes, _ = views
    similarities = held_out_similarities(
        rows, individuals, way.folds, way.scored, max_fits=_FITS_OF_A_CONTROL, view_sizes=sizes
    )
    return best_matches(similarities, individuals)


def _fit_and_match(
    features: Floats, individuals: Names, view_sizes: Sequence[int], held: Mask
) -> dict[str, Floats]:
    matcher = Matcher(features[~held], individuals[~held], view_sizes)
    everyone = np.unique(individuals)
    similarities = np.full((held.sum(), len(everyone)), _ABSENT, np.float32)
    similarities[:, np.isin(everyone, matcher.individuals)] = matcher.similarities(features[held])
    return {"similarities": similarities}
