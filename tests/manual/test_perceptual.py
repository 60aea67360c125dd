import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import analysis.perceptual
from analysis.perceptual import APD, JigsawSettings, SpectrogramSettings, TuningSettings
from analysis.perceptual.settings import from_file
from oscine.audio import read_sound, write_sound
from oscine.settings import toml_text
from oscine.synthetic import Singer
from oscine.tables import read_table, write_rows

RATE = 24_000
COARSE = ["--settings", "coarse.toml"]


@pytest.fixture
def syllables():
    """Three recordings of one singer in songs/, and a row for each of their syllables."""
    settings = {
        "spectrogram": {"rate": RATE, "fft_size": 512, "bands": 32},
        "jigsaw": {"clip_frames": 16, "epochs": 2},
        "morph": {"steps": 16},
    }
    Path("coarse.toml").write_text(toml_text(settings))
    singer, rows = Singer(0, syllable_count=3, rate=RATE), []
    for path in (f"songs/{number}.wav" for number in range(3)):
        song = singer.sing(bouts=1, motifs_per_bout=2, pause_s=0.1)
        write_sound(path, song.samples, RATE)
        rows += [
            (path, *span, kind) for span, kind in zip(song.syllables_s, song.labels, strict=True)
        ]
    return rows


def write_motifs(paths):
    for seed, path in enumerate(paths):
        write_sound(path, Singer(seed, syllable_count=1, rate=RATE).motif(), RATE)


def test_the_page_on_perceptual_distance(follow, syllables):
    write_rows("syllables.csv", ["path", "onset_s", "offset_s", "label"], syllables)
    write_motifs(["a.wav", "b.wav"])
    write_motifs(["clips/a.wav", "clips/b.wav", "clips/c.wav"])
    names = follow(
        "perceptual-distance.md", {"--network compact": COARSE, "apd shifts": ["--count", 6]}
    )

    written = read_table("distances/distances.csv").numbers("clips/b.wav")
    assert written[:2] == pytest.approx([names["distance"], 0], abs=1e-6) and written[0] > 1e-4
    shifts = read_table("shifts/shifts.csv")
    costs = dict(zip(shifts.text("method"), shifts.numbers("time_cost"), strict=True))
    assert costs["APD"] < 0.01 and costs["pixel MSE"] > 0.5
    assert (
        APD("wide.apd").settings.high_hz == 12_000 and "piece_accuracy" in APD("network.apd").about
    )


def test_the_page_on_tuning(follow):
    write_motifs(paths := [f"{name}.wav" for name in "abcdef"])
    apd, sounds = APD(), [read_sound(path).samples for path in paths]
    distances = apd.distances(sounds, RATE)
    rows = [(paths[a], paths[b], distances[a, b]) for a in range(6) for b in range(a)]
    write_rows("ratings.csv", ["first", "second", "dissimilarity"], rows)
    names = follow("tuning.md")

    # A listener who hears just as the distance does leaves nothing to tune.
    assert read_table("tuned/scores.csv").numbers("agreement")[:2].tolist() == [1, 1]
    assert names["tuned"].distances(sounds, RATE) == pytest.approx(distances)


def test_the_page_on_morphs(follow, syllables, run_oscine):
    def copy_and_simulate(words):
        shutil.copytree("morphs/cohort1", "morphs/bird1")
        words[words.index("--days") + 1] = 3  # four motifs are soon learned
        assert run_oscine(*words).status == 0

    write_motifs(f"motifs/{name}.wav" for name in "abcd")
    follow(
        "morphs.md",
        {"morph motifs": COARSE, "rig simulate": copy_and_simulate},
    )

    listener, curves = read_table("listener1.csv"), read_table("fits/curves.csv")
    continua = np.array(listener.text("continuum", allow_empty=True))
    planted = [
        (listener.numbers("p_right")[continua == name] < 0.5).sum()
        for name in curves.text("continuum")
    ]
    assert curves.numbers("midpoint") == pytest.approx(np.add(planted, 0.5), abs=1.5)
    assert len(planted) == 4 and APD("tuned/tuned-AB-CD.apd").about["tuning"]["birds"] == ["bird1"]


def test_the_settings_that_follow_the_thesis_change_their_sections():
    defaults = {
        "spectrogram": SpectrogramSettings(),
        "jigsaw": JigsawSettings(),
        "tuning": TuningSettings(),
    }
    points = [point for point in analysis.perceptual.__doc__.split("\n- ") if " = " in point]
    assert points
    for point in points:
        (section,) = re.findall(r"`\[(\w+)\]`", point)
        for setting in re.findall(r"`(\w+ = [^`]+)`", point):
            Path("paper.toml").write_text(f"[{section}]\n{setting}\n")
            assert from_file(defaults[section], "paper.toml", section) != defaults[section], setting
