"""The simulated spikes that the tutorial saves."""

import numpy as np
import pytest

from oscine.errors import OscineError
from stream.simulated import write_phy
from stream.sources import Spikes, read_spikes


def spikes_at(*times_s):
    return Spikes.from_seconds(times_s, [0] * len(times_s), ["7"], "test")


def test_a_simulated_sorting_replaces_an_earlier_one(tmp_path):
    write_phy(tmp_path, spikes_at(1))
    assert read_spikes(write_phy(tmp_path, spikes_at(2, 3))).samples.tolist() == [60_000, 90_000]


@pytest.mark.parametrize("with_params", [False, True])
def test_a_real_sorting_is_never_replaced(tmp_path, with_params):
    np.save(tmp_path / "spike_times.npy", [5, 6])
    if with_params:
        (tmp_path / "params.py").write_text("dat_path = 'raw.dat'\nsample_rate = 30000.\n")
    with pytest.raises(OscineError, match="already holds a sorting"):
        write_phy(tmp_path, spikes_at(1))
    assert np.load(tmp_path / "spike_times.npy").tolist() == [5, 6]
