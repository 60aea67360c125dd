"""The auditory perceptual distance: the cosine distance between two sounds' features."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import NonNegativeInt

from analysis.corpus import Corpus
from analysis.perceptual.apd.embedder import Embedder
from analysis.perceptual.apd.loss import APDLoss
from analysis.perceptual.clips import Images, map_images
from analysis.perceptual.result import paths_in
from analysis.perceptual.settings import DEFAULT_SPECTROGRAM, Network, SpectrogramSettings, Trunk
from analysis.perceptual.spectrograms import Image, Spectrogram, filter_bank, spectrogram_in_band
from oscine.errors import MissingFile, OscineError
from oscine.files import PathLike, sha256_of
from oscine.files.model_file import load_model, save_model
from oscine.settings import Settings, parse_settings
from oscine.training import best_device, seeded

Vectors = NDArray[np.float32]
SoundLike = ArrayLike | Spectrogram

MAX_PAIRWISE_SOUNDS = 10_000
HOW_TO_TRAIN = "Leave `model` out for the default, or make one with `oscine analysis apd train`."
_KIND, _VERSION = "perceptual distance", 2  # Version 1 had no hearing model, gains or reach.


class _Header(Settings):
    network: Trunk
    spectrogram: SpectrogramSettings
    anchors: NonNegativeInt
    about: dict[str, Any]


class APD:
    """A distance. `APD()` is the default and `APD(path)` loads one; `about` says how it was made.

    The default is a fixed model of hearing for 850 Hz to 10 kHz on the Star scale. It needs no
    training, and `APD.default` gives it for another band or scale.

    A sound is one channel of samples with a `rate`, or a `Spectrogram` with this model's settings.
    Distances lie from 0 to 1, or up to 2 once tuned. Loudness does not count. Samples whose sound
    lies outside the model's band are refused.

    Parameters
    ----------
    model
        A file from `apd train` or `apd tune`.

    Examples
    --------
    >>> from oscine.synthetic import Singer
    >>> apd, motif = APD(), Singer(0).motif()
    >>> round(apd.distance(motif, motif / 2, 32_000), 6)
    0.0
    >>> apd.embed([motif], 32_000).shape
    (1, 2181)
    """

    embedder: Embedder
    about: dict[str, Any]

    def __init__(self, model: PathLike | None = None) -> None:
        if model is None:
            vars(self).update(vars(self.default()))
            return
        if not Path(model).is_file():
            raise MissingFile(f"There is no model {model}. {HOW_TO_TRAIN}")
        arrays, header = load_model(model, kind=_KIND, version=_VERSION, oldest=1)
        try:
            self.__setstate__((arrays, parse_settings(header, _Header, model)))
        except RuntimeError as error:
            raise OscineError(f"The weights in {model} are damaged. {HOW_TO_TRAIN}") from error

    @classmethod
    def load(cls, model: PathLike) -> Self:
        return cls(model)

    @classmethod
    def of(cls, embedder: Embedder, about: Mapping[str, Any]) -> Self:
        """The distance of a network that is already in memory."""
        apd = cls.__new__(cls)
        apd.embedder, apd.about = embedder.to(best_device()).eval(), dict(about)
        return apd

    @classmethod
    def default(cls, settings: SpectrogramSettings = DEFAULT_SPECTROGRAM) -> Self:
        """The model of hearing, for the band and scale of these settings."""
        filter_bank(settings)  # Refuses bands that hold no bin.
        return cls.of(Embedder("hearing", settings.changed(margins=True)), {})

    @classmethod
    def untrained(
        cls,
        settings: SpectrogramSettings = DEFAULT_SPECTROGRAM,
        network: Network = "compact",
        seed: int = 0,
    ) -> Self:
        """A network with random weights, as a control."""
        with seeded(seed):
            return cls.of(Embedder(network, settings), {"untrained": True, "seed": seed})

    @property
    def settings(self) -> SpectrogramSettings:
        return self.embedder.settings

    def save(self, path: PathLike) -> None:
        arrays, header = self.__getstate__()
        save_model(path, kind=_KIND, version=_VERSION, arrays=arrays, settings=header)

    def spectrogram(self, samples: ArrayLike, rate: int) -> Spectrogram:
        """How this model sees a sound. With it, sounds of different rates can be compared."""
        return spectrogram_in_band(samples, rate, self.settings)

    def embed(self, sounds: Sequence[SoundLike], rate: int | None = None) -> Vectors:
        """One unit vector for each sound, whatever the others are."""
        if not len(sounds):
            raise OscineError("There are no sounds to embed.")
        return self.embedder.embed([self._image(sound, rate) for sound in sounds]).numpy()

    def embed_corpus(self, corpus: Corpus) -> tuple[list[int], Vectors, list[str]]:
        """`embed` on all cores, cached: the rows that were read, their vectors, and failures."""
        rows, parts, failed = map_images(partial(_embed, apd=self), corpus, [self.settings])
        return rows, np.concatenate([part["vectors"] for part in parts]), failed

    def distance(self, first: SoundLike, second: SoundLike, rate: int | None = None) -> float:
        return float(self.distances([first, second], rate)[0, 1])

    def distances(self, sounds: Sequence[SoundLike], rate: int | None = None) -> Vectors:
        """The n x n distances among sounds."""
        check_pairwise_size(len(sounds))
        return pairwise(self.embed(sounds, rate))

    def loss(self) -> APDLoss:
        """This distance as a differentiable torch loss."""
        return APDLoss(self.embedder)

    def _image(self, sound: SoundLike, rate: int | None) -> Image:
        if not isinstance(sound, Spectrogram):
            if rate is None:
                raise OscineError("Give samples with their `rate`, or use `APD.spectrogram` first.")
            return self.spectrogram(sound, rate).values
        differences = [
            f"{name} is {value}, not {getattr(self.settings, name)}"
            for name, value in sound.settings
            if value != getattr(self.settings, name) and name != "margins"
        ]
        if differences:
            raise OscineError(
                f"This spectrogram was made with other settings than the model's "
                f"({'; '.join(differences)}). Make it with `APD.spectrogram`."
            )
        return sound.values

    # Plain arrays, so that the cache knows a model by its weights and workers can be sent one.
    def __getstate__(self) -> tuple[dict[str, Any], _Header]:
        arrays = self.embedder.weights()
        return arrays, _Header(
            network=self.embedder.network,
            spectrogram=self.settings,
            anchors=len(arrays.get("adapter.anchors", ())),
            about=self.about,
        )

    def __setstate__(self, state: tuple[dict[str, Any], _Header]) -> None:
        arrays, header = state
        embedder = Embedder.of(header.network, header.spectrogram, arrays)
        self.embedder, self.about = embedder.to(best_device()).eval(), header.about


Model = APD | PathLike | None


def as_apd(model: Model) -> APD:
    return model if isinstance(model, APD) else APD(model)


def checksums(models: Sequence[Model]) -> dict[str, str]:
    """The SHA-256 of each model that was given as a file."""
    return {str(path): sha256_of(path) for path in paths_in(models)}


def check_pairwise_size(count: int) -> None:
    if count > MAX_PAIRWISE_SOUNDS:
        raise OscineError(
            f"All pairs of {count} sounds are over the limit of {MAX_PAIRWISE_SOUNDS} sounds. "
            "Give fewer, or work from the vectors of `APD.embed`."
        )


def pairwise(vectors: Vectors) -> Vectors:
    """Cosine distances among unit vectors, in double precision so that small ones hold."""
    precise = vectors.astype(np.float64)
    precise /= np.linalg.norm(precise, axis=1, keepdims=True)
    distances = np.empty((len(precise), len(precise)), dtype=np.float32)
    for start in range(0, len(precise), 512):
        distances[start : start + 512] = 1 - precise[start : start + 512] @ precise.T
    distances[distances < 1e-12] = 0  # rounding, on the diagonal and between equal sounds
    return distances


def _embed(images: Images, apd: APD) -> dict[str, Vectors]:
    return {"vectors": apd.embedder.embed(images[apd.settings]).numpy()}
