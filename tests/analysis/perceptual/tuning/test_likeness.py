"""Tuning on ratings and on AXB choices, from simulated listeners who attend to one quality."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from analysis.perceptual import APD, TuningSettings, tune_on_likeness
from analysis.perceptual.tuning.likeness.gains import GainFit, splits
from analysis.perceptual.tuning.likeness.triplets import read_triplets
from oscine.audio import write_sound
from oscine.errors import OscineError
from oscine.tables import read_table, write_rows
from tests.analysis.perceptual.sounds import VIEW

COUNT = 24
RATINGS, CHOICES = ["first", "second", "dissimilarity"], ["a", "x", "b", "choice"]
MODEL = APD.default(VIEW)


def trills(seed):
    """Trills of any pitch and rate, and the octave of each one's rate."""
    time_s = np.arange(9600) / VIEW.rate
    pitches, octaves = np.random.default_rng(seed).random((2, COUNT, 1))
    envelopes = np.sin(np.pi * 5 * 4**octaves * time_s) ** 2 * np.hanning(len(time_s)) ** 0.2
    return 0.5 * envelopes * np.sin(2 * np.pi * 1500 * 5**pitches * time_s), octaves[:, 0]


@pytest.fixture
def apart(tmp_path, monkeypatch):
    """How unlike the files 0.wav, 1.wav... are to a listener who attends only to their rate."""
    monkeypatch.chdir(tmp_path)
    sounds, octaves = trills(0)
    for number, sound in enumerate(sounds):
        write_sound(f"{number}.wav", sound, VIEW.rate)
    return np.abs(octaves[:, None] - octaves)


def rated(distances, numbers=range(COUNT)):
    return [(f"{a}.wav", f"{b}.wav", distances[a, b]) for a, b in combinations(numbers, 2)]


def chosen(distances, leaning=0.0):
    random = np.random.default_rng(1)
    for a, x, b in (random.permutation(COUNT)[:3] for _ in range(1200)):
        is_a = random.random() < expit(12 * (distances[x, b] - distances[x, a]) + leaning)
        yield f"{a}.wav", f"{x}.wav", f"{b}.wav", "A" if is_a else "b"


def agreement(distances, ratings):
    """Tian, Lattner and Saitis's measure, the slow and obvious way."""
    shares = []
    for x in range(len(ratings)):
        pairs = combinations(set(range(len(ratings))) - {x}, 2)
        gaps = [
            (ratings[x, a] - ratings[x, b], distances[x, a] - distances[x, b]) for a, b in pairs
        ]
        shares.append(np.mean([rated * found > 0 for rated, found in gaps if abs(rated) > 0.1]))
    return np.mean(shares)


@pytest.mark.parametrize("kind", ["ratings", "choices"])
def test_tuning_learns_what_a_listener_attends_to_and_carries_it_to_new_sounds(apart, kind):
    write_rows(
        "t.csv", *((RATINGS, rated(apart)) if kind == "ratings" else (CHOICES, chosen(apart)))
    )
    study = tune_on_likeness("t.csv", MODEL)
    assert study.finding.answer == "yes"
    sounds, octaves = trills(seed=5)
    before, after = (
        agreement(model.distances(sounds, VIEW.rate), np.abs(octaves[:, None] - octaves))
        for model in (MODEL, APD(study.save("out") / "tuned.apd"))
    )
    assert after > before + 0.15
    with pytest.raises(OscineError, match="already tuned"):
        tune_on_likeness("t.csv", "out/tuned.apd")


def test_random_ratings_leave_the_distance_as_it_was(apart, run_oscine):
    noise = np.random.default_rng(0).random((COUNT, COUNT))
    noise = np.triu(noise, 1) + np.triu(noise, 1).T
    write_rows("t.csv", RATINGS, rated(noise / noise.max()))
    done = run_oscine("analysis", "apd", "tune", "t.csv", "--out", "out", "--json")
    assert done.json["finding"]["answer"] == "no" and "is the untuned one" in done.err
    untuned = APD().distances(trills(0)[0], VIEW.rate)
    assert np.array_equal(APD(done.json["model"]).distances(trills(0)[0], VIEW.rate), untuned)
    scores = {row["method"]: row["agreement"] for row in done.json["scores"]}
    assert scores["untuned APD"] == pytest.approx(agreement(untuned, noise / noise.max()), abs=2e-3)
    assert read_table("out/listeners.csv").integers("sounds").tolist() == [COUNT]


def test_a_bird_that_favours_a_side_is_foretold_best_by_the_deaf_guess(apart):
    write_rows("t.csv", CHOICES, chosen(apart / 4, leaning=2))
    study = tune_on_likeness("t.csv", MODEL)
    assert study.finding.answer == "no" and "hears no sound" in study.finding.text
    assert study.agreements["deaf guess"].mean() == pytest.approx(expit(2), abs=0.05)


def test_the_fit_sees_the_distances_that_the_saved_gains_give(apart):
    write_rows("t.csv", RATINGS, rated(apart))
    triplets = read_triplets([Path("t.csv")])
    vectors = MODEL.embed(trills(0)[0], VIEW.rate)
    fit = GainFit(vectors, MODEL.embedder.trunk.shapes, triplets)
    terms = np.random.default_rng(0).normal(0, 0.3, len(fit.untuned))
    weighed = vectors * np.exp(fit.log_gains(terms))
    weighed /= np.linalg.norm(weighed, axis=1, keepdims=True)
    expected = triplets.margins(np.log(np.maximum(1 - weighed @ weighed.T, 1e-6)))
    assert fit.margins(terms, triplets) == pytest.approx(expected, abs=1e-6)


def test_the_gradient_is_that_of_the_cost(apart):
    write_rows("t.csv", CHOICES, chosen(apart))
    triplets = read_triplets([Path("t.csv")])
    fit = GainFit(MODEL.embed(trills(0)[0], VIEW.rate), MODEL.embedder.trunk.shapes, triplets)
    values, given = np.random.default_rng(0).normal(0, 0.3, len(fit.untuned) + 2), (triplets,)
    given += (fit._rows(triplets), 0.5)
    expected = approx_fprime(values, lambda each: fit.cost(each, *given)[0], 1e-6)
    assert fit.cost(values, *given)[1] == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("studies", [False, True])
def test_no_tested_sound_is_tuned_on(apart, studies):
    Path("copy.wav").write_bytes(Path("0.wav").read_bytes())
    parts = {"a": range(6), "b": range(6, 12), "c": range(12, 18), "d": range(18, 24)}
    rows = [
        (*row, name if studies else "all", "edited" if name in "cd" else name)
        for name, own in parts.items()
        for row in rated(apart, own)
    ]
    rows.append(("copy.wav", "6.wav", 0.5, "b" if studies else "all", "b"))
    write_rows("t.csv", [*RATINGS, "study", "group"], rows)
    triplets, times_tested = read_triplets([Path("t.csv")]), 0
    assert len(set(triplets.group)) == (2 if studies else 1) and len(triplets.sounds) == COUNT
    for kept, tested in splits(triplets, seed=0):
        tuned_on = triplets[kept]
        assert len(tuned_on)
        assert not {*tuned_on.x, *tuned_on.near, *tuned_on.far} & {*triplets[tested].x}
        times_tested += tested
    assert (times_tested == 1).all()


def test_scales_repeats_and_similarities_give_the_same_triplets(apart):
    plain = [("0.wav", "1.wav", 0.2), ("0.wav", "2.wav", 1), ("1.wav", "2.wav", 0.25)]
    write_rows("plain.csv", RATINGS, plain)
    Path("typed.csv").write_text(
        "Second;First;Similarity\n0.wav;1.wav;9\n1.wav;0.wav;7\n0.wav;2.wav;0\n1.wav;2.wav;7,5\n"
        "1.wav;1.wav;10\n"
    )
    for name in ("plain.csv", "typed.csv"):
        found = read_triplets([Path(name)])
        names = np.array([path.stem for path in found.sounds])[[found.x, found.near, found.far]]
        assert sorted(map("".join, names.T)) == ["012", "210"]


def test_probes_between_two_fixed_sounds_can_be_tuned_on(apart):
    a, b = np.unravel_index(apart.argmax(), apart.shape)
    rows = [
        (f"{a}.wav", f"{x}.wav", f"{b}.wav", "left" if apart[x, a] < apart[x, b] else "right")
        for x in range(COUNT)
    ]
    write_rows("t.csv", ["a", "x", "b", "response"], rows * 10 + [(*rows[0][:3], "none")])
    study = tune_on_likeness("t.csv", MODEL)
    assert study.triplets.weight.sum() == 10 * COUNT
    assert study.agreements["tuned APD"].mean() >= study.agreements["untuned APD"].mean()


def test_a_sound_that_cannot_be_read_is_named_and_left_out(apart):
    write_rows("t.csv", RATINGS, rated(apart, range(6)))
    Path("3.wav").write_text("not a sound")
    study = tune_on_likeness("t.csv", MODEL)
    assert len(study.failed) == 1 and "3.wav" in study.failed[0]
    assert len(study.agreements["tuned APD"]) <= 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("continuum,position,response\nAB,1,left\n", "Trials on morphs need `morphs`"),
        ("first,second,rating\n0.wav,1.wav,1\n", "dissimilarity or similarity"),
        ("first,second,dissimilarity\n0.wav,1.wav,1\n2.wav,3.wav,0\n", "share a sound"),
        ("first,second,dissimilarity\n", "share a sound"),
        ("a,x,b,choice\n0.wav,1.wav,2.wav,1\n", "line 2, column 'choice'"),
        ("a,x,b,choice\n0.wav,1.wav,lost.wav,a\n", "lost.wav"),
    ],
)
def test_bad_tables_are_refused(apart, text, cause):
    Path("t.csv").write_text(text)
    with pytest.raises(OscineError, match=cause):
        tune_on_likeness("t.csv", MODEL)


def test_all_layers_are_only_for_morphs():
    with pytest.raises(OscineError, match="Only trials on morphs"):
        tune_on_likeness("t.csv", MODEL, TuningSettings(layers="all"))
