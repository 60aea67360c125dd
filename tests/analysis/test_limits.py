"""Numbers that would end deep inside a library are refused by the setting's name."""

import pytest

from analysis.identity import CallSettings
from analysis.texture import SingerSettings
from oscine.errors import OscineError


@pytest.mark.parametrize(
    ("settings", "name", "value"),
    [
        (CallSettings, "low_hz", 1e300),
        (CallSettings, "high_hz", 1e300),
        (SingerSettings, "seed", 2**32),
        (SingerSettings, "folds", 10**8),
    ],
)
def test_a_huge_number_is_refused(settings, name, value):
    with pytest.raises(OscineError, match=name):
        settings.of({name: value})
