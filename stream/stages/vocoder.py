"""Mel frames to sound, one frame at a time.

The vocoder is RTISI-LA (Zhu, Beauregard & Wyse 2006), a causal form of the Griffin-Lim method that
the thesis uses. It makes five passes over the newest three frames, with over-relaxation and
momentum. Each pass rescales a frame's present spectrum to its mel bands. For plain Griffin-Lim on a
whole sound, use `stream.evaluation.inversion.invert`.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from oscine.errors import OscineError
from stream.stages.kernels import compiled_for
from stream.stages.kernels.vocoder import Constants, Floats, State, invert_frames
from stream.stages.mel import MelSettings

LOOK_AHEAD_FRAMES = 2
ITERATIONS = 5
# The fading end of the mix is amplified by at most the inverse of this.
LEAST_OVERLAP = 0.2

_NOISE_SAMPLES = 2**14
_NOISE_LEVEL = 1e-7


class Vocoder:
    """A causal vocoder: each frame in gives one hop of samples out.

    A frame's hop starts `delay_samples` before that frame's centre. The output does not depend
    on how the frames are grouped into calls.

    Parameters
    ----------
    mel
        The scale of the frames, which is a model's `settings.mel`.
    look_ahead
        How many later frames a frame waits for. Each adds a hop of delay.
    iterations
        Passes of Griffin-Lim for each frame.

    Examples
    --------
    >>> vocoder = Vocoder(Model.untrained(["a"]).settings.mel)
    >>> vocoder.process([[0.5] * 64] * 3).shape
    (384,)
    """

    def __init__(
        self, mel: MelSettings, look_ahead: int = LOOK_AHEAD_FRAMES, iterations: int = ITERATIONS
    ) -> None:
        self.mel = mel
        self.delay_samples = delay_samples(mel, look_ahead)
        self._constants = _constants(mel, look_ahead + 1, iterations)
        self.reset()
        rows = self._state.targets
        self._invert = compiled_for(invert_frames, self._constants, self._state, rows, rows)

    def reset(self) -> None:
        """Forget every frame seen so far."""
        mel, pending = self.mel, len(self._constants.analysis)
        self._state = State(
            mix=np.zeros(mel.window + (pending - 1) * mel.hop, np.float32),
            pending=np.zeros((pending, 2, mel.window), np.float32),
            targets=np.zeros((pending, mel.bands), np.float32),
            frames_seen=np.zeros(1, np.int64),
            buffers=np.zeros((3, 2, mel.window // 2), np.float32),
            gains=np.zeros(mel.bands + 1, np.float32),
        )

    def process(self, frames: ArrayLike) -> Floats:
        """Take (frames, bands) scaled to 0..1, and return frames * hop samples."""
        levels = np.asarray(frames, np.float32)
        if levels.shape[1:] != (self.mel.bands,) or not np.isfinite(levels).all():
            raise OscineError(f"The vocoder takes finite frames shaped (frames, {self.mel.bands}).")
        power = np.ascontiguousarray(self.mel.to_power(levels), np.float32)
        sound = np.empty((len(power), self.mel.hop), np.float32)
        self._invert(self._constants, self._state, power, sound)
        return sound.ravel()


def delay_samples(mel: MelSettings, look_ahead: int = LOOK_AHEAD_FRAMES) -> int:
    return mel.window // 2 + look_ahead * mel.hop


def vocode(frames: ArrayLike, mel: MelSettings) -> Floats:
    """The sound of a whole spectrogram, with frame j centred on sample j * hop."""
    vocoder = Vocoder(mel)
    body = vocoder.process(frames)
    tail = vocoder.process(np.zeros((-(-vocoder.delay_samples // mel.hop), mel.bands)))
    return np.concatenate([body, tail])[vocoder.delay_samples :][: len(body)]


@lru_cache(maxsize=4)
def _constants(mel: MelSettings, pending: int, iterations: int) -> Constants:
    size, half, stages = mel.window, mel.window // 2, mel.window.bit_length() - 2
    window = np.hanning(size + 1)[:-1]
    # Every sample lies under the same set of overlapping windows once per hop.
    phase = np.arange(size) % mel.hop
    synthesis = window / np.bincount(phase, window**2)[phase]
    steps = [np.arange(half // 2) >> shift << shift for shift in reversed(range(stages))]
    band, weights = _band_tables(mel.filters()[:, :half])
    noise = np.random.default_rng(0).normal(0, _NOISE_LEVEL, _NOISE_SAMPLES + size)
    return Constants(
        hop=mel.hop,
        iterations=iterations,
        order=np.array([int(f"{k:0{stages}b}"[::-1], 2) for k in range(half)], np.uint32),
        twiddles=np.array([_unit_circle(step / half) for step in steps]),
        turns=_unit_circle(np.arange(half) / size),
        analysis=_analysis_windows(window, synthesis, mel.hop, pending),
        synthesis=(synthesis / half).astype(np.float32),  # The kernel's inverse FFT is unscaled.
        band=band.astype(np.uint32),
        weights=weights,
        noise=noise.astype(np.float32),
    )


def _unit_circle(turns: np.ndarray) -> Floats:
    return np.array([np.cos(2 * np.pi * turns), -np.sin(2 * np.pi * turns)], np.float32)


def _band_tables(filters: Floats) -> tuple[np.ndarray, Floats]:
    """Triangular filters put each FFT bin in at most two bands, and those are neighbours."""
    bins = np.arange(filters.shape[1])
    band = np.argmax(filters > 0, axis=0)
    padded = np.vstack([filters, np.zeros(len(bins))])
    pair = np.array([padded[band, bins], padded[band + 1, bins]])
    shares = np.divide(pair, pair.sum(axis=0), out=np.zeros_like(pair), where=pair > 0)
    return band, np.vstack([pair, shares]).astype(np.float32)


def _analysis_windows(window: np.ndarray, synthesis: np.ndarray, hop: int, pending: int) -> Floats:
    """The mix fades out where later frames are still missing; these windows make up for it."""
    size = len(window)
    missing = np.zeros(pending * hop + 2 * size)
    for start in range(pending * hop, pending * hop + size, hop):
        missing[start : start + size] += window * synthesis
    present = np.maximum(1 - missing, LEAST_OVERLAP)
    rows = [window / present[frame * hop :][:size] for frame in range(pending)]
    return np.array(rows, np.float32)
