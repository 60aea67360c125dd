from itertools import pairwise

import pytest

from protocols import actions as do
from protocols import events as on
from tests.protocols.bench import Bench, design

HOUR_S = 3600


def shaping(**settings):
    return Bench(design({"kind": "shaping", **settings}, {"kind": "two_choice"}))


def test_four_steps_lead_to_the_next_stage():
    box = shaping()
    box.run_until(lambda: box.stage == "two_choice")
    steps = [(trial.details["shaping_step"], trial.fed_s) for trial in box.trials]
    assert steps == [(1, 5)] + [(2, 4)] * 100 + [(3, 3)] * 100 + [(4, 2.5)] * 100
    assert {trial.response for trial in box.trials[101:]} == {"left", "right"}


def test_step_one_feeds_a_bird_that_does_not_peck():
    box = shaping()
    box.wait(HOUR_S)
    assert {(t.outcome, t.fed_s, t.details["shaping_step"]) for t in box.trials} == {
        ("no_response", 5, 1)
    }
    starts = [trial.started_s for trial in box.trials]
    waits = [later - earlier - 10 for earlier, later in pairwise(starts)]
    assert 10 <= min(waits) < 12 and 38 < max(waits) <= 40


@pytest.mark.parametrize(("step", "lights"), [(2, {"centre": 1.0}), (4, {})])
def test_the_centre_blinks_until_the_last_step(step, lights):
    box = shaping(first_step=step)
    box.run_to("ready")
    assert box.lights == lights


def test_pecks_on_the_wrong_side_are_ignored():
    box = shaping(first_step=3)
    box.run_to("ready")
    box.peck("centre")
    (side,) = box.lights
    assert box.peck("left" if side == "right" else "right", 1) == []
    assert do.Feed(3.0) in box.peck(side, 1)


@pytest.mark.parametrize("step", [1, 2, 3, 4])
def test_a_dead_hopper_never_finishes_a_step(step):
    box = shaping(first_step=step, trials=5, stall_trials=30)
    box.hopper_works = False
    assert {trial.details["shaping_step"] for trial in box.run(40)} == {step}
    assert len(box.told("stalled")) == 1


@pytest.mark.parametrize("reason", ["night", "free food", "pause"])
def test_time_off_neither_resets_the_count_nor_counts_as_inactivity(reason):
    box = shaping(first_step=2)
    box.run(99)
    box.wait(2 * HOUR_S)
    box.send(on.Suspended(box.now_s, reason))
    box.wait(12 * HOUR_S)
    box.send(on.Resumed(box.now_s))
    box.wait(0.9 * HOUR_S)
    assert [trial.details["shaping_step"] for trial in box.run(2)] == [2, 3]


def test_inactivity_adds_up_across_a_night_and_a_restart():
    box = shaping(first_step=4)
    box.run(60)
    box.wait(2 * HOUR_S)
    box.send(on.Suspended(box.now_s, "night"))
    box.restart()
    box.wait(1.01 * HOUR_S)
    assert len(box.told("shaping", do.Note)) == 1
    box.restart()
    steps = [trial.details["shaping_step"] for trial in box.run(200)]
    assert steps == [3] * 100 + [4] * 100, "the 60 trials of the earlier stay must not count"


def test_a_bird_that_never_follows_the_side_light_falls_back():
    box = shaping(first_step=3)
    box.run_to("ready")
    box.peck("centre")
    box.wait(3.01 * HOUR_S)
    assert (box.trials[0].outcome, box.trials[0].reward) == ("no_response", False)
    assert box.trial().details["shaping_step"] == 2


def test_a_bird_that_keeps_falling_back_is_reported_as_stalled():
    box = shaping(first_step=2, trials=10, stall_trials=30)
    box.run(15)
    for _ in range(3):
        box.wait(3.01 * HOUR_S)
        assert box.run(13)[-1].details["shaping_step"] == 3
    assert len(box.told("stalled")) == 1
