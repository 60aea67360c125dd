"""The manual's commands exist as written, its links lead somewhere, and the README's run."""

import re
import shlex
from pathlib import Path

import pytest

from analysis.cli import commands as analysis_commands
from analysis.identity.synthetic import synthetic_calls, write_calls
from oscine.audio import write_sound
from oscine.cli import app
from oscine.synthetic import Singer
from stream.simulated import simulate_hvc, write_phy
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_of(page):
    lines = re.findall(r"^\s*oscine (.+)$", page.read_text().replace("\\\n", " "), re.M)
    return [shlex.split(re.split(r" [|&>]", line)[0], comments=True) for line in lines]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    for words in commands_of(page):
        if words[0] == "analysis":
            parser, words = analysis_commands.meta, words[1:]
            _, launch, _ = parser.parse_args(words, exit_on_error=False)
            analysis_commands.parse_args(launch.args, exit_on_error=False)
        else:
            app.parse_args(words, exit_on_error=False)
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link


def test_the_readme_runs_on_files_of_ones_own(run_oscine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["Blue", "Green"]):
        bird = Singer(seed)
        write_sound(f"songs/{name}/motif.wav", bird.motif(), bird.rate)
        write_sound(f"recordings/{name}/day.wav", bird.sing(2, 10).samples, bird.rate)
    song = Singer(seed=2).sing(bouts=3)
    write_sound("song.flac", song.samples, song.rate)
    write_phy("phy", simulate_hvc(song.samples, song.rate, units=16))
    write_calls(Path("calls"), synthetic_calls(individuals=3, days=2, calls=3))

    # The real-time commands have their own tests, with a sound server and a sender.
    offline = [w for w in commands_of(PAGES[0]) if w[1] not in ("run", "replay", "live")]
    assert len(offline) == 10
    for words in offline:
        outcome = run_oscine(*words)
        assert outcome.status == 0, outcome.err
        if "--out" in words:
            assert Path(words[words.index("--out") + 1]).exists()
