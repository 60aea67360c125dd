"""The page on recordings, followed on a simulated bird."""

from pathlib import Path

import numpy as np
import pytest

from oscine.audio import write_sound
from stream import Model
from tests.stream.training.birds import RATE, Bird, record


def test_recordings(follow):
    bird = Bird.singing(bouts=6, units=12)
    Path("small.toml").write_text("layers = [32]\nepochs = 12\n")
    pulses = (np.cumsum(np.random.default_rng(0).uniform(0.3, 0.7, 20)) * RATE).astype(int)
    line, morning = np.zeros_like(bird.song.samples), record(Path("morning"), bird)
    for pulse in pulses.tolist():
        line[pulse : pulse + 600] = 0.5
        morning.note("ttl", pulse, 0, 1)
    morning.close()
    write_sound("recorder.wav", np.column_stack([bird.song.samples, line])[3000:], RATE)
    follow("recordings.md", {"stream train": ["--settings", "small.toml"]})
    made = Model.load("synced.model").provenance
    assert made["session"]["sync_offset_s"] == pytest.approx(-0.1, abs=1e-3)
