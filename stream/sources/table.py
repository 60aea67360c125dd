"""A plain table with one row for each spike."""

from pathlib import Path

import numpy as np

from oscine.errors import OscineError
from oscine.tables import read_table
from stream.sources.phy import all_whole
from stream.sources.spikes import Spikes

_ALIASES = {
    "time_s": ["time", "times", "seconds", "spike_time", "spike_times"],
    "unit": ["units", "unit_id", "cluster", "cluster_id", "neuron"],
}


def read_spike_table(path: Path) -> Spikes:
    """Columns `time_s` and `unit`. Unit names stay as typed."""
    table = read_table(path, required=["time_s", "unit"], aliases=_ALIASES)
    times_s, typed = table.numbers("time_s"), table.text("unit")
    if len(times_s) > 1 and all_whole(times_s):
        raise OscineError(
            f"Every time in {path} is a whole number, so they look like samples or milliseconds. "
            "Give them in seconds."
        )
    names = sorted(set(typed), key=lambda name: (len(name), name))
    number = {name: index for index, name in enumerate(names)}
    return Spikes.from_seconds(times_s, np.array([number[name] for name in typed]), names, path)
