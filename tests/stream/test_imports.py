"""Each command loads only what it uses, and nothing from outside the `stream` extra."""

import json
import subprocess
import sys

import pytest

from stream.live.network.link import free_address
from tests.stream.live.helpers import model_of
from tests.stream.training.birds import Bird

PROGRAM = """
import json, sys
from oscine.cli import main
for words in json.loads(sys.argv[1]):
    try:
        status = main(words.split())
    except SystemExit as stop:
        status = stop.code
    print("loaded", status or 0, *sys.modules)
"""
NEVER = {"sklearn", "pandas", "librosa", "distributed", "pynwb", "h5py", "neo", "analysis", "rig"}
SESSION = "--spikes phy --song song.wav --motifs motifs.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, bird = tmp_path_factory.mktemp("bird"), Bird.singing(bouts=2, units=4)
    bird.save(folder)
    model_of(bird.spikes.names).save(folder / "bird.model")
    return folder


def check(folder, steps):
    """Run (command, status, what must not yet be loaded) in turn, in one new process."""
    commands = json.dumps([f"stream {words}" for words, *_ in steps])
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM, commands], cwd=folder, capture_output=True, text=True
    )
    lines = [line.split()[1:] for line in run.stdout.splitlines() if line.startswith("loaded")]
    assert len(lines) == len(steps), run.stderr
    for (words, expected, unused), (status, *loaded) in zip(steps, lines, strict=True):
        assert int(status) == expected, run.stderr
        assert not (NEVER | unused) & set(loaded), words


def test_each_command_loads_only_what_it_uses(folder):
    names = ["train", "adapt", "evaluate", "falcon", "live", "record", "replay"]
    offline = {"torch", "matplotlib", "joblib", "sounddevice", "scipy.stats", "scipy.signal"}
    silent = f"--connect {free_address()} --seconds 0.01"
    check(
        folder,
        [
            *((f"{name} --help", 0, {"numpy", "pydantic"}) for name in ["", "decode"]),
            *((f"{name} --help", 0, {"numpy", "zmq"}) for name in names),
            ("decode bird.model --spikes phy --out a.wav", 0, offline | {"zmq"}),
            (f"replay --spikes phy --bind {free_address()} --listeners 0 --speed 99", 0, offline),
            (f"record --out day {silent}", 1, offline),
            (f"live bird.model --no-speaker {silent}", 1, offline),
            (f"train {SESSION} --epochs 1 --keep-poor --out b.model", 0, offline - {"torch"}),
            (f"evaluate --model bird.model {SESSION}", 0, offline - {"torch"}),
        ],
    )
