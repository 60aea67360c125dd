"""The player keeps to one card and its levels. These cards are staged, not ALSA's."""

import os
import re
import select
import shutil
import socket
import time
import tomllib
from pathlib import Path

import pytest

from oscine.files import plain
from rig.hardware.clock import RealClock
from rig.hardware.panel.wiring import load_wiring
from rig.hardware.selftest.block import Block
from rig.hardware.selftest.guide import run_selftest
from rig.hardware.sound import card_guard, cards
from rig.hardware.sound.base import Ended, Failed, Started
from rig.hardware.sound.calibration import calibration_path, load_calibration
from rig.hardware.sound.portaudio import PortAudioPlayer
from tests.rig.hardware.benches import panel_text
from tests.rig.hardware.test_portaudio_player import crank, kinds, play_a_second  # noqa: F401

VOLUME, SWITCH = "name='PCM Playback Volume'", "name='PCM Playback Switch'"
RELEASED_CALIBRATION = """\
version = 1
oscine_version = "0.1.0"
measured = "2026-01-01T00:00:00Z"
full_scale_db_spl = 95.0

[speaker]
rate = 48000
block_frames = 512
"""


class StagedMixer:
    def __init__(self, controls):
        self.controls, self.events = controls, []
        self.ends = socket.socketpair()
        self.fileno = self.ends[0].fileno

    def levels(self):
        return dict(self.controls)

    def changed(self):
        self.ends[0].recv(99)
        if None in self.events:
            raise OSError("No such device")
        events, self.events = self.events, []
        return events

    def close(self):
        self.events = None
        for end in self.ends:
            end.close()


class Machine:
    """Identical USB cards, laid out as Linux shows them, and a PortAudio that opens them."""

    def __init__(self, root, stream, monkeypatch):
        self.root, self.stream, self.controls, self.mixers = root, stream, {}, []
        self.fixed_default, self.has_server = None, False
        for name in ("DEVICES", "DESCRIPTIONS", "OPEN_FILES"):
            (root / name).mkdir()
            monkeypatch.setattr(cards, name, root / name)
        monkeypatch.setattr(card_guard, "Mixer", self.open_mixer)
        monkeypatch.setattr("rig.hardware.sound.portaudio.Speaker", self.open_stream)
        self.panel = root / "panel.toml"
        self.panel.write_text(panel_text("gpio"))
        self.plug(0, port=1)
        self.plug(1, port=2)

    def plug(self, number, port, bus=1):
        usb = self.root / f"xhci-hcd.0/usb{bus}/{bus}-{port}"
        (usb / "interface").mkdir(parents=True, exist_ok=True)
        facts = {"idVendor": "0d8c", "idProduct": "0014", "product": "USB Audio", "devpath": port}
        for name, value in facts.items():
            (usb / name).write_text(f"{value}\n")
        (cards.DESCRIPTIONS / f"card{number}").mkdir()
        (cards.DESCRIPTIONS / f"card{number}/device").symlink_to(usb / "interface")
        (cards.DEVICES / f"controlC{number}").touch()
        self.controls[number] = {VOLUME: [30, 30], SWITCH: [1]}

    def unplug(self, number):
        self.set(number, None, [])
        shutil.rmtree(cards.DESCRIPTIONS / f"card{number}")
        (cards.DEVICES / f"controlC{number}").unlink()
        del self.controls[number]

    def set(self, number, control, values):
        self.controls[number][control] = values
        for mixer in self.mixers:
            if mixer.controls is self.controls[number] and mixer.events is not None:
                mixer.events.append(control)
                mixer.ends[1].send(b"!")

    def open_mixer(self, number):
        self.mixers.append(StagedMixer(self.controls[number]))
        return self.mixers[-1]

    def open_stream(self, fill, device, **options):
        named = re.search(r"hw:(\d+)", device or "")
        default = self.fixed_default or os.environ.get("ALSA_PCM_CARD", min(self.controls))
        self.playing = int(named[1] if named else default)
        self.stream.name = f"USB Audio: - (hw:{self.playing},0)" if named else "default"
        (cards.OPEN_FILES / "7").unlink(missing_ok=True)
        if not self.has_server:
            (cards.OPEN_FILES / "7").symlink_to(f"/dev/snd/pcmC{self.playing}D0p")
        return self.stream(fill, **options)

    def start(self, **options):
        speaker = load_wiring(self.panel).speaker
        return PortAudioPlayer(speaker, load_calibration(self.panel), **options)


@pytest.fixture
def uncalibrated(tmp_path, crank, monkeypatch):  # noqa: F811
    return Machine(tmp_path, crank, monkeypatch)


@pytest.fixture
def machine(uncalibrated):
    calibration_path(uncalibrated.panel).write_text(RELEASED_CALIBRATION)
    return uncalibrated


def reopened(player):
    """Gives the fault that is left."""
    player.read()
    assert player.fault
    player.reopen()
    RealClock().wait([player], time.monotonic() + 20)
    player._opener.join()
    return player.fault


def test_a_released_calibration_binds_once_with_a_notice_and_stays_as_it_was(machine):
    before = plain(load_calibration(machine.panel))
    with machine.start() as player:
        assert player.fault is None and "USB port 1 of xhci-hcd.0" in player.notice
    with machine.start() as player:
        assert player.fault is player.notice is None
    assert calibration_path(machine.panel).read_text() == RELEASED_CALIBRATION
    assert plain(load_calibration(machine.panel)) == before
    given = {name for name, value in before.items() if value is not None}
    assert given == set(tomllib.loads(RELEASED_CALIBRATION))


def test_a_muted_card_is_not_bound(machine):
    machine.set(0, SWITCH, [0])
    with machine.start() as player:
        assert "muted" in player.fault
        machine.set(0, SWITCH, [1])
        assert reopened(player) is None and player.notice


@pytest.mark.parametrize("kind", ["machine", "uncalibrated"])
def test_an_unplugged_card_is_not_replaced_by_its_twin(request, kind):
    machine = request.getfixturevalue(kind)
    with machine.start() as player:
        play_a_second(player)
        machine.stream.turn(110)
        machine.unplug(0)
        assert kinds(player) == [Started, Failed]
        assert select.select([player], [], [], 0)[0] == [], "the loop would spin"
        assert re.search("USB port 1 .* is missing.*USB port 2", reopened(player))
        machine.plug(2, port=1)
        assert reopened(player) is None and machine.playing == 2
        play_a_second(player)
        machine.stream.turn(110)
        assert kinds(player) == [Started, Ended]
    assert "ALSA_PCM_CARD" not in os.environ


@pytest.mark.parametrize("device", ["# device", 'device = "hw:0" #'])
def test_a_card_is_followed_when_a_boot_changes_the_numbers(uncalibrated, device):
    machine = uncalibrated
    machine.panel.write_text(machine.panel.read_text().replace("# device", device))
    machine.start(panel_file=machine.panel).close()
    for number in (0, 1):
        machine.unplug(number)
        machine.plug(number, port=2 - number, bus=3)
    with machine.start(panel_file=machine.panel) as player:
        assert player.fault is None and machine.playing == 1


def test_a_default_that_leads_to_another_card_is_refused(machine):
    machine.start().close()
    machine.fixed_default = 1
    with machine.start() as player:
        assert re.search("would go to .* port 2 .* bound to .* port 1", player.fault)


@pytest.mark.parametrize(
    ("control", "wrong", "right"), [(VOLUME, [30, 29], "30,30"), (SWITCH, [0], "1")]
)
def test_another_level_is_a_fault_that_gives_its_remedy(machine, control, wrong, right):
    machine.start().close()
    before = machine.controls[0][control]
    machine.set(0, control, wrong)
    with machine.start() as player:
        assert f'amixer -c 0 cset "{control}" {right})' in reopened(player)
        machine.set(0, control, before)
        assert reopened(player) is None


def test_a_level_that_was_wrong_for_a_moment_wakes_the_loop_and_fails_the_clip(machine):
    with machine.start() as player:
        play_a_second(player)
        machine.stream.turn(110)
        machine.set(0, VOLUME, [5, 5])
        machine.set(0, VOLUME, [30, 30])
        player._bell.clear()
        assert select.select([player], [], [], 0)[0] == [player]
        assert kinds(player) == [Started, Failed] and "Volume' was changed" in player.fault
        assert reopened(player) is None


def test_other_cards_and_controls_stop_nothing(machine):
    with machine.start() as player:
        play_a_second(player)
        machine.set(0, "name='Mic Capture Volume'", [1])
        machine.set(1, VOLUME, [0, 0])
        machine.unplug(1)
        machine.stream.turn(110)
        assert kinds(player) == [Started, Ended] and player.fault is None


def test_behind_a_sound_server_every_card_counts(machine):
    machine.has_server = True
    with machine.start() as player:
        assert "cannot be watched" in player.notice
        machine.unplug(1)
        assert "port 2" in reopened(player)


def test_an_uncalibrated_box_takes_a_new_level_only_when_told(uncalibrated):
    uncalibrated.start(panel_file=uncalibrated.panel).close()
    uncalibrated.set(0, VOLUME, [5, 5])
    with uncalibrated.start(panel_file=uncalibrated.panel) as player:
        Path(reopened(player).partition("meant, delete ")[2]).unlink()
        assert reopened(player) is None and player.notice


def test_a_damaged_binding_is_a_fault_and_is_kept(machine):
    machine.start().close()
    [file] = machine.root.glob("*.card.toml")
    file.write_text("")
    with machine.start() as player:
        assert file.name in player.fault and "selftest" in player.fault and not file.read_text()


class Tuner:
    """A person who turns the volume down at one of the self-test's questions."""

    def __init__(self, machine, question):
        self.machine, self.question, self.repeats = machine, question, [False, True]

    def tell(self, message):
        if self.question in message:
            self.machine.set(0, VOLUME, [12, 12])

    ready = tell

    def agrees(self, question):
        self.tell(question)
        return self.repeats.pop() if "again" in question else True

    def number(self, question, low, high):
        self.tell(question)
        return 60.0


@pytest.mark.parametrize(("question", "ok"), [("hiss", True), ("meter read", False)])
def test_the_self_test_binds_the_levels_that_the_meter_heard(machine, monkeypatch, question, ok):
    monkeypatch.setattr(
        "rig.hardware.selftest.speaker.play_through", lambda player, *_: player.read()
    )
    monkeypatch.setattr("rig.hardware.selftest.guide.find_block", lambda *_: Block(64, 0.002))
    machine.start().close()
    *_, finding = run_selftest(machine.panel, Tuner(machine, question), ["speaker"])
    with machine.start() as player:
        assert finding.ok == (player.fault is None) == ok and player.notice is None
