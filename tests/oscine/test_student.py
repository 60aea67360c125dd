import numpy as np
import pytest
from scipy import stats

from oscine.student import critical_t, t_tails


@pytest.mark.parametrize("freedom", [0.5, 1, 1.4, 2, 7.5, 400, 5000, 1e6, np.inf])
def test_students_distribution_is_scipys(freedom):
    for t in (0, 1e-3, 0.5, -1.7, 1.8, 2.5, 12, 1e4, np.inf):
        assert t_tails(t, freedom) == pytest.approx(2 * stats.t.sf(abs(t), freedom), 1e-7, 1e-300)
    for confidence in (0.01, 0.5, 0.95, 1 - 1e-6):
        expected = stats.t.isf((1 - confidence) / 2, freedom)
        assert critical_t(freedom, confidence) == pytest.approx(expected, rel=1e-7)


def test_no_freedom_gives_no_number():
    assert np.isnan([critical_t(0), critical_t(np.nan), t_tails(1, 0), t_tails(np.nan, 3)]).all()
