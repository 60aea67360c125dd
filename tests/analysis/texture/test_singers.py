import os
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    balanced_accuracy_score,
    confusion_matrix,
    silhouette_score,
)

from analysis.corpus import Corpus
from analysis.groups import choose_groups
from analysis.segment import SegmentSettings, find_segments
from analysis.texture import SingerSettings, TextureClassifier, compare_singers
from analysis.texture.singers import baselines, clustering, compare
from analysis.texture.singers.agreement import agreement_of
from analysis.texture.singers.sampling import sample_of
from oscine.audio import write_sound
from oscine.errors import OscineError
from oscine.synthetic import Singer
from oscine.tables import read_table


def blobs(count, each, dimensions):
    rng, labels = np.random.default_rng(count), np.repeat(np.arange(count), each)
    centres = 20 * rng.permutation(np.indices((5, 5)).reshape(2, -1).T)[:count] - 50
    points = centres[labels] @ np.eye(2, dimensions) + rng.standard_normal(
        (len(labels), dimensions)
    )
    return points.astype(np.float32), labels


@pytest.mark.parametrize("count", [2, 5, 14])
def test_the_number_of_clusters_is_found_without_labels(count):
    points, labels = blobs(count, 12, 2)
    assert adjusted_rand_score(labels, clustering.cluster(points)) == 1


def test_the_silhouette_is_scikit_learns():
    points, labels = blobs(5, 12, 2)
    labels[:9] = [7, 1, 1, 2, 2, 2, 9, 9, 4]  # with a cluster of one
    found = clustering.silhouette(cdist(points, points), labels)
    assert found == pytest.approx(silhouette_score(points, labels), abs=1e-6)


def test_equal_points_stay_together():
    points = np.indices((3, 3), np.float32).reshape(2, -1).T.repeat(5, axis=0)
    assert adjusted_rand_score(np.arange(45) // 5, clustering.cluster(points)) == 1


def test_neighbours_are_exact_even_for_nearly_parallel_rows():
    rows = (1 + 1e-3 * np.random.default_rng(0).standard_normal((60, 30))).astype(np.float32)
    indices, distances = clustering.cosine_neighbours(rows.copy())
    np.testing.assert_array_equal(indices[:, 0], np.arange(60))
    expected = np.sort(cdist(rows, rows, "cosine"))[:, :20]
    np.testing.assert_allclose(distances, expected, rtol=1e-2, atol=1e-12)


def test_umap_keeps_planted_groups_apart():
    # Uncompiled, since UMAP's first compilation takes a minute and this small job two seconds.
    script = """
import numpy as np
from analysis.texture.singers.clustering import cluster, umap_layout
rows = 40 * np.eye(2, 200).repeat(22, axis=0) + np.random.default_rng(0).standard_normal((44, 200))
print(*cluster(umap_layout(rows.astype(np.float32), seed=0, epochs=30)))
"""
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert adjusted_rand_score(np.arange(44) // 22, done.stdout.split()) == 1


def test_the_classifier_learns_what_is_there_and_nothing_else():
    points, labels = blobs(3, 60, 5)
    points[:, 4] = 7
    names = np.array(["x", "y", "z"])[labels]
    model = TextureClassifier(max_epochs=15).fit(points[::2], names[::2])
    assert model.score(points[1::2], names[1::2]) > 0.95
    scrambled = np.random.default_rng(0).permutation(names)
    assert model.fit(points[::2], scrambled[::2]).score(points[1::2], scrambled[1::2]) < 0.5


def test_a_singer_who_is_rare_in_training_is_still_named():
    def sounds(counts):  # d' is 1, so the best rule that ignores the counts names 69% of each
        labels = np.repeat([0, 1], counts)
        return (labels + rng.standard_normal(len(labels)))[:, None], labels

    rng = np.random.default_rng(0)
    model = TextureClassifier(max_epochs=8).fit(*sounds([600, 150]))
    assert model.score(*sounds([0, 500])) > 0.55 and model.score(*sounds([500, 0])) > 0.55


def test_groups_fall_back_from_day_to_recording_for_each_singer():
    columns = {
        "individual": list("aaabbbcc"),
        "day": ["1", "1", "2", "1", "1", "1", "", ""],
        "recording": list("pqrsstuv"),
    }
    corpus = Corpus(Path("t.csv"), [Path(str(i)) for i in range(8)], list("01234567"), columns)
    sample = sample_of("sounds", corpus, range(8), SingerSettings())
    assert sample.grouped_by == {"a": "day", "b": "recording", "c": "recording"}
    folds = sample.folds(SingerSettings())
    assert folds[0] == folds[1] != folds[2] and folds[3] == folds[4] != folds[5]
    at_random = sample_of("sounds", corpus, range(8), SingerSettings(group_by="none"))
    assert len(set(at_random.groups)) == 8 and set(at_random.grouped_by.values()) == {"nothing"}
    with pytest.raises(OscineError, match="sounds of b fall in one fold"):
        sample_of("sounds", corpus, range(5), SingerSettings())


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("date", ["2024-01-01 09:00", "2024-01-01 09:05", "2024-01-02 09:00", "2024-01-02T10:00"]),
        ("day", ["Day1", "day1", "DAY2", "day2"]),
        ("subfolder", ["d1/am", "d1/pm", "d2/am", "d2/pm"]),
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_a_day_stays_whole_however_it_is_typed(column, values, is_named):
    columns = {"individual": list("aaaa"), "recording": list("pqrs"), column: values}
    corpus = Corpus(Path("t.csv"), list(map(Path, "pqrs")), list("pqrs"), columns)
    _, groups, used, _ = choose_groups(corpus, column if is_named else None, divide_all=True)
    assert groups[0] == groups[1] != groups[2] == groups[3] and used == {"a": column}


def songs_of(voices, noises, days=4, each=2):
    """Short songs for each voice, on white noise and the faint noise of its `noises` seed."""
    rng, songs = np.random.default_rng(0), []
    for voice, noise in zip(voices, noises, strict=True):
        colour = np.random.default_rng(noise).standard_normal(24)
        for _ in range(days * each):
            song = voice.sing(1, 2, 0.02, noise_rms=3e-4).samples[:12_000]
            songs.append(song + 3e-3 * np.convolve(rng.standard_normal(song.size), colour, "same"))
    names = np.repeat(list("abcd"), days * each)
    day, take = np.arange(len(names)) // each % days, np.arange(len(names)) % each
    return Corpus.from_arrays(songs, 20_000, individual=names, day=day, microphone=take)


@pytest.fixture
def few_features(monkeypatch):
    monkeypatch.setattr(compare, "TEXTURE_FEATURES", ("all",))
    return SingerSettings(folds=2, max_epochs=4, clustering=False)


def test_four_voices_are_told_apart(few_features):
    corpus = songs_of([Singer(seed, rate=20_000) for seed in range(4)], [0] * 4)
    assert compare_singers(corpus, few_features).finding.answer == "yes"
    by_microphone = compare_singers(corpus, few_features.changed(group_by="microphone"))
    assert "with each microphone held out" in by_microphone.finding.text
    folds = by_microphone.comparisons["sounds"].folds
    assert adjusted_rand_score(corpus.column("microphone"), folds) == 1


def test_one_voice_in_four_pulsing_noises_is_not_four_singers(few_features):
    rng, voice = np.random.default_rng(0), Singer(10, rate=20_000)
    singer, day, _ = np.indices((4, 3, 4)).reshape(3, -1)
    songs = []
    for pulse_hz in np.array([5, 11, 23, 47])[singer]:
        song = voice.sing(1, pause_s=0.05).samples[:20_000]
        is_on = np.sin(2 * np.pi * (pulse_hz * np.arange(song.size) / 20_000 + rng.random())) > 0.3
        songs.append(song + song.std() * (0.003 + 0.15 * is_on) * rng.standard_normal(song.size))
    corpus = Corpus.from_arrays(songs, 20_000, individual=singer, day=day)
    study = compare_singers(corpus, few_features.changed(folds=3, max_epochs=30))
    found = study.table("controls").set_index("test")["balanced_accuracy"]
    assert found["as recorded"] > 0.9 and found["in disguise"] < 0.5
    assert study.finding.answer == "undecided"


def test_one_voice_in_four_noises_is_not_four_singers(few_features):
    corpus = songs_of([Singer(0, rate=20_000)] * 4, range(4), each=3)
    study = compare_singers(corpus, few_features.changed(folds=4))
    found = study.table("controls").set_index("test")["balanced_accuracy"]
    assert study.finding.answer == "undecided" and "noise floor" in study.finding.text
    assert found["as recorded"] > 0.8 and found["in disguise"] < 0.5

    rows = study.table("predictions").query("feature == 'all'")
    pair = rows["individual"], rows["predicted"]
    assert found["as recorded"] == pytest.approx(balanced_accuracy_score(*pair))
    assert study.table("confusions")["sounds"].tolist() == confusion_matrix(*pair).ravel().tolist()


def test_an_undertrained_classifier_cannot_say_no(few_features):
    noises = np.random.default_rng(0).standard_normal((400, 800))
    corpus = Corpus.from_arrays(noises, 20_000, individual=list("abcd") * 100, day=range(400))
    assert compare_singers(corpus, few_features.changed(max_epochs=50)).finding.answer == "no"
    finding = compare_singers(corpus, few_features.changed(max_epochs=1)).finding
    assert finding.answer == "undecided" and "`max_epochs`" in finding.text


def test_clusters_of_days_do_not_agree_with_singers():
    days = np.repeat(np.arange(12), np.arange(12) + 5)
    singers = days // 3
    assert adjusted_mutual_info_score(singers, days) > 0.65
    assert agreement_of(singers, days, days) == (0, 1)
    assert agreement_of(singers, days, singers) == (1, 1 / 500)
    assert agreement_of(singers, singers, singers) == (None, None)


def test_agreement_of_independent_sounds_is_scikit_learns():
    rng, singers = np.random.default_rng(0), np.arange(90) % 3
    clusters = np.where(rng.random(90) < 0.6, singers, rng.integers(6, size=90))
    expected = adjusted_mutual_info_score(singers, clusters)
    assert agreement_of(singers, np.arange(90), clusters).ami == pytest.approx(expected, abs=0.005)


def test_days_are_shuffled_whole_whatever_is_held_out():
    columns = {"individual": list("aaaabbbb"), "day": list("11223344"), "recording": range(8)}
    corpus = Corpus.from_arrays(np.ones((8, 1)), 20_000, **columns)
    for group_by in (None, "recording", "none"):
        sample = sample_of("sounds", corpus, range(8), SingerSettings(group_by=group_by))
        assert sample.coarsest_groups().tolist() == list("11223344")


def test_the_study_from_segments_to_report(segments, tmp_path, run_oscine, monkeypatch):
    # UMAP and the VGG19 trunk have tests of their own; these stand-ins keep this one quick.
    monkeypatch.setattr(clustering, "umap_layout", lambda rows, seed: first_two_components(rows))
    monkeypatch.setattr(baselines, "_trunk", lambda *_: lambda images: images.mean(dim=2))
    (tmp_path / "vgg.pth").touch()
    (tmp_path / "small.toml").write_text("folds = 2\nmax_epochs = 3\nconvergence_bouts = 1\n")
    summary = run_oscine(
        *("analysis", "singers", segments, "--out", tmp_path / "out", "--per-singer", 16, "--json"),
        *(
            "--settings",
            tmp_path / "small.toml",
            "--vgg-weights",
            tmp_path / "vgg.pth",
            "--jobs",
            1,
        ),
    ).json
    clips = summary["scores"]["clips"]
    assert {"M", "C0", "P", "C1", "C2", "all", "spectrogram PCA", "VGG19"} <= set(clips)
    assert clips["all"]["accuracy"] == clips["VGG19"]["accuracy"] == 1
    assert clips["env_mean"]["ami"] == 1
    assert summary["scores"]["syllables"]["all"]["accuracy"] > 0.9
    assert summary["stable_length_s"] is None and summary["stable_lengths_s"]["env_mean"] < 1
    table = read_table(tmp_path / "out/predictions.csv")
    rows = zip(table.text("kind"), table.paths("path"), table.text("fold"), strict=True)
    places = {(kind, path.stem.rpartition("_")[0], fold) for kind, path, fold in rows}
    assert len(places) == len({place[:2] for place in places})  # no recording is in two folds
    assert (tmp_path / "out/report.html").read_text().count("<img") == 9


def test_segments_in_memory_give_the_numbers_of_their_folder(recordings, segments):
    small = SingerSettings(
        folds=2,
        stable_length="thesis",
        per_singer=8,
        max_epochs=1,
        convergence_bouts=1,
        clustering=False,
    )
    found = find_segments(recordings, SegmentSettings(clip_s=1.2))
    held, saved = compare_singers(found, small), compare_singers(segments, small)
    assert held.summary() == saved.summary() and 0.5 < held.summary()["stable_length_s"] < 4
    np.testing.assert_array_equal(held.convergence.similarity, saved.convergence.similarity)
    ours, theirs = (each.table("predictions").drop(columns="path") for each in (held, saved))
    assert len(ours) == 32 * 11 and ours.equals(theirs)


def test_the_example_goes_from_recordings_to_a_figure(tmp_path, monkeypatch, capsys):
    for seed, name in enumerate("ab"):
        singer = Singer(seed, rate=20_000)
        for number in range(2):
            song = singer.sing(bouts=1, motifs_per_bout=9, pause_s=0.2, noise_rms=2e-3)
            write_sound(tmp_path / f"songs/{name}/{number}.wav", song.samples, song.rate)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("analysis.texture.SingerSettings", partial(SingerSettings, max_epochs=3))
    runpy.run_path(str(Path(__file__).parents[3] / "examples/singers.py"))["main"]("songs")
    printed = capsys.readouterr().out
    assert "4 recordings gave 144 syllables" in printed
    clips, syllables = (
        float(line.split()[0]) for line in printed.splitlines() if line.endswith("  all")
    )
    assert clips == 1 and syllables > 0.9
    assert sorted(path.name for path in tmp_path.glob("*.*")) == ["singers.png"]


def first_two_components(rows):
    left, sizes, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    return left[:, :2] * sizes[:2]
