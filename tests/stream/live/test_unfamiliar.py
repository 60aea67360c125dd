"""Unfamiliar input through the whole node and through `decode`, which must do the same."""

import json
from dataclasses import replace

import numpy as np
import pytest

from oscine.audio import read_sound
from oscine.errors import OscineError
from stream import Model
from stream.live.playback_log import read_played
from stream.live.terminal import describe
from stream.simulated_voltage import SimulatedArray
from stream.stages.monitor import learn_activity
from tests.stream.live.helpers import HOP, model_of, running_node
from tests.stream.live.plugin import BLOCK, RATE, Plugin
from tests.stream.sources.open_ephys_files import write_recording
from tests.stream.training.birds import Bird

RATES_HZ = {"a": 5, "b": 90, "c": 30, "d": 30}
BLOCKS = 170


def spikes_of(seconds):
    random = np.random.default_rng(1)
    return [
        (int(sample), unit, 0)
        for unit, rate_hz in RATES_HZ.items()
        for sample in random.integers(0, seconds * RATE, seconds * rate_hz)
    ]


@pytest.fixture
def checked_model(tmp_path):
    means = np.array(list(RATES_HZ.values())) * HOP / RATE
    counts = np.random.default_rng(0).poisson(means, (5000, 4)).astype("f")
    activity = learn_activity(counts, np.zeros(5000, bool), HOP / RATE)
    replace(model_of(tuple(RATES_HZ)), activity=activity).save(tmp_path / "bird.model")
    return tmp_path / "bird.model"


def perform(model, address, sender, spikes, **settings):
    with running_node(model, address, **settings) as node:
        sender.await_listener()
        sender.send(Plugin().spike_blocks(spikes, BLOCKS))
        node.await_sample(BLOCKS * BLOCK)
    return node.result


def test_swapped_rows_of_a_map_silence_the_speaker_the_tape_and_decode_alike(
    checked_model, address, sender, card, run_oscine, tmp_path
):
    (tmp_path / "map.csv").write_text("unit,electrode,sorted_id\na,b,0\nb,a,0\nc,c,0\nd,d,0\n")
    spikes, wav = spikes_of(4), tmp_path / "live.wav"
    files = {"unit_map": tmp_path / "map.csv", "record": wav, "log": tmp_path / "log.csv"}
    report = perform(checked_model, address, sender, spikes, speaker=True, **files)
    live = read_sound(wav).samples
    assert live.any() and not live[RATE:].any() and read_played(files["log"]).max() < RATE
    assert report["faults"]["unfamiliar_input"] == 1 and report["input"]["units"][:2] == ["a", "b"]
    assert report["playback"]["state"] == "silenced by unfamiliar input"
    assert "UNFAMILIAR, so the sound is off: 'a', 'b' look swapped" in describe(report)

    other = {"a": "b", "b": "a"}
    rows = [f"{sample / RATE:.7f},{other.get(unit, unit)}" for sample, unit, _ in spikes]
    (tmp_path / "spikes.csv").write_text("\n".join(["time_s,unit", *rows]))
    command = "stream", "decode", checked_model, "--spikes", tmp_path / "spikes.csv", "--out"
    outcome = run_oscine(*command, tmp_path / "offline.wav")
    assert "'a', 'b' look swapped" in outcome.err and "--no-check" in outcome.err
    assert np.abs(read_sound(tmp_path / "offline.wav").samples[: len(live)] - live).max() < 1e-4
    (silence,) = json.loads((tmp_path / "offline.wav.json").read_text())["input"]["silences"]
    assert silence["start_s"] == report["input"]["silences"][0]["start_s"]
    run_oscine(*command, tmp_path / "control.wav", "--no-check")
    assert read_sound(tmp_path / "control.wav").samples[3 * RATE :].any()


def test_a_unit_that_the_map_gives_up_for_lost_silences_nothing(
    checked_model, address, sender, tmp_path
):
    (tmp_path / "map.csv").write_text("unit,electrode,sorted_id\na,a,0\nb,lost,\nc,c,0\nd,d,0\n")
    report = perform(checked_model, address, sender, spikes_of(4), unit_map=tmp_path / "map.csv")
    assert report["input"]["silences"] == [] and "Input    familiar\n" in describe(report)


def test_a_model_without_a_record_of_activity_plays_and_says_so(address, sender, tmp_path):
    model_of(tuple(RATES_HZ)).save(tmp_path / "old.model")
    report = perform(tmp_path / "old.model", address, sender, [], record=tmp_path / "live.wav")
    assert report["input"] is None and "The input is not checked" in describe(report)
    assert read_sound(tmp_path / "live.wav").samples[3 * RATE :].any()


def test_a_record_of_activity_must_fit_its_model(checked_model):
    with pytest.raises(OscineError, match="does not fit"):
        replace(model_of(("a", "b")), activity=Model.load(checked_model).activity)


def test_train_names_each_channel_left_out_and_keeps_the_activity(run_oscine, tmp_path):
    bird = Bird.singing(bouts=2, units=3)
    array = SimulatedArray(bird.spikes)
    voltage = array.voltage(0, len(bird.song.samples))
    bird.save(tmp_path)
    folder = write_recording(tmp_path / "raw", voltage, array.channels)
    files = "--spikes", folder, "--song", tmp_path / "song.wav", "--out", tmp_path / "raw.model"
    outcome = run_oscine("stream", "train", *files, "--epochs", 1, "--keep-poor")
    assert "Left out channel 'CH4': it is flat." in outcome.out + outcome.err
    assert Model.load(tmp_path / "raw.model").activity.fits(3)
