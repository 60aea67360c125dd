"""SpikeGLX and Intan files, against the values planted in them and against neo's own readers."""

import shutil
import tracemalloc

import numpy as np
import pytest
from neo.rawio import IntanRawIO, SpikeGLXRawIO

from oscine.errors import OscineError
from stream.simulated_voltage import SimulatedArray
from stream.sources import Spikes
from stream.sources.acquisition import read_acquisition
from stream.sources.raw import RawRecording
from tests.stream.sources.intan_files import write_intan
from tests.stream.sources.open_ephys_files import write_recording
from tests.stream.sources.spikeglx_files import write_card, write_probe

LENGTH = 128 * 200
RANDOM = np.random.default_rng(0)
MICROVOLTS, VOLTS = RANDOM.uniform(-500, 500, (LENGTH, 3)), RANDOM.uniform(-2, 2, LENGTH)
HIGH = np.isin(np.arange(LENGTH) // 128, [0, 5, 128])  # The last rises where a piece ends.
EDGES = [(128, 0), (640, 1), (768, 0), (16_384, 1), (16_512, 0)]
LAYOUTS = ["traditional", "per signal", "per channel"]


def everything(stream):
    return np.vstack(list(stream.blocks(stream.channels, 777)))


def edges_of(stream):
    whole = stream.ttl(0, stream.samples)
    pieces = [stream.ttl(start, start + 640) for start in range(0, stream.samples, 640)]
    np.testing.assert_array_equal(np.vstack(pieces), whole)
    return [tuple(edge) for edge in whole.tolist()]


def by_neo(reader, name):
    reader.parse_header()
    index = list(reader.header["signal_streams"]["name"]).index(name)
    values = reader.get_analogsignal_chunk(stream_index=index)
    return reader.rescale_signal_raw_to_float(values, "float64", stream_index=index)


def intan(folder, suffix="rhd", layout="traditional", **options):
    return write_intan(folder, suffix, layout, MICROVOLTS, VOLTS, 4 * HIGH, **options)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("suffix", ["rhd", "rhs"])
def test_intan_gives_what_was_planted_in_every_layout(tmp_path, suffix, layout):
    intan(tmp_path / "day", suffix, layout, blocks_a_file=70)
    stream = RawRecording(tmp_path).electrodes
    assert (stream.rate, stream.neural) == (30_000, ("A-000", "A-001", "A-002"))
    np.testing.assert_allclose(everything(stream)[:, :3], MICROVOLTS, atol=0.1)
    np.testing.assert_allclose(everything(stream)[:, 3], VOLTS, atol=2e-4)
    assert edges_of(stream) == [(sample, 2, state) for sample, state in EDGES]
    if layout != "traditional":
        for file in (tmp_path / "day").iterdir():
            assert RawRecording(file).electrodes.samples == LENGTH


@pytest.mark.parametrize("suffix", ["rhd", "rhs"])
def test_one_intan_file_equals_neos_whatever_its_name_and_after_a_crash(tmp_path, suffix):
    (file,) = intan(tmp_path, suffix).iterdir()
    expected = by_neo(IntanRawIO(file), f"{suffix.upper()}2000 amplifier channel")
    (tmp_path / "copy.csv").write_bytes(file.read_bytes()[:-100])
    np.testing.assert_allclose(
        everything(RawRecording(file).electrodes)[:, :3], expected, atol=1e-3
    )
    cut = everything(RawRecording(tmp_path / "copy.csv").electrodes)
    np.testing.assert_allclose(cut[:, :3], expected[:-128], atol=1e-3)


def test_intan_files_that_do_not_continue_one_another_are_refused(tmp_path):
    first, second, third = sorted(intan(tmp_path, blocks_a_file=70).iterdir())
    assert RawRecording(second).electrodes.samples == 70 * 128
    second.unlink()
    with pytest.raises(OscineError, match=f"{third.name} does not go on from where {first.name}"):
        RawRecording(tmp_path)
    shutil.copy(first, third)
    with pytest.raises(OscineError, match="two recordings"):
        RawRecording(tmp_path)


def test_spikeglx_gives_what_was_planted_and_equals_neo(tmp_path):
    run = tmp_path / "bird_g0"
    probe = write_probe(run, MICROVOLTS, HIGH, rate=30_000.12)
    write_card(run, VOLTS[:, None], 8 * HIGH)
    for path in (tmp_path, run, probe.parent, probe, probe.with_suffix(".meta")):
        raw = RawRecording(path)
        assert (raw.electrodes.name, raw.electrodes.rate) == ("imec0.ap", 30_000.12)
        card, name = raw.channel("xa0")
    assert (card.name, name, raw.electrodes.channels) == ("nidq", "XA0", ("AP0", "AP1", "AP2"))
    for stream in raw.streams:
        expected = by_neo(SpikeGLXRawIO(run), stream.name)[:, : len(stream.channels)]
        np.testing.assert_allclose(everything(stream), expected, rtol=1e-6)
    np.testing.assert_allclose(everything(card)[:, 0], VOLTS, atol=1e-4)
    assert edges_of(raw.electrodes) == [(sample, 0, state) for sample, state in EDGES]
    assert edges_of(card) == [(sample, 3, state) for sample, state in EDGES]


@pytest.mark.parametrize("sync", [0, None])
def test_a_subset_of_a_probe_keeps_each_channels_own_gain(tmp_path, sync):
    file = write_probe(tmp_path / "pájaro 3_g0", MICROVOLTS, sync, saved=[19, 20, 301])
    with file.open("ab") as data:
        data.write(b"\1\2\3")  # As a crash leaves it.
    stream = RawRecording(tmp_path).electrodes
    assert stream.neural == ("AP19", "AP20", "AP301")
    np.testing.assert_allclose(everything(stream), MICROVOLTS, atol=2.4)


def test_a_choice_of_probe_or_run_is_never_guessed(tmp_path):
    files = [write_probe(tmp_path / "bird_g0", MICROVOLTS, probe=probe) for probe in (0, 1)]
    with pytest.raises(OscineError, match=r"'imec0\.ap', 'imec1\.ap'\. Choose one with `stream`"):
        RawRecording(tmp_path)
    for raw in (
        RawRecording(tmp_path, "imec1.ap"),
        *map(RawRecording, (files[1], files[1].parent)),
    ):
        assert raw.electrodes.path == files[1]
    write_probe(tmp_path / "bird_g1", MICROVOLTS)
    with pytest.raises(OscineError, match="2 recordings"):
        RawRecording(tmp_path)


def test_planted_spikes_are_found_in_every_format_and_the_microphone_is_no_unit(tmp_path):
    planted = np.arange(3000, 70_000, 331)
    spikes = Spikes.build(planted, np.arange(len(planted)) % 8, list("abcdefgh"), 30_000, "test")
    voltage = SimulatedArray(spikes).voltage(0, 128 * 560)[:, :8]
    voltage -= voltage.mean(axis=0)
    write_recording(tmp_path / "oe", voltage[:, [*range(8), 0]], [*"ABCDEFGH", "Song"])
    write_probe(tmp_path / "glx_g0", voltage)
    write_intan(tmp_path / "intan", "rhd", "traditional", voltage, *np.zeros((2, len(voltage))))
    for folder, microphone in ("oe", "song"), ("glx_g0", None), ("intan", None):
        found = read_acquisition(tmp_path / folder, microphone=microphone).spikes
        assert len(found.names) == 8
        near = np.abs(found.samples[:, None] - planted - 5) <= 10
        assert (near & (found.units[:, None] == spikes.units)).any(axis=0).mean() > 0.97


@pytest.mark.parametrize("layout", ["spikeglx", *LAYOUTS[:2]])
def test_a_long_recording_is_read_in_little_memory(tmp_path, layout):
    if layout == "spikeglx":
        files = [write_probe(tmp_path / "bird_g0", MICROVOLTS)]
    else:
        files = [f for f in intan(tmp_path, layout=layout).iterdir() if f.stem != "info"]
    for file in files:
        with file.open("r+b") as data:
            data.truncate(file.stat().st_size * 400)
    tracemalloc.start()
    stream = RawRecording(tmp_path).electrodes
    samples = sum(len(block) for block in stream.blocks(stream.neural, 2**15))
    edges = stream.ttl(0, samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples >= 400 * LENGTH and peak < 8e6
    assert len(edges) == (0 if layout == "spikeglx" else len(EDGES))
