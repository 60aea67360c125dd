"""Every command that has an output is pointed at things that it must not replace."""

import inspect
import os
import shutil
from contextlib import closing
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from oscine import demo
from oscine.audio import write_sound
from oscine.cli import app
from oscine.errors import OscineError
from oscine.files import write_text
from oscine.files.outputs import (
    MODEL_MARK,
    claim_file,
    claim_folder,
    has_mark,
    open_new,
    write_keeping,
)
from oscine.results.report import Section
from rig.control.client import send_command
from rig.experiment.create import init_bird
from rig.hardware.panel.wiring import preset_text
from rig.hub.backup.copies import Copy
from rig.records.export import back_up
from rig.records.store import Batch, event_row, store
from stream.live.playback_log import LOG_MARK, PlaybackLog
from stream.live.tape import Tape
from stream.origin import SOUND_MARK, origin, sound_tag
from stream.sources.record_folder import RecordingWriter, reserved
from tests.stream.test_offline import session

# The output comes last. IN marks the input that it is also tried on.
WRITE_A_FILE = [
    "rig backup B1 --out",
    "rig panel gpio --out",
    "rig service B1 --user nobody --out",
    "stream decode IN:bird.model --spikes phy --out",
    "stream decode IN:bird.model --spikes phy --out new.wav --frames",
    "stream train --spikes phy --song IN:songs/a/1.wav --out",
    "stream adapt IN:bird.model --spikes phy --out",
    "stream live IN:bird.model --connect NOWHERE --seconds 0.1 --no-speaker --record",
    "stream live IN:bird.model --connect NOWHERE --seconds 0.1 --no-speaker --log",
    "analysis identify IN:bird.model songs --out",
    "analysis apd train IN:songs/a/1.wav --out",
    "analysis apd listen songs --out",
]
WRITE_A_FOLDER = [
    "demo --out",
    "rig simulate IN:fresh --out",
    "rig export IN:fresh --out",
    "rig export IN:fresh --format nwb --out",
    "rig care-sheet B1 --out",
    "rig export IN:fresh --format pyoperant --out",
    "stream record --connect NOWHERE --seconds 0.1 --out",
    "stream evaluate --spikes IN:phy --out",
    "stream falcon IN:phy --out",
    *(
        f"analysis {name} IN:songs --out"
        for name in ("calls", "segment", "texture", "synthesize", "singers", "stimuli", "morph")
    ),
    *(f"analysis apd {name} IN:songs --out" for name in ("distance", "shifts", "fit")),
    "analysis apd tune fresh --morphs IN:songs --out",
    "analysis behavior IN:fresh --out",
]
# These take no --overwrite, or choose the names of their files themselves.
TESTED_ELSEWHERE = ["rig init", "rig import", "rig hub setup", "rig hub restore"]


def commands(group=app, words=()):
    for name in (name for name in group if not name.startswith("-")):
        if function := group[name].default_command:
            yield " ".join([*words, name]), inspect.signature(function).parameters
        yield from commands(group[name], (*words, name))


def test_no_command_with_an_output_is_left_out():
    lines = [f"{line} " for line in (*WRITE_A_FILE, *WRITE_A_FOLDER, *TESTED_ELSEWHERE)]
    writers = {name for name, options in commands() if {"out", "overwrite"} & set(options)}
    assert {"rig backup", "analysis apd tune"} <= writers
    assert not [name for name in writers if not any(line.startswith(f"{name} ") for line in lines)]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = tmp_path_factory.mktemp("lab")
    for name in ("fresh", "B1", "B2"):
        init_bird(lab / name)
    for name in ("B1", "B2"):
        send_command(lab / name, "note", text=f"{name} has arrived.")
    write_text(lab / "B1/panel.toml", preset_text("gpio"))
    back_up(lab / "B2", lab / "B2.sqlite")
    Copy(lab / "hub/birds/B1", write=True).close()
    store(lab / "hub/birds/B1", Batch(events=[event_row(0, "day", "A day.")]))
    with closing(RecordingWriter(lab / "day1", 30_000, "ADC1", None)) as recording:
        recording.add_spikes(np.array([5]), np.array([recording.unit_number("a")]))
    write_sound(lab / "songs/a/1.wav", np.sin(np.arange(32_000)) / 2, 32_000)
    session(lab, [5, 900])
    return lab


@pytest.fixture
def refused(lab, tmp_path, monkeypatch, run_oscine):
    shutil.copytree(lab, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def run(line, output, *reasons):
        words = line.replace("IN:", "").replace("NOWHERE", f"ipc://{tmp_path}/none").split()
        before, outcome = files(), run_oscine(*words, output, "--overwrite")
        assert outcome.status == 1 and any(each in outcome.err for each in reasons), outcome
        assert files() == before

    return run


def input_of(line):
    return [word.removeprefix("IN:") for word in line.split() if word.startswith("IN:")]


@pytest.mark.parametrize("line", WRITE_A_FILE)
def test_no_file_is_replaced_but_the_commands_own(refused, line):
    # Some commands insist on a suffix, so each file is also offered under that.
    suffix = ".npy" if line.endswith("--frames") else ".service" if "service" in line else ".wav"
    precious = ["B2/records.sqlite", "B2.sqlite", "hub/birds/B1/records.sqlite", "day1/spikes.bin"]
    precious += ["day1/recording.json", "songs/a/1.wav", "phy/spike_times.npy"]
    reasons = ("even with --overwrite", "even --overwrite", "would replace the input")
    for number, name in enumerate(precious):
        refused(line, name, *reasons, "end the name in", "must end in")
        os.link(name, link := f"link{number}{suffix}")
        refused(line, link, *reasons)
    refused(line, "B1/records.sqlite-wal", *reasons, "end the name in", "must end in")
    for name in input_of(line):
        Path(f"input{suffix}").symlink_to(name)
        refused(line, f"input{suffix}", "would replace the input")


@pytest.mark.parametrize("line", WRITE_A_FOLDER)
def test_no_folder_of_records_is_written_in_nor_an_input(refused, line):
    for name in ("B2", "hub/birds/B1", "day1"):
        refused(line, name, "even with --overwrite", "never overwritten", "a bird's trials")
    refused(line, "B2.sqlite", "is a file")
    refused(line, "missing/../B2", "not there")
    for name in input_of(line):
        Path("link").symlink_to(name)
        for spelling in ("link", f"B1/../{name}"):
            refused(line, spelling, "would replace the input", "lies inside")


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_a_command_replaces_its_own_files_when_asked(tmp_path, run_oscine, name):
    model, phy = session(tmp_path, [5, 900])
    outputs = ["--out", phy / name, "--frames", phy / "a.npy"]
    command = ["stream", "decode", model, "--spikes", phy, *outputs]
    assert run_oscine(*command).status == 0
    assert "add --overwrite" in run_oscine(*command).err
    assert run_oscine(*command, "--overwrite").status == 0


def test_models_tapes_and_logs_bear_their_marks(tmp_path):
    model, _ = session(tmp_path, [5, 900])
    tag = sound_tag(origin(model, {}, []), "somewhere")
    with closing(Tape(tmp_path / "a.wav", 30_000, tag)) as tape:
        tape.write(np.zeros(9, np.float32), 0, 0)
    with closing(PlaybackLog(tmp_path / "a.csv")) as log:
        log.add("speaker_on", 0, 0, 1, 30_000, 0)
    marks = {model: MODEL_MARK, tmp_path / "a.wav": SOUND_MARK, tmp_path / "a.csv": LOG_MARK}
    for file, mark in product(marks, marks.values()):
        assert has_mark(file, mark) == (mark == marks[file])


def test_a_name_that_is_taken_needs_overwrite(tmp_path):
    (tmp_path / ".DS_Store").touch()
    assert claim_folder(tmp_path, False, []) == tmp_path
    write_text(file := tmp_path / "result", "made by us")
    for claim in (
        lambda overwrite: claim_folder(tmp_path, overwrite, []),
        lambda overwrite: claim_file(file, overwrite, [], b"by us"),
    ):
        with pytest.raises(OscineError, match="add `overwrite=True`"):
            claim(False)
        assert claim(True).exists()
    with pytest.raises(OscineError, match="not a writable folder"):
        claim_file(file / "inside", False, [], None)


def test_a_file_that_people_edit_is_kept_beside_the_new_one(tmp_path):
    for content in (b"first", b"second", b"second", b"third"):
        write_keeping(tmp_path / "a.toml", content)
    texts = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert texts == {"a.toml": "third", "a.toml.kept-1": "first", "a.toml.kept-2": "second"}


def test_of_two_runs_only_one_begins_a_file(tmp_path):
    with open_new(tmp_path / "live.wav"), pytest.raises(OscineError, match="Another run"):
        open_new(tmp_path / "live.wav")


def test_a_second_recording_is_refused_before_the_first_has_any_data(tmp_path, run_oscine):
    out = tmp_path / "day1"
    command = ["stream", "record", "--connect", f"ipc://{tmp_path}/none", "--seconds", 0.1]
    with reserved(out):
        for flags in ([], ["--overwrite"]):
            assert "belongs to a recording" in run_oscine(*command, "--out", out, *flags).err
    assert not out.exists()  # Nothing came, so nothing blocks the next try.
    RecordingWriter(out, 30_000, None, None).close()
    with pytest.raises(OscineError, match="Another run"):
        RecordingWriter(out, 30_000, None, None)


@pytest.mark.parametrize("has_list", [True, False])
def test_the_demo_replaces_its_own_bird_and_keeps_a_users_files(tmp_path, monkeypatch, has_list):
    def section(out):
        store(out / "B1", Batch(events=[event_row(0, "day", "A day.")]))
        return Section("A part", [])

    monkeypatch.setattr(demo, "import_module", lambda name: SimpleNamespace(section=section))
    demo.run_demo(tmp_path)
    first = (tmp_path / "rig/B1/records.sqlite").read_bytes()
    if not has_list:
        (tmp_path / ".written-index.json").unlink()
    write_text(tmp_path / "rig/B1/notes.txt", "mine")
    os.utime(tmp_path / "rig/B1/notes.txt", (1e9, 1e9))
    for _ in range(2):
        demo.run_demo(tmp_path, overwrite=True)
    assert (tmp_path / "rig/B1/records.sqlite").read_bytes() != first
    assert [path.read_text() for path in tmp_path.glob("rig/B1/notes.txt*")] == ["mine"]
    init_bird(tmp_path / "rig/B7")
    send_command(tmp_path / "rig/B7", "weight", amount=80)
    with pytest.raises(OscineError, match="a bird's records"):
        demo.run_demo(tmp_path, overwrite=True)
