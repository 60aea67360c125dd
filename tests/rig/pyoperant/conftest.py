import pytest

from tests.rig.pyoperant.old_lab import write_sounds


@pytest.fixture
def old(tmp_path):
    write_sounds(tmp_path / "B7" / "Stimuli")
    return tmp_path / "B7"


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"
