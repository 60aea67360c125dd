import pytest

from tests.stream.live.helpers import model_of
from tests.stream.live.plugin import Sender, free_address


@pytest.fixture
def model_path(tmp_path):
    model_of().save(tmp_path / "bird.model")
    return tmp_path / "bird.model"


@pytest.fixture
def address():
    return free_address()


@pytest.fixture
def sender(address):
    with Sender(address) as sockets:
        yield sockets
