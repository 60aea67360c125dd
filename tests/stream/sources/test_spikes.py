import re
from datetime import UTC, datetime

import h5py
import numpy as np
import pynwb
import pytest

from oscine.errors import OscineError
from stream.model import ModelSettings
from stream.sources import read_spikes
from tests.stream.sources.counts import read_counts

TIMES = np.array([10, 10, 300, 2**32 + 5, 129])
CLUSTERS = np.array([7, 2, 7, 40, 2])


@pytest.fixture
def phy(tmp_path):
    np.save(tmp_path / "spike_times.npy", TIMES)
    np.save(tmp_path / "spike_clusters.npy", CLUSTERS.astype(np.int32))
    (tmp_path / "params.py").write_text("dat_path = ['a.dat']\nsample_rate = 30000.\n")
    return tmp_path


def trains(spikes):
    return {name: spikes.samples[spikes.units == n].tolist() for n, name in enumerate(spikes.names)}


ALL = {"2": [10, 129], "7": [10, 300], "40": [2**32 + 5]}


def test_kilosort_4_and_matlab_kilosort_read_alike(phy):
    assert trains(read_spikes(phy)) == ALL
    np.save(phy / "spike_times.npy", TIMES.astype(np.uint64)[:, None])
    np.save(phy / "spike_templates.npy", np.zeros((5, 1), np.uint32))
    assert trains(read_spikes(phy)) == ALL
    (phy / "spike_clusters.npy").replace(phy / "spike_templates.npy")
    assert trains(read_spikes(phy / "spike_times.npy")) == ALL


@pytest.mark.parametrize("column", ["group", "KSLabel"])
def test_only_noise_is_dropped_and_a_labelled_cluster_may_be_silent(phy, column):
    labels = f"cluster_id\t{column}\r\n7\tNoise\r\n2\t\r\n9\tgood\r\n"
    (phy / "cluster_group.tsv").write_bytes(labels.encode())
    assert trains(read_spikes(phy)) == {"2": ALL["2"], "9": [], "40": ALL["40"]}


def test_params_is_never_run(phy):
    (phy / "params.py").write_text(
        f"open({str(phy / 'ran')!r}, 'w')\ndat_path = 'C:\\Users\\x'\nsample_rate=30000.25 # Hz\n"
    )
    assert read_spikes(phy).rate == 30_000.25
    assert not (phy / "ran").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: (f / "params.py").unlink(), "sample_rate = 30000"),
        (lambda f: (f / "params.py").write_text("sample_rate = rate()"), "no plain number"),
        (lambda f: (f / "params.py").write_text("sample_rate = 30"), "cannot be Hz"),
        (lambda f: np.save(f / "spike_times.npy", TIMES[:3]), "3 spike times but 5"),
        (lambda f: np.save(f / "spike_times.npy", TIMES / 30_000), "not seconds"),
        (lambda f: np.save(f / "spike_times.npy", TIMES.astype(object)), "no array of numbers"),
        (lambda f: (f / "spike_times.npy").write_bytes(b""), "cut off"),
        (lambda f: (f / "spike_clusters.npy").unlink(), "no .*spike_clusters"),
    ],
)
def test_a_spoiled_phy_folder_is_refused(phy, spoil, message):
    spoil(phy)
    with pytest.raises(OscineError, match=message):
        read_spikes(phy)


def test_a_table_keeps_names_as_typed(tmp_path):
    (tmp_path / "spikes.csv").write_text("Bird 3\n\nUnit;Time (s)\n007;0,5\nNA;0,25\n007;0,125\n")
    assert trains(read_spikes(tmp_path / "spikes.csv")) == {"007": [3750, 15_000], "NA": [7500]}


def test_a_cluster_number_saved_as_a_float_is_the_same_unit(tmp_path):
    (tmp_path / "spikes.csv").write_text("time,unit\n0.5,12\n1,12.0\n2,1.200e+01\n3,1.2\n")
    found = trains(read_spikes(tmp_path / "spikes.csv"))
    assert found == {"12": [15_000, 30_000, 60_000], "1.2": [90_000]}


@pytest.mark.parametrize(
    ("rows", "message"),
    [("300,a\n900,a", "samples"), ("-0.5,a", "from the start"), ("1.7e9,a\n0.5,a", "week")],
)
def test_times_that_cannot_be_seconds_of_a_recording_are_refused(tmp_path, rows, message):
    (tmp_path / "spikes.csv").write_text(f"time,unit\n{rows}\n")
    with pytest.raises(OscineError, match=message):
        read_spikes(tmp_path / "spikes.csv")


def test_nwb_units_equal_the_files_own_arrays(data_dir, tmp_path):
    path = data_dir / "formats/nwb/A8604-211122.nwb"
    with h5py.File(path) as file:
        units = file["units"]
        expected = np.split(units["spike_times"][:], units["spike_times_index"][:-1])
        names = [str(number) for number in units["id"][:]]
    found = trains(read_spikes(path))
    assert list(found) == names
    for name, times_s in zip(names, expected, strict=True):
        np.testing.assert_allclose(np.array(found[name]) / 30_000, np.sort(times_s), atol=2e-5)
    (tmp_path / "cut.nwb").write_bytes(path.read_bytes()[:5000])
    with pytest.raises(OscineError, match="cut off"):
        read_spikes(tmp_path / "cut.nwb")


@pytest.mark.parametrize("quality", [None, ["good", "Noise", "mua"], [b"good", b"noise", b"mua"]])
def test_nwb_noise_is_dropped_and_a_file_without_units_is_refused(tmp_path, quality):
    recording = pynwb.NWBFile("simulated", "1", datetime(2024, 1, 1, tzinfo=UTC))
    if quality:
        recording.add_unit_column("quality", "Curation")
        for number, label, times_s in zip([7, 3, 9], quality, [[0.5, 2.0], [1.0], []], strict=True):
            recording.add_unit(id=number, spike_times=times_s, quality=label)
    with pynwb.NWBHDF5IO(tmp_path / "a.nwb", "w") as file:
        file.write(recording)
    path = (tmp_path / "a.nwb").rename(tmp_path / "Día 1.NWB")
    if quality:
        assert trains(read_spikes(path)) == {"7": [15_000, 60_000], "9": []}
    else:
        with pytest.raises(OscineError, match="no units with spike times"):
            read_spikes(path)


def test_the_other_sample_formats_are_refused_as_spikes_by_name(data_dir):
    others = [path for path in data_dir.glob("formats/*/*") if path.suffix != ".nwb"]
    assert others
    for path in others:
        with pytest.raises(OscineError, match=re.escape(path.name)):
            read_spikes(path)


def test_counts_follow_the_models_names_and_a_mismatch_is_refused(phy):
    np.save(phy / "spike_times.npy", np.array([10, 127, 300, 256, 128]))
    counts = read_counts(phy, ModelSettings(units=("40", "2", "7")))
    assert counts.tolist() == [[0, 1, 1], [0, 1, 0], [1, 0, 1]]
    with pytest.raises(OscineError, match="does not know these units: '40'"):
        read_counts(phy, ModelSettings(units=("2", "7")))
    with pytest.raises(OscineError, match="lacks these units of the model: '8'"):
        read_counts(phy, ModelSettings(units=("2", "7", "8", "40")))
