from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

from analysis.identity import CallClassifier, collect_calls
from analysis.identity.classifier.held_out import (
    best_matches,
    held_out_similarities,
    shuffled_scores,
)
from analysis.identity.classifier.matcher import RIDGE, Matcher
from analysis.identity.synthetic import RATE, WHISTLE, synthetic_calls
from analysis.identity.validation import validations
from benchmarks.identity_accuracy import accuracies, bengalese_rows, syllables


@pytest.mark.parametrize("sizes", [[9, 5, 1], [60, 40, 1]], ids=["few calls", "many calls"])
def test_similarities_are_cosines_after_whitening_written_out_in_full(sizes):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat([0, 1, 2], sizes))
    known, new = (
        rng.normal(size=(count, 40)) * np.repeat([1, 30], 20) + 5 for count in (sum(sizes), 4)
    )
    means = np.array([known[labels == label].mean(axis=0) for label in range(3)])
    residuals = known - means[labels]
    weights = np.repeat([1 / np.linalg.norm(view) for view in np.hsplit(residuals, 2)], 20)
    scatter = (residuals * weights).T @ (residuals * weights)
    whitening = np.linalg.cholesky(
        np.linalg.inv(scatter + RIDGE * np.trace(scatter) / (sum(sizes) - 3) * np.eye(40))
    )
    cosines = 1 - cdist(
        *((calls - means.mean(axis=0)) * weights @ whitening for calls in (new, known)), "cosine"
    )
    expected = np.column_stack([cosines[:, labels == label].max(axis=1) for label in range(3)])
    np.testing.assert_allclose(
        Matcher(known, labels, [20, 20]).similarities(new), expected, atol=1e-4
    )


def test_the_classifier_follows_scikit_learns_conventions():
    check_estimator(CallClassifier(view_sizes=None), on_skip=None)


def test_validation_equals_refitting_from_scratch(colony_calls):
    features, names = colony_calls.features, colony_calls.individuals
    way = validations(names, colony_calls.groups)[0]
    expected = cross_val_predict(
        CallClassifier(), features, names, groups=way.folds, cv=LeaveOneGroupOut()
    )
    found = best_matches(held_out_similarities(features, names, way.folds, way.scored), names)
    assert found.tolist() == expected.tolist()


def test_a_held_out_call_is_not_swayed_by_the_rest_of_its_group(colony_calls):
    features, names = colony_calls.features, colony_calls.individuals
    folds = validations(names, colony_calls.groups)[0].folds
    wanted, spoilt = folds == folds[0], features.copy()
    spoilt[1:4] *= 50
    before, after = (
        held_out_similarities(rows, names, folds, wanted) for rows in (features, spoilt)
    )
    np.testing.assert_allclose(before[0], after[0], atol=1e-5)


def test_shared_fits_never_hold_out_a_whole_individual(colony_calls):
    features, names = colony_calls.features, colony_calls.individuals
    way = validations(names, colony_calls.groups)[0]
    assert held_out_similarities(features, names, way.folds, way.scored, max_fits=2).min() > -1


def test_shuffled_names_fall_to_chance(colony_calls):
    assert np.mean([result.balanced_accuracy for result in shuffled_scores(colony_calls)]) < 0.18


def test_birds_that_differ_only_by_room_are_at_chance_on_other_days():
    clips, _, days = zip(*synthetic_calls(1, 16, 4), strict=True)
    calls = collect_calls(clips, RATE, np.arange(64) // 16, days)
    assert accuracies(calls)[0].accuracy < 0.45
    assert accuracies(replace(calls, groups=None))[0].accuracy > 0.7


def test_it_beats_the_paper_on_synthetic_stacks_and_whistles(colony_calls):
    clips, names, days = zip(*synthetic_calls(8, 3, 3, WHISTLE, seed=2), strict=True)
    for calls in (colony_calls, collect_calls(clips, RATE, names, days)):
        ours, papers = accuracies(calls)
        assert ours.accuracy > max(papers.accuracy, 0.75)


def test_it_halves_the_papers_error_on_zebra_finches_other_days(zebra_finches):
    ours, papers = accuracies(zebra_finches)
    assert papers.accuracy == pytest.approx(0.77, abs=0.025)
    assert ours.accuracy > 0.89


def test_it_beats_the_paper_on_classes_with_several_kinds_of_sound(data_dir):
    rows = bengalese_rows(data_dir / "bengalese_finch_songs")
    ours, papers = accuracies(syllables(rows, in_rooms=False, kinds_in_a_class=4))
    assert ours.accuracy > papers.accuracy
