import random
from collections import Counter
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from scipy import stats

from protocols import actions as do
from protocols.stages.doubling import Batch, Plateau
from tests.protocols.bench import Bench, design, sounds

NO_REMEDY = {"bias_remedy": {"share": 0}}


def two_stages(criterion, **first):
    first = {"kind": "two_choice", "name": "first", "criterion": criterion, **first}
    return design(first, {"kind": "two_choice", "name": "second", "criterion": criterion})


def test_without_a_list_of_stages_there_is_one_endless_two_choice_stage():
    box = Bench(design())
    box.run(150)
    assert (box.stage, box.study.finished) == ("two_choice", False)


def test_each_stage_is_judged_on_its_own_trials_and_waits_for_its_minimum():
    box = Bench(two_stages({"window": 20, "min_trials": 50}))
    box.finish()
    assert [(t.stage, t.visit) for t in box.trials] == [("first", 1)] * 50 + [("second", 2)] * 50
    assert len(box.told("finished")) == 1
    assert all(trial.fed_s for trial in box.run(5)), "a finished bird can still earn its food"


def test_a_criterion_must_hold_on_each_side():
    box = Bench(two_stages({"accuracy": 0.8, "window": 200}, max_corrections=0, **NO_REMEDY))
    rights = iter([True, True, False] * 1000)
    box.run(
        900, lambda turn: "left" if turn.stimulus.answer == "left" or not next(rights) else "right"
    )
    normal = [trial.correct for trial in box.trials if trial.kind == "normal"]
    assert sum(normal) / len(normal) > 0.8
    assert box.stage == "first"


def test_corrections_do_not_count_towards_a_criterion():
    box = Bench(two_stages({"window": 20}))
    box.run(4, "wrong")
    box.run_until(lambda: box.stage == "second")
    assert Counter(trial.kind for trial in box.trials)["correction"] == 3
    assert Counter(trial.kind for trial in box.trials)["normal"] == 20


def test_a_stalled_stage_is_reported_and_goes_on():
    box = Bench(two_stages({"window": 20}, stall_trials=50))
    box.run(120, "wrong")
    assert len(box.told("stalled")) == 2 and box.stage == "first"


def test_a_finished_bird_can_be_left_to_rest():
    box = Bench(design({"kind": "two_choice", "criterion": {"window": 10}}, when_finished="rest"))
    box.finish()
    assert box.study.resting and do.Rest() in box.actions


def test_side_bias_brings_remedial_trials_on_the_other_side_until_it_is_gone():
    box = Bench(design(trial={"max_corrections": 0}))
    biased = box.run(450, "right")
    assert {trial.kind for trial in biased[:50]} == {"normal"}
    remedial = [trial for trial in biased if trial.kind == "remedial"]
    assert {trial.answer for trial in remedial} == {"left"} and 160 < len(remedial) < 240
    assert box.study.status().bias == 1
    assert {trial.kind for trial in box.run(200)[100:]} == {"normal"}
    assert len(box.told("side_bias", do.Note)) == 2


def test_sides_are_equally_likely_however_many_stimuli_each_has():
    lopsided = sounds("t", 1, ["left"]) + sounds("t", 9, ["right"])
    trials = Bench(design(sets={"training": lopsided})).run(600)
    assert stats.binomtest(sum(trial.answer == "left" for trial in trials), 600).pvalue > 0.01


def weighted(*weights):
    return {
        "training": [replace(s, weight=w) for s, w in zip(sounds("t", 2), weights, strict=True)]
    }


def test_weights_set_how_often_each_stimulus_is_drawn():
    trials = Bench(design(sets=weighted(1, 2, 3, 4))).run(1000)
    counts = [sum(trial.stimulus.index == index for trial in trials) for index in range(4)]
    assert stats.chisquare(counts, [100, 200, 300, 400]).pvalue > 0.01


def test_shuffled_and_listed_orders_deal_whole_blocks():
    shuffled = Bench(design({"kind": "two_choice", "order": "shuffled"}, sets=weighted(1, 1, 2, 1)))
    blocks = [tuple(trial.stimulus.index for trial in shuffled.run(5)) for _ in range(6)]
    assert {tuple(sorted(block)) for block in blocks} == {(0, 1, 2, 2, 3)}
    assert len(set(blocks)) > 1
    listed = Bench(design({"kind": "two_choice", "order": "listed"}))
    assert [trial.stimulus.index for trial in listed.run(8)] == [0, 1, 2, 3] * 2


def doubling(count, *later):
    stage = {"kind": "doubling", "criterion": {"window": 20}, **NO_REMEDY}
    return design(stage, *later, sets={"training": sounds("t", count), "probe": sounds("p", 50)})


def test_the_set_doubles_until_the_plateau_and_later_stages_keep_to_it():
    box = Bench(doubling(256, {"kind": "two_choice"}))
    box.run_until(lambda: box.stage == "two_choice")
    sizes = []
    for size, trials in groupby(box.trials, lambda trial: trial.details["set_size"]):
        heard = Counter(
            each.answer for each in {t.stimulus.name: t.stimulus for t in trials}.values()
        )
        assert heard["left"] <= size >= heard["right"]
        sizes.append(size)
    assert sizes == [2, 4, 8, 16, 32, 64, 128]
    known = {trial.stimulus.name for trial in box.trials}
    assert len(known) == sum(trial.novel for trial in box.trials) == 256
    assert {trial.stimulus.name for trial in box.run(500)} <= known


def test_no_plateau_while_accuracy_on_new_stimuli_still_rises():
    box, rng = Bench(doubling(1024)), random.Random(0)

    def improving(turn):
        skill = {256: 1.0, 512: 1.0, 128: 0.75}.get(box.study.status().details["set_size"], 0.2)
        return "wrong" if turn.novel and rng.random() > skill else "correct"

    box.finish(improving)
    assert box.study.status().details["set_size"] == 512


def test_a_small_set_is_judged_on_what_it_has():
    box = Bench(doubling(32))
    box.finish()
    assert box.study.status().details["set_size"] == 32 and not box.told("pool_exhausted")


def plateaus(accuracies, birds=2000):
    """The share of birds with these true accuracies, one for each doubling, that are let go."""
    rng, rule, sizes = np.random.default_rng(0), Plateau(), 4 * 2 ** np.arange(len(accuracies))
    reached = 0
    for correct in rng.binomial(sizes, accuracies, (birds, len(sizes))):
        batches = list(map(Batch, correct.tolist(), sizes.tolist()))
        reached += any(rule.is_reached(batches[:end], True) for end in range(len(batches) + 1))
    return reached / birds


def test_luck_seldom_passes_for_a_plateau():
    assert plateaus([0.6] * 7) < 0.02
    assert plateaus([0.5, 0.55, 0.62, 0.7, 0.8, 0.92]) < 0.15
    assert plateaus([0.9] * 7) > 0.98


def test_a_bird_that_only_memorises_exhausts_the_pool_and_gets_no_probe_stimuli():
    later = {"kind": "probes", "probes": ["probe"]}
    box = Bench(doubling(40, later))
    box.run(1200, lambda turn: "left" if turn.novel else "correct")
    assert box.stage == "doubling" and len(box.told("pool_exhausted")) == 1
    assert {trial.stimulus.set_name for trial in box.trials} == {"training"}
    box.restart(doubling(160, later))
    box.run_until(lambda: box.stage == "probes")
    assert box.trials[-1].details["set_size"] == 160


def test_doubling_keeps_the_classes_of_a_side_even():
    stimuli = [replace(s, label=f"{s.answer}{n % 2}") for n, s in enumerate(sounds("t", 32))]
    box = Bench(design({"kind": "doubling", "start": 4}, sets={"training": stimuli}))
    labels = Counter(trial.stimulus.label for trial in box.run(60) if trial.novel)
    assert list(labels.values()) == [2, 2, 2, 2]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["FR1", "VR1.5", "VR2", "VR2.5"]),
        ({"reinforcement": "VR4", "step": 2}, ["FR1", "VR3", "VR4"]),
    ],
)
def test_the_ramp_meets_the_criterion_at_each_ratio(settings, expected):
    box = Bench(design({"kind": "ramp", "criterion": {"window": 30}, **settings}))
    box.finish()
    assert [trial.schedule for trial in box.trials] == [s for s in expected for _ in range(30)]
