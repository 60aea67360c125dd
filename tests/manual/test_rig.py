"""The pages on boxes, followed as they are written."""

import csv
import json
import re
import shutil
import signal
import tomllib
from datetime import datetime
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

from oscine.audio import write_sound
from protocols import TwoChoiceSettings
from rig import check_folder, read_events, read_status, read_trials, simulate
from rig.experiment import templates
from rig.experiment.create import init_bird
from rig.experiment.settings import ExperimentFile, load_experiment
from rig.hardware.panel.wiring import load_wiring, preset_text
from rig.hardware.sound.calibration import Calibration, save_calibration
from rig.hardware.ttl import pulse_train
from rig.hub import Hub, add_box
from rig.hub.box_side.link import linked
from tests.manual.pages import blocks_of, file_name
from tests.rig.pyoperant import old_lab
from tests.rig.support import until, webhook_server

ONE_DAY = ["--days", "1"]
ANY_PORT = ["--port", "0"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """With `~/songs`. The default alerts file and hub are then the test's own."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for label, cycle in (("starling A", 11), ("étourneau B", 5)):
        for number in (1, 2):
            tone = 0.1 * np.sin(np.arange(3200) / (cycle + number) * 4)
            write_sound(tmp_path / "songs" / label / f"{number}.WAV", tone, 16_000)
        (tmp_path / "songs" / label / "._1.WAV").write_text("left by a Mac")
    (tmp_path / "songs" / ".DS_Store").touch()


@pytest.fixture
def singers():
    """The sounds that the pages' own experiments name."""
    for label, cycle in (("Blue", 8), ("Green", 3)):
        for number in (1, 2):
            tone = 0.1 * np.sin(np.arange(3200) / (cycle + number) * 3)
            write_sound(f"songs/{label}/{number}.wav", tone, 16_000)


def table_of(page):
    (table,) = (block for language, block in blocks_of(page) if language == "text")
    return table


@pytest.fixture
def bird():
    path = init_bird("B1234", stimuli="songs")
    path.write_text(path.read_text().replace("07:00-19:00", "07:00-10:00"))
    simulate("B1234", seed=1)
    return path.parent


@pytest.fixture
def posts(tmp_path):
    """What reaches the one address of the default alerts file."""
    with webhook_server() as (url, posts):
        (tmp_path / ".config/oscine").mkdir(parents=True)
        (tmp_path / ".config/oscine/alerts.txt").write_text(url)
        yield posts


@pytest.fixture
def at_home(run_oscine, tmp_path):
    """Run a step as a shell would, with `~` spelt out."""

    def run(words):
        outcome = run_oscine(*(word.replace("~", str(tmp_path)) for word in words))
        assert outcome.status == 0, outcome.err

    return run


def test_box(follow, at_home, singers, jack, posts, stand_in_panel):
    def run_on_a_stand_in_panel(words):
        (panel := Path("B1234/panel.toml")).write_text(stand_in_panel.wiring)
        speaker = load_wiring(panel).speaker
        level = Calibration(measured=datetime(2025, 1, 1), full_scale_db_spl=90, speaker=speaker)
        save_calibration(panel, level)
        at_home([*words, "--seconds", "1"])

    steps = {"init": at_home, "run B1234": run_on_a_stand_in_panel}
    steps["simulate"] = lambda words: at_home([word.replace("7", "1") for word in words])
    follow("box.md", steps | {"run try": ["--seconds", "1.5"]})
    trials = read_trials("trial-run")
    heard = zip(trials["stimulus"], trials["answer"], strict=True)
    sides = {(Path(name).parent.name, side) for name, side in heard if name}
    assert sides == {("Blue", "left"), ("Green", "right")}
    assert read_status("B1234")["simulated"] is False
    assert "Mode: trials." in read_events("try")["message"]


def test_protocols(follow, at_home, singers):
    Path("stimuli.csv").write_text(table_of("protocols.md"))
    steps = {"simulate": lambda words: at_home([*words[:3], *ONE_DAY, *words[5:]])}
    follow("protocols.md", steps | {"--birds": at_home})
    assert set(read_trials("rehearsal")["stage"]) == {"shaping", "two_choice", "ramp", "probes"}
    assert "doubling" in load_experiment("birds/B2").stage_names
    sides = [load_experiment(f"room/B1{number}").sides for number in range(1, 5)]
    assert sorted(each.left for each in sides) == sorted(each.right for each in sides)
    assert len({each.left for each in sides}) == 4


@pytest.mark.parametrize("page", ["protocols.md", "welfare.md", "deposit.md"])
def test_parts_of_an_experiment_file_are_valid(page):
    (part,) = (text for kind, text in blocks_of(page) if kind == "toml" and not file_name(text))
    assert ExperimentFile(**tomllib.loads(part)) != ExperimentFile()


def test_the_thesis_settings_turn_off_corrections_and_remedial_trials():
    (point,) = (each for each in templates.__doc__.split("\n- ") if "remedial" in each)
    typed = tomllib.loads("\n".join(re.findall(r"`(\w+ = [^`]+)`", point)))
    stage = TwoChoiceSettings(kind="two_choice", **typed)
    assert stage.max_corrections == 0 and stage.bias_remedy.share == 0


def test_designs(follow, singers):
    follow("designs.md")
    assert (read_trials("birds/Z1")["cut"] == 1).sum() > 100
    Path("cues.csv").write_text(table_of("designs.md"))
    init_bird("Z2", protocol="cues-and-odds", stimuli="cues.csv")
    assert check_folder("Z2")["stimuli"] == 2


def test_hardware(follow):
    changes = pulse_train(4321, 2.0)
    edges = {
        "rises_s": [t for t, up in changes if up],
        "falls_s": [t for t, up in changes if not up],
    }
    steps = {"selftest": "needs a wired panel, and a person", "service": ["--user", "nobody"]}
    assert follow("hardware.md", steps, edges)["marks"] == [(2.0, 4321)]
    assert "User=nobody" in Path("B1/oscine-B1.service").read_text()
    assert tomllib.loads(Path("B1/panel.toml").read_text()) == tomllib.loads(preset_text("gpio"))


def test_welfare(follow, bird):
    follow("welfare.md")
    assert read_status(bird)["weight_g"] == 75.8


def test_records(follow, bird):
    names = follow("records.md")
    rows = csv.DictReader(Path("B1234-csv/trials.csv").read_text().splitlines())
    scores = [float(row["correct"]) for row in rows if row["kind"] == "normal" and row["correct"]]
    assert len(scores) > 10 and names["accuracy"] == pytest.approx(sum(scores) / len(scores))
    assert set(names["trials"]["class"]) == {"starling A", "étourneau B"}
    assert "Oscine" in Path("B1234-csv/events.csv").read_text()
    Path("restored").mkdir()
    shutil.copy("backups/B1234.sqlite", "restored/records.sqlite")
    assert read_trials("restored")["pecks"].tolist() == names["trials"]["pecks"].tolist()


def test_pyoperant(follow):
    old = Path("opdat/B1234")
    old_lab.write_config(old, session_schedule=[["08:00", "09:00"]])
    old_lab.write_sounds(old / "Stimuli")
    written = old_lab.write_trials(old, [old_lab.trial(), old_lab.trial("R")], bird="B1234")
    follow("pyoperant.md")
    assert Path("exported/B1234", written.name).read_bytes() == written.read_bytes()
    assert read_trials("trial-run")["trial"][0] == 1


def test_hub(follow, at_home, bird, monkeypatch):
    """Each hub is looked at and then stopped, in place of waiting for Ctrl-C."""
    boxes_expected = [6, 2, 1]  # The demo, the room, and the person who is the bird.

    def cards(hub):
        with build_opener(ProxyHandler({})).open(f"{hub.url}/api/overview") as reply:
            return json.load(reply)["cards"]

    def look(hub, _):
        if hub.folder.name == "hub":
            add_box(hub.folder, bird, box_port=hub.exchange.port, overwrite=True)
            with linked(bird, True, print, cpu_share=100):
                until(lambda: "complete" in [card.get("backup") for card in cards(hub)])
        until(lambda: len(cards(hub)) == boxes_expected[0])
        del boxes_expected[0]

    def on_loopback(words):
        words = ["127.0.0.1" if word in ("0.0.0.0", "hub.example.org") else word for word in words]
        at_home(words if "setup" in words else [*words, *ANY_PORT, "--box-port", "0"])

    def after_losing_the_card(words):
        bird.rename("lost")
        at_home(words)

    monkeypatch.setattr(Hub, "wait", look)
    monkeypatch.setattr("rig.hub.demo.HISTORY_S", 6 * 3600)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    steps = {"demo": ANY_PORT, "setup": on_loopback, "--host": on_loopback}
    follow("hub.md", steps | {"restore": after_losing_the_card})
    assert not boxes_expected
    assert read_trials(bird)["pecks"].tolist() == read_trials("lost")["pecks"].tolist()


def test_alerts(follow, bird, posts):
    follow("alerts.md")
    assert [post["title"] for post in posts] == ["Oscine box B1234: test"]


def test_deposit(follow, bird):
    path = bird / "experiment.toml"
    path.write_text(path.read_text().replace("# subject =", "subject ="))
    follow("deposit.md")
    assert Path("B1234-nwb/sub-B1234_ses-20250303_behavior.nwb").is_file()
