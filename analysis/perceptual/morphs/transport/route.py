"""The sound at any share of the way from one motif to another."""

import numpy as np

from analysis.perceptual.morphs.measures import noisiness
from analysis.perceptual.morphs.transport.frames import (
    FINE_TIMES,
    Floats,
    Framing,
    MotifSpectra,
    Series,
)
from analysis.perceptual.morphs.transport.frequencies import frequency_shifts
from analysis.perceptual.morphs.transport.moving import moved_cells
from analysis.perceptual.morphs.transport.phases import sound_of
from analysis.perceptual.morphs.transport.shaping import needed_contrast, shaped_magnitude
from analysis.perceptual.morphs.transport.timing import align

_TRIED_SHARES = (0.15, 0.5, 0.85)


class Route:
    """The pairing of two motifs, of one rate and level, in time and in frequency."""

    def __init__(self, first: Floats, second: Floats, framing: Framing) -> None:
        self._framing = framing
        self._motifs = MotifSpectra(first, framing), MotifSpectra(second, framing)
        self._times = align(*self._motifs, framing)
        one, other = (
            motif.magnitude.take(np.rint(FINE_TIMES * times).astype(int), axis=0, mode="clip")
            for motif, times in zip(self._motifs, self._times, strict=True)
        )
        self._shifts = frequency_shifts(one, other, framing.rumble_bins)
        ends = np.array([noisiness(each, framing.rate) for each in (first, second)])
        found = [self._contrast_for(share, ends) for share in _TRIED_SHARES]
        self._contrasts = np.pad(found, 1)

    def sound(self, share: float) -> Floats:
        """The morph, whose length lies between those of the motifs."""
        return self._sound(share, float(np.interp(share, (0, *_TRIED_SHARES, 1), self._contrasts)))

    def _contrast_for(self, share: float, ends: Series) -> float:
        rate = self._framing.rate
        return needed_contrast(
            lambda tried: noisiness(self._sound(share, tried), rate), ends, share
        )

    def _sound(self, share: float, contrast: float) -> Floats:
        framing, (first, second) = self._framing, self._motifs
        length = round((1 - share) * first.length + share * second.length)
        pairs, frames = np.arange(self._times.shape[1]), np.arange(framing.count(length))
        paired = np.interp(frames, np.array([1 - share, share]) @ self._times, pairs)
        times = np.array([np.interp(paired, pairs, each) for each in self._times])
        roots, in_time, in_frequency = moved_cells(
            first.cells, second.cells, times, paired, self._shifts, np.float32(share)
        )
        magnitude = shaped_magnitude(roots, self._motifs, times, share, contrast, framing)
        return sound_of(magnitude, in_time, in_frequency, framing)[:length]
