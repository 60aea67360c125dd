"""Making sounds alike in level, bandwidth, background and ramps, so that these are no cue.

The thesis played its stimuli as they were recorded. Here all have one length, level and ramp, at 20
kHz and 24 bits. Song is limited to one band, which is narrowed if the lowest sample rate needs it.
Each recording's own background is gated out between syllables. Fresh pink noise then masks what
remains within them. It lies 6 dB above the noisier singer's background, and between 40 and 10 dB
below the song.

Synthetic sounds and the noise control take their background from their parents. Outside the song's
band, synthetic sounds also get the parent's power in every 100 Hz. They reach 30 dB with their
ramps on.

Echo and the microphone's response are not matched. Nor are peaks, and those of a synthetic sound
can lie 10 dB above the song's.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from analysis.segment.editing import Floats, find_bouts, with_ramps
from analysis.texture.envelopes import rms
from analysis.texture.filters import RATE_HZ

_GATE_FADE_S = 0.003
_SKIRT_RATIO = 1.25  # the filter's slopes lie inside the band, and span a third of an octave
_TOP_SKIRT_RATIO = 1.08
_LOWEST_BACKGROUND_HZ = 50.0


@dataclass(frozen=True)
class Matching:
    """The treatment that every sound gets. All sounds are at 20 kHz."""

    low_hz: float
    high_hz: float
    level_db: float
    background_db: float
    ramp_s: float

    def song(self, sound: Floats, syllables_s: Floats) -> Floats:
        """The song alone: band-limited, and silent between its syllables."""
        return band_limited(sound, self.low_hz, self.high_hz) * gate(syllables_s, sound.size)

    def with_background(self, song: Floats, rng: np.random.Generator) -> Floats:
        """A finished stimulus: the song on fresh pink noise, with ramps and at the common level."""
        frequency_hz = fft.rfftfreq(song.size, 1 / RATE_HZ)
        magnitudes = (frequency_hz > 0) / np.sqrt(frequency_hz.clip(_LOWEST_BACKGROUND_HZ))
        noise = random_phases(magnitudes, song.size, rng)
        return self.finished(
            song / rms(song) + 10 ** (self.background_db / 20) * noise / rms(noise)
        )

    def noise_like(self, stimulus: Floats, rng: np.random.Generator) -> Floats:
        """The control: a stimulus's exact spectrum, and nothing else of it."""
        return self.finished(random_phases(np.abs(fft.rfft(stimulus)), stimulus.size, rng))

    def finished(self, sound: Floats) -> Floats:
        return self.at_level(with_ramps(sound, RATE_HZ, self.ramp_s))

    def at_level(self, sound: Floats) -> Floats:
        return np.asarray(sound * (10 ** (self.level_db / 20) / rms(sound)))


def random_phases(magnitudes: Floats, length: int, rng: np.random.Generator) -> Floats:
    turns = rng.random(magnitudes.size)
    return np.asarray(fft.irfft(magnitudes * np.exp(2j * np.pi * turns), length))


def band_limited(sound: Floats, low_hz: float, high_hz: float) -> Floats:
    size = fft.next_fast_len(sound.size + RATE_HZ // 10, real=True)  # so that nothing wraps round
    corners_hz = [low_hz, low_hz * _SKIRT_RATIO, high_hz / _TOP_SKIRT_RATIO, high_hz]
    slopes = np.interp(fft.rfftfreq(size, 1 / RATE_HZ), corners_hz, [0, 1, 1, 0])
    spectrum = fft.rfft(sound - sound.mean(), size) * np.sin(np.pi / 2 * slopes) ** 2
    return np.asarray(fft.irfft(spectrum, size)[: sound.size])


def gate(syllables_s: Floats, length: int) -> NDArray[np.float64]:
    """1 within syllables and 0 between them, with the fades outside the syllables."""
    spans_s = find_bouts(syllables_s, 2 * _GATE_FADE_S + 1e-6)
    corners_s = spans_s[:, [0, 0, 1, 1]] + [-_GATE_FADE_S, 0, 0, _GATE_FADE_S]
    heights = np.tile([0, 1, 1, 0], len(spans_s))
    slopes = np.interp(np.arange(length) / RATE_HZ, corners_s.ravel(), heights)
    return np.asarray(np.sin(np.pi / 2 * slopes) ** 2)


def own_background_db(sound: Floats, syllables_s: Floats, low_hz: float, high_hz: float) -> float:
    """The level between the syllables against that of the whole clip, within the band."""
    limited = band_limited(sound, low_hz, high_hz)
    gaps = limited[gate(syllables_s, sound.size) == 0]
    if not gaps.size:
        return -np.inf
    # The median is deaf to clicks and echoes. For Gaussian noise it is 0.6745 of the RMS.
    return float(20 * np.log10(np.median(np.abs(gaps)) / 0.6745 / rms(limited) + 1e-9))
