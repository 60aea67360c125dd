from collections import Counter
from itertools import pairwise

from scipy import stats

from protocols import actions as do
from tests.protocols.bench import Bench, design, sounds

SETS = {
    "training": sounds("t", 2),
    "novel": sounds("n", 3),
    "synthetic": [s for c in ("all", "marginals") for s in sounds(c, 4, condition=c)],
}


def probing(**settings):
    stage = {"kind": "probes", "probes": ["novel", "synthetic"], "criterion": {"window": 20}}
    return Bench(design(stage | settings, sets=SETS, trial={"flash_s": 1}))


def probes_of(box):
    return [trial for trial in box.trials if trial.kind == "probe"]


def is_probe(turn):
    return turn.stimulus.set_name != "training"


def test_sets_run_in_order_to_their_quotas_and_stay_balanced():
    box = probing(quota=3, quotas={"synthetic": 2})
    box.finish()
    probes = probes_of(box)
    assert [trial.details["probe_set"] for trial in probes] == ["novel"] * 18 + ["synthetic"] * 32
    assert set(Counter(trial.stimulus.name for trial in probes[:18]).values()) == {3}
    assert len({trial.stimulus.name for trial in probes[18:34]}) == 16
    for start in range(18, 50, 4):
        assert len({(t.answer, t.columns["condition"]) for t in probes[start : start + 4]}) == 4
    assert sum(trial.novel for trial in probes) == 22
    assert "probe" not in {trial.kind for trial in box.run(50)}


def test_probes_follow_rewards_at_the_set_probability():
    box = probing(quota=1000, probability=0.3)
    trials = box.run(1500)[20:]
    after_food = [now.kind == "probe" for last, now in pairwise(trials) if last.fed_s]
    assert stats.binomtest(sum(after_food), len(after_food), 0.3).pvalue > 0.01
    assert all(last.fed_s for last, now in pairwise(trials) if now.kind == "probe")


def test_a_probe_earns_nothing_either_way():
    for response in ("correct", "wrong"):
        box = probing(probability=1)
        box.run_until(lambda box=box: box.prepared.set_name == "novel")
        box.actions.clear()
        assert box.trial(response).correct == (response == "correct")
        flashes = [a for a in box.actions if isinstance(a, do.Light) and a.period_s]
        assert not flashes and not any(isinstance(a, do.Feed | do.Timeout) for a in box.actions)
        assert box.trial().kind == "normal"


def test_a_failed_feed_buys_no_probe():
    box = probing(probability=1)
    box.hopper_works = False
    box.run(100)
    assert not probes_of(box)


def test_an_ignored_probe_is_repeated_then_given_up_and_reported():
    box = probing(probability=1, max_ignored=4, break_trials=30)
    box.run_until(lambda: box.told("probe_ignored"), lambda t: "none" if is_probe(t) else "correct")
    ignored = probes_of(box)
    assert ignored == box.trials[-4:] and len({trial.stimulus.name for trial in ignored}) == 1
    assert {trial.kind for trial in box.run(30)} == {"normal"}
    box.finish()
    assert sum(trial.outcome == "answered" for trial in probes_of(box)) == 22


def test_probes_pause_while_the_baseline_is_low():
    box = probing(quota=1000, probability=1, max_corrections=0, bias_remedy={"share": 0})
    box.run(60)
    box.run(20, "wrong")
    slump = [box.trial(policy) for policy in (["correct"] * 4 + ["wrong"] * 5) * 10]
    assert any(trial.fed_s for trial in slump) and "probe" not in {t.kind for t in slump}
    assert box.study.status().details["paused"]
    assert "probe" in {trial.kind for trial in box.run(40)}
    assert len(box.told("probes", do.Note)) == 2
