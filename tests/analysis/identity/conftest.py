import pytest

from analysis.identity import collect_calls, load_calls
from analysis.identity.synthetic import RATE, synthetic_calls


@pytest.fixture(scope="session")
def colony():
    """Clips, individuals and days of ten synthetic birds, with four calls on each of three days."""
    return tuple(zip(*synthetic_calls(10, 3, 4, seed=1), strict=True))


@pytest.fixture(scope="session")
def colony_calls(colony):
    clips, individuals, days = colony
    return collect_calls(clips, RATE, individuals, days)


@pytest.fixture(scope="session")
def zebra_finches(data_dir):
    return load_calls(data_dir / "zebra_finch_calls")
