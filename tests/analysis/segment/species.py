"""Made-up animals of many bands and time scales, in many kinds of noise, with their true times."""

from typing import NamedTuple

import numpy as np
from scipy import signal


class Species(NamedTuple):
    rate: int
    pitch_hz: tuple[float, float]  # at the start and the end of a note
    length_s: tuple[float, float]  # the shortest and the longest
    gap_s: tuple[float, float]
    notes: int = 24
    noise: str = "hiss"
    noise_rms: float = 2e-3
    is_harsh: bool = False


SPECIES = {
    "purring petrel": Species(22_050, (1500, 1200), (0.006, 0.014), (0.03, 0.04), 80),
    "ticking warbler": Species(44_100, (6000, 5000), (0.003, 0.005), (0.02, 0.2), 40),
    "reeling warbler": Species(44_100, (6000, 6000), (0.003, 0.003), (0.004, 0.004), 400),
    "clicking swiftlet": Species(48_000, (3e3, 8e3), (0.001, 0.002), (0.1, 0.3), is_harsh=True),
    "hunting bat": Species(256_000, (80e3, 40e3), (0.002, 0.005), (0.05, 0.1)),
    "mouse in a cage": Species(250_000, (60e3, 75e3), (0.03, 0.08), (0.08, 0.2), noise="knocks"),
    "rat": Species(96_000, (23e3, 22e3), (0.5, 1.2), (0.15, 0.3), 6),
    "shrew": Species(48_000, (14e3, 17e3), (0.03, 0.06), (0.05, 0.2)),
    "dove": Species(16_000, (330, 280), (0.2, 0.5), (0.15, 0.3), 12),
    "bittern": Species(8000, (150, 140), (0.4, 0.6), (1.0, 1.5), 8),
    "growler": Species(8000, (100, 280), (0.3, 0.6), (0.3, 0.6), 10, is_harsh=True),
    "elephant": Species(2000, (25, 30), (2, 4), (2, 4), 6),
    "cassowary": Species(44_100, (40, 50), (0.8, 1.2), (0.5, 1), 5),
    "whistler": Species(16_000, (2000, 2600), (2, 5), (0.3, 1.5), 6),
    "faint whistler": Species(16_000, (2000, 2200), (1.5, 3), (1, 2), 5, noise_rms=0.03),
    "tit in wind": Species(22_050, (4500, 3800), (0.08, 0.15), (0.1, 0.3), noise="wind"),
    "owl in wind": Species(16_000, (380, 420), (0.3, 0.6), (0.5, 1), 10, noise="wind"),
    "thrush by cicadas": Species(32_000, (2000, 3000), (0.1, 0.2), (0.1, 0.3), noise="cicadas"),
    "wren by a road": Species(32_000, (5e3, 7e3), (0.04, 0.08), (0.03, 0.2), noise="traffic"),
}  # fmt: skip


def record(species: Species, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The samples, and each note's onset and offset in seconds."""
    rng, rate = np.random.default_rng(seed), species.rate
    steps_s = [rng.uniform(*limits, species.notes) for limits in (species.gap_s, species.length_s)]
    notes_s = 0.3 + np.cumsum(np.column_stack(steps_s)).reshape(-1, 2)
    sound = background(species, round((notes_s[-1, 1] + 0.3 + species.gap_s[1]) * rate), rng)
    for start, stop in np.round(notes_s * rate).astype(int):
        if species.is_harsh:
            note = band_noise(stop - start, rate, species.pitch_hz, rng)
        else:
            note = np.sin(
                2 * np.pi * np.cumsum(np.linspace(*species.pitch_hz, stop - start)) / rate
            )
        sound[start:stop] += rng.uniform(0.07, 0.14) * note * signal.windows.tukey(note.size, 0.15)
    return sound, notes_s


def band_noise(size: int, rate: int, band_hz: tuple[float, float], rng) -> np.ndarray:
    sections = signal.butter(4, band_hz, "band", fs=rate, output="sos")
    noise = signal.sosfilt(sections, rng.standard_normal(size + 2000))[2000:]
    return noise / noise.std()


def background(species: Species, size: int, rng) -> np.ndarray:
    rate, noise = species.rate, species.noise_rms * rng.standard_normal(size)
    if species.noise == "wind":
        knots = rng.standard_normal(2 + size // rate)
        gusts = np.exp(1.2 * np.interp(np.arange(size) / rate, np.arange(knots.size), knots))
        rumble = signal.sosfilt(signal.butter(2, 60, fs=rate, output="sos"), noise)
        noise += 0.04 * gusts * rumble / rumble.std()
    if species.noise == "cicadas":
        noise += 0.06 * band_noise(size, rate, (6000, 8000), rng)
    if species.noise == "traffic":
        noise += 0.08 * band_noise(size, rate, (100, 1500), rng)
    if species.noise == "knocks":
        for start in rng.integers(0, size - rate // 20, 8):
            knock = band_noise(rate // 20, rate, (300, 9000), rng)
            noise[start : start + knock.size] += (
                0.3 * knock * np.exp(-np.linspace(0, 6, knock.size))
            )
    return noise


def broad_wind(size: int, rate: int) -> np.ndarray:
    """Gusts whose spectrum falls slowly enough to reach a bird's band."""
    rng = np.random.default_rng(1)
    rumble = signal.sosfilt(signal.butter(2, 120, fs=rate, output="sos"), rng.standard_normal(size))
    knots = rng.standard_normal(2 + size // rate)
    gusts = np.exp(1.2 * np.interp(np.arange(size) / rate, np.arange(knots.size), knots))
    return gusts * rumble / rumble.std() + 0.003 * rng.standard_normal(size)
