import re

import h5py
import numpy as np
import pytest

from oscine.errors import OscineError
from stream.sources.acquisition import read_acquisition
from tests.stream.sources.falcon_files import write_falcon
from tests.stream.sources.intan_files import write_intan
from tests.stream.sources.open_ephys_files import write_recording
from tests.stream.sources.spikeglx_files import write_probe
from tests.stream.training.birds import Bird, record


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.plx", b"PLEX\0\0", "a Plexon recording"),
        ("a.ns6", b"", "a Blackrock recording"),
        ("spikes.csv", b"MATLAB 5.0 MAT-file\0", "a MATLAB file"),
        ("song", b"RIFF\0\0\0\0WAVE", "a sound file"),
        ("100_CH1.continuous", b"header.format = 'Open Ephys Data Format'", "old format"),
        ("a.pkl", b"\x80\x04", "never opened"),
        ("times.npy", b"\x93NUMPY", "a NumPy file outside a phy folder"),
        ("amplifier.dat", b"\1\0", "no header beside them"),
        ("a_g0_t0.imec0.ap.bin", b"\1\0", "SpikeGLX file without its a_g0_t0.imec0.ap.meta"),
        ("a_g0_t0.imec0.ap.meta", b"nSavedChans=385", "no .bin"),
        ("a.rhd", b"\x02\x27\x91\xc6" + bytes(60), "cut off or damaged, or is no Intan file"),
        ("a.xyz", b"\xfa\0\1", "binary file of an unknown kind"),
    ],
)
def test_a_file_is_named_for_what_it_is(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(OscineError, match=re.escape(kind)):
        read_acquisition(tmp_path / name)


def test_a_folder_is_named_by_what_it_holds(tmp_path):
    with pytest.raises(OscineError, match="holds no recording"):
        read_acquisition(tmp_path)
    for name in ("a.wav", "CSC1.ncs"):
        (tmp_path / name).touch()
    with pytest.raises(OscineError, match=r"CSC1\.ncs is a Neuralynx recording"):
        read_acquisition(tmp_path)
    with h5py.File(tmp_path / "a.arf", "w"):
        pass
    with pytest.raises(OscineError, match="HDF5 file, but not NWB"):
        read_acquisition(tmp_path / "a.arf")


def test_a_header_with_an_open_bracket_is_named(tmp_path):
    root = write_recording(tmp_path, np.ones((99, 1)), ["CH1"], rises=[5010])
    (states,) = root.glob("events/*/TTL/states.npy")
    states.write_bytes(states.read_bytes().replace(b"), }", b"    "))
    with pytest.raises(OscineError, match=r"states\.npy is cut off or damaged"):
        read_acquisition(tmp_path).ttl(0, 99)


def test_no_damage_to_any_file_gives_a_traceback(tmp_path):
    random, bird = np.random.default_rng(0), Bird.singing(bouts=1, units=2)
    voltage, word = random.normal(0, 30, (256, 2)), np.arange(256) // 64 % 2
    write_recording(tmp_path / "oe", voltage, ["CH1", "ADC1"], rises=[5010])
    write_probe(tmp_path / "glx", voltage, word)
    for layout in ("traditional", "per signal"):
        write_intan(tmp_path / layout, "rhd", layout, voltage, voltage[:, 0] / 99, word)
    bird.save(tmp_path / "sorted")
    record(tmp_path / "day", bird).close()
    write_falcon(tmp_path / "b1.nwb", 1, units=2, table=False)
    refused = 0
    for name in ("oe", "glx", "traditional", "per signal", "sorted/phy", "day", "b1.nwb"):
        path = tmp_path / name
        for file in filter(lambda file: file.is_file(), [path, *sorted(path.rglob("*"))]):
            whole = file.read_bytes()
            spoilt = [whole[:cut] for cut in (0, 9, 70, len(whole) // 2)]
            spoilt += [whole[:at] + random.bytes(8) + whole[at + 8 :] for at in (4, 20, 60, 150)]
            for content in (*spoilt, None):
                file.unlink() if content is None else file.write_bytes(content)
                try:
                    acquisition = read_acquisition(path)
                    if acquisition.raw:
                        stream = acquisition.raw.electrodes
                        list(stream.blocks(stream.channels, 100))
                        stream.ttl(0, stream.samples), stream.timestamps_s(), stream.first_gap_s()
                except OscineError as error:
                    assert str(tmp_path) in str(error)
                    refused += 1
            file.write_bytes(whole)
    assert refused > 100
