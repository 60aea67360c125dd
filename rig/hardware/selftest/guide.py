"""Runs the parts of the self-test in turn, and stores what they find."""

from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

from oscine.errors import OscineError
from rig.hardware.clock import Clock, RealClock
from rig.hardware.panel.base import Panel
from rig.hardware.panel.wired import hold_panel, open_panel
from rig.hardware.panel.wiring import Wiring, load_wiring, reverse_beams
from rig.hardware.selftest.block import find_block
from rig.hardware.selftest.panel import (
    Finding,
    Person,
    check_hopper,
    check_lights,
    check_ports,
    check_ttl,
)
from rig.hardware.selftest.speaker import check_sync, measure_latency_s, measure_level
from rig.hardware.sound.binding import Binding, binding_path, save_binding
from rig.hardware.sound.calibration import (
    Calibration,
    calibration_path,
    load_calibration,
    save_calibration,
)
from rig.hardware.sound.portaudio import PortAudioPlayer

PARTS = ("ports", "lights", "hopper", "ttl", "speaker")


def run_selftest(
    panel_path: Path,
    person: Person,
    parts: Collection[str] = PARTS,
    loopback: str | None = None,
    clock: Clock | None = None,
    opener: Callable[[Wiring, Clock], Panel] = open_panel,
) -> list[Finding]:
    """A part that fails does not stop the rest. Files change only if the person agrees."""
    wiring, clock = load_wiring(panel_path), clock or RealClock()
    if wiring.ttl is None and set(parts) == {"ttl"}:
        raise OscineError(f"{panel_path} has no [ttl] section, so there is no line to test.")
    findings = []
    with ExitStack() as held:
        steps = {"speaker": _check_speaker(panel_path, wiring, clock, person, loopback)}
        if set(parts) == {"speaker"}:
            held.enter_context(hold_panel(wiring))
        else:
            panel = held.enter_context(opener(wiring, clock))
            steps["ports"] = check_ports(panel, clock, person)
            steps["lights"] = check_lights(panel, person)
            steps["hopper"] = check_hopper(panel, clock, person)
            steps["ttl"] = check_ttl(panel, clock, person) if wiring.ttl else iter(())
        for part in (part for part in PARTS if part in parts):
            for finding in _catching(part, steps[part]):
                person.tell(f"{'ok' if finding.ok else 'FAILED'}: {finding.part}. {finding.detail}")
                findings.append(finding)
    beams = [finding.reversed_beam for finding in findings if finding.reversed_beam]
    if beams and person.agrees(f"Reverse the polarity of {', '.join(beams)} in {panel_path}?"):
        reverse_beams(panel_path, beams)
        person.tell("Done. Run the self-test again to confirm.")
    return findings


def _catching(part: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except OscineError as fault:
        yield Finding(part, False, str(fault))


def _stored_timing(panel_path: Path) -> Calibration | None:
    """The calibration so far, if it has a measured latency."""
    try:
        stored = load_calibration(panel_path)
    except OscineError:
        return None  # It is damaged or for another speaker, and is about to be replaced.
    return stored if stored and stored.latency_s is not None else None


def _check_timing(
    panel_path: Path, calibration: Calibration, clock: Clock, person: Person, loopback: str | None
) -> Generator[Finding, None, Calibration]:
    """Adds the block and the latency. Whatever fails here, the meter's reading is still good.

    Setting the volume anew must not shift the onsets of a study that is under way. So a measured
    latency, and the block that it was measured with, give way only to a new measurement.
    """
    stored, block = _stored_timing(panel_path), None
    if not calibration.speaker.fixes_block and (loopback or not stored):
        try:
            block = find_block(calibration, clock, person, panel_path.parent)
            calibration = calibration.changed(block_frames=block.frames)
        except OscineError as fault:
            yield Finding("block", False, str(fault))
    if loopback:
        try:
            latency_s = measure_latency_s(calibration, clock, person, loopback)
            calibration, stored = calibration.changed(latency_s=latency_s), None
        except OscineError as fault:
            yield Finding("loopback", False, str(fault))
    if stored:
        return calibration.changed(latency_s=stored.latency_s, block_frames=stored.block_frames)
    if block:
        delay_ms = 1000 * (block.delay_s + (calibration.latency_s or 0.0))
        yield Finding("block", True, f"Sounds start {delay_ms:.1f} ms after they are asked for.")
    return calibration


def _check_speaker(
    panel_path: Path, wiring: Wiring, clock: Clock, person: Person, loopback: str | None
) -> Iterator[Finding]:
    with PortAudioPlayer(wiring.speaker, watch_mixer=False) as player:
        if player.fault:
            raise OscineError(player.fault)
        measured = measure_level(player, clock, person, wiring.speaker)
        if measured and wiring.speaker.sync_channel:
            check_sync(player, clock, person)
    if measured is None:
        yield Finding("speaker", False, "It is silent. Check the amplifier and [speaker] device.")
        return
    calibration, output = measured
    calibration = yield from _check_timing(panel_path, calibration, clock, person, loopback)
    detail = f"Full scale is {calibration.full_scale_db_spl:.1f} dB SPL, on {output}. "
    detail += f"A block is {calibration.block_frames or wiring.speaker.block_frames} frames. "
    if calibration.latency_s is None:
        detail += "Its latency is not measured: that needs --loopback DEVICE. "
    else:
        detail += f"Onsets are corrected by {1000 * calibration.latency_s:+.1f} ms. "
    if calibration_path(panel_path).exists() and not person.agrees("Replace the old calibration?"):
        yield Finding("speaker", True, detail + "The old calibration is kept.")
        return
    binding = Binding(calibrated=calibration.measured, speaker=wiring.speaker, output=output)
    path = save_calibration(panel_path, calibration)
    save_binding(binding_path(path), binding)
    yield Finding("speaker", True, detail + f"See {path}.")
