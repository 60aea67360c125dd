"""The decoder's pages, followed on a simulated bird. Every address is swapped for a free one."""

import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from shlex import split

import numpy as np
import pytest
import soundfile

from oscine.audio import read_sound, resample, write_sound
from oscine.synthetic import Singer
from oscine.tables import read_table
from stream import LiveSettings, Model, Node, decode, read_recording
from stream.evaluation import arrays
from stream.live import DEFAULT_ADDRESS
from stream.live.network import protocol
from stream.live.network.link import free_address
from stream.live.network.units import read_unit_map
from stream.live.replay import blocks_of, replay
from stream.simulated import simulate_hvc
from stream.simulated_voltage import SimulatedArray
from stream.training import recipe
from tests.conftest import ROOT
from tests.manual import pages
from tests.stream.live.helpers import model_of, wait_until
from tests.stream.live.plugin import BLOCK, RATE, Plugin, Sender
from tests.stream.training.birds import Bird, record

SMALL = ["--settings", "small.toml"]


@pytest.fixture
def bird():
    """Its files, under the names that the pages use."""
    bird = Bird.singing(bouts=6, units=12)
    bird.save(Path())
    write_sound("song.flac", bird.song.samples, RATE)
    Path("small.toml").write_text("layers = [32]\nepochs = 12\n")
    return bird


@pytest.fixture
def run_until(run_oscine, monkeypatch):
    """Run a command that lasts until Ctrl-C, and stop it when `meanwhile` has returned."""

    def run(words, meanwhile):
        stop = threading.Event()
        monkeypatch.setattr("stream.live.terminal.stop_on_signal", lambda: nullcontext(stop))
        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(meanwhile)
            other.add_done_callback(lambda _: stop.set())
            outcome = run_oscine(*words, "--json")
        assert outcome.status == 0, outcome.err
        other.result()
        return outcome.json

    return run


def await_sound(path, samples):
    def length():
        is_open = Path(path).exists() and Path(path).stat().st_size > 2000
        return soundfile.info(path).frames if is_open else 0

    wait_until(lambda: length() >= samples, f"{samples} samples in {path}")


def raw_stream(song, noise_seed, first):
    """The plugin's blocks for a song, with simulated voltage and a microphone in volts."""
    spikes = simulate_hvc(song.samples, song.rate, units=24, noise_seed=noise_seed)
    array, sound = SimulatedArray(spikes), resample(song.samples, song.rate, RATE)
    voltage = np.column_stack([array.voltage(0, len(sound)), 8 * sound])
    return list(Plugin().voltage_blocks(voltage, [*array.channels, "ADC1"], first))


def test_training(follow, bird, monkeypatch):
    monkeypatch.setattr(recipe, "AUTHORS", recipe.AUTHORS.changed(epochs=3))
    record(Path("morning"), bird).close()
    record(Path("today"), Bird.singing(bouts=3, units=12, noise_seed=1)).close()
    names = follow("decoder.md", {"stream train": SMALL, "--settings wide.toml": ["--epochs", 4]})
    assert names["frames"].shape == (100, 64) and (names["frames"][0] == names["frame"]).all()
    made = {name: Model.load(f"{name}.model").provenance for name in ("bird", "today")}
    assert all(record["held_out"]["explained_variance"] > 0.3 for record in made.values())
    assert len(made["today"]["units"]["kept"]) == 12
    wide, authors = Model.load("wide.model").settings, Model.load("authors.model")
    assert wide.layers == (128, 128) and wide.mel.high_hz == 10_000
    assert authors.provenance["recipe"]["batch"] == 10 and len(authors.provenance["inputs"]) == 3
    assert authors.settings.layers == (30, 20) and authors.settings.lead_bins == 0


def test_the_thesis_options(bird, run_oscine):
    (options,) = re.findall(r"`(--preset .+?)`", pages.PAGES["decoder.md"].read_text())
    brief = "--spikes phy --song song.flac --epochs 1 --keep-poor --out m.model"
    run_oscine(*split(f"stream train {brief} {options}"))
    settings = Model.load("m.model").settings
    assert (settings.layers, settings.window_bins, settings.lead_bins) == ((30, 20), 10, 0)


def test_evaluation(follow, bird, run_oscine, monkeypatch):
    monkeypatch.setattr(arrays, "DEFAULT", arrays.DEFAULT.changed(layers=(4,), epochs=1))
    for seed in (7, 8):
        write_sound(f"colony/{seed}/a.wav", Singer(seed, rate=RATE).motif(), RATE)
    record(Path("morning"), bird).close()
    record(Path("afternoon"), Bird.singing(bouts=2, units=12, noise_seed=1)).close()
    run_oscine("stream", "train", "--spikes", "morning", *SMALL, "--out", "bird.model")
    printed = {}

    def from_example(words):
        place = words.index("--example") + 1
        words[place : place + 2] = bird.song.motifs_s[0]
        printed.update(run_oscine(*words, "--folds", 2, "--parts", 2, "--epochs", 4, "--json").json)

    def score(words):
        assert "\nRMSE on 2 bouts" in run_oscine(*words).out
        assert "\nTraining RMSE on 6 bouts" in run_oscine(*words[:-1], "morning").out

    neural = np.random.default_rng(0).random((150, 3))
    special = {"--motifs": ["--folds", 2, "--parts", 0, "--epochs", 1]}
    names = follow(
        "decoder-evaluation.md",
        special | {"--example": from_example, "--model": score},
        {"neural": neural, "spectrogram": neural[np.arange(1000) * 3 // 20]},
    )
    assert names["name"] == "ridge" and names["result"].explained_variance > 0.7
    assert len(read_table("report/motifs.csv")) == 12
    assert printed == json.loads(Path("morning-report/results.json").read_text())
    rmse = {name: value["mean"] for name, value in printed["rmse"].items()}
    assert rmse["ridge"] < 0.8 * rmse["shifted spikes"]
    assert rmse["thesis LSTM"] < rmse["shifted spikes"]
    assert rmse["own variability"] < rmse["between birds"]
    assert printed["leaking_units"] == []
    motifs = read_table("morning-report/motifs.csv")
    np.testing.assert_allclose(motifs.numbers("onset_s"), bird.song.motifs_s[:, 0], atol=0.03)
    assert motifs.numbers("rmse: ridge").mean() == pytest.approx(rmse["ridge"])
    page = Path("morning-report/report.html").read_text()
    assert page.count("<img") == 8 and page.count("<audio") == 10


class Bench:
    """Plays Open Ephys for the live page's commands, and keeps what they report."""

    def __init__(self, run_until, device):
        self._run_until, self._device, self._replay = run_until, device, None
        singer = Singer(seed=3)
        self.lesson, self.concert = (singer.sing(n, motifs_per_bout=2) for n in (6, 1))

    def record(self, words):
        blocks, address = raw_stream(self.lesson, 0, first=10**10), free_address()
        send = self._sending(address, blocks, "day1/microphone.au", (len(blocks) - 3) * BLOCK)
        self.recorded = self._run_until([*words, "--connect", address], send)

    def play(self, words):
        blocks, address = raw_stream(self.concert, 1, first=0), free_address()
        words[words.index(DEFAULT_ADDRESS)] = address
        options = ["--device", self._device, "--record", "heard.wav", "--stall-s", 60]
        send = self._sending(address, blocks, "heard.wav", (len(blocks) - 1) * BLOCK)
        self.played = self._run_until([*words, *options], send)

    def start_replay(self, words):
        self._replay = [*words, "--speed", "10", "--seconds", "3"]

    def listen_to_replay(self, words):
        address = free_address()
        words[words.index("--seconds") + 1] = 600
        options, sound = ["--stall-s", 60], "live.wav"
        if "record" in words:
            options, sound = [], "rehearsal/microphone.au"

        def send():
            with subprocess.Popen(
                [sys.executable, "-m", "oscine", *self._replay, "--bind", address],
                stdout=subprocess.DEVNULL,
            ) as sender:
                await_sound(sound, 2.9 * RATE)
            assert sender.returncode == 0

        self._run_until([*words, "--connect", address, *options], send)

    def _sending(self, address, blocks, sound, samples):
        def send():
            with Sender(address) as sender:
                sender.await_listener()
                sender.send(blocks)
                await_sound(sound, samples)

        return send


@contextmanager
def replaying(address):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(replay, blocks_of("phy"), address, stop=stop)
        try:
            yield
        finally:
            stop.set()


def test_live_decoding(follow, bird, run_until, jack):
    bench = Bench(run_until, jack.device)
    special = {
        "record --out day1": bench.record,
        "live bird.model": bench.play,
        "stream replay": bench.start_replay,
        "--seconds 30": bench.listen_to_replay,
    }
    follow("live-decoding.md", special)
    assert bench.recorded["bouts"] == 6 and list(bench.recorded["dropped_channels"]) == ["CH25"]
    mel, heard = Model.load("bird.model").settings.mel, read_sound("heard.wav").samples
    true = resample(bench.concert.samples, bench.concert.rate, RATE)
    frames = [mel.analyse(8 * sound[: 2 * RATE]).ravel() for sound in (true, heard)]
    assert np.corrcoef(frames)[0, 1] > 0.8
    before_song = round((bench.concert.motifs_s[0, 0] - 0.05) * RATE)
    assert heard[:before_song].std() < 0.02 * heard.std()  # Quiet while the bird is.
    assert "speaker_on" in read_table(bench.played["settings"]["log"]).text("kind")
    assert len(read_recording("rehearsal").unit_names) == 12


def test_the_unit_map_is_read():
    (table,) = (
        block for language, block in pages.blocks_of("live-decoding.md") if language == "text"
    )
    Path("map.csv").write_text(table)
    assert list(read_unit_map("map.csv", ["12", "40"]).values()) == ["12"]


def test_a_replay_gives_what_decode_gives(bird, run_until, run_oscine):
    run_oscine(*split("stream train --spikes phy --song song.flac --out m.model"), *SMALL)
    bench, address = Bench(run_until, None), free_address()
    bench.start_replay(split("stream replay --spikes phy"))
    bench.listen_to_replay(split("stream live m.model --no-speaker --record live.wav --seconds 3"))
    run_oscine(*split("stream decode m.model --spikes phy --out decoded.wav --frames mel.npy"))
    live, decoded = (read_sound(name).samples for name in ("live.wav", "decoded.wav"))
    assert live.std() > 0.001 and np.abs(live - decoded[: len(live)]).max() < 1e-4
    assert np.array_equal(decode("m.model", "phy").frames, np.load("mel.npy"))
    with replaying(address):
        settings = LiveSettings(connect=address, speaker=False, seconds=3)
        assert Node("m.model", settings).run()["frames"]


def test_the_protocols_example_clients_talk_to_a_node(run_until):
    model_of().save("bird.model")
    free = {f"tcp://127.0.0.1:{port}": free_address() for port in (6000, 6100)}
    lines = protocol.__doc__.splitlines()
    calls = [line.split()[1:] for line in lines if line.startswith("python examples/")]

    def talk():
        clients = [
            subprocess.Popen(
                [sys.executable, ROOT / script, *(free.get(word, word) for word in words)],
                stdout=subprocess.PIPE,
            )
            for script, *words in calls
        ]
        try:
            assert b" s: band " in clients[1].stdout.readline()
            assert any(line.startswith(b"receiving") for line in clients[2].stdout)
        finally:
            for client in clients:
                client.kill()
                client.communicate()

    (live,) = (pages.words_of(line) for line in lines if line.startswith("oscine "))
    assert run_until([free.get(word, word) for word in live], talk)["frames"] > 0
