"""Impulses through the whole node and PortAudio, while the two clocks drift apart.

Each impulse's true delay is set against the budget that the node prints. Needs jackd2.

    python -m benchmarks.live_playback [--seconds 600] [--margin-ms 10] [--period 256]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.live_loopback import (
    CARD_RATE,
    Heard,
    add_options,
    jack_server,
    listen,
    margin_option,
    print_report,
)
from stream.live.network.open_ephys import Spike
from stream.live.replay import Outgoing
from stream.model import Model, ModelSettings
from stream.stages.mel import MelSettings

RATE, BLOCK = 30_000, 697
SETTINGS = ModelSettings(units=("click",), layers=(1,), mel=MelSettings(reference_db=-15))
BINS_BETWEEN_IMPULSES = 100


def impulse_model() -> Model:
    """One cell that forgets at once: a spike makes one loud frame, and all else is silent."""
    weights = {
        name: np.zeros(shape, np.float32) for name, shape in SETTINGS.weight_shapes().items()
    }
    weights["lstm0.bias"][:] = 20, -20, 0, 20
    weights["lstm0.input"][2] = 20
    weights["head.weight"][:] = 1.2
    return Model(SETTINGS, weights)


def impulse_blocks(spike_samples: np.ndarray, seconds: float, block: int) -> Iterator[Outgoing]:
    for start in range(0, int(seconds * RATE), block):
        due = spike_samples[spike_samples // block == start // block]
        spikes = [Spike(int(sample), "click") for sample in due]
        yield Outgoing(start, RATE, ["ADC1"], np.zeros((block, 1), np.float32), spikes)


def delay_ms(heard: Heard, note_s: float) -> float:
    """From a note to the centre of the sound after it; NaN if there is none."""
    energy = heard.piece(note_s, 0.4) ** 2
    centre = np.average(np.arange(len(energy)), weights=energy) if energy.any() else np.nan
    return 1e3 * centre / CARD_RATE


def measure(
    folder: Path, seconds: float, drift_ppm: float, margin_ms: float | None, block: int = BLOCK
) -> tuple[np.ndarray, Heard]:
    """Each impulse's delay in ms, on the JACK server that the environment names."""
    impulse_model().save(folder / "impulse.model")
    bins = np.arange(0, int((seconds - 0.4) / SETTINGS.bin_s), BINS_BETWEEN_IMPULSES)[1:]
    blocks = impulse_blocks(bins * SETTINGS.mel.hop, seconds, block)
    options = margin_option(margin_ms)
    heard = listen(folder / "impulse.model", blocks, options, speed=1 + drift_ppm * 1e-6)
    # The bird's own note would come a lead after the end of the spike's bin.
    notes_s = (bins + 1) * SETTINGS.bin_s + SETTINGS.lead_s
    return np.array([delay_ms(heard, note_s) for note_s in notes_s]), heard


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--drift-ppm", type=float, default=100)
    add_options(parser)
    options = parser.parse_args()
    with jack_server(options.period), tempfile.TemporaryDirectory() as folder:
        delays_ms, heard = measure(
            Path(folder), options.seconds, options.drift_ppm, options.margin_ms
        )
    print_report(heard.report)
    first, *_, last = map(np.nanmedian, np.array_split(delays_ms, 10))
    print(f"Impulses heard: {np.isfinite(delays_ms).sum()} of {len(delays_ms)}")
    print(f"Their delay: {first:.1f} ms in the first tenth, {last:.1f} ms in the last")
    memory_mb = heard.memory_mb[len(heard.memory_mb) // 10 :]
    print(f"Memory: {memory_mb[0]:.1f} MB after the first tenth, {memory_mb[-1]:.1f} MB at the end")


if __name__ == "__main__":
    main()
