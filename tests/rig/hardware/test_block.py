"""The search for the smallest safe block, and a box's use of what it finds."""

import time
from datetime import UTC, datetime

import psutil
import pytest

from oscine.errors import OscineError
from oscine.speaker import SpeakerError, _latency_to_ask
from rig.hardware.clock import VirtualClock
from rig.hardware.selftest import block, guide
from rig.hardware.selftest.block import Block, smallest_safe
from rig.hardware.sound.base import Ended, Failed, Started
from rig.hardware.sound.calibration import Calibration, calibration_path, load_calibration
from rig.hardware.sound.portaudio import PortAudioPlayer
from tests.rig.hardware.benches import panel_text
from tests.rig.hardware.test_card_guard import RELEASED_CALIBRATION
from tests.rig.hardware.test_loopback import Listener
from tests.rig.hardware.test_portaudio_player import crank, kinds, play_a_second  # noqa: F401

MEASURED = Calibration(measured=datetime(2026, 1, 1, tzinfo=UTC), full_scale_db_spl=80)


@pytest.mark.parametrize(
    ("failing", "chosen"),
    [((), 64), ((32,), 128), ((64,), 256), ((32, 128, 256), 1024), ((32, 128, 512, 2048), None)],
)
def test_a_size_is_chosen_only_if_half_of_it_held_too(failing, chosen):
    def attempt(frames):
        if frames in failing:
            raise SpeakerError("The sound dropped out.")
        return frames / 1000

    if chosen:
        assert smallest_safe(attempt, print) == (chosen, chosen / 1000)
    else:
        with pytest.raises(OscineError, match="No block"):
            smallest_safe(attempt, print)


@pytest.mark.parametrize("blocks", [1, 50, 99])
@pytest.mark.parametrize(("stall_s", "outcome"), [(0.019, Ended), (0.021, Failed)])
def test_a_late_block_fails_its_clip_though_nothing_reports_it(crank, blocks, stall_s, outcome):  # noqa: F811
    """The stream has 20 ms in hand, so only a longer stall leaves a gap."""
    player = PortAudioPlayer(calibration=MEASURED.changed(block_frames=480))
    play_a_second(player)
    crank.turn(blocks)
    crank.now_s += stall_s
    crank.turn(110)
    assert kinds(player) == [Started, outcome]
    play_a_second(player)
    crank.turn(110)
    assert kinds(player) == [Started, Ended]


def test_a_block_may_be_asked_for_the_moment_that_the_stream_starts(crank):  # noqa: F811
    crank.start = lambda: crank.turn(1)
    assert PortAudioPlayer(calibration=MEASURED.changed(block_frames=480)).fault is None


def test_small_blocks_are_passed_over_behind_a_long_buffer(crank, monkeypatch):  # noqa: F811
    clock = VirtualClock(0)
    monkeypatch.setattr(
        block, "play_through", lambda _, __, clip, **___: Ended(clip, clock.now() + 0.04, 0)
    )
    with pytest.raises(SpeakerError, match="take 40 ms"):
        block.try_block(MEASURED, 64, clock)
    assert block.try_block(MEASURED, 512, clock) == pytest.approx(0.04)


@pytest.mark.parametrize(("high_s", "asked_s"), [(0.032, 0.002), (0.008, 0.016)])
def test_one_block_is_kept_in_hand_except_on_alsas_shared_device(monkeypatch, high_s, asked_s):
    monkeypatch.setattr("sounddevice.query_hostapis", lambda _: {"name": "ALSA"})
    card = {"hostapi": 0, "default_low_output_latency": 0.008}
    card |= {"default_high_output_latency": high_s, "default_samplerate": 32_000}
    assert _latency_to_ask(card, "block", 64, None) == asked_s


@pytest.fixture
def panel(jack, tmp_path, monkeypatch):
    monkeypatch.setattr("rig.hardware.selftest.speaker.NOISE_S", 0.1)
    monkeypatch.setattr(Listener, "number", lambda *_: 60.0)
    text = panel_text("gpio").replace("rate =", f'device = "{jack.device}"\nrate =')
    (path := tmp_path / "panel.toml").write_text(text)
    return path


def selftest(panel, loopback=None):
    findings = guide.run_selftest(panel, Listener(None), ["speaker"], loopback)
    return [(each.part, each.ok) for each in findings]


def block_of_a_box(panel, monkeypatch):
    """The size of the blocks that the sound system really asks a box for."""
    sizes, calibration = [], load_calibration(panel)
    with monkeypatch.context() as patch:
        patch.setattr(PortAudioPlayer, "_fill", lambda _, sound, __: sizes.append(len(sound)))
        with PortAudioPlayer(calibration.speaker, calibration) as player:
            while not sizes:
                assert player.read() == [] and player.fault is None
                time.sleep(0.01)
    return sizes[0]


def test_the_self_test_passes_over_a_size_that_stalls_and_the_box_uses_its_choice(
    panel, monkeypatch
):
    """Only the planted stall counts, since a busy machine adds drop-outs of its own."""
    route, try_block, held = PortAudioPlayer._route, block.try_block, []

    def stalling(player, piece, sound, first_frame):
        time.sleep(0.2 * (player._tested_frames == 1024))
        route(player, piece, sound, first_frame)

    def patiently(calibration, frames, clock, attempts=30):
        try:
            delay_s = try_block(calibration, frames, clock)
        except SpeakerError:
            if frames == 1024 or not attempts:
                raise
            return patiently(calibration, frames, clock, attempts - 1)
        held.append(frames)
        return delay_s

    def find_block(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(PortAudioPlayer, "_route", stalling)
            return block.find_block(*arguments)

    monkeypatch.setattr(guide, "find_block", find_block)
    changes = {"SIZES": (1024, 2048, 4096), "SOUNDS": 1, "SOUND_S": 0.05, "try_block": patiently}
    for name, value in changes.items():
        monkeypatch.setattr(block, name, value)
    children = psutil.Process().children()
    assert selftest(panel) == [("block", True), ("speaker", True)]
    assert held == [2048, 4096] and psutil.Process().children() == children
    assert block_of_a_box(panel, monkeypatch) == 4096

    panel.write_text(panel.read_text().replace("rate =", "block_frames = 512\nrate ="))
    with pytest.raises(OscineError, match="has changed since it was calibrated"):
        load_calibration(panel)


def test_a_failed_search_keeps_the_meters_reading_and_the_usual_block(panel, monkeypatch):
    monkeypatch.setattr(block, "SIZES", (1024,))
    monkeypatch.setattr(block, "SOUNDS", 1)
    assert selftest(panel) == [("block", False), ("speaker", True)]
    assert load_calibration(panel).full_scale_db_spl == 90
    assert block_of_a_box(panel, monkeypatch) == 512


def test_a_measured_latency_keeps_its_block_until_it_is_measured_again(jack, panel, monkeypatch):
    released = RELEASED_CALIBRATION.replace("\n[speaker]", "latency_s = 0.012\n[speaker]")
    calibration_path(panel).write_text(f'{released}device = "{jack.device}"\n')
    assert block_of_a_box(panel, monkeypatch) == 512
    monkeypatch.setattr(guide, "find_block", lambda *_: Block(2048, 0.05))
    for loopback in (None, "no such input"):
        selftest(panel, loopback)
        kept = load_calibration(panel)
        assert (kept.block_frames, kept.latency_s) == (None, 0.012)
    monkeypatch.setattr(guide, "measure_latency_s", lambda new, *_: new.block_frames / 1e6)
    selftest(panel, jack.device)
    new = load_calibration(panel)
    assert (new.block_frames, new.latency_s) == (2048, 0.002048)
