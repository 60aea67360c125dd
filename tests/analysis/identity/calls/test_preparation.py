from itertools import product

import numpy as np
import pytest
from scipy import signal

from analysis.identity import (
    CallSettings,
    call_features,
    lpc_residual,
    lpc_spectrum,
    prepare,
    represent,
)
from analysis.identity.classifier.features import VIEW_SIZES
from analysis.identity.spectra.representations import SOURCES, TRANSFORMS
from oscine.errors import OscineError

RATE = 44_100


def tone(duration_s, hz=2000, rate=RATE):
    return np.sin(2 * np.pi * hz * np.arange(round(duration_s * rate)) / rate)


@pytest.mark.parametrize(
    ("gain", "noise", "rumble"), [(1, 0, 0), (1e-4, 0.01, 0), (1, 0.3, 0), (1, 0, 3)]
)
def test_the_cut_finds_a_planted_call_and_sets_its_level(gain, noise, rumble):
    clip = np.pad(tone(0.15), (4410, 8820))
    clip += noise * np.random.default_rng(0).normal(size=len(clip)) + rumble * tone(0.45, 30) + 0.2
    call = prepare(gain * clip, RATE)
    assert (call.start / RATE, call.stop / RATE) == pytest.approx((0.1, 0.25), abs=0.004)
    assert call.samples.std() == pytest.approx(1, abs=1e-4)


def test_two_notes_are_one_call_and_a_far_click_is_not_part_of_it():
    clip = np.concatenate([tone(0.003), np.zeros(8820), tone(0.05), np.zeros(2205), tone(0.05)])
    call = prepare(clip, RATE)
    assert (call.start / RATE, call.stop / RATE) == pytest.approx((0.203, 0.353), abs=0.004)


def test_a_soft_flat_opening_is_not_taken_for_noise():
    assert prepare(np.concatenate([0.25 * tone(0.05), tone(0.1)]), RATE).start == 0


@pytest.mark.parametrize(
    ("clip", "message"),
    [
        (np.zeros(4000), "silent"),
        (np.full(4000, 0.5), "silent"),
        (tone(0.001), "lasts 0.000998 s"),
        (tone(6), "single calls"),
        (np.ones((4000, 2)), "one channel"),
        (np.append(tone(0.1), np.nan), "finite"),
        (tone(0.1, 20_000) * np.hanning(4410), "`low_hz` and `high_hz`"),
    ],
)
def test_a_clip_with_no_usable_call_is_named(clip, message):
    with pytest.raises(OscineError, match=message):
        prepare(clip, RATE)


@pytest.mark.parametrize("rate", [8000, 44_100, 192_000])
@pytest.mark.parametrize("kind", ["shorter than a frame", "pure tone", "click", "square pulse"])
def test_awkward_calls_give_finite_numbers(kind, rate):
    clips = {"shorter than a frame": tone(0.006, rate=rate), "pure tone": tone(0.1, 3000, rate)}
    clips["square pulse"] = np.pad(np.ones(rate // 20), rate // 20)
    call = prepare(clips.get(kind, np.pad([1.0], rate // 20)), rate)
    features = call_features(call)
    assert features.shape == (sum(VIEW_SIZES),) and np.isfinite(features).all()
    for source, transform in product(SOURCES, TRANSFORMS):
        image = represent(call.samples, rate, source, transform)
        assert image.shape == (513, 1 + len(call.samples) // 256) and np.isfinite(image).all()


def test_the_spectrogram_matches_scipy():
    sound = np.random.default_rng(0).normal(size=3000)
    expected = 2 * np.abs(signal.stft(sound, nperseg=1024, noverlap=768, padded=False)[2])
    np.testing.assert_allclose(represent(sound, RATE), expected, atol=1e-6)


def test_linear_prediction_parts_a_planted_filter_from_its_source():
    source = np.random.default_rng(0).normal(size=40_000)
    poles = np.array([0.9, 0.85]) * np.exp(1j * np.array([0.5, 1.6]))
    tract = np.poly(np.concatenate([poles, poles.conj()]))
    sound = signal.lfilter([1], tract, source)
    assert np.std(lpc_residual(sound) - source) < 0.03
    expected = np.abs(signal.freqz([1], tract, 513, include_nyquist=True)[1])
    np.testing.assert_allclose(
        lpc_spectrum(sound), expected / np.sqrt(np.mean(expected**2)), rtol=0.08
    )


def test_the_shift_covers_20_ms():
    assert [CallSettings().max_shift(rate) for rate in (32_000, 44_100, 48_000)] == [3, 4, 4]
