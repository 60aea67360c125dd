"""What `replay` sends of each kind of recording, as the node and the recorder read it."""

import json
import struct

import numpy as np
import pytest

from oscine.audio import read_sound
from stream import Inputs, decode, read_recording
from stream.live.capture import Capture
from stream.live.faults import Faults
from stream.live.replay import Encoder, blocks_of, replay
from stream.live.settings import CaptureSettings
from stream.settings import DetectorSettings
from stream.sources.record_folder import RecordingWriter
from stream.stages.detector import calibrate
from tests.stream.live.helpers import model_of, running_node
from tests.stream.live.plugin import BLOCK, RATE
from tests.stream.sources.falcon_files import write_falcon
from tests.stream.sources.intan_files import write_intan
from tests.stream.sources.open_ephys_files import write_recording
from tests.stream.sources.spikeglx_files import write_card, write_probe

NAMES = [f"CH{number}" for number in range(1, 9)]
LENGTH, MISSED = 128 * 640, 3 * BLOCK  # A recorder learns the channels from its first blocks.
VOLTAGE = np.random.default_rng(0).normal(0, 20, (LENGTH, 8))
TONE = np.sin(np.arange(LENGTH) / 5).astype(np.float32) / 2
HIGH = np.arange(LENGTH) // 20_000 % 2
EDGES = [(20_000, 1), (40_000, 0), (60_000, 1), (80_000, 0)]


def messages_of(recording):
    encoder = Encoder()
    return [message for block in blocks_of(recording) for message in encoder.messages(block)]


def recorded_again(recording, folder):
    folder.mkdir()
    capture = Capture(folder, CaptureSettings(), Faults())
    for message in messages_of(recording):
        capture.process(message)
    capture.close()
    return read_recording(folder)


def record_folder(folder, detector, gap=0):
    random, writer = np.random.default_rng(1), RecordingWriter(folder, RATE, "ADC1", detector)
    units = [writer.unit_number(name) for name in (NAMES if detector else ["Tetrode 1/2", "E"])]
    writer.add_spikes(np.sort(random.integers(LENGTH, size=900)), random.choice(units, 900))
    for sample, state in EDGES:
        writer.note("ttl", sample, 2, state)
    writer.add_sound(TONE)
    if gap:
        writer.add_gap(gap)
        writer.add_sound(TONE)
    writer.close()
    return list(writer.units)


@pytest.mark.parametrize("crossings", [True, False])
def test_a_record_folder_decodes_alike_live_and_offline(address, tmp_path, crossings):
    detector = calibrate(VOLTAGE, NAMES, RATE, DetectorSettings()) if crossings else None
    units, model = record_folder(tmp_path / "day", detector), tmp_path / "bird.model"
    model_of(units, detector=detector and detector.model_dump(mode="json")).save(model)
    with running_node(model, address) as node:
        node.await_sample(round(replay(blocks_of(tmp_path / "day"), address, speed=20) * RATE))
    live = np.vstack([voiced.frames for voiced in node.voiced])[:640]
    assert sum(voiced.bins.counts.sum() for voiced in node.voiced) == 900
    assert np.abs(live - decode(model, tmp_path / "day").frames[:640]).max() < 1e-5


def test_ttl_events_are_sent_as_the_plugin_sends_them_and_gaps_stay_gaps(tmp_path):
    record_folder(tmp_path / "day", None, gap=RATE)
    events = [
        (envelope, header["content"]["sample_num"], *struct.unpack("<BBQ", payload))
        for envelope, text, payload in messages_of(tmp_path / "day")
        if (header := json.loads(text))["type"] == "event" and header["content"]["type"] == 3
    ]
    assert events == [(b"EVENT\0", sample, 2, state, 4 * state) for sample, state in EDGES]
    again = recorded_again(tmp_path / "day", tmp_path / "again")
    np.testing.assert_allclose(again.gaps + MISSED, [[LENGTH, LENGTH + RATE]], atol=BLOCK / 2)


@pytest.mark.parametrize("kind", ["record", "open ephys", "intan", "spikeglx"])
def test_song_and_pulses_come_through_from_every_kind(tmp_path, kind):
    day, line, edges = tmp_path / "day", 2, EDGES
    recording = Inputs(spikes=day)
    if kind == "record":
        record_folder(day, None)
    elif kind == "intan":
        write_intan(day, "rhd", "traditional", VOLTAGE, TONE, 4 * HIGH)
    elif kind == "spikeglx":
        write_probe(day, VOLTAGE, HIGH)
        write_card(day, np.sin(np.arange(LENGTH * 5 // 6) * 6 / 25)[:, None] / 2)
        recording, line = recording.changed(microphone="XA0"), 0
    else:
        write_recording(day, np.column_stack([VOLTAGE, TONE]), [*NAMES, "ADC3"], rises=[25_000])
        line, edges = 1, [(20_000, 1), (20_010, 0)]
    again = recorded_again(recording, tmp_path / "again")
    assert [(s + MISSED, state) for s, on, state in again.ttl.tolist() if on == line] == edges
    assert len(again.unit_names) == (2 if kind == "record" else 8)
    sound, expected = read_sound(again.microphone).samples, TONE[MISSED:-BLOCK]
    assert np.abs(sound[: len(expected)] - expected).max() < (0.06 if kind == "spikeglx" else 1e-3)


def test_a_falcon_file_is_sent_as_spikes_and_song(tmp_path):
    crossings, sound = write_falcon(tmp_path / "b1.nwb", 1)
    blocks = list(blocks_of(tmp_path / "b1.nwb"))
    assert sum(len(block.spikes) for block in blocks) == crossings.sum()
    sent = np.concatenate([block.voltage for block in blocks])[:27_000]
    assert sent.std() == pytest.approx(sound.std(), rel=0.02)
