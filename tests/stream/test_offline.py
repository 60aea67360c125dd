"""Decoding files on disk."""

import hashlib
import json

import numpy as np
import pytest
import soundfile

from oscine import __version__
from oscine.audio import read_sound
from stream import Decoder, decode, offline
from stream.simulated import write_phy
from stream.sources import Spikes
from tests.stream.live.helpers import HOP, model_of


def session(folder, samples, **settings):
    model_of(("0",), **settings).save(folder / "bird.model")
    spikes = Spikes(np.array(samples), np.zeros(len(samples), np.int32), ("0",), 30_000)
    return folder / "bird.model", write_phy(folder / "phy", spikes)


@pytest.mark.parametrize("lead_bins", [-12, 0, 5])
def test_files_written_in_pieces_hold_the_whole_decoding(tmp_path, monkeypatch, lead_bins):
    samples = np.sort(np.random.default_rng(0).integers(0, 40 * HOP, 200))
    model, phy = session(tmp_path, samples, lead_bins=lead_bins)
    whole = decode(model, phy)
    monkeypatch.setattr(offline, "_BINS_AT_ONCE", 2)
    offline.decode_to_files(model, phy, tmp_path / "a.wav", tmp_path / "a.npy")
    frames = Decoder.load(model).predict(np.bincount(samples // HOP)[:, None])
    assert np.abs(np.load(tmp_path / "a.npy") - frames).max() < 1e-5
    # The last frame is centred `lead_bins` past the end, and the vocoder lags four hops behind it.
    assert len(whole.samples) == (40 + lead_bins + 1 - 4) * HOP and whole.samples.std() > 0.01
    assert np.abs(read_sound(tmp_path / "a.wav").samples - whole.samples).max() < 1e-6


@pytest.mark.parametrize(
    ("first", "options", "message"),
    [
        (2**32, ["--out", "a.wav"], "from 39.8 to 39.8 hours"),
        (0, ["--out", "a.mp3"], ".wav or .flac"),
        (0, ["--out", "a.wav", "--frames", "a.wav"], ".npy"),
    ],
)
def test_mistakes_are_refused_before_any_decoding(
    run_oscine, tmp_path, monkeypatch, first, options, message
):
    monkeypatch.chdir(tmp_path)
    model, phy = session(tmp_path, [first + 5, first + 900])
    outcome = run_oscine("stream", "decode", model, "--spikes", phy, *options)
    assert outcome.status == 1 and message in outcome.err
    assert sorted(tmp_path.iterdir()) == [model, phy]


@pytest.mark.parametrize("name", ["été 1.WAV", "a.flac"])
def test_a_decoded_sound_says_what_made_it_and_is_not_overwritten(run_oscine, tmp_path, name):
    model, phy = session(tmp_path / "oiseau é", [5, 900])
    command = ("stream", "decode", model, "--spikes", phy, "--out", tmp_path / name, "--json")
    report = run_oscine(*command).json
    assert report == json.loads((tmp_path / f"{name}.json").read_text())
    assert [given["path"] for given in report["inputs"]] == [str(model), str(phy)]
    with soundfile.SoundFile(tmp_path / name) as sound:
        assert hashlib.sha256(model.read_bytes()).hexdigest() in sound.comment
        assert __version__ in sound.comment and json.dumps(str(phy)) in sound.comment
    assert "already exists" in run_oscine(*command).err
