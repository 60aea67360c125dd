from dataclasses import replace

import numpy as np
import pytest

from oscine.parallel import use_workers
from stream import StudySettings, evaluate
from stream.evaluation.study.leakage import check_leakage
from stream.evaluation.study.schemes import Fold, decode_fold, make_design
from stream.evaluation.warping import warp_all
from stream.training.dataset import load_session
from stream.training.fitting.learner import fit_network
from stream.training.recipe import DEFAULT, FEEDFORWARD, RIDGE, THESIS
from tests.stream.training.birds import Bird, flags

BRIEF = ["--folds", 2, "--parts", 2, "--epochs", 4]


@pytest.fixture(scope="module")
def bird():
    return Bird.singing(bouts=6, units=12)


def design_of(session):
    mel = session.mel_from(np.ones(len(session.power), bool))
    return make_design(
        session, mel, warp_all(mel.from_power(session.power), session.motifs), 3, 4, 0
    )


def test_spikes_that_carry_nothing_decode_nothing(bird, tmp_path, run_oscine):
    inputs = bird.save(tmp_path, bird.meaningless_spikes())
    command = ["stream", "evaluate", *flags(inputs), *BRIEF, "--out", tmp_path / "report", "--json"]
    results = run_oscine(*command).json
    assert results["finding"]["answer"] == "no" and results["verdict"][0].startswith("No")
    session = load_session(inputs)
    true = design_of(session).mel.from_power(session.power)
    sung = np.vstack([true[start:stop] for start, stop in session.motifs])
    best_constant = np.sqrt(sung.var(axis=0).mean())
    for name in ("default LSTM", "thesis LSTM", "thesis LSTM, part-wise", "feed-forward", "ridge"):
        assert results["rmse"][name]["mean"] > 0.98 * best_constant


def test_good_spikes_are_undecided_while_undertrained_and_then_yes(tmp_path, monkeypatch):
    inputs = Bird.singing(bouts=4, units=12).save(tmp_path)
    with monkeypatch.context() as patch, use_workers(jobs=1):  # A whole epoch would be enough.
        patch.setattr("stream.training.fitting.examples._STEPS_IN_EPOCH", (1, 1))
        hasty = evaluate(inputs, StudySettings(parts=0, epochs=1))
    assert hasty.finding.answer == "undecided" and "without `epochs`" in hasty.finding.text
    motifs = hasty.table("motifs")
    assert motifs.groupby("bout")["fold"].unique().map(len).tolist() == [1, 1, 1, 1]
    assert motifs["fold"].nunique() == 4
    trained = evaluate(inputs, StudySettings(folds=3, parts=0, epochs=12))
    assert trained.finding.answer == "yes" and str(trained).startswith("Yes. ")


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
    lone = Bird.singing(bouts=1, units=2).save(tmp_path / "lone")
    few = run_oscine("stream", "evaluate", *flags(lone), "--out", out)
    assert few.status == 1 and "fewer than two motifs to train on" in few.err
    none = run_oscine("stream", "evaluate", *flags(inputs.changed(motifs=None)), "--out", out)
    assert none.status == 1 and "--example" in none.err
    assert not out.exists()


def test_a_stopped_study_resumes_and_a_cluster_gives_the_same(
    tmp_path, run_oscine, monkeypatch, scheduler
):
    inputs, fits, allowed = Bird.singing(bouts=2, units=6).save(tmp_path), [], [5]

    def counted(*arguments):
        if len(fits) == allowed[0]:
            raise KeyboardInterrupt
        fits.append(arguments)
        return fit_network(*arguments)

    def run(out, *options):
        brief = ["--folds", 2, "--parts", 2, "--epochs", 1, "--json"]
        return run_oscine("stream", "evaluate", *flags(inputs), *brief, "--out", out, *options)

    monkeypatch.setattr("stream.training.fitting.learner.fit_network", counted)
    monkeypatch.setattr("stream.evaluation.report.sections", lambda *_: [])  # Drawing is slow.
    monkeypatch.chdir(tmp_path)
    assert run("local").status == 130 and not (tmp_path / "local").exists()
    allowed[0] = 14  # Every fold once, in both runs together.
    local = run("local").json
    assert len(fits) == 14 and "--overwrite" in run("local").err
    assert run("local", "--overwrite").json == local
    assert run("reseeded", "--seed", 1).status == 130
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("OSCINE_CACHE", str(tmp_path / "other cache"))
        remote = run("remote", "--scheduler", scheduler).json
    for name, estimate in local["rmse"].items():
        assert remote["rmse"][name] == pytest.approx(estimate, abs=1e-6)
    np.save(inputs.spikes / "spike_times.npy", np.load(inputs.spikes / "spike_times.npy") + 50)
    assert run("changed").status == 130
