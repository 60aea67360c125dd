import numpy as np
import pytest

from analysis.segment import SegmentSettings, onset_f1, read_annotations, segment, segment_file
from oscine.audio import write_sound
from oscine.errors import OscineError
from oscine.synthetic import Singer


@pytest.mark.parametrize(("rate", "gain"), [(16_000, 1), (22_050, 0.001), (96_000, 1)])
def test_planted_syllables_are_found_at_any_rate_and_level(rate, gain):
    song = Singer(1, rate=rate).sing(bouts=2, noise_rms=3e-3)
    found = segment(gain * (song.samples + 0.2), rate)
    np.testing.assert_allclose(found.syllables_s, song.syllables_s, atol=0.004)
    np.testing.assert_allclose(found.bouts_s[:, 0], song.motifs_s[::3, 0], atol=0.004)


@pytest.mark.parametrize("setting", ["rare song", "padded", "gated", "a fan comes on"])
def test_thresholds_survive_awkward_backgrounds(setting):
    rate, rng = 12_000, np.random.default_rng(0)
    song = Singer(2, rate=rate).sing(bouts=1, noise_rms=0)
    after = np.zeros(rate * (150 if setting in ("rare song", "a fan comes on") else 20))
    sound = np.concatenate([song.samples, after])
    noise = 2e-3 * rng.standard_normal(sound.size)
    if setting == "padded":
        noise[song.samples.size :] = 0
    if setting == "a fan comes on":
        noise[round(71.3 * rate) :] *= 6
    found = segment(sound + noise * (setting != "gated"), rate)
    np.testing.assert_allclose(found.syllables_s, song.syllables_s, atol=0.006)


def test_pieces_of_a_file_give_the_same_as_the_whole(tmp_path, monkeypatch):
    song = Singer(3, rate=44_100).sing(bouts=1)
    write_sound(tmp_path / "a.wav", song.samples, song.rate, "FLOAT")
    whole = segment(song.samples, song.rate)
    monkeypatch.setattr("analysis.segment.detect._BLOCK_SAMPLES", 997)
    np.testing.assert_array_equal(segment_file(tmp_path / "a.wav").syllables_s, whole.syllables_s)


def test_lone_sounds_are_strays_only_beside_song():
    song = Singer(4).sing(bouts=1)
    call = Singer(5, syllable_count=1).sing(bouts=2, motifs_per_bout=1).samples
    both = np.concatenate([song.samples, call])
    assert segment(both, song.rate).strays == 2
    assert len(segment(both, song.rate, SegmentSettings(min_bout_syllables=1)).syllables_s) == 14
    assert len(segment(call, song.rate).syllables_s) == 2


def test_noise_holds_no_syllables_and_silence_is_an_error():
    noise = np.random.default_rng(0).standard_normal(300_000)
    assert segment(noise, 32_000).syllables_s.shape == (0, 2)
    for bad in (np.zeros(5000), np.full(5000, np.nan), np.ones((5000, 2)), np.ones(3)):
        with pytest.raises(OscineError):
            segment(bad, 32_000)


def test_f1_matches_each_onset_once():
    true = np.array([[1.0, 1.1], [2.0, 2.1]])
    found = np.array([[0.995, 1.0], [1.005, 1.1], [2.02, 2.1]])
    assert onset_f1([found], [true]) == pytest.approx(2 * 1 / 5)


@pytest.mark.parametrize("bird", ["bl26lb16", "gy6or6", "koumura_Bird0"])
def test_onsets_of_real_birds(data_dir, bird):
    folder = data_dir / "bengalese_finch_songs"
    marked = read_annotations(folder / "annotations.csv")
    names = sorted({name for name in marked.recordings if name.startswith(bird)})
    true = [marked.intervals_s[np.array(marked.recordings) == name] for name in names]
    assert onset_f1([segment_file(folder / name).syllables_s for name in names], true) >= 0.95
