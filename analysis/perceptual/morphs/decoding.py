"""The thesis's morphs: straight lines in an autoencoder's bottleneck, turned back into sound."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from analysis.corpus import Corpus
from analysis.perceptual.apd.training_clips import SongClips
from analysis.perceptual.morphs.autoencoder import Autoencoder, train_autoencoder
from analysis.perceptual.morphs.inversion import to_sound
from analysis.perceptual.settings import MorphSettings
from analysis.perceptual.spectrograms import Image, spectrogram, stack_images
from oscine.audio import Samples, Sound
from oscine.errors import OscineError
from oscine.training import seeded


@dataclass(frozen=True)
class Decoding:
    """Its ends are the motifs as the network rebuilds them, so only the morphing is new later."""

    network: Autoencoder
    motifs: Tensor
    settings: MorphSettings
    length: int
    failed: Sequence[str] = ()  # The other song that could not be read.

    ramp_s = 0.005

    @classmethod
    def trained(
        cls,
        motifs: Sequence[Sound],
        settings: MorphSettings,
        songs: Corpus | None,
        checkpoints: Path | None,
    ) -> Self:
        view = settings.spectrogram
        if view.normalise != "clip":
            raise OscineError("A spectrogram normalised by frame cannot be inverted. Use 'clip'.")
        images = stack_images(
            [spectrogram(each.samples, each.rate, view).values for each in motifs]
        )
        others = None if songs is None else SongClips.from_corpus(songs, view, images.shape[2])
        network = train_autoencoder(
            images, others, epochs=settings.epochs, seed=settings.seed, checkpoints=checkpoints
        )
        length = round(max(motif.duration_s for motif in motifs) * view.rate)
        return cls(network, images, settings, length, others.failed if others else ())

    def ends(self) -> Sequence[Samples]:
        return [self.between(each, each)(np.zeros(1))[0] for each in range(len(self.motifs))]

    def between(self, start: int, end: int) -> Callable[[NDArray[np.float64]], Sequence[Samples]]:
        return partial(self._sounds, start, end)

    @torch.no_grad()
    def _sounds(self, start: int, end: int, shares: NDArray[np.float64]) -> Sequence[Samples]:
        first, last = self.network.encode(self.motifs)[[start, end]]
        codes = first.lerp(last, torch.tensor(shares, dtype=first.dtype)[:, None])
        images, settings = self.network.decode(codes).clamp(min=0).numpy(), self.settings
        rounds = settings.griffin_lim_iterations
        return list(to_sound(images, settings.spectrogram, self.length, rounds, settings.seed))

    # Plain arrays, so that the cache knows it by its weights.
    def __reduce__(self) -> tuple[Any, ...]:
        weights = {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}
        return _restored, (weights, self.motifs.numpy(), self.settings, self.length)


def _restored(weights: dict[str, Image], motifs: Image, *rest: Any) -> Decoding:
    with seeded(0):
        network = Autoencoder(*motifs.shape[1:])
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return Decoding(network.eval(), torch.tensor(motifs), *rest)
