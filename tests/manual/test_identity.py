"""The pages on files, calls and behaviour, followed on synthetic birds."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import analysis.identity.paper as paper
from analysis import read_corpus
from analysis.identity import CallSettings
from analysis.identity.synthetic import RATE, synthetic_calls, write_calls
from oscine.audio import write_sound
from oscine.settings import load_settings
from oscine.tables import read_table, write_rows
from tests.manual.pages import PAGES, blocks_of
from tests.rig.pyoperant.old_lab import trial, write_trials

COMMANDS_OF_PAGE = {
    "files.md": ["analysis segment"],
    "behavior.md": ["analysis behavior"],
    "segmenting.md": ["analysis segment"],
    "calls.md": ["analysis calls"],
    "textures.md": ["analysis singers", "analysis stimuli", "rig init", "rig simulate"],
}


@pytest.mark.parametrize("page", COMMANDS_OF_PAGE)
def test_every_option_belongs_to_a_command_of_its_page(page, run_oscine):
    helps = "".join(run_oscine(*each.split(), "--help").out for each in COMMANDS_OF_PAGE[page])
    text = PAGES[page].read_text()
    named, offered = (set(re.findall(r"--\w[\w-]*", each)) for each in (text, helps))
    assert named and named <= offered


def test_the_table_of_sounds():
    (table,) = (block for _, block in blocks_of("files.md") if block.startswith("path,"))
    Path("sounds.csv").write_text(table)
    for tape in ("001", "002"):
        write_sound(f"tapes/{tape}.wav", np.full(16 * 8000, 0.1), 8000)
    corpus = read_corpus("sounds.csv")
    assert corpus.columns["individual"] == ["Blue", "Green", "Blue"]
    assert [clip.duration_s for clip in corpus] == pytest.approx([0.25, 0.29, 0.23])


def test_calls(follow):
    made = list(synthetic_calls(3, 3, 3))
    write_calls(Path("calls"), (call for call in made if call.day != "day3"))
    write_calls(Path("new-calls"), (call for call in made if call.day == "day3"))
    vectors = [
        [file, 0, 3, ",".join(map(str, np.eye(3)[int(file.parts[1][-1]) - 1]))]
        for file in sorted(Path("calls").rglob("*.wav"))
    ]
    write_rows("embeddings.csv", ["file_path", "start", "end", "embedding"], vectors)
    names = follow("calls.md")
    first, own = (
        json.loads(Path(folder, "summary.json").read_text())
        for folder in ("results", "results-own")
    )
    assert first["paper"] and not own["paper"]
    assert first["accuracy"] == own["accuracy"] > 0.7
    assert own["own_features"]["controls"][0]["balanced_accuracy"] == 1
    assert len(list(Path("results-own", "disguised").iterdir())) == 18
    assert names["study"].summary()["accuracy"] == first["accuracy"]
    labels = read_table("labels.csv")
    truth = [path.partition("/")[0] for path in labels.text("path")]
    assert len(truth) == 9 and np.mean(np.array(labels.text("closest")) == truth) > 0.5
    assert read_table("labels-from-python.csv").text("closest") == labels.text("closest")
    identifier = names["study"].identifier
    answers = [identifier.identify(call.samples, RATE) for call in made if call.day == "day3"]
    assert labels.text("predicted") == [answer.predicted for answer in answers]


def test_the_setting_that_follows_the_paper_changes_the_default():
    Path("paper.toml").write_text("\n".join(re.findall(r"`(\w+ = [^`]+)`", paper.__doc__)))
    assert load_settings("paper.toml", CallSettings) != CallSettings()


def test_behavior(follow):
    normal = [trial("L", "left"), trial("R", "right")] * 45 + [trial("L", "right")] * 10
    probes = [each | {"type_": "probe", "condition": "noise"} for each in normal[70:]]
    for bird in ("B1234", "007"):
        write_trials(Path("birds", bird), normal + probes, bird=bird)
    names = follow("behavior.md")
    birds = read_table("report/birds.csv")
    assert birds.text("bird") == ["007", "B1234"]
    assert birds.numbers("accuracy").tolist() == [0.9, 0.9]
    scaled = ((10 / 20 + 1) / 2 - 0.5) / ((45 / 55 + 1) / 2 - 0.5)  # Each side weighs the same.
    assert [row["scaled"] for row in names["probes"]] == pytest.approx([scaled] * 2)


def test_psychometrics(follow):
    low, high = follow("psychometrics.md")["fit"].intervals["midpoint"]
    assert low < 20 < high < low + 2
