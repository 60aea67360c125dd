"""Every command on a cluster, after an interruption, and without libraries that it does not use."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from analysis.segment import job as segment_job
from analysis.texture import job
from oscine.audio import write_sound
from oscine.parallel.cache import Cache

SETTINGS = {
    "singers": "folds = 2\nper_singer = 12\nmax_epochs = 1\nconvergence_bouts = 1\n",
    "stimuli": "training = 2\nprobes = 1\nparents = 1\ncomponents = 'P'\n",
}


@pytest.fixture
def results_of(tmp_path, run_oscine, monkeypatch):
    """Run a command with a cache of its own, and give the content of each table and sound."""

    def run(name, *words):
        monkeypatch.setenv("OSCINE_CACHE", str(tmp_path / f"cache-{name}"))
        out = tmp_path / name / "out"
        done = run_oscine("analysis", *words, "--out", out)
        assert done.status == 0, done.err
        files = [path for path in out.rglob("*") if path.suffix in (".csv", ".wav")]
        assert files
        return {path.relative_to(out): path.read_bytes() for path in files}

    return run


@pytest.mark.parametrize("command", ["segment", "synthesize", "singers", "stimuli"])
def test_a_cluster_gives_the_same_files_and_a_rerun_computes_nothing(
    command, segments, scheduler, results_of, tmp_path, monkeypatch
):
    (tmp_path / "small.toml").write_text(SETTINGS.get(command, ""))
    words = {
        "segment": [segments.with_name("recordings")],
        "synthesize": [segments / "clips/a/0_0001.wav", "--components", "P"],
    }.get(command, [segments, "--settings", tmp_path / "small.toml"])
    remote = results_of("remote", command, *words, "--scheduler", scheduler)
    assert remote == results_of("local", command, *words, "--jobs", 1)
    monkeypatch.setattr(Cache, "store", lambda *_: pytest.fail("Finished work was done again."))
    assert remote == results_of("remote", command, *words, "--overwrite")


def test_textures_outlive_a_killed_worker(segments, own_scheduler, results_of, monkeypatch):
    (address, workers), store, stored = own_scheduler, Cache.store, []
    words = ("texture", segments / "syllables/a")
    local = results_of("local", *words)

    def store_and_kill(*arguments):
        store(*arguments)
        stored.append(arguments)
        if len(stored) == 20:
            workers[0].kill()

    monkeypatch.setattr(Cache, "store", store_and_kill)
    assert results_of("remote", *words, "--scheduler", address) == local
    assert len(stored) > 150 and workers[0].wait() < 0 and workers[1].poll() is None


@pytest.mark.parametrize("command", ["segment", "texture"])
def test_an_interrupted_job_resumes_and_notices_changes(
    command, song, tmp_path, run_oscine, monkeypatch
):
    module, step = (segment_job, "segment_file") if command == "segment" else (job, "measure")
    real, calls = getattr(module, step), []

    def counted(*arguments):
        calls.append(arguments)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return real(*arguments)

    def status_and_calls(*more):
        words = ("analysis", command, tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1)
        return run_oscine(*words, *more).status, len(calls)

    monkeypatch.setattr(module, step, counted)
    for number in range(5):
        write_sound(tmp_path / f"in/{number}.wav", np.roll(song, 1000 * number), 20_000)
    assert status_and_calls() == (130, 4) and not (tmp_path / "out").exists()
    assert status_and_calls() == (0, 6)
    write_sound(tmp_path / "in/2.wav", song[::-1], 20_000)
    assert status_and_calls("--overwrite") == (0, 7)
    other = ("--clip-s", 1) if command == "segment" else ("--window", "flat")
    assert status_and_calls("--overwrite", *other) == (0, 12)


def test_commands_import_only_what_they_use(segments, tmp_path):
    script = """
import sys
from oscine.cli import main

def run(words, unused):
    assert main(["analysis", *words.split()]) == 0
    assert not (found := set(unused.split()) & set(sys.modules)), (words, found)

never = "torch sklearn umap pandas crowsetta librosa distributed"
for command in ("segment", "texture", "synthesize", "singers", "stimuli"):
    run(f"{command} --help", f"{never} numpy")
run("segment a.wav --out segments --no-report", f"{never} matplotlib numba")
run("texture a.wav --out textures", f"{never} matplotlib analysis.texture.synthesis")
run("synthesize a.wav --components P --out noises", f"{never} matplotlib")
import analysis.texture.singers.job, analysis.texture.stimuli.job
assert not set(never.split()) & set(sys.modules)
"""
    shutil.copy(segments / "clips/a/0_0001.wav", tmp_path / "a.wav")
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
