"""The whole study through the command line, on real song, with coarse settings for speed."""

import shutil

import numpy as np
import pytest

from analysis.perceptual import APD
from oscine.audio import read_sound, write_sound
from oscine.cli import main
from oscine.tables import read_table, write_table

SETTINGS = """
[spectrogram]
rate = 24000
fft_size = 1024
bands = 64
[jigsaw]
network = "compact"
clip_frames = 32
epochs = 6
[morph]
steps = 24
"""


@pytest.fixture(scope="module")
def work(data_dir, tmp_path_factory):
    """A folder with a trained model, and tables of one bird's syllables and motifs."""
    folder = tmp_path_factory.mktemp("loop")
    (folder / "settings.toml").write_text(SETTINGS)
    table = read_table(data_dir / "bengalese_finch_songs" / "annotations.csv")
    paths = table.paths("path")
    files = sorted({path for path in paths if path.parent.name == "gy6or6"})[:10]
    own = table.select([row for row, path in enumerate(paths) if path in files])
    syllables = {"path": own.paths("path"), "label": own.text("label")}
    syllables |= {name: own.numbers(name) for name in ("onset_s", "offset_s")}
    write_table(folder / "syllables.csv", syllables)
    rows = [syllables["label"].index(label) for label in "abcdefgh"]
    onsets = syllables["onset_s"][rows]
    motifs = {"path": [syllables["path"][row] for row in rows], "onset_s": onsets}
    write_table(folder / "motifs.csv", motifs | {"offset_s": onsets + 0.2})
    options = ["--settings", folder / "settings.toml", "--out", folder / "model"]
    assert main(["analysis", "apd", "train", *map(str, files + options)]) == 0
    return folder


def test_the_jigsaw_is_learned(work):
    assert APD(work / "model").about["piece_accuracy"] > 0.7  # chance is 0.25
    assert APD(work / "model").about["piece_accuracy_interval"] is None  # One recording tests it.
    assert not (work / "model.checkpoint").exists()


def test_shifts_in_time_are_free_and_in_frequency_cost_steadily_more(work, run_oscine):
    options = ("--model", work / "model", "--count", 20, "--max-shift", 5, "--out", work / "shifts")
    rows = run_oscine("analysis", "apd", "shifts", work / "syllables.csv", *options, "--json")
    apd, pixel = (
        [row for row in rows.json["shifts"] if row["method"] == name]
        for name in ("APD", "pixel MSE")
    )
    assert max(row["time_cost"] for row in apd) < 0.01
    assert pixel[0]["time_cost"] > 0.05 and rows.json["finding"]["answer"] == "yes"
    assert (np.diff([row["frequency_cost"] for row in apd]) > 0).all()


def test_neighbours_share_their_syllable_type(work, run_oscine):
    command = ("analysis", "apd", "neighbours", work / "syllables.csv", "--model", work / "model")
    APD.untrained(APD(work / "model").settings.changed(scale={"name": "mel"})).save(work / "other")
    command += ("--compare", work / "other")
    scores = {
        row["method"]: row["accuracy"] for row in run_oscine(*command, "--json").json["scores"]
    }
    assert set(scores) == {"APD", "untrained", "other (mel)", "pixel MSE"} and scores["APD"] > 0.9


def test_from_morphs_through_a_simulated_bird_to_a_tuned_model(work, run_oscine):
    morphs, bird, listener = work / "morphs", work / "morphs" / "bird", work / "listener.csv"
    settings = ("--settings", work / "settings.toml")
    make = ("analysis", "morph", work / "motifs.csv", "--out", morphs, *settings)
    made = run_oscine(*make, "--json").json
    assert (len(made["continua"]), len(made["experiments"])) == (24, 3)

    shutil.copytree(morphs / "cohort2", bird)
    run_oscine("analysis", "apd", "listen", morphs, "--cohort", 2, "--out", listener)
    outcome = run_oscine("rig", "simulate", bird, "--days", 5, "--seed", 1, "--listener", listener)
    assert outcome.status == 0, outcome.err
    assert "cannot be replaced" in run_oscine(*make, "--overwrite").err

    truth, found = (
        run_oscine("analysis", "apd", "fit", source, "--out", work / name, "--json").json
        for source, name in ((listener, "truth"), (bird, "fits"))
    )
    pairs = zip(truth["curves"], found["curves"], strict=True)
    errors = [
        abs(a["midpoint"] - b["midpoint"]) for a, b in pairs if a["midpoint"] and b["midpoint"]
    ]
    assert len(errors) >= 14 and np.median(errors) < 1

    tune = ("analysis", "apd", "tune", bird, "--morphs", morphs, "--model", work / "model")
    tuned = run_oscine(*tune, *settings, "--out", work / "tuned", "--json").json
    error = {(row["quantity"], row["method"]): row["mean_error"] for row in tuned["scores"]}
    assert error["midpoint", "tuned APD"] < error["midpoint", "pixel RMSE"]
    assert APD(tuned["models"]["ABGH|CDEF"]).about["tuning"]["birds"] == ["bird"]
    assert "Simulated listeners" in (work / "tuned" / "report.html").read_text()

    for file in (morphs / "AC").iterdir():
        write_sound(file, -read_sound(file).samples, 24_000)
    assert "other sounds" in run_oscine(*tune, "--out", work / "again").err
