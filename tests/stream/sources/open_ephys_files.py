"""Writes recordings in Open Ephys's binary layout."""

import json

import numpy as np

FOLDER = "Acquisition_Board-100.Rhythm Data"
MICROVOLTS, VOLTS = 0.195, 0.00015


def write_recording(session, values, names, *, first_sample=5000, rises=(), numbers=None):
    """`values` is (samples, channels) in the channels' own units; `rises` are on TTL line 2."""
    root = session / "Record Node 101" / "experiment1" / "recording1"
    continuous, events = root / "continuous" / FOLDER, root / "events" / FOLDER / "TTL"
    continuous.mkdir(parents=True)
    events.mkdir(parents=True)
    scales = [VOLTS if name.startswith("ADC") else MICROVOLTS for name in names]
    np.rint(values / scales).astype("<i2").tofile(continuous / "continuous.dat")
    numbers = first_sample + np.arange(len(values)) if numbers is None else numbers
    np.save(continuous / "sample_numbers.npy", numbers)
    np.save(continuous / "timestamps.npy", numbers / 30_000)
    edges = (np.array(rises, np.int64)[:, None] + [0, 3, 10]).ravel()
    np.save(events / "sample_numbers.npy", edges)
    np.save(events / "states.npy", np.tile(np.int16([2, 1, -2]), len(rises)))
    (events / "._states.npy").write_bytes(b"\0\5\26\7")  # As a copy made on a Mac has.
    channels = [
        {"channel_name": name, "bit_volts": scale, "units": "V" if scale == VOLTS else "uV"}
        for name, scale in zip(names, scales, strict=True)
    ]
    stream = {"folder_name": FOLDER + "/", "sample_rate": 30_000.0, "stream_name": "Rhythm Data"}
    stream |= {"num_channels": len(names), "channels": channels}
    structure = {"GUI version": "0.6.7", "continuous": [stream], "events": [], "spikes": []}
    (root / "structure.oebin").write_text(json.dumps(structure))
    return root


def add_card(root, volts, rate, *, first_sample=0, rises=(), timestamps=None):
    """A second stream, with channels AI0, AI1 and so on. `rises` are on TTL line 1."""
    name = "NI-DAQmx-102.PXIe-6341"
    continuous, events = root / "continuous" / name, root / "events" / name / "TTL"
    continuous.mkdir()
    events.mkdir(parents=True)
    np.rint(volts / VOLTS).astype("<i2").tofile(continuous / "continuous.dat")
    np.save(continuous / "sample_numbers.npy", first_sample + np.arange(len(volts)))
    unsynchronised = np.full(len(volts), -1.0)
    np.save(continuous / "timestamps.npy", unsynchronised if timestamps is None else timestamps)
    np.save(events / "sample_numbers.npy", np.array(rises, np.int64))
    np.save(events / "states.npy", np.ones(len(rises), np.int16))
    channels = [{"channel_name": f"AI{n}", "bit_volts": VOLTS} for n in range(volts.shape[1])]
    stream = {"folder_name": name + "/", "sample_rate": rate, "stream_name": "PXIe-6341"}
    structure = json.loads((root / "structure.oebin").read_text())
    structure["continuous"].append(stream | {"channels": channels})
    (root / "structure.oebin").write_text(json.dumps(structure))
