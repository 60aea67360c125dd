"""The margin, given lateness that the test makes up."""

import numpy as np
import pytest

from stream.live.faults import Faults
from stream.live.playback.margin import Margin
from stream.live.playback.playout import Playout

BLOCK_S = 0.025


def feed(margin, seconds, late_ms, silent=True):
    """Every tenth block is that late. Gives the margin in ms."""
    for block in range(round(seconds / BLOCK_S)):
        margin.note(late_ms / 1e3 if block % 10 == 0 else 0.0002, BLOCK_S, silent)
    return 1e3 * margin.seconds


@pytest.mark.parametrize(("late_ms", "expected_ms"), [(0.4, 2.5), (14.9, 17), (300, 50)])
def test_the_margin_settles_just_above_the_jitter(late_ms, expected_ms):
    assert feed(Margin(), 5, late_ms) == pytest.approx(expected_ms)


def test_one_stall_costs_nothing_and_a_bad_spell_is_forgotten():
    margin = Margin()
    feed(margin, 5, 0.4), feed(margin, 0.1, 200)
    assert feed(margin, 5, 0.4) == pytest.approx(2.5)
    assert feed(margin, 4, 7.9) == pytest.approx(10) == feed(margin, 30, 0.4)
    assert feed(margin, 35, 0.4) == pytest.approx(2.5)


def test_in_song_the_margin_moves_only_if_sound_is_being_lost():
    margin = Margin()
    assert feed(margin, 9, 0.4, silent=False) == 10 == feed(margin, 4, 9, silent=False)
    assert feed(margin, 4, 19.9, silent=False) == pytest.approx(22)


def test_a_margin_that_is_given_stays():
    assert feed(Margin(4), 9, 30) == 4


@pytest.mark.parametrize("delay_s", [0.03, 0.06])
def test_a_new_delay_holds_at_once_and_is_no_fault(delay_s):
    faults, heard = Faults(), np.zeros((100, 300), "f")
    playout, clicks = Playout(30_000, 30_000, faults), np.zeros(30_000, "f")
    clicks[[6000, 18_000]], playout.delay_s = 1, 0.04
    for block, sound in enumerate(clicks.reshape(100, 300)):
        if block == 50:
            playout.retime(delay_s)
        playout.note_clock((block + 1) / 100, (block + 1) / 100)
        playout.write(sound, 300 * block)
        playout.fill(heard[block], (block + 1) / 100)
    times_s = np.flatnonzero(heard.ravel() > 0.5) / 30_000 + 0.01
    assert times_s == pytest.approx([0.24, 0.6 + delay_s], abs=1e-4)
    assert not any(faults.counts.values())
