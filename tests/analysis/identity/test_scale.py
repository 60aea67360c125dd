import itertools
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from analysis.identity import (
    LMNN,
    CallClassifier,
    Identifier,
    collect_calls,
    distances,
    load_calls,
    study_calls,
)
from analysis.identity.calls import duplicates, loading
from analysis.identity.classifier import held_out
from analysis.identity.classifier.views import Views
from analysis.identity.paper import comparison
from analysis.identity.synthetic import RATE, synthetic_calls, write_calls
from oscine.errors import OscineError
from oscine.parallel import use_workers


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OSCINE_CACHE", str(tmp_path / "cache"))
    write_calls(tmp_path / "calls", synthetic_calls(3, 2, 2))
    return tmp_path / "calls"


def spy(monkeypatch, module, name, stop_at=None):
    """Count the calls of a function in this process, with a Ctrl-C at one of them."""
    real, calls = getattr(module, name), []

    def counted(*arguments, **keywords):
        calls.append(name)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return real(*arguments, **keywords)

    monkeypatch.setattr(module, name, counted)
    return calls


def test_a_cluster_does_the_work_and_gives_the_same_results(
    run_oscine, folder, tmp_path, scheduler, monkeypatch
):
    def run(name, *options):
        monkeypatch.setenv("OSCINE_CACHE", str(tmp_path / f"cache-{name}"))
        out = tmp_path / name
        assert run_oscine("analysis", "calls", folder, "--out", out, *options).status == 0
        labels = run_oscine("analysis", "identify", out, folder, "--json", *options).json
        with np.load(out / "maps.npz") as maps:
            arrays = dict(maps)
        texts = [(out / file).read_text() for file in ("predictions.csv", "comparison.csv")]
        summary = json.loads((out / "summary.json").read_text())
        return texts, arrays, summary, labels["calls"]

    here = run("here", "--jobs", 1)
    steps = [(loading, "prepare"), (held_out, "Matcher"), (comparison, "represent")]
    steps.append((sys.modules[distances.__module__], "_fill_rows"))
    done_here = [spy(monkeypatch, *step) for step in steps]
    np.testing.assert_equal(run("there", "--scheduler", scheduler), here)
    assert not any(done_here)


def test_a_stopped_study_resumes_and_a_changed_file_is_noticed(run_oscine, folder, monkeypatch):
    command = ("analysis", "calls", folder, "--out", folder.parent / "out", "--skip-paper")
    measured = spy(monkeypatch, loading, "prepare")
    fits = spy(monkeypatch, held_out, "Matcher", stop_at=10)
    assert run_oscine(*command, "--jobs", 1).status == 130
    assert run_oscine(*command, "--jobs", 1).status == 0
    resumed = len(fits)
    assert len(measured) == 12
    write_calls(folder, itertools.islice(synthetic_calls(seed=9), 1))
    assert run_oscine(*command, "--jobs", 1, "--overwrite").status == 0
    assert len(measured) == 13
    # New features need every fit again, which shows how many a whole run takes.
    assert resumed <= len(fits) - resumed + 1


def test_adaptive_transforms_resume_call_by_call(folder, monkeypatch):
    calls = load_calls(folder)
    data = comparison._Data(calls.sounds, calls.rate, calls.individuals, calls.settings)
    made = spy(monkeypatch, comparison, "represent", stop_at=8)
    with use_workers(jobs=1):
        with pytest.raises(KeyboardInterrupt):
            comparison._images(data, ("sound", "refined aDFT"))
        assert len(comparison._images(data, ("sound", "refined aDFT"))) == 12
    assert len(made) == 12 + 1


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: distances(itertools.repeat(np.ones((1, 1)))), "1 to 10000"),
        (lambda: distances([np.broadcast_to(1.0, (10**5, 10**5))] * 2), "limit is 500,000,000"),
        (lambda: LMNN().fit(np.broadcast_to(1.0, (3001, 10**8)), np.arange(3001) % 2), "most 3000"),
    ],
)
def test_the_library_refuses_more_than_it_can_compare(job, message):
    with pytest.raises(OscineError, match=message):
        job()


def test_calls_too_long_for_the_paper_are_refused_before_any_fit(colony_calls, monkeypatch):
    fits = spy(monkeypatch, held_out, "Matcher")
    long = replace(colony_calls.calls, spans=np.tile([0, 20 * RATE], (120, 1)))
    with pytest.raises(OscineError, match=r"40\.0 minutes.*takes 39\.0.*`paper=False`"):
        study_calls(replace(colony_calls, calls=long))
    assert not fits


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("calls --help", {"numpy"}),
        ("identify birds calls", {"matplotlib", "numba", "sklearn", "scipy.optimize"}),
        ("calls calls --out out --skip-paper", {"numba", "sklearn", "scipy.signal", "scipy.stats"}),
    ],
)
def test_commands_import_only_what_they_use(folder, command, unused):
    Identifier.train(load_calls(folder)).save(folder.parent / "birds")
    script = "import sys, oscine.cli; assert not oscine.cli.main(); print(*sys.modules)"
    words = [sys.executable, "-c", script, "analysis", *command.split()]
    modules = set(subprocess.check_output(words, cwd=folder.parent, text=True).split())
    assert "oscine.cli" in modules and not modules & {*unused, "torch", "pandas", "librosa"}


def test_a_cluster_gives_the_very_distances_of_this_machine(scheduler):
    rng = np.random.default_rng(0)
    images = [rng.random((5, length)) for length in rng.integers(1, 12, 110)]
    here = distances(images)
    with use_workers(scheduler=scheduler):
        np.testing.assert_array_equal(distances(images), here)


def test_a_large_set_is_shortened_and_thinned_and_still_names_new_calls(colony_calls, tmp_path):
    rng, names = np.random.default_rng(0), np.repeat(list("abcd"), 1400)
    voices = rng.normal(size=(4, 20))[np.repeat(range(4), 1400)]
    known, new = (voices + rng.normal(0, 0.5, voices.shape) for _ in range(2))
    model = CallClassifier(None).fit(known, names)
    assert len(model.matcher_._residuals) == 5000 and model.score(new, names) > 0.99

    rows = np.tile(np.flatnonzero(colony_calls.groups != "day3"), 7)
    many = {
        name: getattr(colony_calls, name)[rows] for name in ("features", "individuals", "groups")
    }
    many["features"] += rng.normal(0, 0.05, many["features"].shape) * many["features"].std(axis=0)
    Identifier.train(replace(colony_calls, **many)).save(tmp_path / "birds")
    identifier, later = Identifier.load(tmp_path / "birds"), colony_calls.groups == "day3"
    assert identifier.features.shape == (560, 380)
    answers = identifier.identify_features(colony_calls.features[later])
    assert np.mean([each.closest for each in answers] == colony_calls.individuals[later]) > 0.8


def test_copies_are_found_among_more_calls_than_are_compared_one_by_one(monkeypatch):
    monkeypatch.setattr(duplicates, "_CLOSEST_PAIRS", 1)
    clips, names, days = map(list, zip(*synthetic_calls(3, 2, 5), strict=True))
    copied = [3, 11, 11, 29]
    clips += [0.3 * clips[row][7 * row :] for row in copied]
    names, days = ([*each, *np.take(each, copied)] for each in (names, days))
    assert collect_calls(clips, RATE, names, days).call_of_input[30:].tolist() == copied


def test_rows_that_are_shortened_as_they_come_keep_their_places():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(3200, 5)) @ rng.normal(size=(5, 420))).astype(np.float32)
    order = rng.permutation(len(features))
    views = Views.as_they_come(iter(features[order]), order, [420])
    assert views.rows.shape == (3200, 400)
    np.testing.assert_allclose(views.rows @ views.axes.T, features, atol=1e-3)
