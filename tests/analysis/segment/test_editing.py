import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from analysis.segment import cut_clips, find_bouts, shuffle_syllables
from oscine.errors import OscineError
from oscine.synthetic import Singer


def test_bouts_join_overlapping_and_unordered_intervals():
    bouts = find_bouts([[5, 6], [0, 3], [1, 2], [3.2, 4]], gap_s=0.5)
    np.testing.assert_array_equal(bouts, [[0, 4], [5, 6]])


@given(st.lists(st.floats(0.001, 0.7), min_size=2, max_size=120), st.floats(0.1, 3))
def test_clips_have_their_length_and_cut_no_syllable(steps, clip_s):
    syllables = np.cumsum(steps[: len(steps) // 2 * 2]).reshape(-1, 2)
    duration_s = syllables[-1, 1] + 0.01
    clips = cut_clips(syllables, clip_s, duration_s)
    np.testing.assert_allclose(np.diff(clips), clip_s)
    edges = np.concatenate([[0], clips.ravel(), [duration_s]])
    assert (np.diff(edges) >= -1e-9).all()
    assert not ((edges[:, None] > syllables[:, 0]) & (edges[:, None] < syllables[:, 1])).any()
    for start, stop in clips:
        inside = syllables[(syllables[:, 0] >= start) & (syllables[:, 1] <= stop)]
        assert len(find_bouts(inside)) == 1


def test_clips_use_most_of_a_long_bout():
    song = Singer(0).sing(bouts=1, motifs_per_bout=40)
    sung_s = song.syllables_s[-1, 1] - song.syllables_s[0, 0]
    assert len(cut_clips(song.syllables_s, 2.0, 1000)) * 2.0 > 0.7 * sung_s


def test_shuffling_moves_whole_syllables():
    song = Singer(0).sing(bouts=1, pause_s=0.1)
    shuffled, moved = shuffle_syllables(song.samples, song.rate, song.syllables_s, seed=1)

    def pieces(sound, intervals):
        spans = np.round(intervals * song.rate).astype(int)
        return [sound[start:stop].astype(np.float32).tobytes() for start, stop in spans]

    before, after = pieces(song.samples, song.syllables_s), pieces(shuffled, moved)
    assert shuffled.size == song.samples.size
    assert sorted(after) == sorted(before) and after != before


def test_joins_neither_click_nor_dip():
    rate, syllables = 32_000, np.add.outer(np.arange(1, 200) * 0.1013, [0, 0.05])
    time_s = np.arange(21 * rate) / rate
    hum, _ = shuffle_syllables(1 + np.sin(2 * np.pi * 173 * time_s), rate, syllables)
    treble = signal.sosfiltfilt(signal.butter(6, 2000, "high", fs=rate, output="sos"), hum)
    assert np.abs(treble[100:-100]).max() < 0.02  # a hard cut would reach about 0.9

    noise = np.random.default_rng(0).standard_normal(time_s.size)
    shuffled, moved = shuffle_syllables(noise, rate, syllables)
    joins = np.round((moved[1:, 0] + moved[:-1, 1]) / 2 * rate).astype(int)
    assert shuffled[joins[:, None] + np.arange(-16, 16)].std() == pytest.approx(1, abs=0.05)


def test_one_syllable_cannot_be_shuffled():
    with pytest.raises(OscineError, match="two separate syllables"):
        shuffle_syllables(np.ones(1000), 1000, [[0.1, 0.5]])
