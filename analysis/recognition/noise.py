"""What a recording adds to a clip, its noise floor, colouring and echo, and a disguise for them.

No margins are needed: the floor is read in the quietest moments of the clip itself.

At each frequency, the floor is the lower of two levels. One is the mean of the quietest tenth of
frames, and the other is the level that the 20th percentile implies.

The classifier both learns from disguised sounds and is tested on them. The disguise has three
steps:

1. Each clip's smoothed spectrum is brought to the mean of all, by 20 dB at most.
2. A random echo is added, as strong as the sound.
3. Noise is added 6 dB above the loudest bird's floor at each frequency, and varies by 3 dB from
   clip to clip. To cover noise that comes and goes, it is never more than 20 dB below the clip's
   level. That limit is 10 dB where `singers` studies sounds of 0.3 s or more.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Self

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from analysis.recognition.design import Design
from oscine.spectrogram import hann, rfft

Floats = NDArray[np.floating]
Band = tuple[float, float]

# Sizes follow the top of the band, so that they suit bats as well as finches.
_ROWS = 144  # Up to 12 kHz, a frame lasts 12 ms and a row is 83 Hz wide.
_COLOURING_ROWS = 3.5  # The SD of a smoothing that leaves the colouring, and no harmonics.
_QUIET_SHARE, _GAPS_SHARE = 0.1, 0.2
_LEAST_POWER = 1e-9  # Of the mean.
_MOST_GAIN_DB = 20  # With more, levelling would also flatten a whistle.
_TRIES = 3
_ABOVE_FLOORS_DB = 6
_LEAST_NOISE_DB = -20  # Covers faint noise that comes and goes, and so escapes the floor.
_RHYTHM_NOISE_DB = -10
_ECHO = 1  # The energy of a clip's random echo, against that of the direct sound.
_TAIL_FRAMES = np.array([0, 5, 8, 12, 18, 28, 42])  # Half-frames, from 5 before the sound's end.
_RIPPLE_ROWS, _RIPPLE_SMOOTHING = 1200, 2.5  # Up to 12 kHz, rows of 10 Hz.
_JITTER_DB, _JITTER_KNOTS = 3, 12


def measure_spectra(
    samples: ArrayLike, rate: int, band_hz: Band, *, around: ArrayLike | None = None
) -> dict[str, Floats]:
    """A clip's mean "power" and noise "floor" by frequency, as shares of its mean power.

    `samples` are what the classifier hears, and `band_hz` the band that it listens to. If they
    were cut from a clip with margins, give that as `around`, for a truer floor. All clips of a
    study need the same rate and band.
    """
    frames = _frames(samples, rate, band_hz)
    power = frames.mean(axis=0)
    if around is not None:
        frames = _frames(around, rate, band_hz)
    quietest = np.argsort(np.log(frames).mean(axis=1))[: round(_QUIET_SHARE * len(frames)) or 1]
    # Where the voice never rests, it still leaves each frequency now and then. The power of
    # steady noise is exponential, so a quantile gives its mean.
    between = np.quantile(frames, _GAPS_SHARE, axis=0) / -np.log1p(-_GAPS_SHARE)
    floor = np.minimum(frames[quietest].mean(axis=0), between)
    return {"power": power / power.mean(), "floor": floor / power.mean()}


def measure_echo(
    clip: Floats, start: int, stop: int, rate: int, band_hz: Band
) -> dict[str, Floats]:
    """Two marks that a room leaves on the sound from `start` to `stop` in a clip.

    The "tail" is how the level falls after it. The "ripple" is the pattern that reflections give
    the spectrum, which is finer than a voice can repeat.
    """
    hop = _layout(rate, band_hz)[0] // 2
    first = max(stop - _TAIL_FRAMES[1] * hop, 0)
    heard = clip[start : first + (_TAIL_FRAMES[-1] + 1) * hop]
    levels = _frames(clip[first : start + len(heard)], rate, band_hz).mean(axis=1)
    levels = np.pad(levels, (0, _TAIL_FRAMES[-1]), mode="edge")[: _TAIL_FRAMES[-1]]
    tail = np.add.reduceat(levels, _TAIL_FRAMES[:-1]) / np.diff(_TAIL_FRAMES)
    size = scipy.fft.next_fast_len(max(len(heard), int(2 * _RIPPLE_ROWS * rate / band_hz[1])), True)
    power = np.abs(rfft((heard - heard.mean()) / np.ptp(heard), size)) ** 2
    edges = np.linspace(0, band_hz[1] * size / rate, _RIPPLE_ROWS + 1).astype(int)
    power = np.add.reduceat(power[: edges[-1]], edges[:-1]) / np.diff(edges)
    smooth = partial(scipy.ndimage.gaussian_filter1d, sigma=_RIPPLE_SMOOTHING)
    around = smooth(power) + _LEAST_POWER * power.mean() + 1e-30
    ripple = np.sqrt(power / around)
    ripple = (ripple - smooth(ripple)) * (around / around.mean()) ** 0.15  # Faint rows are noise.
    ripple[: int(_RIPPLE_ROWS * band_hz[0] / band_hz[1])] = 0
    loudness = _frames(clip[start:stop], rate, band_hz).mean()
    return {
        "tail": np.log(tail / loudness + 1e-4),
        "ripple": (ripple / (np.linalg.norm(ripple) + 1e-30)).astype(np.float16),
    }


@dataclass(frozen=True, eq=False)
class Disguise:
    """Gives every clip the same colouring and a random echo, and mixes in every bird's noise.

    It treats all clips alike, whoever made them, so it cannot itself give a bird away. Pitch,
    harmonics and timing survive it. A cage's own echo is blurred, but not removed.
    """

    rate: int
    band_hz: Band
    colouring: Floats
    noise: Floats

    @classmethod
    def of(
        cls,
        spectra: Mapping[str, Floats],
        design: Design,
        rate: int,
        band_hz: Band,
        *,
        cover_rhythm: bool = False,
    ) -> Self:
        """From the `measure_spectra` of all clips, each key stacked as (clip, frequency).

        `cover_rhythm` is for a classifier that can hear how a faint noise pulses.
        """
        names, common = (
            design.individuals,
            np.exp(np.log(_colouring(spectra["power"])).mean(axis=0)),
        )
        floors = spectra["floor"] * _gains(spectra["power"], common)
        typical = [np.median(floors[names == name], axis=0) for name in set(names[design.scored])]
        loudest = np.max(typical, axis=0)
        least_db = _RHYTHM_NOISE_DB if cover_rhythm else _LEAST_NOISE_DB
        noise = loudest * _ratio(_ABOVE_FLOORS_DB) + common.mean() * _ratio(least_db)
        return cls(rate, band_hz, common, noise)

    def apply(self, samples: ArrayLike, seed: int | Sequence[int]) -> NDArray[np.float32]:
        """The clip in disguise, as long as it was. Give each clip a seed of its own."""
        sound, rng = np.asarray(samples, np.float32), np.random.default_rng(seed)
        power = _frames(sound, self.rate, self.band_hz).mean(axis=0)
        gains = _gains(power / power.mean(), self.colouring) / power.mean()
        frame, _, rows_hz = _layout(self.rate, self.band_hz)
        size = scipy.fft.next_fast_len(len(sound) + 3 * frame, real=True)
        hz = np.fft.rfftfreq(size, 1 / self.rate)
        # The noise differs from clip to clip by more than a bird's own can add to it.
        knots_hz = np.linspace(*self.band_hz, _JITTER_KNOTS)
        jitter = _ratio(np.interp(rows_hz, knots_hz, rng.normal(0, _JITTER_DB, _JITTER_KNOTS)))
        echo = rng.standard_normal(3 * frame) * np.exp(-np.arange(3 * frame) / (frame / 2))
        echo *= np.sqrt(_ECHO) / np.linalg.norm(echo)
        echo[0] = 1
        echoed = rfft(sound - sound.mean(), size) * rfft(echo / np.linalg.norm(echo), size)
        parts = (echoed, gains), (rfft(rng.standard_normal(size)), self.noise * jitter)
        mixed = sum(part * np.sqrt(np.interp(hz, rows_hz, shape, 0, 0)) for part, shape in parts)
        return np.fft.irfft(mixed, size)[: len(sound)].astype(np.float32)


def _frames(samples: ArrayLike, rate: int, band_hz: Band) -> Floats:
    """Power in the band as (frame, frequency). White noise gives its variance.

    Frames lie wholly inside the clip, and those with digital silence are left out.
    """
    frame, rows, _ = _layout(rate, band_hz)
    sound = np.trim_zeros(np.asarray(samples, np.float32))
    sound = np.pad(sound, (0, max(frame - len(sound), 0)))
    frames = sliding_window_view(sound, frame)[:: frame // 2]
    if (is_live := (frames != 0).mean(axis=1) > 0.25).any():
        frames = frames[is_live]
    window = hann(frame).astype(np.float32)
    power = np.abs(rfft((frames - sound.mean()) * window)[:, rows]) ** 2 / (window @ window)
    return np.asarray(power + _LEAST_POWER * power.mean() + 1e-30)


@lru_cache(maxsize=8)
def _layout(rate: int, band_hz: Band) -> tuple[int, NDArray[np.bool_], Floats]:
    """The samples in a frame, its rows that lie in the band, and their frequencies."""
    frame = scipy.fft.next_fast_len(round(_ROWS * rate / band_hz[1]), real=True)
    hz = np.fft.rfftfreq(frame, 1 / rate)
    rows = (hz >= band_hz[0]) & (hz <= band_hz[1])
    return frame, rows, hz[rows]


def _colouring(power: Floats) -> Floats:
    return np.asarray(scipy.ndimage.gaussian_filter1d(power, _COLOURING_ROWS))


def _gains(power: Floats, wanted: Floats) -> Floats:
    """What gives `power` the `wanted` colouring. Smoothing blunts a single try."""
    gains, most = np.ones_like(power), _ratio(_MOST_GAIN_DB)
    for _ in range(_TRIES):
        gains = np.clip(gains * wanted / _colouring(power * gains), 1 / most, most)
    return gains


def _ratio(level_db: ArrayLike) -> Floats:
    return np.asarray(10 ** (np.asarray(level_db) / 10))
