"""Synthetic song with known syllables, for the demo, for templates and as planted truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oscine.audio import Samples

DEFAULT_RATE = 32_000
PEAK = 0.5
_RAMP_S = 0.005
_TOP_HZ = 10_000.0


@dataclass(frozen=True)
class Syllable:
    """A harmonic stack whose pitch glides and trills, shaped by one resonance."""

    duration_s: float
    start_hz: float
    end_hz: float
    trill_hz: float
    trill_depth: float
    resonance_hz: float
    gap_after_s: float

    def render(self, rate: int, pitch_scale: float = 1.0, tempo_scale: float = 1.0) -> Samples:
        time_s = np.arange(round(self.duration_s / tempo_scale * rate)) / rate
        pitch_hz = pitch_scale * np.geomspace(self.start_hz, self.end_hz, len(time_s))
        pitch_hz *= 1 + self.trill_depth * np.sin(2 * np.pi * self.trill_hz * tempo_scale * time_s)
        harmonics = np.arange(1, max(1, int(min(_TOP_HZ, 0.45 * rate) / pitch_hz.max())) + 1)
        octaves_off = np.log2(harmonics[:, None] * pitch_hz / self.resonance_hz)
        phases = harmonics[:, None] * (2 * np.pi * np.cumsum(pitch_hz) / rate)
        wave = (np.exp(-(octaves_off**2) / 1.2) * np.sin(phases)).sum(axis=0)
        ramp = np.minimum(1, np.minimum(time_s, time_s[::-1]) / _RAMP_S)
        wave *= np.sin(np.pi / 2 * ramp) ** 2
        return np.asarray(PEAK * wave / np.abs(wave).max(), dtype=np.float32)


@dataclass(frozen=True)
class Song:
    """A recording with its truth. Times are (onset, offset) rows; a label is a syllable's type."""

    samples: Samples
    rate: int
    motifs_s: NDArray[np.float64]
    syllables_s: NDArray[np.float64]
    labels: NDArray[np.int64]


class Singer:
    """One bird, fixed by `seed`, whose renditions vary a little in pitch, tempo and level."""

    def __init__(self, seed: int, syllable_count: int = 4, rate: int = DEFAULT_RATE) -> None:
        self.rate = rate
        self._random = np.random.default_rng(seed)
        self.syllables = [self._invent_syllable() for _ in range(syllable_count)]

    def motif(self) -> Samples:
        """A new rendition of the motif, with no silence around it and no background."""
        return self.sing(bouts=1, motifs_per_bout=1, pause_s=0, noise_rms=0).samples

    def sing(
        self, bouts: int, motifs_per_bout: int = 3, pause_s: float = 1.0, noise_rms: float = 3e-4
    ) -> Song:
        """Bouts of motifs, with about `pause_s` of background before, between and after them."""
        sounds: list[Samples] = []
        onsets: list[int] = []
        position = 0
        for _ in range(bouts):
            gap_s = pause_s * self._random.uniform(0.8, 1.2)
            for _ in range(motifs_per_bout):
                tempo_scale = 1 + self._random.normal(0, 0.02)
                for syllable in self.syllables:
                    pitch_scale = 1 + self._random.normal(0, 0.015)
                    level = self._random.uniform(0.8, 1)
                    sounds.append(level * syllable.render(self.rate, pitch_scale, tempo_scale))
                    onsets.append(position + round(gap_s * self.rate))
                    position = onsets[-1] + len(sounds[-1])
                    gap_s = syllable.gap_after_s / tempo_scale
                gap_s += self._random.uniform(0.02, 0.06)
        length = position + round(pause_s * self.rate)
        samples = noise_rms * self._random.standard_normal(length, dtype=np.float32)
        for onset, sound in zip(onsets, sounds, strict=True):
            samples[onset : onset + len(sound)] += sound

        offsets = np.add(onsets, [len(sound) for sound in sounds])
        syllables_s = np.column_stack([onsets, offsets]) / self.rate
        count = len(self.syllables)
        motifs_s = np.column_stack([syllables_s[::count, 0], syllables_s[count - 1 :: count, 1]])
        return Song(samples, self.rate, motifs_s, syllables_s, np.arange(len(sounds)) % count)

    def _invent_syllable(self) -> Syllable:
        uniform = self._random.uniform
        start_hz = float(np.exp(uniform(np.log(550), np.log(2800))))
        return Syllable(
            duration_s=uniform(0.06, 0.16),
            start_hz=start_hz,
            end_hz=start_hz * 2 ** uniform(-0.6, 0.6),
            trill_hz=uniform(15, 60),
            trill_depth=max(0.0, uniform(-0.06, 0.08)),
            resonance_hz=uniform(2200, 5500),
            gap_after_s=uniform(0.025, 0.055),
        )
