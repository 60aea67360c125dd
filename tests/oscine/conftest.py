import signal

import pytest


@pytest.fixture
def ctrl_c_works():
    """Tests that were started in the background of a shell would ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
