"""Features from another program. Each clip's are planted, so a wrong match shows in the numbers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from analysis import Clip, Corpus, read_corpus
from analysis.identity import StudySettings, analyse_calls, call_features, prepare
from analysis.identity.synthetic import synthetic_calls, synthetic_corpus, write_calls
from analysis.recognition.embeddings import read_embeddings
from analysis.recognition.matching import features_of
from analysis.texture import SingerSettings, compare_singers
from oscine.audio import read_sound
from oscine.errors import OscineError
from oscine.synthetic import Singer

NAMES = [f"{bird}/{number}.wav" for bird in ("Red", "blue") for number in ("1", "2.5")]
VALUES = np.random.default_rng(0).normal(size=(4, 70)).astype(np.float32)
ELSEWHERE = [f"D:\\lab\\calls\\{name}".replace("/", "\\") for name in NAMES]
QUICK = StudySettings(paper=False)


def matched(source, corpus=None, units=None):
    corpus = corpus or Corpus(Path("t.csv"), [Path("here", name) for name in NAMES], NAMES, {})
    rows = range(len(corpus))
    return features_of(read_embeddings(source, ["ring"]), corpus, rows, units or rows)


def listed(row):
    return ",".join(map(str, row.tolist()))


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def birdnet_table(folder):
    rows = [
        f'{path},{start},{start + 3},"{listed(row + change)}"'
        for path, row in zip(ELSEWHERE, VALUES, strict=True)
        for start, change in ((0.0, 1), (3.0, -1))
    ]
    write(folder / "e.csv", "\n".join(["file_path,start,end,embedding", *rows[::-1]]))
    return folder / "e.csv"


def birdnet_files(folder):
    for name, row in zip(NAMES, VALUES, strict=True):
        text = f"0\t3.0\t{listed(row + 1)}\n3.0\t6.0\t{listed(row - 1)}\n"
        write(folder / name.replace(".wav", ".birdnet.embeddings.txt"), text)
    return folder


def birdnet_windows(folder):
    for name, row in zip(NAMES, VALUES, strict=True):
        write(folder / name.replace(".wav", "_0.0_3.0.birdnet.embeddings.txt"), listed(row))
    return folder


def perch_arrays(folder):
    for name, row in zip(NAMES, VALUES, strict=True):
        (folder / name).parent.mkdir(exist_ok=True)
        np.save(folder / f"{name}.npy", np.array([[row + 1], [row - 1]]))
    return folder


def indexed_frame(_):
    index = pd.MultiIndex.from_product(
        [NAMES, [0.0], [5.0]], names=["file", "start_time", "end_time"]
    )
    return pd.DataFrame(VALUES, index)[::-1]


def saved_frame(folder):
    frame = indexed_frame(folder).reset_index().assign(ring=[1, 1, 2, 2], score=0.5, note="x")
    frame.to_csv(folder / "e.csv")
    return folder / "e.csv"


def frame_of_arrays(_):
    return pd.DataFrame({"filename": NAMES, "embedding": list(VALUES)})


def archive(folder):
    np.savez(folder / "e.npz", paths=ELSEWHERE[::-1], embeddings=VALUES[::-1])
    return folder / "e.npz"


def bare_array(folder):
    np.save(folder / "e.npy", VALUES)
    return folder / "e.npy"


FORMS = [birdnet_table, birdnet_files, birdnet_windows, perch_arrays, indexed_frame, saved_frame]


@pytest.mark.parametrize("form", [*FORMS, frame_of_arrays, archive, bare_array])
def test_every_form_gives_each_clip_its_own_row(form, tmp_path):
    np.testing.assert_allclose(matched(form(tmp_path)), VALUES, atol=1e-5)


def test_a_column_that_describes_the_sound_is_no_feature():
    frame = pd.DataFrame(
        {"path": NAMES, "bird": [1, 1, 2, 2], "ring": 7, "Day": 3, "hz": VALUES[:, 0]}
    )
    np.testing.assert_allclose(matched(frame), VALUES[:, :1])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pd.DataFrame({"path": NAMES[:3], "a": 1}), "no features for blue/2.5.wav"),
        (pd.DataFrame({"path": ["1.wav", "2.5.wav"], "a": 1}), "not clear which sound"),
        (pd.DataFrame({"path": [*NAMES[:3], "green/2.5.wav"], "a": 1}), "no features for blue"),
        (
            pd.DataFrame({"path": NAMES, "embedding": ["1,2", "1,2", "1", "3,4"]}),
            "1 and 2 features",
        ),
        (pd.DataFrame({"path": NAMES, "embedding": "[1. 2. ... 3.]"}), "not a whole list"),
        (pd.DataFrame({"path": NAMES, "note": "x"}), "no columns of numbers"),
        (VALUES[:3], "3 rows for 4 sounds"),
        (VALUES * np.nan, "NaN"),
        (np.array(NAMES), "must hold numbers"),
        ("absent.csv", "no file or folder"),
    ],
)
def test_doubtful_features_are_refused(source, message):
    with pytest.raises(OscineError, match=message):
        matched(source)


def test_bare_rows_are_refused_for_a_folder_and_pickles_are_not_opened(tmp_path):
    write_calls(tmp_path / "calls", synthetic_calls(2, 1, 2))
    with pytest.raises(OscineError, match="no sure order"):
        matched(VALUES, read_corpus(tmp_path / "calls"))
    np.save(tmp_path / "e.npy", np.array([{}]))
    with pytest.raises(OscineError, match="Python objects"):
        matched(tmp_path / "e.npy")


def test_stretches_take_their_windows_and_share_none_across_folds():
    windows = pd.DataFrame({"path": "a.wav", "start": [0, 3, 6], "end": [3, 6, 9], "a": [0, 4, 9]})
    clips = [Clip("a.wav", 2.75, 3.75), Clip("a.wav", 7, 7.2), Clip("a.wav", 8, 8.2)]
    corpus = Corpus(Path("t.csv"), clips, [clip.name for clip in clips], {})
    assert matched(windows, corpus, [0, 1, 1])[:, 0].tolist() == [3, 9, 9]
    with pytest.raises(OscineError, match=r"a.wav@7 and a.wav@8 with the same row"):
        matched(windows, corpus)


@pytest.mark.parametrize(("planted", "low", "high"), [("bird", 0.95, 1), ("day", 0, 0.5)])
@pytest.mark.parametrize("width", [2, 64])
def test_features_go_through_the_same_folds(planted, low, high, width):
    corpus, rng = synthetic_corpus(4, 4, 3), np.random.default_rng(0)
    source = np.arange(48) // (12 if planted == "bird" else 3)
    features = rng.normal(rng.normal(0, 30, (16, width))[source]) * rng.lognormal(0, 3, width)
    study = analyse_calls(corpus, QUICK, features=features)
    assert low <= study.own.evidence.accuracies["as recorded"].value <= high
    assert study.own.finding.answer != "yes"
    assert np.mean([each.balanced_accuracy for each in study.own_shuffled]) < 0.45


def test_a_second_run_tests_them_in_disguise(run_oscine, tmp_path):
    def embed(folder, table):
        paths = sorted(folder.rglob("*.wav"))
        sounds = (read_sound(path) for path in paths)
        rows = [call_features(prepare(samples, rate))[::3] for samples, rate, *_ in sounds]
        np.savez(table, path=list(map(str, paths)), embeddings=rows)

    write_calls(tmp_path / "calls", synthetic_calls(4, 4, 3))
    embed(tmp_path / "calls", tmp_path / "recorded.npz")
    out, given = tmp_path / "out", ("--features", tmp_path / "recorded.npz", "--skip-paper")
    command = ("analysis", "calls", tmp_path / "calls", "--out", out, *given)
    assert "--disguised-features" in run_oscine(*command).out
    embed(out / "disguised", tmp_path / "disguised.npz")
    outcome = run_oscine(
        *command, "--disguised-features", tmp_path / "disguised.npz", "--overwrite"
    )
    assert outcome.status == 0 and not (out / "disguised").exists()
    own = json.loads((out / "summary.json").read_text())["own_features"]
    assert own["finding"]["answer"] == "yes" and own["controls"][1]["test"] == "in disguise"
    rows = pd.read_csv(out / "predictions.csv")
    right = rows["predicted_from_your_features"] == rows["individual"]
    assert right.mean() == pytest.approx(own["controls"][0]["balanced_accuracy"])
    assert "Your features" in (out / "report.html").read_text()


def test_singers_shows_them_beside_texture(tmp_path):
    songs = [each.sing(bouts=1, pause_s=0.05).samples for each in map(Singer, [0, 1] * 4)]
    corpus = Corpus.from_arrays(songs, 32_000, individual=list("ab" * 4), day=np.arange(8) // 4)
    features = np.random.default_rng(0).normal(np.arange(8)[:, None] % 2 * 9, size=(8, 5))
    quick = SingerSettings(folds=2, max_epochs=8, clustering=False)
    study = compare_singers(corpus, quick, features=features)
    assert study.table("scores").set_index("feature").loc["your features", "accuracy"] == 1
    out = study.save(tmp_path / "out")
    written = list(map(str, (out / "disguised").glob("*.wav")))
    np.savez(tmp_path / "e.npz", path=written, embeddings=np.ones((8, 5)))
    again = quick.changed(disguised_features=tmp_path / "e.npz", max_epochs=1)
    own = compare_singers(corpus, again, features=features).own["sounds"]
    assert own.evidence.accuracies["in disguise"].value == 0.5
