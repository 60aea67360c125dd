"""Synthetic corpora for the benchmarks of segmenting and textures."""

from pathlib import Path

import numpy as np

from oscine.audio import write_sound
from oscine.synthetic import Singer

_RENDITIONS = 20


def write_recordings(folder, singers, recordings, seconds, rate=20_000):
    """Each recording is one bout: a singer's renditions at random, on fresh noise."""
    rng = np.random.default_rng(0)
    for seed in range(singers):
        singer = Singer(100 + seed, rate=rate)
        # With equal pauses, most clips of some singers would end within a syllable.
        pauses = rng.integers(rate // 10, rate // 3, size=_RENDITIONS)
        motifs = [np.pad(singer.motif(), (0, pause)) for pause in pauses]
        for number in range(recordings):
            order = rng.integers(_RENDITIONS, size=3 * int(seconds) + 1)
            song = np.concatenate([motifs[index] for index in order])[: round(seconds * rate)]
            song += 2e-3 * rng.standard_normal(song.size, dtype=np.float32)
            path = Path(folder, f"singer{seed}", f"{number}.wav")
            write_sound(path, song, rate, "PCM_16", durable=False)
