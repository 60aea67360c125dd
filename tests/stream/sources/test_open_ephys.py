import json
import shutil
import tracemalloc

import numpy as np
import pytest
from neo.rawio import OpenEphysBinaryRawIO

from oscine.errors import OscineError
from stream.sources.raw import RawRecording
from tests.stream.sources.open_ephys_files import FOLDER, MICROVOLTS, write_recording

NAMES = ["CH1", "CH2", "CH3"]
VALUES = np.random.default_rng(0).integers(-900, 900, (1000, 3)) * MICROVOLTS


def electrodes(*where):
    return RawRecording(*where).electrodes


def rises(stream):
    return [sample for sample, *edge in stream.ttl(0, stream.samples).tolist() if edge == [1, 1]]


def everything(raw, names=NAMES):
    return np.vstack(list(raw.blocks(names, 77)))


def test_values_equal_neos_and_channels_are_picked_by_name(tmp_path):
    write_recording(tmp_path, VALUES, NAMES)
    neo = OpenEphysBinaryRawIO(tmp_path)
    neo.parse_header()
    expected = neo.rescale_signal_raw_to_float(neo.get_analogsignal_chunk(), "float32")
    raw = electrodes(tmp_path)
    assert (raw.rate, raw.samples, raw.start_s) == (30_000, 1000, 1 / 6)
    np.testing.assert_allclose(everything(raw, ["CH3", "CH1"]), expected[:, [2, 0]], rtol=1e-6)
    with pytest.raises(OscineError, match="no channel 'CH9'"):
        everything(raw, ["CH9"])


def test_pulses_are_placed_in_the_file_across_a_gap_and_past_2_to_the_32(tmp_path):
    first = 2**32 + 17
    numbers = first + np.arange(1000) + 400 * (np.arange(1000) >= 500)
    edges = first + np.array([-50, 100, 1000, 9000])
    write_recording(tmp_path, VALUES, NAMES, numbers=numbers, rises=edges)
    assert rises(electrodes(tmp_path)) == [100, 600]


def test_the_old_layout_and_a_folder_in_another_letter_case(tmp_path):
    root = write_recording(tmp_path, VALUES, NAMES, rises=[5200])
    continuous, events = root / "continuous" / FOLDER, root / "events" / FOLDER / "TTL"
    for folder in (continuous, events):
        (folder / "sample_numbers.npy").replace(folder / "timestamps.npy")
    (events / "states.npy").rename(events / "channel_states.npy")
    events.rename(events.with_name("TTL_1"))
    continuous.rename(continuous.with_name(FOLDER.lower()))
    raw = electrodes(root / "structure.oebin")
    assert (raw.start_s, rises(raw)) == (1 / 6, [200])


def test_what_a_crash_leaves_is_read(tmp_path):
    root = write_recording(tmp_path, VALUES, NAMES, rises=[5100, 5900])
    folder = root / "continuous" / FOLDER
    np.save(folder / "sample_numbers.npy", np.empty(0, np.int64))  # The header says 0 for ever.
    with (folder / "sample_numbers.npy").open("ab") as file:
        file.write(np.arange(5000, 5800).tobytes() + b"\1\2")
    with (folder / "continuous.dat").open("ab") as file:
        file.write(b"\1\2\3")
    raw = electrodes(tmp_path)
    assert rises(raw) == [100, 900]
    np.testing.assert_allclose(everything(raw), VALUES, atol=1e-4)


def test_a_choice_of_recording_or_stream_is_never_guessed(tmp_path):
    root = write_recording(tmp_path, VALUES, NAMES)
    structure = json.loads((root / "structure.oebin").read_text())
    first = structure["continuous"][0]
    structure["continuous"].insert(0, first | {"stream_name": "LFP", "sample_rate": 2500})
    (root / "structure.oebin").write_text(json.dumps(structure))
    assert electrodes(root).name == "Rhythm Data"
    structure["continuous"].append(first | {"stream_name": "ProbeB", "sample_rate": 30_000.4})
    (root / "structure.oebin").write_text(json.dumps(structure))
    with pytest.raises(OscineError, match="`stream`"):
        electrodes(root)
    assert electrodes(root, "ProbeB").rate == 30_000.4
    shutil.copytree(root, root.with_name("recording2"))
    with pytest.raises(OscineError, match="2 recordings"):
        electrodes(tmp_path)


def test_an_hour_is_read_in_little_memory(tmp_path):
    root = write_recording(tmp_path, VALUES, NAMES)
    hour = 3600 * 30_000
    with (root / "continuous" / FOLDER / "continuous.dat").open("r+b") as file:
        file.truncate(hour * 2 * len(NAMES))
    tracemalloc.start()
    samples = sum(len(block) for block in electrodes(root).blocks(["CH2"], 2**18))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples == hour
    assert peak < 20e6
