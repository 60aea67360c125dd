"""What holds for every command: workers, resuming, safe outputs and light imports."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from string import Template

import numpy as np
import pytest

import rig
from analysis import clip
from analysis.perceptual import APD, make_listener, measure_distances
from analysis.perceptual.morphs import autoencoder, morpher
from analysis.perceptual.tuning import folds
from oscine.audio import read_sound, write_sound
from oscine.cli import main
from oscine.errors import OscineError
from oscine.settings import toml_text
from oscine.synthetic import Singer
from oscine.tables import read_table, write_table
from tests.analysis.perceptual.sounds import VIEW

SETTINGS = {
    "spectrogram": VIEW,
    "jigsaw": {"clip_frames": 16, "epochs": 1},
    "morph": {"steps": 16},
}
MORPH = "morph motifs --settings s.toml"
AUTOENCODER = "--method autoencoder --epochs 2 --griffin-lim-iterations 2"
TUNE = "apd tune bird.csv --morphs morphs --model model"
COMMANDS = {  # and the numbers in each one's JSON
    "apd train motifs --network compact --settings s.toml --out OUT": "training_loss",
    "apd distance morphs/AC --model model": "distances",
    "apd shifts s.csv --model model --max-shift 2 --out OUT": "shifts",
    "apd neighbours s.csv --model model": "scores",
    f"{TUNE} --out OUT": "scores",
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    paths = [f"motifs/{seed}.wav" for seed in range(4)]
    for seed, path in enumerate(paths):
        write_sound(folder / path, Singer(seed, syllable_count=1).motif(), 32_000)
    write_table(folder / "s.csv", {"path": paths, "label": list("abab")})
    (folder / "s.toml").write_text(toml_text(SETTINGS))
    APD.default(VIEW).save(folder / "model")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(["analysis", *MORPH.split(), "--out", "morphs"]) == 0
    make_listener(folder / "morphs", folder / "bird.csv")
    return folder


@pytest.fixture
def run(study, tmp_path, monkeypatch, run_oscine):
    """Run an analysis command in a copy of the study, with a cache of the test's own."""
    monkeypatch.chdir(shutil.copytree(study, tmp_path / "study"))

    def run_in_copy(command, cache="cache"):
        monkeypatch.setenv("OSCINE_CACHE", str(tmp_path / cache))
        return run_oscine("analysis", *command.split())

    return run_in_copy


def numbers_in(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in numbers_in(item)]
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize(("command", "key"), COMMANDS.items())
def test_a_cluster_gives_the_same_numbers(command, key, run, scheduler, count_calls):
    here = run(f"{command.replace('OUT', 'here')} --json").json
    read_here = count_calls(clip, "read_chosen")
    there = run(f"{command.replace('OUT', 'there')} --json --scheduler {scheduler}", "other").json
    assert numbers_in(here[key]) and not read_here
    assert numbers_in(there[key]) == pytest.approx(numbers_in(here[key]), rel=1e-3, abs=1e-6)
    assert here["oscine_version"] and here["settings"] and here["inputs"]


def test_a_cluster_makes_the_same_morphs_and_listener(run, scheduler, count_calls):
    made_here = count_calls(morpher, "linear_steps")
    assert run(f"{MORPH} --out there --scheduler {scheduler}").status == 0
    assert not made_here
    here, there = (read_sound(f"{name}/BD/BD007.wav").samples for name in ("morphs", "there"))
    assert there == pytest.approx(here, abs=1e-4)
    assert run(f"apd listen there --out there.csv --scheduler {scheduler}").status == 0
    here, there = (read_table(name).numbers("p_right") for name in ("bird.csv", "there.csv"))
    assert there == pytest.approx(here, abs=1e-3)


@pytest.mark.parametrize("command", list(COMMANDS)[1:4])
def test_embeddings_are_kept_until_the_model_or_a_sound_changes(command, run, count_calls):
    reads = count_calls(clip, "read_chosen")

    def files_read():
        reads.clear()
        assert run(command.replace("OUT", "out --overwrite")).status == 0
        return {path.name for path, *_ in reads}

    everything = files_read()
    assert len(everything) >= 4 and not files_read()
    APD.untrained(VIEW, seed=1).save("model")
    assert files_read() == everything
    for path in ("motifs/0.wav", "morphs/AC/AC001.wav"):
        write_sound(path, np.sin(np.arange(3000)), 32_000)
    assert files_read() & {"0.wav", "AC001.wav"}


def test_morphing_resumes_in_training_and_in_inversion(run, count_calls):
    batches = count_calls(autoencoder, "_shifted", interrupt_at=30)  # an epoch has 25
    continua = count_calls(morpher, "linear_steps", interrupt_at=3)
    command = f"{MORPH} {AUTOENCODER} --out new --jobs 1"
    assert [run(command).status for _ in range(2)] == [130, 130]
    assert [path.suffix for path in Path("new").iterdir()] == [".checkpoint"]
    assert run(command).status == 0
    assert (len(batches), len(continua)) == (30 + 25, 4 + 1)  # with the one that was cut short
    assert [path.name for path in Path("new").glob(".*")] == [".written-morphs.json"]


def test_folds_resume_and_the_result_says_whether_tuning_helped(run, count_calls):
    tunings = count_calls(folds, "tune", interrupt_at=3)
    assert run(f"{TUNE} --out tuned --jobs 1").status == 130 and not Path("tuned").exists()
    Path("none.toml").write_text("[Tuning]\nStrength = 0\n")
    result = run(f"{TUNE} --out tuned --jobs 1 --json").json
    assert len(tunings) == result["scores"][0]["curves"] + 1 + 1  # the cohort, and the cut one

    Path("tuned/tuned-best.apd").write_text("the user's copy")
    Path("tuned/tuned-AC-BD.apd").write_text("of a cohort that is now left out")
    record = Path("tuned/provenance.json")
    record.write_text(record.read_text().replace('"made": [', '"made": ["tuned-AC-BD.apd",'))
    untuned = run(f"{TUNE} --out tuned --overwrite --settings none.toml")
    assert "No. Tuning did not help" in untuned.out and "strength 0" in untuned.err
    assert "Tuning did not help" in Path("tuned/report.html").read_text()
    model, sounds = APD("tuned/tuned-AB-CD.apd"), [Singer(seed).motif() for seed in (7, 8)]
    assert model.distance(*sounds, 32_000) == pytest.approx(APD("model").distance(*sounds, 32_000))
    assert model.about["tuning"]["helped"] is False
    assert {path.stem for path in Path("tuned").glob("*.apd")} == {"tuned-AB-CD", "tuned-best"}


def test_new_morphs_leave_nothing_stale_and_take_nothing_of_the_users(run):
    Path("morphs/cohort1/panel.toml").write_text("# mine")
    shutil.copytree("morphs/cohort1", "morphs/BK")  # a bird, named as a continuum could be
    assert "--overwrite" in run(f"{MORPH} --out morphs").err
    assert "replace the input" in run("morph morphs/motifs --out morphs --overwrite").err
    assert "replace the input" in run("apd listen morphs --out morphs/morphs.csv --overwrite").err
    for _ in range(2):
        assert run("apd listen morphs --out ears.csv --overwrite").status == 0
    assert "replace the input" in run("apd train motifs --out motifs/0.wav --overwrite").err
    two = "morph motifs/0.wav motifs/1.wav --settings s.toml --steps 8 --out morphs --overwrite"
    assert run(two).status == 0
    folders = {path.name: len(list(path.iterdir())) for path in Path("morphs").glob("*/")}
    assert folders == {"AB": 8, "motifs": 2, "cohort1": 2, "BK": 2, "figures": 2}
    assert json.loads(Path("morphs/morphs.json").read_text())["settings"]["steps"] == 8


def test_another_jobs_record_does_not_give_the_users_motifs_away(run):
    assert run("apd distance motifs --model model --out . --overwrite").status == 0
    done = run("morph morphs/motifs --settings s.toml --out . --overwrite")
    assert "not made by this command" in done.err and Path("motifs/0.wav").exists()


def test_the_experiment_has_the_stages_of_the_boxs_template(study):
    text = Template((Path(rig.__file__).parent / "experiment/templates/chapter2.toml").read_text())
    blanks = dict.fromkeys(text.get_identifiers(), "") | {"motifs": "''", "morphs": "''"}
    theirs = tomllib.loads(text.substitute(blanks))["stage"]
    ours = tomllib.loads((study / "morphs/cohort1/experiment.toml").read_text())["stage"]
    assert ours == [*theirs[:-1], theirs[-1] | {"kind": "staircase"}]


def test_a_cut_off_file_is_named_and_left_out_unless_it_is_a_motif(run):
    whole = run("apd distance motifs --model model --json").json["distances"]
    shutil.copytree("motifs", "songs")
    Path("motifs/2.wav").write_bytes(Path("motifs/2.wav").read_bytes()[:-999])
    assert "2.wav is cut off" in run(f"{MORPH} --out out").err and not Path("out").exists()
    commands = [line for line in COMMANDS if "motifs" in line or "s.csv" in line]
    commands += [f"morph songs --songs motifs --settings s.toml {AUTOENCODER} --out OUT"]
    for number, command in enumerate([*commands, "apd distance motifs --model model"]):
        done = run(f"{command.replace('OUT', f'out{number}')} --json")
        (failed,) = (summary := json.loads(done.out))["failed"]
        assert done.status == 1 and "2.wav is cut off" in failed and failed in done.err, command
        assert Path(f"out{number}").exists() == ("OUT" in command)
    assert [Path(name).stem for name in summary["sounds"]] == ["0", "1", "3"]
    kept = np.ix_([0, 1, 3], [0, 1, 3])
    assert np.array(summary["distances"]) == pytest.approx(np.array(whole)[kept], abs=1e-6)
    assert "cut off" in run("apd distance motifs/2.wav --model model --out none").err
    with pytest.raises(OscineError, match="cut off"):
        measure_distances(["motifs"], "model", "none")
    assert not Path("none").exists()


def test_all_pairs_of_too_many_sounds_are_refused_before_any_is_read(run, count_calls):
    reads = count_calls(clip, "read_chosen")
    Path("many.csv").write_text("path,label\n" + "motifs/0.wav,a\n" * 10_001)
    assert "limit of 10000" in run("apd distance many.csv --model model --out out").err
    assert "limit of 5000" in run("apd neighbours many.csv --model model").err
    assert "5000" in run("apd shifts many.csv --model model --count 5001 --out out").err
    assert not reads


def test_commands_import_only_what_they_use(study, tmp_path):
    unused = {  # one process runs them in this order
        "apd --help": {"numpy"},
        "morph --help": {"numpy"},
        "apd scale": {"torch", "scipy", "matplotlib"},
        f"apd listen morphs --out {tmp_path}/bird.csv": {"torch", "scipy", "matplotlib"},
        "apd neighbours s.csv --model model": {"matplotlib", "statsmodels", "numba", "sklearn"},
        "apd distance motifs --model model": {"matplotlib", "statsmodels", "numba", "sklearn"},
    }
    for job in (unused, {f"apd fit bird.csv --out {tmp_path}/fits": {"torch", "statsmodels"}}):
        script = (
            "import os, sys; from oscine.cli import main\n"
            f"os.chdir({str(study)!r})\n"
            f"for command, unused in {job}.items():\n"
            "    assert main(['analysis', *command.split()]) == 0, command\n"
            "    assert not unused & set(sys.modules), (command, unused & set(sys.modules))"
        )
        outcome = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        assert outcome.returncode == 0, outcome.stderr
