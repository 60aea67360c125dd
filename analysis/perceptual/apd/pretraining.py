"""Pre-training without labels: put a spectrogram's four bands of frequency back in order.

This is the jigsaw of Chen (2022). The four pieces are cropped and shuffled anew in every epoch. One
trunk sees all four, and a head learns their ranks by mean squared error. A piece is right when the
order of the four outputs puts it in its place.

A tenth of the recordings decides when to stop, and another tenth gives the reported accuracy. It
has a 95% interval once two recordings test it, which takes 15 in all. A CUDA GPU is used when there
is one; that path is untested.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from analysis.perceptual.apd.distance import APD
from analysis.perceptual.apd.embedder import Embedder
from analysis.perceptual.apd.hearing import HearingTrunk
from analysis.perceptual.apd.training_clips import Rows, SongClips
from analysis.perceptual.evidence import Design
from analysis.perceptual.settings import JIGSAW_PRESETS, JigsawSettings
from oscine.errors import OscineError
from oscine.files import provenance
from oscine.training import Schedule, best_device, fit, seeded

Puzzles = tuple[Tensor, Tensor]  # pieces (clips, 4, bands, frames), and the rank of each

PIECES = 4
_FRAME_SHARE = 0.93  # of a clip's frames that a piece keeps
_HELD_OUT_SHARE = 0.1  # of the recordings for validation, and as many again for the test


class _Solver(nn.Module):
    """One trunk sees every piece; a head turns the four feature vectors into four ranks."""

    def __init__(self, embedder: Embedder, settings: JigsawSettings) -> None:
        super().__init__()
        assert not isinstance(embedder.trunk, HearingTrunk)
        self.embedder, self._piece_features = embedder, embedder.trunk.piece_features
        self.head = nn.Sequential(
            nn.Linear(PIECES * embedder.trunk.piece_width, settings.head_width),
            nn.ReLU() if settings.rectified_head else nn.Identity(),
            nn.Linear(settings.head_width, PIECES),
        )

    def forward(self, pieces: Tensor) -> Tensor:
        features = self._piece_features(pieces.flatten(0, 1))
        ranks: Tensor = self.head(features.reshape(len(pieces), -1))
        return ranks

    def loss(self, puzzles: Puzzles) -> Tensor:
        pieces, ranks = puzzles
        return nn.functional.mse_loss(self(pieces), ranks.float())


def make_puzzles(images: Tensor, band_share: float, random: np.random.Generator) -> Puzzles:
    """Cut each image (bands, frames) into four quarters, crop each at random, and shuffle them."""
    count, bands, frames = images.shape
    quarter = bands // PIECES
    height, length = round(band_share * quarter), round(_FRAME_SHARE * frames)
    ranks = random.permuted(np.tile(np.arange(PIECES), (count, 1)), axis=1)
    lowest = ranks * quarter + random.integers(quarter - height + 1, size=ranks.shape)
    earliest = random.integers(frames - length + 1, size=ranks.shape)
    windows = images.unfold(1, height, 1).unfold(2, length, 1)
    return windows[np.arange(count)[:, None], lowest, earliest], torch.from_numpy(ranks)


def pretrain(
    songs: SongClips,
    settings: JigsawSettings = JIGSAW_PRESETS["compact"],
    *,
    checkpoint: Path | None = None,
) -> APD:
    """Train a network. `about["piece_accuracy"]` is from recordings that played no part in it.

    Parameters
    ----------
    songs
        Clips of `settings.clip_frames` frames, from at least three recordings.
    settings
        The network and its schedule.
    checkpoint
        A file for the state after each epoch, from which an interrupted call resumes.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> clips = SongClips.from_corpus(songs, SpectrogramSettings(), frames=16)
    >>> len(pretrain(clips, JigsawSettings(clip_frames=16, epochs=2)).about["training_loss"])
    2
    """
    if songs.levels.shape[2] != settings.clip_frames:
        raise OscineError(f"Cut the song into clips of {settings.clip_frames} frames.")
    training, validation, test = songs.split(_HELD_OUT_SHARE, settings.seed)
    device = best_device()
    with seeded(settings.seed):
        solver = _Solver(Embedder(settings.network, songs.settings), settings).to(device)

    def batches(rows: Rows, random: np.random.Generator | None = None) -> Iterator[Puzzles]:
        random = random or np.random.default_rng(settings.seed)  # held-out puzzles never change
        for part in np.array_split(random.permutation(rows), -(-len(rows) // settings.batch)):
            pieces, ranks = make_puzzles(songs.images(part), settings.band_share, random)
            yield pieces.to(device), ranks.to(device)

    history = fit(
        solver,
        Schedule(**settings.model_dump(include=set(Schedule.model_fields))),
        batches=lambda random: batches(training, random),
        loss=solver.loss,
        validate=lambda: float(np.mean([solver.loss(each).item() for each in batches(validation)])),
        checkpoint=checkpoint,
        checkpoint_of=[settings, songs.settings, hashlib.sha256(songs.levels.data).hexdigest()],
        description="Jigsaw",
    )
    with torch.no_grad():
        placed = [solver(pieces).argsort().argsort() == ranks for pieces, ranks in batches(test)]
    # `batches` deals the test clips in this order. A clip's four pieces are placed together.
    order = np.random.default_rng(settings.seed).permutation(test)
    design = Design(len(test), clusters=songs.recording[order])
    accuracy = design.share(torch.cat(placed).cpu().numpy().mean(axis=1))
    about = {
        **provenance(settings, seed=settings.seed),
        "clips": {"training": len(training), "validation": len(validation), "test": len(test)},
        "piece_accuracy": accuracy.value,
        "piece_accuracy_interval": [accuracy.low, accuracy.high] if design.count > 1 else None,
        **asdict(history),
    }
    return APD.of(solver.embedder, about)
