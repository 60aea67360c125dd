"""Rules that must hold whatever the bird, the hardware and the power supply do."""

import random
from functools import cache
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocols import actions as do
from protocols import events as on
from protocols.stimulus import PORTS
from tests.protocols.bench import Bench, design, morphs, sounds

QUICK = {"criterion": {"window": 4, "accuracy": 0.6}, "bias_remedy": {"window": 10}}
STAGES = [
    {"kind": "shaping", "trials": 2, "inactivity_s": 60},
    {"kind": "go_nogo", "stimuli": "go", **QUICK},
    {
        "kind": "doubling",
        "plateau": {"trials": 2, "min_trials": 2, "floor": 0.55, "max_gain": 1},
        **QUICK,
    },
    {"kind": "ramp", **QUICK},
    {"kind": "staircase", "inside_share": 0.5},
    {"kind": "boundary_search", "min_trials": 5, "max_trials": 15},
    {"kind": "probes", "probes": ["p"], "quota": 3, "max_ignored": 3, "break_trials": 2, **QUICK},
]
SETS = {
    "training": sounds("t", 64),
    "go": sounds("g", 2, ("go", "nogo")),
    "morphs": morphs("a", 8) + morphs("b", 8, flipped=True),
    "p": sounds("p", 3),
}
KINDS = [stage["kind"] for stage in STAGES]


@cache
def whole_study(start_at=None):
    timing = {"max_corrections": 2, "flash_s": 0.5}
    return design(*STAGES, sets=SETS, start_at=start_at, trial=timing)


def story(trials):
    return [
        (
            t.number,
            t.stage,
            t.kind,
            t.stimulus,
            t.novel,
            t.response,
            t.reward,
            t.schedule,
            t.details,
        )
        for t in trials
    ]


def run_whole_study(seed, restarts):
    box, rng = Bench(whole_study(), seed), random.Random(seed)
    while not box.study.finished:
        box.trial(rng.choices(["correct", "wrong", "none"], [8, 1, 1])[0])
        if restarts:
            box.restart()
    return box


@pytest.mark.parametrize("seed", [0, 1])
def test_restarting_after_every_trial_changes_nothing(seed):
    straight, stopped = run_whole_study(seed, False), run_whole_study(seed, True)
    assert list(dict.fromkeys(trial.stage for trial in straight.trials)) == KINDS
    assert story(straight.trials) == story(stopped.trials)
    assert straight.state == stopped.state


def test_seed_and_bird_each_change_the_sequence():
    def sequence(bird, seed):
        return [trial.stimulus.name for trial in Bench(design(bird=bird), seed).run(20)]

    assert sequence("a", 0) == sequence("a", 0)
    assert sequence("b", 0) != sequence("a", 0) != sequence("a", 1)


def upset(box, rng):
    """One random happening, most often a sensible peck so that the study gets somewhere."""
    draw, phase = rng.random(), box.study.phase
    if draw < 0.01:
        box.send(on.Suspended(box.now_s))
        assert not box.lights and not box.dark and "timer" not in box.pending
        box.wait(rng.choice([0, 1000]))
        box.restart() if rng.random() < 0.5 else box.send(on.Resumed(box.now_s))
    elif draw < 0.03:
        box.hopper_works, box.speaker_works = rng.random() < 0.8, rng.random() < 0.9
    elif draw < 0.15:
        box.peck(rng.choice(PORTS), rng.choice([0, 0.3]))
    elif draw < 0.2:
        box.wait(rng.choice([6, 6, 70]))
    elif phase in ("ready", "following", "answering"):
        wanted = box.turn.stimulus.answer if phase == "answering" else None
        if wanted == "nogo":
            box.wait(6)
        else:
            box.peck(wanted if wanted in PORTS else box.turn.ports[0], 0.1)
    else:
        box.step()


@given(st.sampled_from([*KINDS, "probes", "probes"]), st.integers(0, 2**32))
def test_the_rules_hold_under_random_pecks_and_faults(start_at, seed):
    box, rng = Bench(whole_study(start_at), seed), random.Random(seed)
    for _ in range(500):
        upset(box, rng)
        assert box.dark == (box.study.phase == "timeout")
        assert box.pending or box.study.phase in ("ready", "following"), "it must never hang"
    box.send(on.Suspended(box.now_s))
    trials = box.trials
    assert [trial.number for trial in trials] == list(range(1, len(trials) + 1))
    assert sum(isinstance(a, do.Feed) for a in box.actions) <= sum(t.reward for t in trials)
    assert sum(isinstance(a, do.Play) for a in box.actions) == sum(bool(t.stimulus) for t in trials)
    for trial in trials:
        check_consequences(trial)
    check_order([trial for trial in trials if trial.outcome in ("answered", "no_response")])


def check_consequences(trial):
    if trial.outcome != "answered":
        assert trial.correct is None and not trial.punish
        assert not trial.reward or trial.details.get("shaping_step") == 1
    if trial.kind in ("probe", "correction") or trial.correct is False:
        assert not trial.reward
    assert not trial.punish or (trial.correct is False and trial.kind != "probe")
    assert not trial.fed_s or trial.reward
    assert (trial.kind == "probe") == bool(trial.stimulus and trial.stimulus.set_name == "p")
    assert trial.rt_s is None or trial.rt_s >= 0


def check_order(trials):
    corrections = run = 0
    for last, trial in pairwise(trials):
        corrections = corrections + 1 if trial.kind == "correction" else 0
        assert corrections <= 2
        if trial.kind == "correction":
            assert trial.stimulus == last.stimulus and not last.correct
        if trial.kind == "probe" and not last.fed_s:
            assert (last.kind, last.outcome) == ("probe", "no_response")
            assert last.stimulus == trial.stimulus
        if last.kind == "probe" and last.outcome == "answered":
            assert trial.kind in ("normal", "remedial")
        run = 0 if last.reward or last.punish or last.visit != trial.visit else run
        run += bool(trial.correct and trial.kind in ("normal", "remedial"))
        assert (
            trial.stage != "probes"
            or run < 4
            or trial.reward
            or not trial.correct
            or (trial.kind in ("probe", "correction"))
        )


def test_the_state_stays_small_with_thousands_of_stimuli():
    sets = {"training": sounds("t", 3000), "p": sounds("p", 1000)}
    box = Bench(design({"kind": "probes", "probes": ["p"], **QUICK}, sets=sets))
    box.run(500)
    assert len(box.state) < 4000
