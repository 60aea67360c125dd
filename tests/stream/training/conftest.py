import pytest

from tests.stream.training.birds import Bird


@pytest.fixture(scope="package")
def bird():
    return Bird.singing()
