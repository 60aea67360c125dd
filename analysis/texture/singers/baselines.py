"""The thesis's baselines: spectrograms, for principal components and for VGG19."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from analysis.clip import Clip
from analysis.texture.envelopes import LONGEST_S, rms, to_model_rate
from analysis.texture.filters import RATE_HZ, Floats, Singles
from oscine.spectrogram import mel_filters, stft

if TYPE_CHECKING:
    from analysis.perceptual.apd.vgg import VGG19

PCA_FEATURE, VGG_FEATURE = "spectrogram PCA", "VGG19"

_PRINCIPAL_COMPONENTS = 512
_BLOCK_ROWS = 1000
_BANDS, _FFT_SIZE, _HOP = 64, 256, 64
_PCA_COLUMNS, _VGG_COLUMNS = 128, 224
_RANGE_DB = 60.0
_MEL = mel_filters(rate=RATE_HZ, fft_size=_FFT_SIZE, bands=_BANDS, low_hz=300, high_hz=10_000)


def spectrogram_image(sound: Floats, span_s: float, columns: int = _PCA_COLUMNS) -> Singles:
    """The first `span_s` of a 20 kHz sound as (64, at most `columns`) levels from 0 to 1."""
    frames = max(1, round(span_s * RATE_HZ / _HOP))
    fitted = np.zeros(frames * _HOP, dtype=np.float32)
    fitted[: sound.size] = sound[: fitted.size] / rms(sound)
    power = _MEL @ np.abs(stft(fitted, fft_size=_FFT_SIZE, hop=_HOP)[:, :frames]) ** 2
    edges = np.linspace(0, frames, min(columns, frames) + 1).astype(int)
    pooled = np.add.reduceat(power, edges[:-1], axis=1) / np.diff(edges)
    level_db = 10 * np.log10(pooled / (pooled.max() + 1e-20) + 1e-20)
    return np.asarray((1 + level_db / _RANGE_DB).clip(0), dtype=np.float32)


def principal_components(
    fold: int, images: NDArray[np.uint8], folds: NDArray[np.intp], seed: int
) -> dict[str, Singles]:
    """Every image on the axes of those outside one fold."""
    from sklearn.decomposition import PCA

    training = folds != fold
    count = min(_PRINCIPAL_COMPONENTS, training.sum(), images.shape[1])
    pca = PCA(count, copy=False, iterated_power=2, random_state=seed)
    pca.fit(images[training].astype(np.float32))
    blocks = np.split(images, range(_BLOCK_ROWS, len(images), _BLOCK_ROWS))
    return {"rows": np.concatenate([pca.transform(each.astype(np.float32)) for each in blocks])}


def vgg_features(clip: Clip, span_s: float, weights: Path) -> dict[str, Any]:
    import torch

    from oscine.training import torch_threads

    image = spectrogram_image(to_model_rate(*clip.read(LONGEST_S)[:2]), span_s, _VGG_COLUMNS)
    with torch.no_grad(), torch_threads(1):
        upright = torch.as_tensor(image[None, ::-1].copy())
        return {"features": _trunk(weights, weights.stat().st_mtime_ns)(upright)[0].numpy()}


@lru_cache(maxsize=1)
def _trunk(weights: Path, modified_ns: int) -> "VGG19":
    """Loaded once in each worker, and again if the file changes."""
    from analysis.perceptual.apd.vgg import load_vgg19

    return load_vgg19(weights)
