"""Training material: short stretches of song, cut from recordings as spectrograms.

A stretch is kept if a fifth of it is within 25 dB of its recording's loud parts. A file of nothing
but cage noise passes that test, so raw recordings should be segmented first. The stretches stay in
memory, at about 130 MB for an hour of song, and twice that while they are read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from analysis.clip import Clip
from analysis.corpus import Corpus
from analysis.groups import recordings_of
from analysis.per_clip import map_clips
from analysis.perceptual.settings import SpectrogramSettings
from analysis.perceptual.spectrograms import sound_in_band, sound_power, to_levels
from oscine.audio import Samples
from oscine.errors import OscineError

Rows = NDArray[np.intp]

_BLOCK_S = 20
_LOUD_WITHIN_DB = 25  # of the recording's loudest hundredth of frames
_MIN_LOUD_SHARE = 0.2


@dataclass(frozen=True)
class SongClips:
    """Song for training. `levels` is (clips, bands, frames), and `recording` numbers their sources.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> SongClips.from_corpus(songs, SpectrogramSettings(), frames=16).levels.shape[1:]
    (186, 16)
    """

    levels: NDArray[np.uint8]
    recording: NDArray[np.intp]
    settings: SpectrogramSettings
    failed: Sequence[str] = ()

    @staticmethod
    def from_sounds(
        recordings: Sequence[Samples], rate: int, settings: SpectrogramSettings, frames: int
    ) -> "SongClips":
        cuts = [_cut(samples, rate, settings, frames) for samples in recordings]
        return _joined(cuts, range(len(cuts)), settings, [])

    @staticmethod
    def from_corpus(corpus: Corpus, settings: SpectrogramSettings, frames: int) -> "SongClips":
        """A file that cannot be read is left out, and named in `failed`."""
        work, recordings = (
            partial(_cut_clip, settings=settings, frames=frames),
            recordings_of(corpus),
        )
        rows, _, found, failed = map_clips(
            work, corpus, ragged=["levels"], description="Reading song", thread_safe=True
        )
        return _joined(found["levels"], [recordings[row] for row in rows], settings, failed)

    def images(self, rows: Rows) -> Tensor:
        return torch.from_numpy(self.levels[rows]) / 255

    def split(self, share: float, seed: int) -> tuple[Rows, Rows, Rows]:
        """Rows to train, to validate and to test on. No recording is in two of the three."""
        numbers = np.random.default_rng(seed).permutation(np.unique(self.recording))
        if len(numbers) < 3:
            problem = (
                f"Song was found in only {len(numbers)} of the recordings. Training, validation "
                "and testing each need their own, so give at least three."
            )
            raise OscineError("\n".join([problem, *self.failed]))
        held = max(1, round(share * len(numbers)))
        validation, test, training = (
            np.flatnonzero(np.isin(self.recording, part))
            for part in np.split(numbers, [held, 2 * held])
        )
        return training, validation, test


def _joined(
    cuts: Sequence[NDArray[np.uint8]],
    recordings: Sequence[object],
    settings: SpectrogramSettings,
    failed: list[str],
) -> SongClips:
    counts = [len(cut) for cut in cuts]
    if not sum(counts):
        raise OscineError("These recordings are silent or nearly so. Give recordings of song.")
    numbers = np.unique(np.array(recordings), return_inverse=True)[1]
    return SongClips(np.concatenate(cuts), np.repeat(numbers, counts), settings, failed)


def _cut_clip(clip: Clip, settings: SpectrogramSettings, frames: int) -> dict[str, Any]:
    return {"levels": _cut(*clip.read()[:2], settings, frames)}


def _cut(
    samples: Samples, rate: int, settings: SpectrogramSettings, frames: int
) -> NDArray[np.uint8]:
    """Cut a recording into clips of `frames` frames, and keep those that are loud for a while."""
    samples = sound_in_band(samples, rate, settings)
    block = _BLOCK_S * rate
    blocks = [samples[start : start + block] for start in range(0, len(samples), block)]
    power = torch.cat([sound_power(each, rate, settings) for each in blocks], dim=1)
    loud_power = np.quantile(power.amax(dim=0).numpy(), 0.99) * 10 ** (-_LOUD_WITHIN_DB / 10)
    sounding = min(frames, power.shape[1])  # a file may be a single syllable
    power = torch.nn.functional.pad(power, (0, frames - sounding))
    clips = power.unfold(1, frames, frames).transpose(0, 1)
    song = (clips.amax(dim=1) > loud_power).sum(dim=1) >= _MIN_LOUD_SHARE * sounding
    return (to_levels(clips[song], settings) * 255).round().to(torch.uint8).numpy()
