"""The node over real sockets, fed by a sender that shares no code with it."""

import hashlib
import json
import signal
import subprocess
import sys
import time
import wave

import numpy as np
import pytest
import soundfile
import zmq

from oscine.audio import read_sound
from oscine.errors import OscineError
from stream.live.network.link import free_address
from stream.live.terminal import describe
from stream.model import Model
from stream.offline import decode_counts
from tests.stream.live.helpers import (
    HOP,
    counted_by_hand,
    random_spikes,
    running_node,
    wait_until,
)
from tests.stream.live.plugin import BLOCK, RATE, Plugin, Sender


def faults_of(report):
    return {name: count for name, count in report["faults"].items() if count}


@pytest.mark.parametrize(("first", "held_back"), [(0, 100), (2**33, BLOCK + 100)])
def test_live_frames_and_sound_equal_the_offline_ones(
    model_path, address, sender, tmp_path, first, held_back
):
    spikes, wav = random_spikes(40, first), tmp_path / "live.wav"
    with running_node(model_path, address, record=wav) as node:
        sender.await_listener()
        sender.send(Plugin().spike_blocks(spikes, 40, first, held_back))
        node.await_sample(first + 40 * BLOCK)
    frames = np.concatenate([voiced.frames for voiced in node.voiced])
    counts = counted_by_hand(spikes, first // HOP, len(frames))
    offline = decode_counts(Model.load(model_path), counts)
    assert len(frames) == 211 and np.abs(frames - offline.frames).max() < 1e-5
    assert offline.samples.std() > 0.01
    assert np.abs(read_sound(wav).samples - offline.samples).max() < 1e-4
    assert faults_of(node.result) == {}
    saved = json.loads((tmp_path / "live.wav.json").read_text())
    assert saved["model_sha256"] == hashlib.sha256(model_path.read_bytes()).hexdigest()
    with soundfile.SoundFile(wav) as tagged, wave.open(str(wav)) as plain:
        assert saved["model_sha256"] in tagged.comment and address in tagged.comment
        assert plain.getnframes() == len(offline.samples)
    assert saved["recorded_runs"][0]["acquisition_s"] == pytest.approx(first / RATE, abs=0.02)


def test_the_heartbeat_is_sent_and_decoding_does_not_wait_for_it(model_path, address, sender):
    with running_node(model_path, address) as node:
        sender.await_listener()
        assert sender.heartbeat.poll(60_000)
        beat = sender.heartbeat.recv_json()  # And no reply is ever given.
        sender.send(Plugin().spike_blocks([], 3))
        node.await_sample(3 * BLOCK)
    assert beat["type"] == "heartbeat" and beat["application"] and beat["uuid"]


def test_a_sender_that_starts_late_and_restarts_is_followed(model_path, address, tmp_path):
    with running_node(model_path, address, record=tmp_path / "live.wav") as node:
        wait_until(lambda: node.statuses)
        assert node.statuses[0]["state"] == f"no data from {address} yet"
        for n_blocks in (9, 4):
            with Sender(address) as sender:
                sender.await_listener()
                sender.send(Plugin().spike_blocks(random_spikes(n_blocks), n_blocks))
                node.await_sample(n_blocks * BLOCK)
            wait_until(lambda: node.statuses[-1]["state"].endswith("any more"))
    assert faults_of(node.result) == {"restarts": 1, "counter_resets": 1, "disconnects": 2}
    first_run, second_run = node.result["recorded_runs"]
    assert second_run["file_s"] == pytest.approx(8 * BLOCK / RATE + 1, abs=0.01)
    assert second_run["acquisition_s"] == first_run["acquisition_s"]


def test_the_view_shows_rates_delay_and_faults_as_plain_text(model_path, address, sender):
    plugin = Plugin()
    blocks = list(plugin.spike_blocks(random_spikes(20), 20))
    with running_node(model_path, address) as node:
        sender.await_listener()
        sender.send(blocks[:5] + blocks[6:])
        node.await_sample(20 * BLOCK)
    lines = describe(node.result | {"latest_fault": "\x1b[2J"}).splitlines()
    rows = dict(line.split(maxsplit=1) for line in lines)
    assert float(rows["Rates"].split()[0]) == pytest.approx(8 / 4 / (BLOCK / RATE), rel=0.1)
    assert "Silent" not in rows and "'E2'" in describe(node.result | {"silent_units": ["E2"]})
    assert rows["Delay"].startswith("33.2 ms")
    assert rows["Budget"].startswith("block 23.2, wait 4.3, algorithm 17.1, lead -21.3")
    assert rows["Faults"].startswith("gaps 1") and rows["Latest"] == "?[2J"


def test_a_refused_stream_leaves_no_recording(model_path, address, sender, tmp_path):
    spikes = [(sample, "Other", 1) for sample, *_ in random_spikes(20)]
    with (
        pytest.raises(OscineError, match="does not know"),
        running_node(model_path, address, record=tmp_path / "live.wav") as node,
    ):
        sender.await_listener()
        sender.send(Plugin().spike_blocks(spikes, 20))
        node.await_sample(20 * BLOCK)
    assert list(tmp_path.iterdir()) == [model_path]


def test_a_changed_envelope_is_named_and_never_hangs_the_node(model_path, address, sender):
    blocks = [[[b"data", *block[0][1:]]] for block in Plugin().spike_blocks([], 3)]
    with (
        pytest.raises(OscineError, match=r"no data from .*unknown envelope b'data'"),
        running_node(model_path, address) as node,
    ):
        sender.await_listener()
        sender.send(blocks)
        wait_until(lambda: node.statuses and "unknown envelope" in node.statuses[-1]["state"])


def test_a_huge_frame_costs_the_connection_but_not_the_run(model_path, address, sender):
    blocks = list(Plugin().spike_blocks([], 4))
    with running_node(model_path, address) as node:
        sender.await_listener()
        sender.send([*blocks[:2], [[*blocks[0][0][:2], bytes(2**24 + 1)]]])
        sender.await_listener()
        sender.send(blocks[2:])
        node.await_sample(4 * BLOCK)
    assert faults_of(node.result) == {"disconnects": 1}


def test_a_stalled_node_skips_the_backlog(model_path, address, sender):
    blocks = list(Plugin().spike_blocks(random_spikes(60), 60))

    def stall(voiced):
        if voiced.bins.first_bin == 0:
            sender.send(blocks[1:50])
            time.sleep(1.1)

    with running_node(model_path, address, stall, stall_s=1) as node:
        sender.await_listener()
        sender.send(blocks[:1])
        node.await_sample(BLOCK)
        sender.await_listener()
        sender.send(blocks[50:])
        node.await_sample(60 * BLOCK)
    assert [round(v.bins.end_s * RATE / BLOCK) for v in node.voiced] == [1, *range(51, 61)]
    assert node.result["faults"]["stalls"] == node.result["faults"]["gaps"] == 1


def test_ctrl_c_leaves_a_valid_recording_and_torch_is_never_loaded(model_path, address, sender):
    wav = model_path.with_name("live.wav")
    arguments = ["stream", "live", model_path, "--connect", address, "--no-speaker", "--json"]
    program = (
        "import sys; from oscine.cli import main; status = main(); "
        "assert 'torch' not in sys.modules; sys.exit(status)"
    )
    command = [sys.executable, "-c", program, *arguments, "--record", wav, "--stall-s", "60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as node:
        try:
            sender.await_listener()
            sender.send(Plugin().spike_blocks(random_spikes(40), 40))
            wait_until(lambda: wav.exists() and wav.stat().st_size >= 2 * 213 * HOP)
            assert soundfile.info(wav).frames >= 200 * HOP  # As a crash would leave it.
        finally:
            node.send_signal(signal.SIGINT)
        report = json.loads(node.communicate()[0])
    assert node.returncode == 0 and report["frames"] == 211
    assert len(read_sound(wav).samples) == 213 * HOP


def test_published_frames_are_the_decoded_ones(model_path, address, sender):
    published, blocks = free_address(), Plugin().spike_blocks(random_spikes(5), 5)
    with (
        running_node(model_path, address, publish=published) as node,
        zmq.Context.instance().socket(zmq.SUB) as client,
    ):
        client.rcvtimeo, client.linger = 60_000, 0
        sender.await_listener()
        client.connect(published)
        client.subscribe(b"")
        assert client.recv_multipart()[0] == b"status"
        sender.send(blocks)
        heard = []
        while len(heard) < 5:
            heard += [message for message in [client.recv_multipart()] if message[0] == b"mel"]
    for (_, text, payload), voiced in zip(heard, node.voiced, strict=True):
        assert payload == voiced.frames.tobytes()
        assert json.loads(text)["time_s"] == pytest.approx((voiced.bins.first_bin + 6) * HOP / RATE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--seconds", 0.1], "There was no data from tcp"),
        (["--seconds", -1], "seconds"),
        (["--record", "bird.model"], "end the name in .wav"),
        (["--record", "old.wav"], "already exists"),
        (["--record", "a.wav", "--log", "a.wav"], "its own file"),
        (["--publish", "here"], "not an address"),
        (["--unit-map", "absent.csv"], "absent.csv"),
    ],
)
def test_mistakes_get_one_message(
    run_oscine, model_path, address, sender, monkeypatch, options, message
):
    monkeypatch.chdir(model_path.parent)
    model_path.with_name("old.wav").write_text("earlier")
    outcome = run_oscine(
        "stream", "live", model_path, "--connect", address, "--no-speaker", *options
    )
    assert outcome.status == 1 and message in outcome.err
    assert model_path.with_name("old.wav").read_text() == "earlier"


@pytest.mark.parametrize("frames", [1, 2, 4])
def test_a_channel_with_other_frames_costs_no_good_message(model_path, address, sender, frames):
    blocks = list(Plugin().spike_blocks(random_spikes(4), 4))
    for block, place in ((blocks[1], 0), (blocks[2], -1)):
        block.insert(place, [b"DATA\0", b"{}", b"", b""][:frames])
    with running_node(model_path, address) as node:
        sender.await_listener()
        sender.send(blocks)
        node.await_sample(4 * BLOCK)
    assert faults_of(node.result) == {"malformed": 2}
