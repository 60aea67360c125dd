import json
from dataclasses import replace

import numpy as np
import pytest

from oscine.audio import write_sound
from oscine.synthetic import Singer
from oscine.tables import read_table
from stream.evaluation.leakage import check_leakage
from stream.evaluation.schemes import Fold, decode_fold, make_design
from stream.evaluation.warping import warp_all
from stream.training.dataset import load_session
from stream.training.recipe import DEFAULT, FEEDFORWARD, RIDGE, THESIS
from tests.stream.training.birds import RATE, Bird, flags

BRIEF = ["--folds", 2, "--parts", 2, "--epochs", 4]


@pytest.fixture(scope="module")
def bird():
    return Bird.singing(bouts=6, units=12)


def design_of(session):
    mel = session.mel_from(np.ones(len(session.power), bool))
    return make_design(
        session, mel, warp_all(mel.from_power(session.power), session.motifs), 3, 4, 0
    )


def test_the_report_holds_figures_sound_and_numbers(bird, tmp_path, run_oscine):
    for seed in (7, 8):
        write_sound(tmp_path / f"others/{seed}/a.wav", Singer(seed, rate=RATE).motif(), RATE)
    inputs, out = bird.save(tmp_path).changed(motifs=None), tmp_path / "report"
    extras = ["--example", *bird.song.motifs_s[0], "--others", tmp_path / "others", "--out", out]
    results = run_oscine("stream", "evaluate", *flags(inputs), *BRIEF, *extras, "--json").json
    assert results == json.loads((out / "results.json").read_text())
    rmse = {name: value["mean"] for name, value in results["rmse"].items()}
    assert rmse["ridge"] < 0.8 * rmse["shifted spikes"]
    assert rmse["thesis LSTM"] < rmse["shifted spikes"]
    assert rmse["own variability"] < rmse["between birds"]
    assert results["leaking_units"] == []
    motifs = read_table(out / "motifs.csv")
    np.testing.assert_allclose(motifs.numbers("onset_s"), bird.song.motifs_s[:, 0], atol=0.03)
    assert motifs.numbers("rmse: ridge").mean() == pytest.approx(rmse["ridge"])
    page = (out / "report.html").read_text()
    assert page.count("<img") == 7 and page.count("<audio") == 10


def test_spikes_that_carry_nothing_decode_nothing(bird, tmp_path, run_oscine):
    inputs = bird.save(tmp_path, bird.meaningless_spikes())
    command = ["stream", "evaluate", *flags(inputs), *BRIEF, "--out", tmp_path / "report", "--json"]
    results = run_oscine(*command).json
    assert results["verdict"][0].startswith("No")
    session = load_session(inputs)
    true = design_of(session).mel.from_power(session.power)
    sung = np.vstack([true[start:stop] for start, stop in session.motifs])
    best_constant = np.sqrt(sung.var(axis=0).mean())
    for name in ("default LSTM", "thesis LSTM", "thesis LSTM, part-wise", "feed-forward", "ridge"):
        assert results["rmse"][name]["mean"] > 0.98 * best_constant


@pytest.mark.parametrize(
    ("scheme", "recipe"),
    [
        ("song-wise", DEFAULT.changed(layers=(8,))),
        ("song-wise", FEEDFORWARD),
        ("song-wise", RIDGE),
        ("part-wise", THESIS),
        ("shuffled", THESIS),
    ],
)
def test_no_test_frame_reaches_training_stopping_or_scaling(bird, tmp_path, scheme, recipe):
    design = design_of(load_session(bird.save(tmp_path)))
    fold = Fold(scheme, recipe.changed(epochs=2), 1)
    power = design.session.power.copy()
    power[design.test_rows(fold)] = 2 * power.max()
    spoiled = replace(design, session=replace(design.session, power=power))
    frames = decode_fold(design, fold)["frames"]
    assert frames.any()
    np.testing.assert_array_equal(decode_fold(spoiled, fold)["frames"], frames)


def test_folds_keep_bouts_whole_and_parts_tile_each_motif(bird, tmp_path):
    design = design_of(load_session(bird.save(tmp_path)))
    folds = design.fold_of_row[design.session.motifs - [0, 1]].reshape(6, 4)
    assert (folds == folds[:, :1]).all() and np.bincount(folds[:, 0]).tolist() == [2, 2, 2]
    for start, stop in design.session.motifs:
        assert np.ptp(np.bincount(design.part_of_row[start:stop], minlength=4)) <= 1


def test_both_kinds_of_leak_are_caught_and_neurons_are_not(tmp_path):
    bird, random = Bird.singing(bouts=15, units=8), np.random.default_rng(0)
    sound = bird.song.samples / bird.song.samples.max()
    # Crossings of the waveform itself, and noise that grows with the sound but is deaf to phase.
    crossings = np.flatnonzero(sound + random.normal(0, 0.25, len(sound)) > 1)
    shaken = np.flatnonzero(random.random(len(sound)) < 0.3 * sound**2)
    shaken = shaken + random.integers(-40, 40, len(shaken))
    samples = np.concatenate([bird.spikes.samples, crossings, shaken])
    units = np.concatenate([bird.spikes.units, 0 * crossings + 1, 0 * shaken + 5])
    session = load_session(bird.save(tmp_path, bird.with_spikes(samples, units)))
    leakage = check_leakage(session, design_of(session).warped_rows)
    assert leakage.suspects == ["1", "5"]
    assert leakage.waveform_z[1] > leakage.waveform_limit
    assert leakage.loudness_z[5] > leakage.loudness_limit


def test_too_few_motifs_or_none_is_a_clear_error(bird, tmp_path, run_oscine):
    inputs, out = bird.save(tmp_path), tmp_path / "report"
    few = run_oscine("stream", "evaluate", *flags(inputs), "--folds", 13, "--out", out)
    assert few.status == 1 and "13 folds need at least 13 motifs, and there are 12" in few.err
    none = run_oscine("stream", "evaluate", *flags(inputs.changed(motifs=None)), "--out", out)
    assert none.status == 1 and "--example" in none.err
    assert not out.exists()
