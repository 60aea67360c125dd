"""The page on recordings, followed on a simulated bird."""

from pathlib import Path

import numpy as np
import pytest

from oscine.audio import resample, write_sound
from oscine.tables import read_table
from stream import Model
from stream.simulated import write_phy
from stream.simulated_voltage import SimulatedArray
from tests.stream.sources.falcon_files import write_falcon
from tests.stream.sources.spikeglx_files import write_card, write_probe
from tests.stream.training.birds import RATE, Bird, record

LATE_S, DRIFT = 0.2, 300e-6


def write_run(run, bird):
    """A probe, and beside it a card with the microphone, whose clock is late and fast."""
    length = len(bird.song.samples)
    voltage = SimulatedArray(bird.spikes).voltage(0, length)
    write_probe(run, voltage, np.arange(length) / RATE % 1 > 0.5)
    sound = resample(bird.song.samples[round(LATE_S * RATE) :], RATE, 25_000 * (1 + DRIFT))
    times_s = LATE_S + np.arange(len(sound)) / 25_000 / (1 + DRIFT)
    write_card(run, 4 * sound[:, None], times_s % 1 > 0.5)


def write_separate_recorder(bird):
    pulses = (np.cumsum(np.random.default_rng(0).uniform(0.3, 0.7, 20)) * RATE).astype(int)
    line, morning = np.zeros_like(bird.song.samples), record(Path("morning"), bird)
    for pulse in pulses.tolist():
        line[pulse : pulse + 600] = 0.5
        morning.note("ttl", pulse, 0, 1)
    morning.close()
    write_sound("recorder.wav", np.column_stack([bird.song.samples, line])[3000:], RATE)


def test_recordings(follow):
    bird = Bird.singing(bouts=6, units=12)
    Path("small.toml").write_text("layers = [32]\nepochs = 12\n")
    write_run(Path("bird_g0"), bird)
    for folder in ("phy", "bird_g0/bird_g0_imec0/kilosort4"):
        write_phy(folder, bird.spikes)
    write_separate_recorder(bird)
    write_falcon(Path("001046/held-in-calib/held-in-calib_ses-20210626.nwb"), 5)
    follow("recordings.md", {"oscine stream": ["--settings", "small.toml"]})
    for name in ("probe", "sorted", "moved"):
        made = Model.load(f"{name}.model").provenance
        assert made["held_out"]["explained_variance"] > 0.3
        assert made["session"]["sync_offset_s"] == pytest.approx(-LATE_S, abs=2e-4)
        assert made["session"]["sync_drift_ppm"] == pytest.approx(DRIFT * 1e6, abs=5)
    made = Model.load("synced.model").provenance
    assert made["session"]["sync_offset_s"] == pytest.approx(-0.1, abs=1e-3)
    assert len(read_table("falcon/trials.csv")) == 2
