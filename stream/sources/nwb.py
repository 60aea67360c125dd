"""The units table of an NWB file."""

from pathlib import Path

import numpy as np
import pynwb

from oscine.errors import OscineError
from stream.names import bare_label
from stream.sources.damage import reading
from stream.sources.spikes import Spikes


def read_nwb(path: Path) -> Spikes:
    """Every unit whose `quality` is not `noise`, named by its id."""
    with reading(path, "NWB file"), pynwb.NWBHDF5IO(path, "r") as file:
        table = file.read().units
        if table is None or "spike_times" not in table.colnames:
            raise OscineError(f"{path} has no units with spike times. Sort it first.")
        times_s = np.asarray(table.spike_times.data[:], np.float64)
        ends = np.asarray(table.spike_times_index.data[:], np.int64)
        ids = np.asarray(table.id.data[:])
        quality = table["quality"].data[:] if "quality" in table.colnames else [""] * len(ids)
    if len(set(ids.tolist())) < len(ids):
        raise OscineError(f"{path} gives two units the same id. Units are matched by id.")
    usable = np.array([bare_label(label) != "noise" for label in np.asarray(quality, str)], bool)
    rows = np.repeat(np.arange(len(ids)), np.diff(ends, prepend=0))
    units = (np.cumsum(usable) - 1)[rows]
    names = [str(number) for number in ids[usable]]
    return Spikes.from_seconds(times_s[usable[rows]], units[usable[rows]], names, path)
