import pytest
import torch

from analysis.perceptual import APD
from oscine.synthetic import Singer
from tests.analysis.perceptual.sounds import RATE


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """Torch's threads wait on each other for a long time when the machine is busy."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="package")
def motifs():
    return [Singer(seed, syllable_count=2, rate=RATE).motif() for seed in range(4)]


@pytest.fixture(scope="package")
def apd():
    return APD.untrained()


@pytest.fixture
def count_calls(monkeypatch):
    """List the calls of a function, and perhaps press Ctrl-C at one. Commands need `--jobs 1`."""

    def watch(owner, name, interrupt_at=None):
        function, calls = getattr(owner, name), []

        def counted(*arguments, **options):
            calls.append(arguments)
            if len(calls) == interrupt_at:
                raise KeyboardInterrupt
            return function(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)
        return calls

    return watch
