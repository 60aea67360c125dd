"""False alarms an hour of the node's check on its input, and its time to notice each kind of fault.

    python -m benchmarks.live_checks [--minutes 20] [--units 64]
    python -m benchmarks.live_checks --train FOLDER --test FOLDER

Without folders, the song is synthetic and the spikes are simulated, afresh for every 18 bouts,
which is also how often rates jump. A folder holds song.flac, and spikes/ or spikes.csv. Faults are
planted in the test recording's counts at random times, so some begin in song and some in a pause.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oscine.synthetic import Singer
from stream.model import ModelSettings
from stream.simulated import simulate_hvc
from stream.sources.acquisition import bin_spikes
from stream.spans import mask_of
from stream.stages.monitor import Monitor, learn_activity
from stream.training.dataset import load_session
from stream.training.inputs import Inputs

BIN_S = ModelSettings(units=("any",)).bin_s
TRIALS, BEFORE_S, FAULT_S, TARGET_S = 40, 5, 10, 2
RANDOM = np.random.default_rng(0)


class Recording(NamedTuple):
    counts: np.ndarray
    singing: np.ndarray


def simulated(units: int, bouts: int, noise_seed: int) -> Recording:
    song = Singer(seed=5).sing(bouts, motifs_per_bout=3)
    spikes = simulate_hvc(song.samples, song.rate, units, noise_seed=noise_seed)
    bins = int(len(song.samples) / song.rate / BIN_S)
    counts = bin_spikes(spikes, ModelSettings(units=spikes.names), 0, bins)
    return Recording(counts, mask_of(np.rint(song.motifs_s / BIN_S).astype(int), bins))


def from_folder(folder: Path) -> Recording:
    spikes = folder / "spikes" if (folder / "spikes").exists() else folder / "spikes.csv"
    session = load_session(Inputs(spikes=spikes, song=folder / "song.flac"))
    return Recording(session.counts, mask_of(session.bouts, len(session.counts)))


def with_gains(counts: np.ndarray, gains: np.ndarray | float) -> np.ndarray:
    """Spikes are dropped at random, or others added where the unit fired in the 30 ms around."""
    gains, changed = np.broadcast_to(gains, counts.shape), np.zeros_like(counts)
    rows, units = (np.repeat(index, counts[counts > 0].astype(int)) for index in np.nonzero(counts))
    kept = RANDOM.random(len(rows)) < gains[rows, units]
    added = RANDOM.poisson(np.maximum(gains[rows, units] - 1, 0))
    near = np.repeat(rows, added) + RANDOM.integers(-3, 4, added.sum())
    np.add.at(changed, (rows[kept], units[kept]), 1)
    np.add.at(changed, (near.clip(0, len(counts) - 1), np.repeat(units, added)), 1)
    return changed


def drifted(counts: np.ndarray, times: float) -> np.ndarray:
    """Each rate glides away by up to so many times, and is back by the end."""
    there_and_back = np.sin(np.linspace(0, np.pi, len(counts)))[:, None]
    return with_gains(counts, times ** (there_and_back * RANDOM.uniform(-1, 1, counts.shape[1])))


HEALTHY: dict[str, Callable[[Recording], np.ndarray]] = {
    "as recorded": lambda heard: heard.counts,
    "pauses only": lambda heard: heard.counts[~heard.singing],
    "song only": lambda heard: heard.counts[heard.singing],
    "each rate drifts by up to 1.5 times": lambda heard: drifted(heard.counts, 1.5),
    "each rate drifts by up to 2 times": lambda heard: drifted(heard.counts, 2),
    "each rate jumps to within 1.5 times": lambda heard: with_gains(
        heard.counts, 1.5 ** RANDOM.uniform(-1, 1, heard.counts.shape[1])
    ),
    "dozing, at a third of the resting rates": lambda heard: with_gains(
        heard.counts[~heard.singing], 1 / 3
    ),
}


def some(counts: np.ndarray, share: float, least: int = 1) -> np.ndarray:
    units = counts.shape[1]
    return RANDOM.choice(units, max(round(share * units), least), replace=False)


def rotated(counts: np.ndarray, units: np.ndarray) -> np.ndarray:
    changed = counts.copy()
    changed[:, units] = counts[:, np.roll(units, 1)]
    return changed


def killed(counts: np.ndarray, share: float) -> np.ndarray:
    return counts * ~np.isin(np.arange(counts.shape[1]), some(counts, share))


def with_noise(counts: np.ndarray, share: float, rate_hz: float) -> np.ndarray:
    changed, units = counts.copy(), some(counts, share)
    changed[:, units] += RANDOM.poisson(rate_hz * BIN_S, (len(counts), len(units)))
    return changed


def unrelated(counts: np.ndarray) -> np.ndarray:
    """Units that fire as these do, but in another order and with nothing in common."""
    columns = [np.roll(column, RANDOM.integers(len(counts))) for column in counts.T]
    return np.column_stack(columns)[:, some(counts, 1)]


FAULTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "wrong probe": unrelated,
    "all scrambled": lambda counts: rotated(counts, some(counts, 1)),
    "a quarter scrambled": lambda counts: rotated(counts, some(counts, 0.25, 3)),
    "map off by one": lambda counts: np.roll(counts, 1, axis=1),
    "two rows swapped": lambda counts: rotated(counts, some(counts, 0, 2)),
    "all dead": lambda counts: killed(counts, 1),
    "half dead": lambda counts: killed(counts, 0.5),
    "a tenth dead": lambda counts: killed(counts, 0.1),
    "all 300 Hz faster": lambda counts: with_noise(counts, 1, 300),
    "all 40 Hz faster": lambda counts: with_noise(counts, 1, 40),
    "one 300 Hz faster": lambda counts: with_noise(counts, 0, 300),
}


def print_false_alarms(new_monitor: Callable[[], Monitor], recordings: Iterator[Recording]) -> None:
    monitors, seconds = {name: new_monitor() for name in HEALTHY}, dict.fromkeys(HEALTHY, 0.0)
    for recording in recordings:
        for name, healthy in HEALTHY.items():
            seconds[name] += len(monitors[name].process(healthy(recording))) * BIN_S
    print("| Healthy input | Minutes | False alarms | An hour | Silenced |\n|---|---|---|---|---|")
    for name, monitor in monitors.items():
        alarms, total_s = monitor.n_silences, seconds[name]
        silenced = monitor.silent_bins * BIN_S / total_s
        rates = f"{alarms * 3600 / total_s:.1f} | {silenced:.1%}"
        print(f"| {name} | {total_s / 60:.1f} | {alarms} | {rates} |")


def trial(monitor: Monitor, heard: Recording, fault: Callable) -> tuple[float, float, float]:
    """Seconds to the silence, the seconds of song in those, and seconds from repair to sound."""
    before, lasting = round(BEFORE_S / BIN_S), round(FAULT_S / BIN_S)
    rows = (RANDOM.integers(len(heard.counts)) + np.arange(before + 2 * lasting)) % len(
        heard.counts
    )
    healthy, broken, mended = np.split(rows, [before, before + lasting])
    monitor.reset()
    monitor.process(heard.counts[healthy])
    familiar = monitor.process(fault(heard.counts[broken]))
    if familiar.all():
        return np.inf, np.inf, 0
    bins, still_silent = familiar.argmin(), ~monitor.process(heard.counts[mended])
    return bins * BIN_S, heard.singing[broken[:bins]].sum() * BIN_S, still_silent.sum() * BIN_S


def print_faults(monitor: Monitor, heard: Recording) -> None:
    print(
        f"\n| Fault | Median, s | Within {TARGET_S} s | Within {TARGET_S} s of song "
        f"| Within {FAULT_S} s | Back after, s |\n|---|---|---|---|---|---|"
    )
    for name, fault in FAULTS.items():
        after_s, song_s, back_s = np.transpose(
            [trial(monitor, heard, fault) for _ in range(TRIALS)]
        )
        shares = [np.mean(after_s <= TARGET_S), np.mean(song_s <= TARGET_S)]
        caught = " | ".join(f"{share:.0%}" for share in [*shares, np.isfinite(after_s).mean()])
        print(f"| {name} | {np.median(after_s):.1f} | {caught} | {np.median(back_s):.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--units", type=int, default=64)
    parser.add_argument("--train", type=Path)
    parser.add_argument("--test", type=Path)
    options = parser.parse_args()
    if options.train:
        training, heard = from_folder(options.train), from_folder(options.test)
        recordings = iter([heard])
    else:
        training, heard = simulated(options.units, 40, 0), simulated(options.units, 18, 1)
        draws = round(options.minutes * 60 / (len(heard.counts) * BIN_S))
        recordings = (simulated(options.units, 18, 2 + draw) for draw in range(draws))
    activity = learn_activity(*training, BIN_S)
    units = [str(unit) for unit in range(heard.counts.shape[1])]
    print_false_alarms(lambda: Monitor(activity, units, BIN_S), recordings)
    print_faults(Monitor(activity, units, BIN_S), heard)


if __name__ == "__main__":
    main()
