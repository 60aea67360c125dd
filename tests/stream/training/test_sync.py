import numpy as np
import pytest
from scipy.signal import lfilter

from oscine.errors import OscineError
from stream.training.sync import find_pulses, fit_clock

IRREGULAR = np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 4000))


def recorded(times_s, offset_s=-12.3, drift=180e-6):
    return np.round((offset_s + times_s * (1 + drift)) * 44_100) / 44_100


def test_an_hour_with_drift_late_starts_and_missed_pulses():
    clock = fit_clock(
        np.delete(IRREGULAR[:-30], [200, 900]), recorded(np.delete(IRREGULAR, 77)[50:])
    )
    assert clock.offset_s == pytest.approx(-12.3, abs=1e-5)
    assert clock.drift_ppm == pytest.approx(180, abs=0.01)


def test_even_pulses_pair_only_if_both_have_them_all():
    even = np.arange(20.0, 80)
    assert fit_clock(even, recorded(even)).offset_s == pytest.approx(-12.3, abs=1e-4)
    with pytest.raises(OscineError, match="evenly spaced"):
        fit_clock(even, recorded(even[3:]))


def test_lost_samples_and_foreign_pulses_are_refused():
    jumped = recorded(IRREGULAR) - 0.02 * (np.arange(4000) > 3900)
    with pytest.raises(OscineError, match="lost samples"):
        fit_clock(IRREGULAR, jumped)
    with pytest.raises(OscineError, match="do not match"):
        fit_clock(IRREGULAR[:100], IRREGULAR[200:300])
    with pytest.raises(OscineError, match="has 0 sync pulses"):
        fit_clock(np.empty(0), IRREGULAR)


@pytest.mark.parametrize("polarity", [1, -1])
def test_pulses_are_found_through_a_sound_cards_input(polarity):
    rises, line = np.array([4000, 11_001, 23_000, 30_500]), np.zeros(40_000)
    for rise in rises:
        line[rise : rise + 2000] = polarity
    sagging = lfilter([1, -1], [1, -0.995], line) + np.random.default_rng(0).normal(0, 0.01, 40_000)
    found_s = find_pulses(lambda: np.array_split(sagging, 40), 10_000)
    np.testing.assert_array_equal(np.rint(found_s * 10_000), rises)
