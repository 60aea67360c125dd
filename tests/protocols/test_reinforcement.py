from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from oscine.errors import OscineError
from protocols.reinforcement import Chain
from tests.protocols.bench import Bench, design


def run_lengths(schedule, rewards=5000):
    chain, rng, lengths = Chain(), np.random.default_rng(1), []
    while len(lengths) < rewards:
        if chain.advance(schedule, rng):
            lengths.append(chain.run)
            chain.settle()
    return lengths


@pytest.mark.parametrize(("schedule", "longest"), [("VR4", 7), ("VR2.5", 4), ("VR1.5", 2)])
def test_a_variable_ratio_is_uniform(schedule, longest):
    counts = Counter(run_lengths(schedule))
    assert sorted(counts) == list(range(1, longest + 1))
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_a_fixed_ratio_is_fixed():
    assert set(run_lengths("FR3", 50)) == {3}


def test_a_percentage_holds_for_each_correct_answer_whatever_came_before():
    chain, rng, fed = Chain(), np.random.default_rng(2), []
    for number in range(20_000):
        fed.append(chain.advance("30%", rng))
        if fed[-1]:
            chain.settle()
        if number % 2:
            chain.break_run()
    for before in (True, False):
        following = [now for last, now in pairwise(fed) if last == before]
        assert stats.binomtest(sum(following), len(following), 0.3).pvalue > 0.01


def test_an_error_restarts_the_run_but_no_response_does_not():
    box = Bench(design({"kind": "two_choice", "reinforcement": "FR3"}))
    policies = ["correct", "correct", "wrong", "correct", "correct", "none", "correct", "correct"]
    assert [box.trial(policy).reward for policy in policies] == [False] * 7 + [True]


@pytest.mark.parametrize("typed", ["vr 2.5", "VR2,5", " Vr2.50 "])
def test_spellings_of_a_schedule(typed):
    stage = design({"kind": "two_choice", "reinforcement": typed}).experiment.stage[0]
    assert stage.reinforcement == "VR2.5"


@pytest.mark.parametrize("typed", ["variable-ratio", "VR2.25", "FR2.5", "FR0", "0%", "150%", ""])
def test_a_mistyped_schedule_is_never_taken_for_continuous_reinforcement(typed):
    with pytest.raises(OscineError, match=r"stage\[1\].reinforcement"):
        design({"kind": "two_choice", "reinforcement": typed})
