import numpy as np
import pytest
from scipy import stats

from protocols.measures import Counts, scaled_accuracy, scaled_interval
from protocols.uncertainty import Answers, Spread, added_by, share_interval

SIDES = np.array(["left", "right"], object)


def answers_to(sounds, correct_of_each, trials=40):
    """Even sounds call for left, and odd ones for right."""
    sound = np.repeat(sounds, trials)
    correct = (np.arange(trials) < np.array(correct_of_each)[:, None]).ravel()
    return Answers.of(SIDES[sound % 2], SIDES[1 * (sound % 2 == correct)], sound)


@pytest.mark.parametrize("freedom", [1, 1.4, 2, 7.5, 400, 5000, np.inf])
def test_students_distribution_is_scipys(freedom):
    spread = Spread(4, freedom)
    assert spread.margin(0.9) == pytest.approx(2 * stats.t.ppf(0.95, freedom), rel=1e-3)
    assert spread.p_value(-5) == pytest.approx(2 * stats.t.sf(2.5, freedom), rel=0.01)


def test_sounds_that_differ_are_tested_as_a_t_test_of_the_sounds_would():
    correct = np.array([38, 30, 12, 36, 25, 10, 33, 28])
    went_right = np.where(np.arange(8) % 2, correct, 40 - correct)
    reference = stats.ttest_ind(went_right[1::2], went_right[::2])
    answers = answers_to(range(8), correct)
    assert answers.p_fisher < 1e-6
    assert answers.p_chance == pytest.approx(reference.pvalue, rel=0.05)
    assert answers.accuracy_interval[0] < 0.5


@pytest.mark.parametrize("correct", [[30] * 8, [38, 22]], ids=["alike", "one a side"])
def test_sounds_that_show_no_difference_leave_the_exact_test(correct):
    answers = answers_to(range(len(correct)), correct)
    plain = Counts(
        answers.left_correct, answers.left_wrong, answers.right_correct, answers.right_wrong
    )
    assert (answers.accuracy_interval, answers.p_chance) == (
        plain.accuracy_interval,
        plain.p_chance,
    )


def test_crossed_units_give_the_variance_of_a_two_way_analysis():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(30, 1)) + rng.normal(size=40) + rng.normal(size=(30, 40))
    rows, columns = table.mean(1), table.mean(0)
    error = np.sum((table - rows[:, None] - columns + table.mean()) ** 2) / (29 * 39)
    bird, sound = np.indices(table.shape).reshape(2, -1)
    influence = (table - rows[:, None]).ravel() / table.size
    added = added_by([sound], influence, strata=bird, within=bird)
    assert added.variance == pytest.approx(columns.var(ddof=1) / 40 - error / table.size)


def test_no_trials_give_no_interval():
    assert np.isnan(share_interval([], [[]])).all()


@pytest.mark.parametrize("days", [2, 3, 4])
@pytest.mark.parametrize("day_sd", [0.03, 0.1])
def test_an_interval_from_few_days_covers_the_truth(days, day_sd):
    rng, day = np.random.default_rng(0), np.repeat(np.arange(days), 500)
    chances = rng.normal(0.5, day_sd, (600, days))
    limits = np.array([share_interval(rng.random(len(day)) < p[day], [day]) for p in chances])
    assert np.mean((limits[:, 0] <= 0.5) & (limits[:, 1] >= 0.5)) > 0.93


@pytest.mark.parametrize("listens", [0, 0.4])
def test_a_bias_does_not_move_the_scaled_accuracy_of_unequal_sides(listens):
    def counts(listens, left, right):
        """When it does not listen, the bird goes right four times in five."""
        wrong = round(left * (1 - listens) * 0.8), round(right * (1 - listens) * 0.2)
        return Counts(left - wrong[0], wrong[0], right - wrong[1], wrong[1])

    probes, baseline = counts(listens, 50, 200), counts(0.8, 300, 100)
    scaled = scaled_accuracy(probes.even_accuracy, baseline.even_accuracy)
    low, high = scaled_interval(probes, baseline)
    assert scaled == pytest.approx(listens / 0.8)
    assert scaled - 0.2 < low < scaled < high < scaled + 0.2


@pytest.mark.parametrize("counts", [Counts(45, 5, 20, 30), Counts(30, 10)], ids=["equal", "one"])
def test_equal_sides_or_one_side_give_the_plain_accuracy(counts):
    assert counts.even_accuracy == pytest.approx(counts.accuracy)
    assert counts.even_interval == pytest.approx(counts.accuracy_interval)
