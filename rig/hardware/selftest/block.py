"""The self-test finds the smallest block of sound that the card and the computer keep up with.

A smaller block starts a sound sooner after a peck, and leaves less time to supply the next one.
Each size from 32 frames up plays silence for 20 s through the box's own player, while every core
is kept busy and another thread resamples, computes and writes to the disk. A size holds if no sound
drops out and no block is late. As a margin, a size is chosen only if half of it held as well.

The size is stored in the calibration. `block_frames` under `[speaker]` fixes it and skips the
search. A calibration with a measured latency keeps its size, unless `--loopback` is given again.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from oscine.audio import resample
from oscine.errors import OscineError
from oscine.speaker import SpeakerError
from rig.hardware.clock import Clock
from rig.hardware.selftest.loopback import play_through
from rig.hardware.selftest.panel import Person
from rig.hardware.sound.calibration import Calibration
from rig.hardware.sound.portaudio import PortAudioPlayer, tuned_for_latency

SIZES = (32, 64, 128, 256, 512, 1024, 2048)
SOUNDS, SOUND_S = 80, 0.25
# Where sounds take longer than this to start, as on a shared output, small blocks only cost CPU.
LONGEST_DELAY_BLOCKS = 6
# Its service puts a box this far ahead of other programs. It ends with its parent, come what may.
BUSY_PROGRAM = "import os, sys\nos.nice(10)\nwhile os.getppid() == int(sys.argv[1]): pass"


class Block(NamedTuple):
    frames: int
    delay_s: float
    """From asking for a sound to its onset, by the card's own word."""


def find_block(calibration: Calibration, clock: Clock, person: Person, folder: Path) -> Block:
    """The disk that is kept busy is that of `folder`."""
    person.tell("Finding the smallest safe block of sound. This is silent, and takes a minute.")
    with _under_load(folder), tuned_for_latency():
        return smallest_safe(lambda frames: try_block(calibration, frames, clock), person.tell)


def smallest_safe(attempt: Callable[[int], float], tell: Callable[[str], object]) -> Block:
    """`attempt` gives a size's delay, or raises `SpeakerError` if it does not hold."""
    half_held = False
    for frames in SIZES:
        try:
            delay_s = attempt(frames)
        except SpeakerError as problem:
            cause = str(problem).partition(". ")[0].removesuffix(".")  # The remedy is at hand.
            tell(f"Blocks of {frames} frames will not do. {cause}.")
            half_held = False
            continue
        tell(f"Blocks of {frames} frames held.")
        if half_held:
            return Block(frames, delay_s)
        half_held = True
    raise OscineError(
        f"No block of up to {SIZES[-1]} frames is safe under load. Stop other programs, name the "
        "card itself under [speaker] device, and test the speaker again."
    )


def try_block(calibration: Calibration, frames: int, clock: Clock) -> float:
    """The median delay of sounds at this size. The first that fails raises `SpeakerError`."""
    delays_s, rng = [], random.Random(0)
    with player_for(calibration.changed(block_frames=frames)) as player:
        clock.wait([], clock.now() + SOUND_S)  # A stream may stumble as it starts.
        for _ in range(SOUNDS):
            # Of uneven lengths, so that they are asked for at any point of a block, as by pecks.
            silence = np.zeros(round(rng.uniform(0.9, 1.1) * SOUND_S * player.rate), np.float32)
            clip, asked_s = player.prepare(silence, player.rate), clock.now()
            delays_s.append(play_through(player, clock, clip, attempts=1).onset_s - asked_s)
            if min(delays_s) * player.rate > LONGEST_DELAY_BLOCKS * frames and len(delays_s) > 2:
                raise SpeakerError(f"Sounds take {1000 * min(delays_s):.0f} ms all the same.")
    return median(delays_s)


@contextmanager
def player_for(calibration: Calibration) -> Iterator[PortAudioPlayer]:
    """Plays as a box with this calibration would, but is bound to no card and has no ceiling."""
    with PortAudioPlayer(calibration.speaker, calibration, np.inf, watch_mixer=False) as player:
        if player.fault:
            raise SpeakerError(player.fault)
        yield player


@contextmanager
def _under_load(folder: Path) -> Iterator[None]:
    over = threading.Event()
    with ExitStack() as held:
        for _ in range(os.cpu_count() or 1):
            busy = subprocess.Popen([sys.executable, "-c", BUSY_PROGRAM, str(os.getpid())])
            held.enter_context(busy)
            held.callback(busy.kill)
        work = held.enter_context(ThreadPoolExecutor(1)).submit(_work_as_a_box, folder, over)
        held.callback(over.set)
        yield
    work.result()


def _work_as_a_box(folder: Path, over: threading.Event) -> None:
    """What a box does once a trial, fifty times a second."""
    song = np.random.default_rng(0).uniform(-1, 1, 44_100).astype(np.float32)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        while not over.wait(0.02):
            resample(song, 44_100, 48_000)
            rows = [json.dumps({"trial": number, "rt_s": number / 7}) for number in range(200)]
            file.seek(0)
            file.write("\n".join(rows).encode())
            os.fsync(file.fileno())
