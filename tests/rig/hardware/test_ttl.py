import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.hardware.clock import VirtualClock
from rig.hardware.ttl import decode_marks, pulse_train
from tests.rig.hardware.benches import SimulatedBench


def edges_of(changes):
    return [t for t, high in changes if high], [t for t, high in changes if not high]


def recorded(marks):
    """What the line does when each (trial, onset) is marked as its time comes."""
    bench, changes = SimulatedBench(VirtualClock(0)), []
    bench.panel.on_output = lambda _, level: changes.append((bench.clock.now(), level))
    for trial, onset_s in marks:
        bench.run(onset_s - 0.01 - bench.clock.now())
        bench.panel.mark(trial, onset_s)
    bench.run(1)
    return edges_of(changes)


def test_the_train_is_as_documented():
    rises, falls = map(np.array, recorded([(0b1011, 2.0)]))
    assert rises == pytest.approx([2, *(2.06 + 0.02 * np.arange(25))])
    assert 1000 * (falls - rises) == pytest.approx([50, *[4] * 20, 14, 4, 14, 14, 14])


@given(st.lists(st.integers(0, 2**24 - 1), min_size=1, max_size=4), st.integers(0, 99))
def test_numbers_survive_4_ms_of_jitter(trials, seed):
    changes = [change for at, trial in enumerate(trials) for change in pulse_train(trial, 3.0 * at)]
    late_s = np.random.default_rng(seed).uniform(0, 0.0039, len(changes))
    jittered = [(t + late, high) for (t, high), late in zip(changes, late_s, strict=True)]
    assert [trial for _, trial in decode_marks(*edges_of(jittered))] == trials


def test_a_quick_next_trial_keeps_its_onset_and_spoils_only_the_number_before():
    marks = decode_marks(*recorded([(5, 1.0), (6, 1.3), (7, 3.0)]))
    assert marks == [(1.0, None), (1.3, 6), (3.0, 7)]


def test_a_stretched_or_lost_pulse_gives_no_number_rather_than_a_wrong_one():
    rises, falls = edges_of(pulse_train(0, 1.0))
    assert decode_marks(rises[:5] + rises[6:], falls[:5] + falls[6:]) == [(1.0, None)]
    falls[5] += 0.01
    assert decode_marks(rises, falls) == [(1.0, None)]
    assert decode_marks([], []) == []


def test_a_stalled_loop_makes_no_false_onset():
    bench, changes = SimulatedBench(VirtualClock(0)), []
    bench.panel.on_output = lambda _, level: changes.append((bench.clock.now(), level))
    bench.panel.mark(9, 1.0)
    bench.run(1.101)
    bench.clock.wait([], 1.151)
    bench.run(1)
    assert decode_marks(*edges_of(changes)) == [(1.0, None)]
