"""What lies behind the distance: a trunk, and after tuning perhaps gains or an adapter."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from analysis.perceptual.apd.adapter import Adapter, adapter_inputs
from analysis.perceptual.apd.compact import CompactTrunk
from analysis.perceptual.apd.hearing import HearingTrunk
from analysis.perceptual.apd.vgg import VGG19
from analysis.perceptual.settings import Network, SpectrogramSettings, Trunk
from analysis.perceptual.spectrograms import Image, stack_images
from oscine.training import seeded

_NETWORKS: dict[Network, type[CompactTrunk | VGG19]] = {"compact": CompactTrunk, "vgg19": VGG19}
_BATCH_FRAMES = 2048  # small enough that the feature maps stay in the processor's cache
_VGG_BATCH = 4
_SILENCE = 1e-10


def unit_vectors(features: Tensor) -> Tensor:
    """Scale rows to length 1. Silence, which has no features, gets a direction of its own."""
    return functional.normalize(features + _SILENCE, dim=-1, eps=_SILENCE)


def cosine_distance(first: Tensor, second: Tensor) -> Tensor:
    """1 - cosine of unit vectors, in the form that keeps small distances precise."""
    return (first - second).square().sum(dim=-1) / 2


class Embedder(nn.Module):
    """Map spectrograms (batch, bands, frames) to unit vectors.

    `log_gains` weigh the trunk's features. They are all that the hearing model has to tune.
    """

    def __init__(self, network: Trunk, settings: SpectrogramSettings, anchors: int = 0) -> None:
        super().__init__()
        self.network, self.settings = network, settings
        self.trunk = HearingTrunk(settings) if network == "hearing" else _NETWORKS[network]()
        self.log_gains = (
            nn.Parameter(torch.zeros(self.trunk.width)) if network == "hearing" else None
        )
        self.adapter = Adapter(anchors, self.trunk.width, settings.bands) if anchors else None

    @staticmethod
    def of(
        network: Trunk, settings: SpectrogramSettings, weights: Mapping[str, NDArray[Any]]
    ) -> "Embedder":
        """The network that gave these `weights`."""
        with seeded(0):  # building layers draws random numbers, which are the caller's
            embedder = Embedder(network, settings, len(weights.get("adapter.anchors", ())))
        if "log_gains" in weights:
            embedder.log_gains = nn.Parameter(torch.zeros(embedder.trunk.width))
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        if embedder.adapter is not None:
            tensors.setdefault("adapter.reach", embedder.adapter.reach)
        embedder.load_state_dict(tensors)
        return embedder

    def weights(self) -> dict[str, NDArray[Any]]:
        return {name: each.cpu().contiguous().numpy() for name, each in self.state_dict().items()}

    def forward(self, spectrograms: Tensor) -> Tensor:
        features = self.trunk(spectrograms)
        vectors = unit_vectors(
            features if self.log_gains is None else features * self.log_gains.exp()
        )
        if self.adapter is None:
            return vectors
        known = spectrograms[:, : self.settings.bands]  # A shift in frequency adds bands above.
        return self.adapter.forward(adapter_inputs(vectors, known, self.settings.range_db))

    @torch.no_grad()
    def embed(self, images: Sequence[Image]) -> Tensor:
        """Embed images of any lengths. Each gets the vector that it would get alone."""
        device = next(self.parameters()).device
        vectors: dict[int, Tensor] = {}
        for batch in self._batches(images):
            stack = stack_images([images[index] for index in batch]).to(device)
            vectors.update(zip(batch, self(stack).cpu(), strict=True))
        return torch.stack([vectors[index] for index in range(len(images))])

    def _batches(self, images: Sequence[Image]) -> Iterator[list[int]]:
        batch: list[int] = []
        for index in sorted(range(len(images)), key=lambda index: images[index].shape):
            if batch and not self._may_join(images[index], images[batch[-1]], len(batch)):
                yield batch
                batch = []
            batch.append(index)
        yield batch

    def _may_join(self, image: Image, last: Image, count: int) -> bool:
        if self.network == "vgg19":  # it stretches its input, so padding would change the result
            return image.shape == last.shape and count < _VGG_BATCH
        return len(image) == len(last) and (count + 1) * (image.shape[1] + 32) <= _BATCH_FRAMES
