"""Synthetic calls whose callers and recording days are known, for the demo and for checks."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import interpolate, signal

from analysis.corpus import Corpus
from analysis.identity.arrays import Floats
from oscine.audio import write_sound

RATE = 32_000
_KNOTS = 5
_MARGIN_S = 0.04


class CallType(NamedTuple):
    pitch_range_hz: tuple[float, float]
    harmonics: int
    duration_s: float


STACK = CallType((520, 680), harmonics=14, duration_s=0.09)
WHISTLE = CallType((3500, 4500), harmonics=2, duration_s=0.2)


class SyntheticCall(NamedTuple):
    samples: Floats
    individual: str
    day: str


class Room:
    """One day's recording conditions: echo, colouring and background noise."""

    def __init__(self, rng: np.random.Generator, rate: int = RATE) -> None:
        times_s = np.arange(round(0.06 * rate)) / rate
        echo = rng.standard_normal(len(times_s)) * np.exp(-times_s / rng.uniform(0.003, 0.02))
        echo *= rng.uniform(0.2, 1) / np.linalg.norm(echo)
        echo[0] = 1
        colour = signal.firwin2(65, np.linspace(0, 1, 12), 10 ** (rng.normal(0, 4, 12) / 20))
        self._response = np.convolve(echo, colour)
        self._noise_share = 10 ** (-rng.uniform(15, 30) / 20)
        self._margin, self._rng = round(_MARGIN_S * rate), rng

    def record(self, sound: Floats) -> Floats:
        heard = signal.fftconvolve(np.pad(sound, (self._margin, 0)), self._response)
        noise = signal.lfilter([0.6], [1, -0.8], self._rng.standard_normal(len(heard)))
        heard += noise * self._noise_share * np.sqrt(heard @ heard / len(sound))
        return np.asarray(0.5 * heard / np.abs(heard).max())


def synthetic_calls(
    individuals: int = 6, days: int = 3, calls: int = 4, kind: CallType = STACK, seed: int = 0
) -> Iterator[SyntheticCall]:
    """Invent some birds, and give their calls on several days.

    Each bird has its own pitch contour, timbre, loudness contour and length, which vary from call
    to call. Each day shifts pitch and length a little, and has a room of its own.

    Parameters
    ----------
    individuals, days : int
        How many birds there are, and on how many days each one calls.
    calls : int
        The calls of each bird on each day.
    kind : CallType
        The range of pitch, the number of harmonics and the length. By default a harmonic stack.
    seed : int
        Fixes the birds and their calls.

    Yields
    ------
    SyntheticCall
        Its `samples`, of shape (n,) at 32 kHz, its `individual` and its `day`.

    Examples
    --------
    >>> len(list(synthetic_calls(individuals=2, days=3, calls=4)))
    24
    """
    rng = np.random.default_rng(seed)
    for bird in range(individuals):
        log_pitch = np.log(rng.uniform(*kind.pitch_range_hz)) + rng.normal(0, 0.04, _KNOTS)
        timbre_db = rng.normal(0, 4, kind.harmonics) - np.arange(kind.harmonics)
        loudness_db, log_length = rng.normal(0, 3, _KNOTS), rng.normal(0, 0.15)
        for day in range(days):
            room, pitch_shift, length_shift = Room(rng), rng.normal(0, 0.02), rng.normal(0, 0.1)
            for _ in range(calls):
                voice = _voice(
                    log_pitch + rng.normal(pitch_shift, 0.015) + rng.normal(0, 0.015, _KNOTS),
                    timbre_db + rng.normal(0, 2, kind.harmonics),
                    loudness_db + rng.normal(0, 2, _KNOTS),
                    kind.duration_s * np.exp(log_length + rng.normal(length_shift, 0.1)),
                )
                yield SyntheticCall(room.record(voice), f"bird{bird + 1:02}", f"day{day + 1}")


def synthetic_corpus(individuals: int = 3, days: int = 2, calls: int = 2) -> Corpus:
    """`synthetic_calls` in memory, with the columns `individual` and `day`."""
    clips, callers, dates = zip(*synthetic_calls(individuals, days, calls), strict=True)
    return Corpus.from_arrays(clips, RATE, individual=callers, day=dates)


def write_calls(folder: Path, calls: Iterator[SyntheticCall]) -> None:
    """Save what `synthetic_calls` gives as `folder/individual/day/number.wav`."""
    for number, call in enumerate(calls):
        write_sound(folder / call.individual / call.day / f"{number:04}.wav", call.samples, RATE)


def _voice(log_pitch: Floats, timbre_db: Floats, loudness_db: Floats, duration_s: float) -> Floats:
    places = np.linspace(0, _KNOTS - 1, round(duration_s * RATE))
    contours = interpolate.CubicSpline(np.arange(_KNOTS), [log_pitch, loudness_db], axis=1)(places)
    phase = 2 * np.pi * np.cumsum(np.exp(contours[0])) / RATE
    harmonics = np.sin(np.outer(np.arange(1, len(timbre_db) + 1), phase))
    envelope = 10 ** (contours[1] / 20) * signal.windows.tukey(len(places), 0.2)
    return np.asarray(10 ** (timbre_db / 20) @ harmonics * envelope)
