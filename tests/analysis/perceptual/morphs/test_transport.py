"""Each kind of sound must move to where it is known to belong."""

import numpy as np
import pytest

from analysis.perceptual import APD
from analysis.perceptual.morphs.transport.frames import Framing
from analysis.perceptual.morphs.transport.route import Route
from oscine.audio import read_sound
from tests.analysis.perceptual.morphs.planted import (
    RATE,
    TIME_S,
    clicks,
    decibels,
    hiss,
    middle_of,
    morpher_of,
    note,
    pitch_track_hz,
    power_of,
    share_between,
    spans_s,
)


@pytest.fixture(scope="module")
def starlings(data_dir):
    files = (data_dir / "starling_motifs" / f"st15_{name}.wav" for name in ("an1", "aq1"))
    return [read_sound(file).samples for file in files]


def test_between_two_whistles_is_one_steady_whistle():
    middle = middle_of(note(2500), note(5500))
    assert share_between(middle, 3950, 4050) > 0.99
    assert pitch_track_hz(middle) == pytest.approx(4000, abs=10)


def test_between_two_stacks_is_a_stack_at_the_middle_pitch():
    first, second = np.random.default_rng(0).uniform(0.3, 1, (2, 10))
    middle = middle_of(note(500, harmonics=first), note(720, harmonics=second))
    shares = [share_between(middle, 610 * n - 30, 610 * n + 30) for n in range(1, 11)]
    assert sum(shares) > 0.97 and min(shares) > 0.005


def test_two_voices_each_move_their_own_way():
    middle = middle_of(note(2000) + note(6100), note(3100) + 0.7 * note(5000))
    shares = [share_between(middle, hz - 60, hz + 60) for hz in (2550, 5550)]
    assert sum(shares) > 0.97 and min(shares) > 0.25


def test_opposite_sweeps_meet_in_a_level_tone():
    middle = middle_of(note(2000 + 10_000 * TIME_S), note(7000 - 10_000 * TIME_S))
    assert pitch_track_hz(middle) == pytest.approx(4500, abs=100)


def test_a_trill_gets_half_as_deep_on_its_way_to_a_whistle():
    swing = np.sin(2 * np.pi * 40 * TIME_S)
    track = pitch_track_hz(middle_of(note(4000 + 800 * swing), note(3000)))
    assert track.mean() == pytest.approx(3500, abs=30)
    assert track.std() == pytest.approx(400 / np.sqrt(2), rel=0.15)


def test_a_band_of_noise_slides_and_stays_noise():
    middle = middle_of(hiss(1500, 3000), hiss(6000, 7500))
    assert share_between(middle, 3600, 5400) > 0.9
    power = power_of(middle, 512)[43:54, 20:-20]
    assert power.std() / power.mean() == pytest.approx(1, abs=0.25)  # as in Gaussian noise


def test_a_double_click_stays_two_sharp_clicks_as_it_moves():
    spans = spans_s(middle_of(clicks(0.03, 0.04, 0.15), clicks(0.11, 0.13, 0.27)))
    assert spans.mean(axis=1) == pytest.approx([0.07, 0.085, 0.21], abs=0.002)
    assert np.diff(spans).max() < 0.002


def test_syllables_slide_and_stretch_and_the_silence_between_them_stays():
    first = note(2000, 0.02, 0.06) + note(3000, 0.09, 0.14)
    middle = middle_of(first[: round(0.16 * RATE)], note(4000, 0.06, 0.14) + note(5000, 0.21, 0.28))
    assert spans_s(middle, 0.1) == pytest.approx(np.array([[0.04, 0.1], [0.15, 0.21]]), abs=0.005)
    assert np.abs(middle[round(0.115 * RATE) : round(0.135 * RATE)]).max() < 1e-4
    assert len(middle) == len(TIME_S) and not middle[round(0.231 * RATE) :].any()


def test_a_short_syllable_with_no_partner_goes_steadily():
    pair = note(2000, 0.02, 0.08) + note(3000, 0.22, 0.28)
    sounds = morpher_of(pair + note(6000, 0.135, 0.165), pair, steps=9).sounds("A", "B")
    shares = [share_between(sound, 4500, 7500) for sound in sounds]
    assert (np.diff(shares) < 1e-6).all() and 0.001 < shares[4] < shares[0] / 2


def test_the_rooms_rumble_does_not_move_up_into_the_song():
    middle = middle_of(note(3000) + 2 * note(80, 0, 0.3), note(5000))
    assert share_between(middle, 300, 3800) < 0.01 and share_between(middle, 3900, 4100) > 0.5


def test_morphs_become_the_motifs_themselves_near_the_ends(starlings):
    route = Route(*starlings, Framing.of(RATE, 0.013))
    for motif, share in zip(starlings, (0, 1), strict=True):
        assert np.std(route.sound(share) - motif) < 1e-3 * motif.std()


def test_no_step_stands_out_even_between_motifs_that_are_partly_the_same(starlings):
    first = starlings[0][: len(TIME_S)]
    for second in (starlings[1][: len(TIME_S)], np.append(first[:9000], starlings[1][:5400])):
        sounds = morpher_of(first, second).sounds("A", "B")
        for size in (240, 2048):
            levels = [decibels(sound, size) for sound in sounds]
            steps = np.sqrt(np.square(np.diff(levels, axis=0)).mean(axis=(1, 2)))
            assert steps.max() < 3 * np.median(steps)


def test_the_middle_of_real_song_is_as_noisy_as_something_between_its_ends(starlings):
    def flatness_db(sound, size):
        power = power_of(sound, size)[size // 48 : size // 5] + 1e-16
        level = power.mean(axis=0)
        return 10 * np.average(np.log10(power).mean(axis=0) - np.log10(level), weights=level)

    sounds = morpher_of(*starlings).between("A", "B")(np.array([0, 0.25, 0.5, 0.75, 1]))
    for size in (300, 1500):
        first, *inner, last = (flatness_db(sound, size) for sound in sounds)
        assert min(first, last) < min(inner) and max(inner) < max(first, last)


def test_steps_can_be_even_in_apd(starlings):
    def unevenness(spacing):
        motifs = (motif[: len(TIME_S)] for motif in starlings)
        sounds = morpher_of(*motifs, steps=24, spacing=spacing).sounds("A", "B")
        steps = np.diagonal(APD().distances(list(sounds), RATE), 1)
        return steps.std() / steps.mean()

    assert unevenness("apd") < min(0.15, unevenness("linear") / 2)
