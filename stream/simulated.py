"""Simulated HVC for any song: a stand-in for tests and the demo, not a model of the nucleus.

Each unit is tuned to a random, smooth spectro-temporal pattern and fires, as a Poisson process,
`LEAD_S` before the song resembles it. A third are sparse and bursty, like projection neurons;
the rest fire all the time and are modulated, like interneurons.
"""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oscine.audio import resample, write_sound
from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.files.outputs import claim_folder
from oscine.synthetic import Singer
from oscine.tables import write_table
from stream.sources import Spikes
from stream.stages.mel import MelSettings
from stream.training.inputs import Inputs

LEAD_S = 0.030
_MARK = "# Written by Oscine."
_RIPPLES = 10  # Cosines across the mel bands that a unit's tuning is made of.


def simulate_recording(folder: PathLike, bouts: int = 2, units: int = 48, seed: int = 0) -> Inputs:
    """Write synthetic song, its motifs and simulated spikes, to try the jobs without a bird.

    Parameters
    ----------
    folder
        A new folder, for song.wav, motifs.csv and phy/.
    bouts
        How many bouts the bird sings, of two motifs each.
    units
        How many units fire. They are named "0", "1" and so on.
    seed
        Fixes the song and the spikes.

    Examples
    --------
    >>> simulate_recording("day", units=2).spikes.name
    'phy'
    """
    place, song = claim_folder(folder, False, []), Singer(seed).sing(bouts, motifs_per_bout=2)
    spikes = write_phy(place / "phy", simulate_hvc(song.samples, song.rate, units, seed))
    write_sound(place / "song.wav", song.samples, song.rate)
    onsets_s, offsets_s = song.motifs_s.T
    write_table(place / "motifs.csv", {"onset_s": onsets_s, "offset_s": offsets_s})
    return Inputs(spikes=spikes, song=place / "song.wav", motifs=place / "motifs.csv")


def simulate_hvc(
    samples: ArrayLike, rate: int, units: int = 48, seed: int = 0, noise_seed: int | None = None
) -> Spikes:
    """Invent the spikes of units that fire 30 ms before this song.

    They are a stand-in for trying Oscine without a bird, and not a model of HVC.

    Parameters
    ----------
    samples
        The song, shaped (samples,).
    rate
        Its sample rate, in Hz.
    units
        How many units fire. They are named "0", "1" and so on.
    seed
        Fixes what each unit is tuned to. Keep it the same for all recordings of one bird.
    noise_seed
        Fixes which spikes are drawn. Give each recording its own.

    Returns
    -------
    Spikes
        Each spike's time in `samples` at `rate`, and in `units` its index into `names`.

    Examples
    --------
    >>> song = Singer(seed=1).sing(1)
    >>> simulate_hvc(song.samples, song.rate, units=3).names
    ('0', '1', '2')
    """
    mel = MelSettings()
    power = mel.power(resample(samples, rate, mel.rate))
    frames = mel.referenced_to(power).from_power(power)
    rates_hz = _firing_rates(frames, units, np.random.default_rng(seed))
    noise = np.random.default_rng([seed, 1 if noise_seed is None else 2 + noise_seed])
    counts = noise.poisson(rates_hz * mel.bin_s)
    frame, unit = (np.repeat(index, counts[counts > 0]) for index in np.nonzero(counts))
    times_s = (frame + noise.uniform(-0.5, 0.5, len(frame))) * mel.bin_s - LEAD_S
    names = [str(number) for number in range(units)]
    inside = times_s >= 0
    return Spikes.from_seconds(times_s[inside], unit[inside], names, "The simulation")


def _firing_rates(
    frames: NDArray[np.float32], units: int, bird: np.random.Generator
) -> NDArray[np.float64]:
    bands = frames.shape[1]
    ripples = np.cos(np.outer(np.arange(bands) + 0.5, np.arange(_RIPPLES)) * np.pi / bands)
    shape = frames @ (ripples / bands * np.sqrt(1 + 3 * np.arange(_RIPPLES)))
    features = np.hstack([shape, shape - np.roll(shape, 3, axis=0)])
    drive = features @ bird.normal(size=(features.shape[1], units)) * 4
    sparse = np.arange(units) % 3 == 0
    bursts = 1 + 400 / (1 + np.exp(-6 * (drive - 1)))
    modulated = 15 + 250 / (1 + np.exp(-3 * (drive - 0.8)))
    return np.asarray(np.where(sparse, bursts, modulated))


def write_phy(folder: PathLike, spikes: Spikes) -> Path:
    """Save spikes as Kilosort and phy would, and give the folder's path.

    Parameters
    ----------
    folder
        The folder to write. It is refused if it holds a sorting that came from elsewhere.
    spikes
        Spikes whose units are named by whole numbers, which become the cluster ids.

    Examples
    --------
    >>> song = Singer(seed=1).sing(1)
    >>> write_phy("sorted", simulate_hvc(song.samples, song.rate, units=3)).name
    'sorted'
    """
    place = Path(folder)
    params = place / "params.py"
    is_own = params.exists() and _MARK.encode() in params.read_bytes()
    if (params.exists() or (place / "spike_times.npy").exists()) and not is_own:
        raise OscineError(f"{place} already holds a sorting. Choose another folder.")
    place.mkdir(parents=True, exist_ok=True)
    ids = np.array([int(name) for name in spikes.names], np.int32)
    np.save(place / "spike_times.npy", spikes.samples)
    np.save(place / "spike_clusters.npy", ids[spikes.units])
    params.write_text(f"sample_rate = {spikes.rate}\n{_MARK}\n")
    labels = "".join(f"{number}\tgood\n" for number in ids)
    (place / "cluster_group.tsv").write_text("cluster_id\tgroup\n" + labels)
    return place
