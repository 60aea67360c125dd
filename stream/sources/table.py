"""A plain table with one row for each spike."""

import re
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
_FLOAT_SPELLING = re.compile(r"\d+\.0+|\d\.\d+e\+\d\d")


def read_spike_table(path: Path) -> Spikes:
    """Columns `time_s` and `unit`. Unit names stay as typed, but 12.0 is 12."""
    table = read_table(path, required=["time_s", "unit"], aliases=_ALIASES)
    times_s, typed = table.numbers("time_s"), table.names("unit")
    if len(times_s) > 1 and all_whole(times_s):
        raise OscineError(
            f"Every time in {path} is a whole number, so they look like samples or milliseconds. "
            "Give them in seconds."
        )
    name_of = {cell: _unit_name(cell) for cell in set(typed)}
    names = sorted(set(name_of.values()), key=lambda name: (len(name), name))
    number = {name: index for index, name in enumerate(names)}
    units = np.array([number[name_of[cell]] for cell in typed])
    return Spikes.from_seconds(times_s, units, names, path)


def _unit_name(cell: str) -> str:
    """pandas and NumPy write cluster 12 as 12.0 or 1.2e+01 once it is in an array of floats."""
    if _FLOAT_SPELLING.fullmatch(cell) and float(cell).is_integer():
        return str(int(float(cell)))
    return cell
