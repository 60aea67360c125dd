"""Transport as a way to morph a set of motifs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from analysis.perceptual.morphs.transport.frames import Floats, Framing, Series
from analysis.perceptual.morphs.transport.route import Route
from analysis.perceptual.settings import MorphSettings
from oscine.audio import Sound, resample
from oscine.errors import OscineError

_MOST_FRAMES = 4000  # Alignment takes time and memory by the square of this.


@dataclass(frozen=True)
class Transport:
    """`motifs` are at the rate of the morphs, and would be equally loud if equally long."""

    motifs: Sequence[Floats]
    framing: Framing

    ramp_s = 0.001  # Enough to take the click from a cut, and too short to change the motif.

    @classmethod
    def of(cls, motifs: Sequence[Sound], settings: MorphSettings) -> Self:
        rate = settings.spectrogram.rate
        framing = Framing.of(rate, settings.window_ms / 1000)
        if max(motif.duration_s for motif in motifs) * rate > _MOST_FRAMES * framing.hop:
            raise OscineError(
                f"A window of {settings.window_ms:g} ms is too short for such long motifs. "
                "Raise `window_ms`, or cut the motifs shorter."
            )
        sounds = [resample(motif.samples, motif.rate, rate) for motif in motifs]
        return cls([sound / np.linalg.norm(sound) for sound in sounds], framing)

    def ends(self) -> Sequence[Floats]:
        return self.motifs

    def between(self, start: int, end: int) -> Callable[[Series], Sequence[Floats]]:
        return partial(_sounds, Route(self.motifs[start], self.motifs[end], self.framing))


def _sounds(route: Route, shares: Series) -> list[Floats]:
    return [route.sound(share) for share in shares.tolist()]
