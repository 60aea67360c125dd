"""Impulses through the whole node and PortAudio, while the two clocks drift apart.

A JACK server with no sound card loops the output back, and each impulse's true delay is set
against the budget that the node prints. Needs jackd2.

    python -m benchmarks.live_playback [--seconds 600] [--margin-ms 10] [--period 256]
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from oscine.speaker import portaudio
from stream.live.open_ephys import Spike
from stream.live.replay import Outgoing, replay
from stream.mel import MelSettings
from stream.model import Model, ModelSettings

RATE, BLOCK, CARD_RATE = 30_000, 697, 48_000
SETTINGS = ModelSettings(units=("click",), layers=(1,), mel=MelSettings(reference_db=-15))
BINS_BETWEEN_IMPULSES = 100


class Run(NamedTuple):
    report: dict[str, Any]
    delays_ms: np.ndarray  # For each impulse; NaN if it was not heard.
    memory_mb: list[float]


def impulse_model() -> Model:
    """One cell that forgets at once: a spike makes one loud frame, and all else is silent."""
    weights = {
        name: np.zeros(shape, np.float32) for name, shape in SETTINGS.weight_shapes().items()
    }
    weights["lstm0.bias"][:] = 20, -20, 0, 20
    weights["lstm0.input"][2] = 20
    weights["head.weight"][:] = 1.2
    return Model(SETTINGS, weights)


class Loopback:
    """Keeps the time and energy of each piece of sound on the JACK device, but not the sound."""

    def __init__(self) -> None:
        self.pieces: list[tuple[float, float]] = []
        self.stream = portaudio().InputStream(device="system", channels=1, callback=self._hear)

    def _hear(self, block: np.ndarray, frames: int, times: Any, status: Any) -> None:
        now_s, energy = time.monotonic(), block[:, 0] ** 2
        if energy.any():
            self.pieces.append(
                (now_s + np.average(range(frames), weights=energy) / CARD_RATE, energy.sum())
            )

    def delays_ms(self, due_s: np.ndarray) -> np.ndarray:
        times_s, energies = np.array(self.pieces).reshape(-1, 2).T
        delays_s = []
        for start_s in due_s:
            near = slice(*np.searchsorted(times_s, [start_s - 0.05, start_s + 0.35]))
            heard = len(times_s[near]) > 0
            delays_s.append(np.average(times_s[near], weights=energies[near]) if heard else np.nan)
        return 1e3 * (np.array(delays_s) - due_s)


def measure(folder: Path, seconds: float, drift_ppm: float, margin_ms: float) -> Run:
    """Play impulses through `oscine stream live` on the JACK server that the environment names."""
    address, speed, hop = f"ipc://{folder}/data", 1 + drift_ppm * 1e-6, SETTINGS.mel.hop
    bins = (
        np.arange(1, int(seconds / SETTINGS.bin_s) // BINS_BETWEEN_IMPULSES) * BINS_BETWEEN_IMPULSES
    )
    impulse_model().save(folder / "impulse.model")
    command = [sys.executable, "-m", "oscine", "stream", "live", folder / "impulse.model", "--json"]
    command += ["--connect", address, "--device", "system", "--margin-ms", str(margin_ms)]
    memory_mb, started_s, loopback = [], [], Loopback()

    def blocks(node: psutil.Process) -> Iterator[Outgoing]:
        started_s.append(time.monotonic())
        for start in range(0, int(seconds * RATE), BLOCK):
            spikes = [
                Spike(int(k * hop), "click") for k in bins[bins * hop // BLOCK == start // BLOCK]
            ]
            if start % (40 * BLOCK) == 0:
                memory_mb.append(node.memory_info().rss / 1e6)
            yield Outgoing(start, RATE, ["ADC1"], np.zeros((BLOCK, 1), np.float32), spikes)

    with loopback.stream, psutil.Popen(command, stdout=subprocess.PIPE) as node:
        try:
            replay(blocks(node), address, speed=speed)
        finally:
            node.send_signal(signal.SIGINT)
        report = json.loads(node.communicate()[0])
    # The bird's own note would come a lead after the end of the spike's bin.
    notes_s = (bins + 1 + SETTINGS.lead_bins) * SETTINGS.bin_s
    return Run(report, loopback.delays_ms(started_s[0] + notes_s / speed), memory_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--drift-ppm", type=float, default=100)
    parser.add_argument("--margin-ms", type=float, default=10)
    parser.add_argument("--period", type=int, default=256, help="the sound card's block, in frames")
    options = parser.parse_args()
    name = f"oscine-benchmark-{os.getpid()}"
    os.environ.update(JACK_DEFAULT_SERVER=name, JACK_NO_START_SERVER="1")
    command = f"jackd -n {name} --no-realtime --sync -d dummy -r {CARD_RATE} -C 0 -P 2 -m"
    command += f" -p {options.period}"
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen(command.split(), **quietly) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            subprocess.run(["jack_wait", "--wait", "--timeout", "20"], check=True, **quietly)
            run = measure(Path(folder), options.seconds, options.drift_ppm, options.margin_ms)
        finally:
            portaudio()._terminate()  # PortAudio can hang at exit if its server went first.
            server.terminate()
    show(run)


def show(run: Run) -> None:
    tenth, report = max(len(run.delays_ms) // 10, 1), run.report
    first, last = np.nanmedian(run.delays_ms[:tenth]), np.nanmedian(run.delays_ms[-tenth:])
    print(f"Budget, ms: {report['delay_ms']}")
    print(f"Impulses heard: {np.isfinite(run.delays_ms).sum()} of {len(run.delays_ms)}")
    print(f"Their delay: {first:.1f} ms in the first tenth, {last:.1f} ms in the last")
    print(f"Frames: {report['frames']}; playback: {report['playback']}")
    print(f"Faults: { {name: count for name, count in report['faults'].items() if count} }")
    print(
        f"Memory: {run.memory_mb[len(run.memory_mb) // 10]:.1f} MB, then {run.memory_mb[-1]:.1f} MB"
    )


if __name__ == "__main__":
    main()
