"""From a peck's edge to its sound, and what an idle box costs. Needs jackd2 and libportaudio2.

The shipped panel and speaker are used. Another process stands in for the kernel: it stamps each
edge and writes it to the panel's descriptor. The sound card is JACK's dummy, with its loopback.
Its period is --block-frames, and the box plays as if its self-test had found that block. Sounds
that drop out are counted, and left out of the time to captured sound.
"""

import argparse
import os
import pty
import random
import select
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

from benchmarks.box_setup import write_folder
from benchmarks.timing import duration_text
from oscine.errors import OscineError
from protocols.actions import Await
from protocols.trial import Trial
from rig.box.box import operate
from rig.box.host import Running
from rig.box.live import Live, ShiftedClock
from rig.experiment.setup import load_setup
from rig.hardware.clock import RealClock
from rig.hardware.panel.pins import EVENT, FALLING, RISING
from rig.hardware.panel.wired import WiredPanel
from rig.hardware.panel.wiring import SpeakerWiring, Wiring, preset_text
from rig.hardware.selftest.block import find_block
from rig.hardware.selftest.loopback import Recorder
from rig.hardware.selftest.terminal import Terminal
from rig.hardware.sound.base import Clip
from rig.hardware.sound.calibration import Calibration
from rig.hardware.sound.portaudio import PortAudioPlayer, tuned_for_latency
from rig.records.store import Batch, Records

NOON_S = 1_750_507_200.0
POLL_S, SLOW_COMMIT_S = 0.05, 0.05
RATE = 48_000
WIRING = Wiring.model_validate(tomllib.loads(preset_text("gpio")))
SPEAKER = SpeakerWiring(device="system", rate=RATE)
CALIBRATION = Calibration(measured=datetime.now(UTC), full_scale_db_spl=80, speaker=SPEAKER)


class PeckingProcess:
    """Pins that are all clear, until `peck_soon` has the other process break the centre beam."""

    def __init__(self) -> None:
        self._edges, edges_in = os.pipe2(os.O_NONBLOCK)
        orders, self._orders = os.pipe()
        if os.fork() == 0:
            os.close(self._orders)
            pin, rng = WIRING.beams.centre.pin, random.Random(0)
            while os.read(orders, 1):
                time.sleep(rng.uniform(0.025, 0.025 + POLL_S))
                now_ns = time.monotonic_ns()
                os.write(edges_in, EVENT.pack(now_ns, FALLING, pin))
                time.sleep(0.005)
                os.write(edges_in, EVENT.pack(time.monotonic_ns(), RISING, pin))
            os._exit(0)

    def peck_soon(self) -> None:
        os.write(self._orders, b"!")

    def take_edge_s(self) -> float | None:
        with suppress(BlockingIOError):
            for time_ns, kind, _ in EVENT.iter_unpack(os.read(self._edges, 4096)):
                if kind == FALLING:
                    return time_ns / 1e9
        return None

    def fileno(self) -> int:
        return self._edges

    def read(self, pin: int) -> bool:
        return True

    def write(self, pin: int, high: bool) -> None:
        pass

    def close(self) -> None:
        pass


class TimedPlayer(PortAudioPlayer):
    def __init__(self, block_frames: int) -> None:
        super().__init__(SPEAKER, CALIBRATION.changed(block_frames=block_frames))
        self.handed_s: list[float] = []

    def play(self, clip: Clip) -> None:
        super().play(clip)
        self.handed_s.append(time.monotonic())


class TimedBox(Live):
    def started(self, box: Running) -> None:
        super().started(box)
        self.box = box

    def told(self, line: str) -> None:
        pass


def baseline_s(pins: PeckingProcess, pecks: int, polling: bool) -> list[float]:
    delays_s = []
    for _ in range(pecks):
        pins.peck_soon()
        while (edge_s := pins.take_edge_s()) is None:
            time.sleep(POLL_S) if polling else select.select([pins], [], [])
        delays_s.append(time.monotonic() - edge_s)
    return delays_s


def box_s(
    folder: Path, pins: PeckingProcess, pecks: int, block_frames: int, slow_disk: bool = False
) -> tuple[list[Trial], np.ndarray]:
    """The trials, and the time from each peck's edge to its stimulus being handed over."""
    clock, trials, write = ShiftedClock(NOON_S), [], Records.write
    clock.synchronised = lambda: True  # type: ignore[method-assign]
    setup = load_setup(folder, simulated=True)

    def awaited(turn: Await | None) -> None:
        if turn and turn.purpose == "start":
            pins.peck_soon() if len(trials) < pecks else host.stop()

    def write_slowly(records: Records, batch: Batch) -> None:
        time.sleep(SLOW_COMMIT_S)
        write(records, batch)
        if host.until_s > 0:  # So that every peck meets a commit under way.
            host.box.loop.post(lambda: host.box.log("note", "One more to store."))

    with ExitStack() as held:
        panel = held.enter_context(WiredPanel(WIRING, clock, lambda *_: pins))
        player = held.enter_context(TimedPlayer(block_frames))
        host = TimedBox(setup, clock, panel, player)
        host.awaited = awaited  # type: ignore[method-assign]
        host.recorded = trials.append  # type: ignore[method-assign]
        # A box would wait for seconds after a drop-out, and for minutes after three.
        held.enter_context(mock.patch("protocols.machine.SOUND_RETRY_S", 0.01))
        held.enter_context(mock.patch("rig.box.sounds.MAX_DROP_OUTS", pecks + 1))
        if slow_disk:
            held.enter_context(mock.patch.object(Records, "write", write_slowly))
        with tuned_for_latency():
            operate(host, setup)
    return trials, np.subtract(player.handed_s, [trial.started_s for trial in trials])


def captured_s(folder: Path, pins: PeckingProcess, pecks: int, block_frames: int) -> np.ndarray:
    with Recorder("system", RATE, block_frames) as recorder:
        trials, _ = box_s(folder, pins, pecks, block_frames)
        samples, times_s = recorder.take()
    edges_s = [trial.started_s for trial in trials if trial.outcome != "sound_failed"]
    loud_s = times_s[np.abs(samples) > 0.01]
    return np.array([loud_s[loud_s > edge_s].min() - edge_s for edge_s in edges_s])


def searched(folder: Path) -> str:
    try:
        found = find_block(CALIBRATION, RealClock(), Terminal(), folder)
    except OscineError as refusal:
        return str(refusal)
    return f"{found.frames} frames, and sounds start after {duration_text(found.delay_s)}"


def idle_cost(folder: Path, seconds: float) -> str:
    """The command itself, with its live view on a terminal and its speaker open."""
    (folder / "pecks.csv").write_text("time_s,port\n1,centre\n2,left\n1000,centre\n")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "oscine", "rig", "run", folder, "--pecks", "pecks.csv"]
    box = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=terminal)
    os.close(terminal)
    try:
        shown = b""
        while b"Trial 1 " not in shown:
            shown += os.read(screen, 4096)
        threading.Thread(target=_drain, args=(screen,), daemon=True).start()
        percent = box.cpu_percent(seconds)
        jack_mb = sum(part.rss for part in box.memory_maps() if "/shm/jack" in part.path) / 1e6
        own_mb = box.memory_info().rss / 1e6 - jack_mb
        return (
            f"{percent:.1f}% of a core and {own_mb:.0f} MB resident, "
            f"beside {jack_mb:.0f} MB of the JACK server's shared memory"
        )
    finally:
        box.terminate()
        box.wait()


def _drain(screen: int) -> None:
    with suppress(OSError):  # The terminal closes when the box ends.
        while os.read(screen, 4096):
            pass


@contextmanager
def dummy_sound_card(block_frames: int) -> Iterator[None]:
    name = f"oscine-benchmark-{os.getpid()}"
    os.environ.update(
        JACK_DEFAULT_SERVER=name, JACK_NO_START_SERVER="1", JACK_NO_AUDIO_RESERVATION="1"
    )
    # Every client maps the buffers of all JACK's ports, which by default are 107 MB.
    command = (
        f"jackd -n {name} --port-max 32 --no-realtime --sync "
        f"-d dummy -r {RATE} -p {block_frames} -C 0 -m"
    )
    server = subprocess.Popen(command.split(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        subprocess.run(["jack_wait", "-w", "-t", "30"], check=True, capture_output=True)
        yield
    finally:
        if sounddevice := sys.modules.get("sounddevice"):
            sounddevice._terminate()  # PortAudio can hang at exit if its server went first.
        server.terminate()
        server.wait()


def spread(delays_s: np.ndarray) -> str:
    median, p99 = map(duration_text, np.percentile(delays_s, [50, 99]))
    return f"median {median}, p99 {p99} (n = {len(delays_s)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pecks", type=int, default=100)
    parser.add_argument("--idle-s", type=float, default=10)
    parser.add_argument("--block-frames", type=int, default=64)
    parser.add_argument("--find-block", action="store_true", help="run the self-test's search too")
    options, pins = parser.parse_args(), PeckingProcess()
    pecks, frames = options.pecks, options.block_frames
    trial = {"response_window_s": 0.001, "intertrial_s": 0}
    with tempfile.TemporaryDirectory() as scratch, dummy_sound_card(frames):
        folder = write_folder(Path(scratch, "bird"), tone_s=0.005, trial=trial)
        polling = np.array(baseline_s(pins, options.pecks // 3, polling=True))
        with TimedPlayer(frames):  # The bare wait shares the machine with a speaker, too.
            bare = np.array(baseline_s(pins, options.pecks, polling=False))
        _, ours = box_s(folder, pins, pecks, frames)
        print(f"50 ms polling loop: {spread(polling)}")
        print(f"Bare wait on the descriptor: {spread(bare)}")
        print(f"Box, edge to stimulus handed over: {spread(ours)}")
        print(f"  1/{np.median(polling) / np.median(ours):.0f} of the polling loop's median")
        print(f"  {np.median(ours) / np.median(bare):.1f} times the bare wait's")
        _, slow = box_s(folder, pins, pecks // 2, frames, slow_disk=True)
        print(f"Box, while every commit takes {duration_text(SLOW_COMMIT_S)} more: {spread(slow)}")
        heard = captured_s(folder, pins, pecks, frames)
        print(f"Edge to captured sound, in blocks of {frames} frames: {spread(heard)}")
        print(f"  {pecks - len(heard)} of {pecks} sounds dropped out, and were recorded as failed")
        if options.find_block:
            print(f"The self-test's search: {searched(Path(scratch))}")
        if options.idle_s:
            print(f"Idle: {idle_cost(write_folder(Path(scratch, 'idle')), options.idle_s)}")


if __name__ == "__main__":
    main()
