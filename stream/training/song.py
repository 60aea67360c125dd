"""A microphone's recording, read in pieces on the acquisition's clock, and the song in it.

Sound is whatever stands 10 dB above the noise between 1 and 8 kHz, and within 40 dB of the
loudest sound. Sounds less than 0.3 s apart belong together, and 0.2 s of sound makes a bout. A
long noise in the cage can pass for a bout. The decoder then learns that the spikes do not
predict it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oscine.audio import Samples, read_sound, resample, sound_info
from stream.sources.signals import PIECE_SAMPLES, Stream
from stream.spans import Seconds, runs_of
from stream.training.sync import Clock

SONG_BAND_HZ = (1000, 8000)
ABOVE_NOISE_DB = 10
BELOW_LOUDEST_DB = 40
MAX_PAUSE_S = 0.3  # Sounds closer than this belong together.
MIN_BOUT_SOUND_S = 0.2  # More than one call or knock.

_LEVEL_SAMPLES = 256
_BLOCK_SAMPLES = 1024 * _LEVEL_SAMPLES
_RESAMPLER_MARGIN = 1024


@dataclass(frozen=True)
class Song:
    name: str
    rate: float
    length: int
    read: Callable[[int, int], Samples]  # From one sample up to another.
    clock: Clock = Clock()  # noqa: RUF009 - a NamedTuple cannot be changed.

    @classmethod
    def from_file(cls, path: Path, channel: int = 0, rate: float | None = None) -> Self:
        """`rate` overrides the file's, which cannot be fractional."""
        info = sound_info(path)
        return cls(str(path), rate or info.rate, info.frames, partial(_read_file, path, channel))

    @classmethod
    def from_stream(cls, stream: Stream, channel: str) -> Self:
        name = f"channel {channel} of '{stream.name}' in {stream.path}"
        return cls(name, stream.rate, stream.samples, partial(_read_stream, stream, channel))

    @property
    def covered_s(self) -> Seconds:
        return self.clock.to_neural(np.array([0, self.length / self.rate]))

    def blocks(self) -> Iterator[Samples]:
        for start in range(0, self.length, _BLOCK_SAMPLES):
            yield self.read(start, min(start + _BLOCK_SAMPLES, self.length))

    def piece(self, start_s: float, samples: int, rate: float) -> Samples:
        """So many samples at `rate` from `start_s` of the acquisition; zeros outside the song."""
        own_rate = self.rate * self.clock.ratio  # Its samples in one second of the acquisition.
        margin = _RESAMPLER_MARGIN
        span_s = start_s + np.array([-margin, samples + margin]) / rate
        start, stop = np.rint(self.clock.to_song(span_s) * self.rate).astype(int)
        padded = np.zeros(stop - start, np.float32)
        first, last = max(start, 0), min(stop, self.length)
        if first < last:
            padded[first - start : last - start] = self.read(first, last)
        return resample(padded, own_rate, rate)[margin : margin + samples]


def _read_file(path: Path, channel: int, start: int, stop: int) -> Samples:
    return read_sound(path, channel, start=start, stop=stop).samples


def _read_stream(stream: Stream, channel: str, start: int, stop: int) -> Samples:
    return np.concatenate(list(stream.blocks([channel], PIECE_SAMPLES, start, stop)))[:, 0]


class Sounds(NamedTuple):
    """Rows of (start, stop) on the acquisition's clock: every sound, and those like song."""

    all_s: Seconds
    bouts_s: Seconds


def find_sounds(song: Song, unusable_s: Seconds) -> Sounds:
    """Find what stands out of the noise in the band of song, in one pass and little memory."""
    level_db = np.concatenate([_levels_db(block, song.rate) for block in song.blocks()])
    step_s = _LEVEL_SAMPLES / song.rate
    usable = np.ones(len(level_db), bool)
    for start, stop in np.maximum(song.clock.to_song(unusable_s) / step_s, 0):
        usable[int(start) : int(stop) + 1] = False
    if usable.sum() * step_s < 2 * MIN_BOUT_SOUND_S:
        return Sounds(np.empty((0, 2)), np.empty((0, 2)))
    ordered = np.sort(level_db[usable])
    noise_db, loudest_db = ordered[len(ordered) // 10], ordered[-round(MIN_BOUT_SOUND_S / step_s)]
    loud = usable & (level_db > max(noise_db + ABOVE_NOISE_DB, loudest_db - BELOW_LOUDEST_DB))
    spans = runs_of(loud, max_gap=round(MAX_PAUSE_S / step_s))
    loud_so_far = np.concatenate([[0], np.cumsum(loud)])
    sound_s = (loud_so_far[spans[:, 1]] - loud_so_far[spans[:, 0]]) * step_s
    spans_s = song.clock.to_neural(spans.astype(np.float64) * step_s)
    return Sounds(spans_s, spans_s[sound_s >= MIN_BOUT_SOUND_S])


def _levels_db(block: Samples, rate: float) -> NDArray[np.float32]:
    pieces = block[: len(block) // _LEVEL_SAMPLES * _LEVEL_SAMPLES].reshape(-1, _LEVEL_SAMPLES)
    low, high = (round(hz * _LEVEL_SAMPLES / rate) for hz in SONG_BAND_HZ)
    band = np.fft.rfft(pieces * np.hanning(_LEVEL_SAMPLES).astype(np.float32))[:, low:high]
    return np.asarray(10 * np.log10((band.real**2 + band.imag**2).sum(axis=1) + 1e-30))
