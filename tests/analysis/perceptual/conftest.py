import pytest
import torch

from analysis.perceptual import APD
from oscine.synthetic import Singer

RATE = 48_000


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
