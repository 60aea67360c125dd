"""The log-mel frames that a decoder predicts, on a scale fixed when it is trained.

Bins and frames both last 4.27 ms by default. The thesis does not state its bin width, its window or
its mel range. A frame's values run from 0 to 1 over 50 dB. The top is the loudest band of the
training song, ignoring bouts that are more than 10 dB louder than the median one. Bands under 0.02
are silent.

The thesis scales each bird from its least power to its greatest. Oscine does not, because the least
power depends on the room. So only the pattern of its errors can be compared with the thesis's, and
not their size.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oscine.spectrogram import mel_filters, stft
from stream.settings import MelScale

Frames = NDArray[np.float32]

# A decoder never predicts an exact 0 through a whole silence. Bands this close to it are silent.
SILENT_BELOW = 0.02
_TINY_POWER = 1e-30


class MelSettings(MelScale):
    """A scale, with the means to put sound on it."""

    @property
    def bin_s(self) -> float:
        """The time between frames, which is also the width of a bin of spikes."""
        return self.hop / self.rate

    def filters(self) -> Frames:
        """(bands, window // 2 + 1): Slaney's triangles of equal area."""
        return mel_filters(
            rate=self.rate,
            fft_size=self.window,
            bands=self.bands,
            low_hz=self.low_hz,
            high_hz=self.high_hz,
        )

    def power(self, samples: ArrayLike) -> Frames:
        """(frames, bands) of a sound at `rate`. Frame j is centred on sample j * hop."""
        spectrum = stft(np.asarray(samples, np.float32), fft_size=self.window, hop=self.hop)
        return np.asarray((spectrum.real**2 + spectrum.imag**2).T @ self.filters().T, np.float32)

    def analyse(self, samples: ArrayLike) -> Frames:
        """(frames, bands) in 0..1, of a sound at `rate`."""
        return self.from_power(self.power(samples))

    def from_power(self, power: ArrayLike) -> Frames:
        level_db = 10 * np.log10(np.maximum(np.asarray(power, np.float32), _TINY_POWER))
        return np.asarray(np.clip((level_db - self.reference_db) / self.range_db + 1, 0, 1))

    def to_power(self, frames: ArrayLike) -> Frames:
        """The inverse of `from_power`, but with no power at the floor, so silence is silent."""
        scaled = np.asarray(frames, np.float32)
        level_db = (scaled - 1) * self.range_db + self.reference_db
        return np.asarray(10 ** (level_db / 10) * (scaled > SILENT_BELOW), np.float32)

    def referenced_to(self, power: ArrayLike) -> Self:
        """These settings, with 1 at the greatest of `power`."""
        return self.changed(reference_db=10 * np.log10(max(float(np.max(power)), _TINY_POWER)))
