import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from oscine.errors import OscineError
from stream.settings import DetectorSettings
from stream.simulated_voltage import SimulatedArray
from stream.sources import Spikes
from stream.stages.detector import Detector, calibrate, detect_in_blocks

RATE = 30_000
QUICK = DetectorSettings(calibration_s=0.5, threshold_sd=5)


def fixed(n_channels, threshold_uv):
    thresholds = {f"CH{n}": threshold_uv for n in range(n_channels)}
    return DetectorSettings(rate_hz=RATE, thresholds_uv=thresholds)


@pytest.fixture(scope="module")
def planted():
    """Voltage with hum, a dead channel and an artefact at 0.85 s, and the spikes that are in it."""
    random = np.random.default_rng(0)
    samples = np.arange(300, RATE - 300, 100)
    samples = samples[np.abs(samples - 0.85 * RATE) > 300]
    units = random.integers(0, 12, len(samples))
    spikes = Spikes.build(samples, units, [str(n) for n in range(12)], RATE, "planted")
    array = SimulatedArray(spikes)
    return array.voltage(0, RATE), array.channels, spikes


@pytest.mark.parametrize("n_channels", [3, 9, 32])
def test_filter_and_reference_match_scipy(n_channels):
    voltage = np.random.default_rng(1).normal(3000, 40, (2000, n_channels)).astype("f")
    voltage[:, 2] = voltage[:, 1]  # Ties must not trouble the median.
    detector = Detector(fixed(n_channels, 1e4), trace_rows=2000)
    detector.process(voltage)
    high, low = (signal.butter(2, *b, fs=RATE, output="sos") for b in [(300, "hp"), (6000, "lp")])
    expected = signal.sosfilt(np.vstack([high, low]), voltage - voltage[0], axis=0)
    if n_channels >= 8:
        expected -= np.median(expected, axis=1, keepdims=True)
    assert np.abs(detector.traces[:, :-1] - expected).max() < 0.02


def test_planted_spikes_are_all_found_and_the_artefact_is_not(planted):
    voltage, names, spikes = planted
    samples, units, settings = detect_in_blocks([voltage], names, RATE, QUICK)
    assert list(settings.dropped) == ["CH13"]
    nearest = np.searchsorted(spikes.samples, samples, side="right") - 1
    true = (units == spikes.units[nearest]) & (samples - spikes.samples[nearest] <= 8)
    assert np.array_equal(nearest[true], np.arange(len(spikes.samples)))
    # Noise crosses now and then, and so does the ringing of a causal filter after a large spike.
    assert np.mean(~true) < 0.05
    assert np.abs(samples - 0.85 * RATE).min() > 300


@given(st.lists(st.integers(24_000, 27_000), max_size=12))
def test_any_chunking_gives_the_same_crossings(planted, cuts):
    voltage = planted[0][24_000:27_000, :12]
    whole, detector = Detector(fixed(12, 20)).process(voltage), Detector(fixed(12, 20))
    pieces = [detector.process(p) for p in np.split(voltage, np.sort(cuts).astype(int) - 24_000)]
    assert len(whole[0]) > 20
    assert np.array_equal(np.concatenate(pieces, axis=1), whole)


def test_crossings_just_before_an_artefact_are_taken_back():
    voltage = np.zeros((1000, 16), "f")
    voltage[200:205, 3] = voltage[495:500, 4] = -200
    voltage[505:520] = np.linspace(-900, 900, 16)  # The median cannot remove this one.
    detector = Detector(fixed(16, 50))
    found = [detector.process(piece) for piece in np.split(voltage, [503])]
    assert np.concatenate(found, axis=1)[1].tolist() == [3]


def test_noisy_and_nan_channels_are_dropped(planted):
    voltage = planted[0][:15_000].copy()
    voltage[:, 0] += np.random.default_rng(2).normal(0, 300, 15_000)
    voltage[:, 1] = np.nan
    assert set(calibrate(voltage, planted[1], RATE, QUICK).dropped) == {"CH1", "CH2", "CH13"}


def test_nan_does_not_poison_the_filter():
    voltage = np.zeros((1000, 8), "f")
    voltage[:50, 0], voltage[100:110, :] = np.inf, np.nan
    voltage[600:605, 0] = -200
    samples, channels = Detector(fixed(8, 50)).process(voltage)
    assert channels.tolist() == [0] and 600 <= samples[0] < 605


def test_channels_are_matched_by_name_not_by_place(planted):
    voltage, names, _ = planted
    *expected, settings = detect_in_blocks([voltage], names, RATE, QUICK)
    *found, _ = detect_in_blocks([voltage[:, ::-1]], names[::-1], RATE, settings)
    assert np.array_equal(found, expected)
    with pytest.raises(OscineError, match=r"missing \('CH1'\)"):
        detect_in_blocks([voltage[:, 1:]], names[1:], RATE, settings)
    with pytest.raises(OscineError, match="25000 Hz"):
        detect_in_blocks([voltage], names, 25_000, settings)


def test_unusable_voltage_is_refused():
    with pytest.raises(OscineError, match="No channel carries"):
        calibrate(np.zeros((3000, 2), "f"), ["CH1", "CH2"], RATE, QUICK)
    with pytest.raises(OscineError, match="half the sample rate"):
        calibrate(np.zeros((3000, 2), "f"), ["CH1", "CH2"], 2500, QUICK)
    with pytest.raises(OscineError, match="shorter than"):
        detect_in_blocks([np.zeros((30, 1), "f")], ["CH1"], RATE, QUICK)


def names_of(voltage):
    return [f"CH{number + 1}" for number in range(voltage.shape[1])]


def white(seconds, channels, seed=0):
    return 10 * np.random.default_rng(seed).standard_normal((int(seconds * RATE), channels), "f")


def plant(voltage, channel, height_uv, every=1500):
    """Spikes with a smaller second phase. Gives where they start."""
    time_ms = np.arange(45) / 30
    shape = np.exp(-(((time_ms - 0.3) / 0.15) ** 2)) - 0.3 * np.exp(-(((time_ms - 0.8) / 0.3) ** 2))
    starts = np.arange(400 + 97 * channel, len(voltage) - 100, every)
    voltage[starts[:, None] + np.arange(45), channel] += height_uv * shape
    return starts


def share_found(samples, starts):
    return np.mean([((samples >= start) & (samples < start + 15)).any() for start in starts])


@pytest.mark.parametrize("n_channels", [4, 12])
@pytest.mark.parametrize("times", [0.5, 1, 2, 3])
def test_thresholds_follow_a_slow_change_of_noise(n_channels, times):
    voltage = white(18, n_channels)
    gain = np.interp(np.arange(len(voltage)) / RATE, [3, 7], [1, times])
    voltage *= gain[:, None].astype("f")
    starts = plant(voltage, 0, -350, every=6000)
    settings = calibrate(voltage[:RATE], names_of(voltage), RATE, DetectorSettings(polarity="down"))
    detector = Detector(settings)
    samples, units = detector.process(voltage)
    assert detector.noise_ratios == pytest.approx(times, rel=0.08)
    before, after = (np.sum((samples // (3 * RATE) == part) & (units > 0)) for part in (0, 5))
    assert before > 5 and 0.5 < after / before < 2
    late = starts[starts > 15 * RATE]
    assert share_found(samples[units == 0], late) == 1


def test_other_noise_is_followed_from_the_start_but_not_by_settings_without_a_record_of_it():
    voltage = white(1, 4)
    settings = calibrate(voltage, names_of(voltage), RATE, DetectorSettings(polarity="down"))

    def rate_hz(used):
        return np.sum(Detector(used).process(2 * white(1, 4, seed=1))[0] > 0.2 * RATE) / 4 / 0.8

    assert rate_hz(settings) < 4 and rate_hz(settings.changed(noise_uv={})) > 150


def test_a_stretch_of_zeros_does_not_pull_the_thresholds_down():
    voltage = white(5, 8)
    detector = Detector(calibrate(voltage[:RATE], names_of(voltage), RATE, DetectorSettings()))
    voltage[2 * RATE :] = 0
    detector.process(voltage)
    assert detector.noise_ratios.min() > 0.8


@given(st.lists(st.integers(0, 12_000), max_size=12), st.integers(0, 2**40))
def test_following_thresholds_depend_on_neither_chunks_nor_sample_numbers(planted, cuts, first):
    voltage = planted[0][:12_000, :12] * np.linspace(1, 3, 12_000, dtype="f")[:, None]
    settings = fixed(12, 20).changed(noise_uv=dict.fromkeys(fixed(12, 20).channels, 6))
    whole, detector = Detector(settings).process(voltage), Detector(settings)
    detector.reset(first)
    pieces = [detector.process(piece) for piece in np.split(voltage, np.sort(cuts).astype(int))]
    assert len(whole[0]) > 20 and detector.noise_ratios.min() > 1.3
    assert np.array_equal(np.concatenate(pieces, axis=1) - [[first], [0]], whole)


@pytest.mark.parametrize("n_channels", [4, 12])
def test_polarity_is_chosen_for_each_channel(n_channels):
    voltage = white(2, n_channels)
    planted = [plant(voltage, 0, 120), plant(voltage, 1, -120), plant(voltage, 2, 120)]
    plant(voltage[700:], 2, -120)
    samples, units, used = detect_in_blocks([voltage], names_of(voltage), RATE, DetectorSettings())
    ways = [used.polarities.get(name, "down") for name in used.channels[:4]]
    assert ways == ["up", "down", "both", "both"]
    for channel, starts in enumerate(planted):
        assert share_found(samples[units == channel], starts) == 1
    assert "upwards on 'CH1'" in " ".join(used.notes())


@pytest.mark.parametrize(("height_uv", "expected"), [(120, "up"), (-120, "down")])
def test_a_channel_that_has_not_fired_yet_takes_the_others_polarity(height_uv, expected):
    voltage = white(1, 4)
    plant(voltage, 0, height_uv), plant(voltage, 1, height_uv)
    used = calibrate(voltage, names_of(voltage), RATE, DetectorSettings())
    assert used.polarities.get("CH4", "down") == expected


@pytest.mark.parametrize("n_channels", [4, 12])
def test_a_quiet_channel_is_kept_for_its_spikes_and_each_bad_one_is_named(n_channels):
    voltage = white(2, n_channels) + 3 * white(2, 1, seed=1)
    voltage[:, :2] = white(2, 2, seed=2) / 8
    voltage[:, 1] /= 10
    starts = plant(voltage, 0, 15)
    samples, units, used = detect_in_blocks([voltage], names_of(voltage), RATE, DetectorSettings())
    assert list(used.dropped) == ["CH2"] and "Left out channel 'CH2': no spikes" in used.notes()[0]
    assert share_found(samples[units == 0], starts) == 1 and np.sum(units == 0) < 1.3 * len(starts)


@pytest.mark.parametrize("n_channels", [8, 9, 16, 32])
def test_noise_crosses_as_seldom_after_referencing_even_on_a_quiet_channel(n_channels):
    voltage = white(4, n_channels)
    voltage[:, 0] *= 0.3
    voltage += white(4, 1, seed=1)
    downward = DetectorSettings(polarity="down")
    _, units, _ = detect_in_blocks([voltage], names_of(voltage), RATE, downward)
    rates_hz = np.bincount(units, minlength=n_channels) / 4
    # By Rice's formula, normal noise in this band passes 4 SDs about once a second.
    assert 0.4 < rates_hz[1:].mean() < 2 and rates_hz[0] < 4
