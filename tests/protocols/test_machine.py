import pytest

from protocols import actions as do
from protocols import events as on
from protocols.stimulus import Stimulus
from tests.protocols.bench import OTHER, Bench, design, sounds


def of_type(actions, action_type):
    return [action for action in actions if isinstance(action, action_type)]


def test_a_correct_answer_is_fed_and_every_time_is_recorded():
    box = Bench(design())
    box.run_to("ready")
    assert box.lights == {"centre": None}
    promised = box.turn.stimulus
    box.peck("right", 1.0)
    assert box.peck("centre", 1.0)[0] == do.Play(promised, 1)
    box.peck("left", 0.5)
    assert (box.study.phase, box.lights) == ("playing", {})
    box.run_to("answering")
    assert box.lights == {"left": None, "right": None}
    answer = box.turn.stimulus.answer
    assert of_type(box.peck(answer, 0.75), do.Feed) == [do.Feed(2.0)]
    box.run_to("ready")
    (trial,) = box.trials
    assert (trial.correct, trial.reward, trial.fed_s, trial.punish) == (True, True, 2.0, False)
    assert (trial.onset_s, trial.offset_s, trial.rt_s) == pytest.approx((0, 1, 0.75))
    assert [(round(time_s, 6), *rest) for time_s, *rest in trial.pecks] == [
        (-1.0, "right", "ready"),
        (0.0, "centre", "ready"),
        (0.5, "left", "playing"),
        (1.75, answer, "answering"),
    ]
    assert box.now_s - trial.started_s == pytest.approx(1.75 + 2 + 2)


def test_an_error_brings_darkness_and_capped_unfed_corrections():
    box = Bench(design(trial={"max_corrections": 2, "timeout_s": 7}))
    box.run_to("ready")
    box.peck("centre")
    box.run_to("answering")
    box.peck(OTHER[box.turn.stimulus.answer])
    box.wait(6.9)
    assert box.dark
    box.wait(0.2)
    assert not box.dark
    box.run(3, "wrong")
    assert [trial.kind for trial in box.trials] == ["normal", "correction", "correction", "normal"]
    assert len({trial.stimulus.name for trial in box.trials[:3]}) == 1
    assert all(trial.punish for trial in box.trials)
    solved = box.trial()
    assert (solved.kind, solved.correct, solved.reward) == ("correction", True, False)
    assert box.trial().reward


@pytest.mark.parametrize(("flag", "kind"), [(False, "normal"), (True, "correction")])
def test_no_response_earns_nothing(flag, kind):
    box = Bench(design(trial={"correct_no_response": flag}))
    trial = box.trial("none")
    assert (trial.outcome, trial.correct, trial.rt_s) == ("no_response", None, None)
    assert not trial.reward and not trial.punish
    assert trial.duration_s == pytest.approx(1 + 5)
    assert box.trial().kind == kind


def test_an_ignored_correction_comes_again():
    box = Bench(design())
    kinds = [box.trial(policy).kind for policy in ("wrong", "none", "correct", "correct")]
    assert kinds == ["normal", "correction", "correction", "normal"]


@pytest.mark.parametrize("late", ["disk", "load", "timer"])
def test_the_centre_is_armed_only_after_the_commit_the_sound_and_the_interval(late):
    box = Bench(design())
    box.trial()
    held = box.pending.pop(late)
    box.wait(60)
    assert box.peck("centre") == []
    box.send(type(held)(box.now_s))
    assert box.study.phase == "ready"


def test_the_flash_comes_before_food():
    box = Bench(design(trial={"flash_s": 1}))
    box.run_to("ready")
    box.peck("centre")
    box.run_to("answering")
    assert not of_type(box.peck(box.turn.stimulus.answer), do.Feed)
    assert box.lights == {"centre": 0.2}
    box.wait(1.01)
    assert (box.study.phase, box.lights) == ("feeding", {})


def test_pecks_are_judged_by_their_own_time_not_by_their_arrival():
    box = Bench(design())
    box.run_to("ready")
    assert box.send(on.Peck(box.now_s - 0.001, "centre")) == []
    box.peck("centre", 1)
    start_s = box.now_s
    del box.pending["sound"]
    box.send(on.Peck(start_s + 0.99, "left"))
    box.send(on.Peck(start_s + 1.01, "right"))
    box.send(on.SoundEnded(start_s + 1.02, start_s, start_s + 1))
    box.run_to("ready")
    assert (box.trials[0].response, box.trials[0].rt_s) == ("right", pytest.approx(0.01))
    box.peck("centre")
    box.run_to("answering")
    box.send(on.Peck(box.now_s + 5.001, "left"))
    assert box.trials[1].outcome == "no_response"


def test_a_failed_sound_is_not_scored_and_comes_again():
    box = Bench(design())
    box.speaker_works = False
    failed = box.trial()
    assert (failed.outcome, failed.correct, failed.reward) == ("sound_failed", None, False)
    box.speaker_works = True
    box.restart()
    assert box.trial().stimulus == failed.stimulus


def test_a_sound_that_will_not_load_is_retried_without_spinning():
    box = Bench(design())
    for _ in range(5):
        del box.pending["load"]
        assert not of_type(box.send(on.SoundFailed(box.now_s)), do.Prepare)
        box.step()
    assert box.now_s == 50
    assert box.trial().number == 1


def test_a_failed_feed_leaves_the_reward_owed():
    box = Bench(design({"kind": "two_choice", "reinforcement": "FR3"}))
    box.hopper_works = False
    assert [(t.reward, t.fed_s) for t in box.run(3)] == [(False, 0), (False, 0), (True, 0)]
    box.hopper_works = True
    assert [trial.fed_s for trial in box.run(4)] == [2, 0, 0, 2]


@pytest.mark.parametrize(
    ("phase", "outcome"),
    [("playing", "interrupted"), ("answering", "interrupted"), ("timeout", "answered")],
)
def test_suspension_leaves_nothing_on_and_loses_no_trial(phase, outcome):
    box = Bench(design())
    box.run_to("ready")
    box.peck("centre")
    if phase != "playing":
        box.run_to("answering")
    if phase == "timeout":
        box.peck(OTHER[box.turn.stimulus.answer])
    actions = box.send(on.Suspended(box.now_s, "night"))
    assert bool(of_type(actions, do.StopSound)) == (phase == "playing")
    assert (box.lights, box.dark, box.trials[0].outcome) == ({}, False, outcome)
    assert box.peck("centre", 100) == []
    box.send(on.Resumed(box.now_s))
    assert (box.trial().stimulus, box.trials[1].number) == (box.trials[0].stimulus, 2)


def test_a_stimulus_may_have_its_own_feed_and_timeout():
    own = [Stimulus(side, side, side, feed_s=4, timeout_s=0) for side in ("left", "right")]
    box = Bench(design(sets={"training": own}))
    assert box.trial().fed_s == 4
    assert box.trial("wrong").punish
    assert not of_type(box.actions, do.Timeout)


def test_go_nogo_feeds_hits_and_punishes_only_false_alarms():
    sets = {"training": sounds("t", 2, ("go", "nogo"))}
    box = Bench(design({"kind": "go-nogo", "port": "left"}, sets=sets))
    trials = [box.trial(response) for response in ["go", "nogo", "nogo"] * 20]
    normal = [trial for trial in trials if trial.kind == "normal"]
    assert {(t.answer, t.response): (t.correct, t.reward, t.punish) for t in normal} == {
        ("go", "go"): (True, True, False),
        ("go", "nogo"): (False, False, False),
        ("nogo", "go"): (False, False, True),
        ("nogo", "nogo"): (True, False, False),
    }
    assert {trial.answer for trial in trials if trial.kind == "correction"} == {"nogo"}
    assert box.turn.ports == ("left",)


def test_a_resting_bird_gets_no_trials():
    box = Bench(design({"kind": "rest"}))
    assert box.study.resting and of_type(box.actions, do.Rest)
    assert box.peck("centre", 10) == []
