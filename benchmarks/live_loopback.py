"""For the playback benchmarks: `oscine stream live` on a JACK server that loops its output back."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from oscine.speaker import portaudio
from stream.live.network.link import free_address
from stream.live.replay import Outgoing, replay

CARD_RATE = 48_000


class Heard(NamedTuple):
    samples: np.ndarray
    block_starts: np.ndarray  # Where each of the card's blocks starts in `samples`...
    block_times_s: np.ndarray  # ...and when it came, on the acquisition clock.
    report: dict[str, Any]
    memory_mb: list[float]

    def piece(self, start_s: float, duration_s: float) -> np.ndarray:
        start = int(np.interp(start_s, self.block_times_s, self.block_starts))
        return self.samples[start : start + round(duration_s * CARD_RATE)]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--margin-ms", type=float, help="by default the node chooses")
    # PortAudio splits a longer block into callbacks that cannot be timed apart.
    periods = (64, 128, 256, 512, 1024)
    parser.add_argument("--period", type=int, default=256, choices=periods, help="the card's block")


def margin_option(margin_ms: float | None) -> list[str]:
    return [] if margin_ms is None else ["--margin-ms", str(margin_ms)]


@contextmanager
def jack_server(period: int) -> Iterator[None]:
    name = f"oscine-benchmark-{os.getpid()}"
    os.environ.update(JACK_DEFAULT_SERVER=name, JACK_NO_START_SERVER="1")
    card = f"dummy -r {CARD_RATE} -p {period} -C 0 -P 2 -m"
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        f"jackd -n {name} --no-realtime --sync -d {card}".split(), **quietly
    ) as jack:
        try:
            subprocess.run(["jack_wait", "--wait", "--timeout", "20"], check=True, **quietly)
            yield
        finally:
            portaudio()._terminate()  # PortAudio can hang at exit if its server went first.
            jack.terminate()


def listen(model: Path, blocks: Iterable[Outgoing], options: list[str], speed: float = 1) -> Heard:
    """Send the blocks to a node in another process, and capture what it plays."""
    address, captured, started_s, memory_mb = free_address(), [], [], []
    command = [sys.executable, "-m", "oscine", "stream", "live", model, "--connect", address]
    command += ["--device", "system", "--json", *options]

    def keep(block: np.ndarray, frames: int, times: Any, status: Any) -> None:
        captured.append((time.perf_counter(), block[:, 0].copy()))

    def watched(node: psutil.Process) -> Iterator[Outgoing]:
        started_s.append(time.perf_counter())
        for number, block in enumerate(blocks):
            if number % 40 == 0:
                memory_mb.append(node.memory_info().rss / 1e6)
            yield block

    with (
        portaudio().InputStream(device="system", channels=1, callback=keep),
        psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as node,
    ):
        try:
            replay(watched(node), address, speed=speed)
            time.sleep(0.2)
        finally:
            node.send_signal(signal.SIGINT)
        report = json.loads(node.communicate()[0])
    times_s, pieces = zip(*captured, strict=True)
    starts = np.cumsum([0, *map(len, pieces[:-1])])
    on_acquisition_clock_s = (np.array(times_s) - started_s[0]) * speed
    return Heard(np.concatenate(pieces), starts, on_acquisition_clock_s, report, memory_mb)


def print_report(report: dict[str, Any]) -> None:
    print(f"Budget, ms: {report['delay_ms']}")
    print(f"Frames: {report['frames']}; playback: {report['playback']}")
    print("Faults:", {name: count for name, count in report["faults"].items() if count})
