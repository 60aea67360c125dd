"""From the message that closes a bin to its audio samples, at Open Ephys's real cadence.

The baseline is the same source, weights and vocoder as a one-process ezmsg graph, with the decoder
in torch. Spikes are random and the model is never silent, which is the vocoder's worst case.
The node checks its input, and the baseline does not.

    python -m benchmarks.live_latency [--seconds 10] [--raw CHANNELS]
"""

import argparse
import itertools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import zmq

from benchmarks.timing import duration_text, print_ratio
from stream.live.network import link
from stream.live.node import Node
from stream.live.replay import Encoder, Outgoing, spike_blocks
from stream.live.settings import LiveSettings
from stream.model import Model, ModelSettings, random_model
from stream.settings import DetectorSettings
from stream.sources import Spikes
from stream.stages.binner import count_spikes
from stream.stages.detector import Detector, calibrate
from stream.stages.monitor import learn_activity

RATE, UNITS, FIRING_HZ = 30_000, 64, 30
LAYERS = (96, 96)  # As the default preset trains.
WARM_UP_BLOCKS = 20


def random_blocks(n_units: int, raw: bool) -> list[Outgoing]:
    """One second, which the sender repeats."""
    random, n_spikes = np.random.default_rng(0), n_units * FIRING_HZ
    samples, units = random.integers(0, RATE, n_spikes), random.integers(0, n_units, n_spikes)
    spikes = Spikes.build(samples, units, [str(unit) for unit in range(n_units)], RATE, "")
    return list(spike_blocks(spikes, raw=raw))[:43]


def save_model(path: Path, n_units: int, raw: bool) -> Path:
    settings = ModelSettings(units=tuple(str(unit) for unit in range(n_units)), layers=LAYERS)
    rates = np.full(n_units, FIRING_HZ * settings.bin_s)
    if raw:
        blocks = random_blocks(n_units, raw)
        voltage = np.concatenate([block.voltage[:, :-1] for block in blocks])
        detector = calibrate(voltage, blocks[0].channels[:-1], RATE, DetectorSettings())
        settings = settings.changed(
            units=detector.channels, detector=detector.model_dump(mode="json")
        )
        counts = count_spikes(
            *Detector(detector).process(voltage[:, :n_units]),
            n_units=n_units,
            samples_per_bin=128,
            n_bins=230,
        )
        rates = counts.mean(axis=0)
    # The input is checked, and is familiar.
    counts = np.random.default_rng(0).poisson(rates, (20_000, n_units)).astype(np.float32)
    activity = learn_activity(counts, np.zeros(len(counts), bool), settings.bin_s)
    replace(random_model(settings), activity=activity).save(path)
    return path


def send(address: str, seconds: float, n_units: int, raw: bool) -> dict[float, float]:
    """Runs in its own process. Gives the time at which each block's closing message left."""
    blocks, encoder, sent_s = random_blocks(n_units, raw), Encoder(), {}
    size = len(blocks[0].voltage)
    with (
        link.open_socket(zmq.XPUB, address, bind=True, linger=1000, sndhwm=0) as data,
        link.open_socket(zmq.REP, link.beside(address, link.HEARTBEAT_PORT_OFFSET), bind=True),
    ):
        data.recv()
        start_s = time.perf_counter()
        for first, block in zip(range(0, int(seconds * RATE), size), itertools.cycle(blocks)):
            shift = first - block.first_sample
            spikes = [spike._replace(sample=spike.sample + shift) for spike in block.spikes]
            # The dead channel and the microphone would come after the closing message.
            channels = block.channels[:n_units] if raw else block.channels
            block = block._replace(first_sample=first, spikes=spikes, channels=channels)
            *others, closing = encoder.messages(block)
            time.sleep(max(0, start_s + block.end_s - time.perf_counter()))
            for message in others:
                link.send(data, message)
            sent_s[block.end_s] = time.perf_counter()
            link.send(data, closing)
        time.sleep(0.2)
    return sent_s


def run_node(model: Path, address: str, seconds: float) -> list[tuple[float, float, float]]:
    """For each block: where it ends, when it was taken in, and when its sound was ready."""
    times = []
    report = Node(model, LiveSettings(connect=address, speaker=False, seconds=seconds + 0.5)).run(
        on_sound=lambda voiced: times.append(
            (voiced.bins.end_s, voiced.arrival_s, time.perf_counter())
        )
    )
    assert not report["input"]["silences"], "Silence would spare the vocoder its work."
    return times


def run_ezmsg(model: Path, address: str, seconds: float) -> list[tuple[float, float, float]]:
    from benchmarks.live_ezmsg import run_graph

    return run_graph(Model.load(model), address, seconds)


def measure(run, model: Path, seconds: float, n_units: int, raw: bool) -> np.ndarray:
    """Median and p99 (rows), from taking the message in and from its sending (columns)."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        address = link.free_address()
        sending = pool.submit(send, address, seconds, n_units, raw)
        time.sleep(1.5)  # The node's seconds count from its own start.
        times = pool.submit(run, model, address, seconds).result()[WARM_UP_BLOCKS:]
        sent_s = sending.result()
    delays_s = [(ready - arrival, ready - sent_s[end]) for end, arrival, ready in times]
    return np.percentile(delays_s, [50, 99], axis=0)


def seconds_to_ready(model: Path) -> float:
    """From starting the command to its subscription reaching the sender."""
    address = f"ipc://{model.parent}/data"
    command = [sys.executable, "-m", "oscine", "stream", "live", model, "--connect", address]
    with link.open_socket(zmq.XPUB, address, bind=True) as data:
        start_s = time.perf_counter()
        with subprocess.Popen([*command, "--no-speaker"], stderr=subprocess.DEVNULL) as node:
            data.recv()
            ready_s = time.perf_counter() - start_s
            node.kill()
    return ready_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--raw", type=int, metavar="CHANNELS", help="send voltage, not spikes")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # Torch is quickest on one thread at this size.
    load = (options.raw or UNITS, bool(options.raw))
    with tempfile.TemporaryDirectory() as folder:
        model = save_model(Path(folder) / "random.model", *load)
        ours = measure(run_node, model, options.seconds, *load)
        theirs = measure(run_ezmsg, model, options.seconds, *load)
        print(f"Ready after {duration_text(seconds_to_ready(model))}")
    for column, start in enumerate(("From taking the message in", "From its sending")):
        for row, figure in enumerate(("median", "p99")):
            print_ratio(f"{start}, {figure}", ours[row, column], "ezmsg", theirs[row, column])


if __name__ == "__main__":
    main()
