"""How far the sound lags the bird, for ever smaller blocks of acquisition and of the sound card.

The node chooses its own margin. A row holds if no sound was dropped and the card never ran dry.
Needs jackd2, and a quiet machine.

    python -m benchmarks.live_budget [--seconds 12] [--sizes 1024:256 128:64]
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.live_loopback import jack_server
from benchmarks.live_playback import RATE, measure

GUI_RATE = 44_100  # The GUI's buffer is counted in samples of its own sound card.
PARTS = ("block", "spike_wait", "algorithm", "lead", "compute", "device", "total")


def row(buffer: int, period: int, seconds: float) -> str:
    with jack_server(period), tempfile.TemporaryDirectory() as folder:
        block = round(buffer * RATE / GUI_RATE)
        delays_ms, heard = measure(Path(folder), seconds, drift_ppm=0, margin_ms=None, block=block)
    budget = " | ".join(f"{heard.report['delay_ms'][part]:.1f}" for part in PARTS)
    last_ms = np.nanmedian(delays_ms[-len(delays_ms) // 4 :])
    faults = heard.report["faults"]["underruns"] + heard.report["faults"]["resyncs"]
    return f"| {buffer} | {period} | {budget} | {last_ms:.1f} | {faults} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=12)
    sizes = ["1024:512", "1024:256", "256:256", "256:128", "128:64"]
    parser.add_argument("--sizes", nargs="+", default=sizes, metavar="BUFFER:PERIOD")
    options = parser.parse_args()
    columns = ["GUI buffer", "Card block", *PARTS, "Measured", "Underruns and jumps"]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for size in options.sizes:
        # PortAudio finds its JACK server once, so each row needs a process of its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(pool.submit(row, *map(int, size.split(":")), options.seconds).result())


if __name__ == "__main__":
    main()
