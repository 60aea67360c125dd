"""docs/segmenting.md and docs/textures.md, followed on two synthetic singers."""

import json
from pathlib import Path

import numpy as np
import pytest

from analysis.texture import load_textures
from oscine.audio import write_sound
from oscine.synthetic import Singer
from oscine.tables import read_table
from rig import read_trials

RATE = 20_000


@pytest.fixture
def songs():
    """Files as people have them: spaces, accents, upper case, and a Mac's hidden companions."""
    made = {}
    for seed, name in enumerate("AB"):
        singer = Singer(seed, rate=RATE)
        for number in range(4):
            song = singer.sing(bouts=1, motifs_per_bout=9, pause_s=0.2, noise_rms=2e-3)
            made[f"{name}/été {name}{number}.WAV"] = song
    for name, song in made.items():
        write_sound(f"recordings/{name}", song.samples, RATE)
    for name in (".DS_Store", "A/._été A0.WAV"):
        Path("recordings", name).write_bytes(b"\0\5\26\7")
    return made


def test_segmenting(songs, follow):
    Path("labels").mkdir()
    for name, song in songs.items():
        rows = [f"{onset}\t{offset}\t007\n" for onset, offset in song.syllables_s]
        Path("labels", Path(name).stem + ".txt").write_text("".join(rows))
    names = follow("segmenting.md")
    true_s = np.concatenate([song.syllables_s[:, 0] for song in songs.values()])
    found, labelled = read_table("segments/syllables.csv"), read_table("labelled/syllables.csv")
    np.testing.assert_allclose(found.numbers("onset_s"), true_s, atol=0.005)
    np.testing.assert_allclose(labelled.numbers("onset_s"), true_s, atol=1e-6)
    assert set(labelled.text("label")) == {"007"} and set(found.text("recording")) == set(songs)
    assert read_table("corrected/syllables.csv").cells == found.cells
    assert read_table("with-margins/syllables.csv").numbers("margin_before_s").max() == 0.1
    clips = read_table("my-segments/clips.csv")
    np.testing.assert_allclose(clips.numbers("offset_s") - clips.numbers("onset_s"), 2, atol=1e-5)
    assert len(names["syllables"]) == len(read_table("my-segments/syllables.csv")) == len(true_s)


def test_textures(songs, follow, run_oscine):
    def replacing(typed, shorter):
        def run(words):
            done = run_oscine(*(shorter if word == typed else word for word in words))
            assert done.status == 0, done.err

        return run

    write_sound("song.wav", next(iter(songs.values())).samples[4000:28_000], RATE)
    Path("quick.toml").write_text("folds = 2\nmax_epochs = 2\nconvergence_bouts = 1\n")
    Path("few.toml").write_text("probes = 1\ncomponents = 'P'\n")
    quicker = {
        "analysis segment": ["--clip-s", 1.2],
        "analysis singers": [
            "--settings",
            "quick.toml",
            "--per-singer",
            12,
        ],
        "analysis stimuli": ["--settings", "few.toml"],
        "rig simulate": replacing("20", "1"),
    }
    names = follow("textures.md", quicker)
    assert len(load_textures("textures")) == len(read_table("segments/clips.csv"))
    assert len(load_textures("my-textures")) == len(names["segments"].clips) > 0
    noises = read_table("noises/synthetic.csv")
    assert noises.text("components") == ["MC0P"]
    assert noises.numbers("worst_imposed_snr_db").min() >= 30
    study = json.loads(Path("singers/singers.json").read_text())
    assert study["scores"]["clips"]["all"]["accuracy"] == 1
    assert set(read_trials("rehearsal")["bird"]) == {"bird1"}
    assert names["features"].shape == (len(names["segments"].clips), 128 + 496)
