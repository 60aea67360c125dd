"""Spike counts to sound, by the stages that live and offline decoding share.

Both therefore give the same mel frames. Live bins count from the acquisition's sample 0, so the two
agree exactly only if the file starts there, or a whole number of bins later.

At a gain of 0 dB, the samples are as large as in the training recording. Song that was recorded in
volts is first scaled down to fit full scale. The limiter's bounds are set by a tone as loud as the
loudest band in training, after the gain. No sample passes 6 times that tone's amplitude, or 0.9 of
full scale. No lasting sound has an RMS above twice that amplitude. Song with many harmonics comes
near both bounds.
"""

import math
from collections.abc import Collection

import numpy as np

from stream.model import Model
from stream.stages.binner import Counts
from stream.stages.decoder import Decoder
from stream.stages.limiter import Floats, Limiter
from stream.stages.mel import MelSettings
from stream.stages.monitor import Monitor
from stream.stages.vocoder import Vocoder

# The limits, as multiples of the loudest training song: see `_loudest_amplitude`.
PEAK_LIMIT, RMS_LIMIT = 6.0, 2.0
HIGHEST_PEAK = 0.9
# A microphone recorded in volts has no full scale; its song is brought down to this amplitude.
HIGHEST_SONG_AMPLITUDE = 0.5


class Voice:
    """Decoder, vocoder and limiter. At 0 dB, song is as loud as in the training recording.

    With `check`, the frames are silent while the counts are unlike those of training. The units
    in `lost` are known to be gone, and are not held against them.
    """

    def __init__(
        self, model: Model, gain_db: float = 0.0, check: bool = True, lost: Collection[str] = ()
    ) -> None:
        settings, mel = model.settings, model.settings.mel
        self.monitor = (
            Monitor(model.activity, settings.units, settings.bin_s, lost)
            if check and model.activity
            else None
        )
        self.decoder, self.vocoder = Decoder(model), Vocoder(mel)
        self._hop = mel.hop
        self._advance = (1 + settings.lead_bins) * mel.hop - self.vocoder.delay_samples
        recorded = _loudest_amplitude(mel)
        amplitude = min(recorded, HIGHEST_SONG_AMPLITUDE) * 10 ** (gain_db / 20)
        self._gain = amplitude / recorded
        peak = min(PEAK_LIMIT * amplitude, HIGHEST_PEAK)
        self._limiter = Limiter(mel.rate, peak, rms=RMS_LIMIT * amplitude)

    def position_of(self, bin_number: int) -> int:
        """The sample of the song, at the model's rate, at which this bin's sound starts."""
        return bin_number * self._hop + self._advance

    def reset(self) -> None:
        self.cross_gap()
        self._limiter.reset()
        if self.monitor:
            self.monitor.reset()

    def cross_gap(self) -> None:
        """Forget the song but not its loudness or its faults, or gaps would get past the guards."""
        self.decoder.reset()
        self.vocoder.reset()

    def process(self, counts: Counts) -> tuple[Floats, Floats]:
        """Take (bins, units); give (bins, bands) mel frames and a hop of samples for each."""
        frames = self.decoder.process(counts)
        if self.monitor:
            for rows in self.monitor.unfamiliar_rows(counts):
                frames[rows] = 0
        return frames, self._limiter.process(self.vocoder.process(frames), self._gain)


def _loudest_amplitude(mel: MelSettings) -> float:
    """The amplitude of a mid-band tone that reaches the top of the model's scale."""
    band = mel.bands // 2
    top = float(mel.to_power(np.ones((1, mel.bands), np.float32))[0, band])
    # Under a Hann window, a tone of amplitude 1 has 3/32 of the window's length squared in power.
    return math.sqrt(top / (float(mel.filters()[band].max()) * mel.window**2 * 3 / 32))
