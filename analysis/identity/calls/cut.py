"""Finding where a call starts and ends, among noise, its own echo and other sounds.

The clip's quietest moments give the noise at each frequency. What a frequency held in the last
60 ms gives the most that can be echo. Only power above both is the animal's, and the call is where
that comes within `cut_db` of its peak. It grows outward from the strongest sound, across any gap
that the sound beyond is long enough to pay for. A short sound that the clip's edge cuts off is
another animal's. A clip with no steady quiet at either end was cut tightly already, and loses only
its faint ends.

If that leaves out most of the sound, the clip holds a song, and all its notes are kept.

Times are those of a finch, and are multiplied by `time_scale`.
"""

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from analysis.identity.arrays import Floats, Mask
from analysis.identity.settings import CallSettings
from oscine.spectrogram import hann, rfft

_HOP_S, _HOPS_A_FRAME = 0.0015, 4
# Lengths from here on are in hops.
_SMOOTHING = (5, 3)  # Frames and rows. Noise is then even enough to have a ceiling.
_QUIET = 14
_FEWEST_QUIET, _LONG_QUIET = 16, 40
_QUIET_RANGE, _STEADY_RANGE = 0.7, 0.4  # Of the natural log of power.
_ABOVE_NOISE, _FAR_ABOVE_NOISE = 4, 30
_ALIKE = 0.6  # The cosine between two spectra of amplitude.
_CLEAR, _CLEAR_PEAK = 0.05, 1.0  # Mean power left, as a multiple of the noise.
_ECHO_SHARE, _ECHO_DECAY = 0.5, 40
_BRIEF_GAP, _LONGEST_GAP = 8, 67
_LEAST_SHARE_OF_A_CALL, _LEAST_NOTE, _LONGEST_SONG_S = 0.45, 0.25, 4.5
_GAP_COST, _TIGHT_GAP_COST = 0.7, 0.3  # What a quiet frame costs, where a loud one pays 1.


def find_call(clip: Floats, rate: int, settings: CallSettings) -> tuple[int, int]:
    """The call's first sample, and the one after its last."""
    # Digital silence would pass for the quietest noise.
    changes = np.flatnonzero(np.diff(clip))
    first = int(changes[0]) + 1 if changes[0] > 1 else 0
    last = int(changes[-1]) + 1 if changes[-1] < len(clip) - 3 else len(clip)
    hop = max(round(_HOP_S * settings.scale * rate), 1)
    if last - first < 2 * _HOPS_A_FRAME * hop or not np.ptp(clip[first:last]):  # A bare click.
        return max(first - hop, 0), min(last + hop, len(clip))
    power = _power(clip[first:last], hop, rate, settings.band_hz(rate))
    found = _above_background(power)
    level, is_clear = found or (power.sum(axis=1), np.ones(len(power), bool))
    loud = is_clear & (level >= level[is_clear].max() * 10 ** (-settings.cut_db / 10))
    places = np.flatnonzero(loud)
    sounds = np.split(places, np.flatnonzero(np.diff(places) > 3) + 1)
    amplitudes = np.sqrt(level) * loud
    strongest = max(sounds, key=lambda sound: amplitudes[sound].sum())
    gap_cost, fragment = (_GAP_COST, len(strongest) // 2) if found else (_TIGHT_GAP_COST, 0)
    start = strongest[0] - _reach(loud[: strongest[0]][::-1], gap_cost, fragment)
    stop = strongest[-1] + 1 + _reach(loud[strongest[-1] + 1 :], gap_cost, fragment)
    if amplitudes[start:stop].sum() < _LEAST_SHARE_OF_A_CALL * amplitudes.sum():
        least = _LEAST_NOTE * amplitudes[strongest].sum()
        notes = [sound for sound in sounds if amplitudes[sound].sum() > least]
        if (notes[-1][-1] - notes[0][0]) * hop < _LONGEST_SONG_S * rate:
            start, stop = min(start, notes[0][0]), max(stop, notes[-1][-1] + 1)
    blur = _SMOOTHING[0] // 2 * (stop - start > _BRIEF_GAP)
    middle = first + (_HOPS_A_FRAME - 1) * hop // 2
    return (
        int(middle + (start + blur) * hop) if start else first,
        int(middle + (stop - blur) * hop) if stop < len(loud) else last,
    )


def _power(sound: Floats, hop: int, rate: int, band_hz: tuple[float, float]) -> Floats:
    """As (frame, frequency). Frames lie wholly inside the sound, so that its edges do not click."""
    size = _HOPS_A_FRAME * hop
    frames = sliding_window_view((sound - sound.mean()) / np.ptp(sound), size)[::hop]
    fft_size = scipy.fft.next_fast_len(size, real=True)
    rows = slice(*(round(hz * fft_size / rate) for hz in band_hz))
    power = np.abs(rfft(frames * hann(size).astype(np.float32), fft_size)[:, rows]) ** 2
    return np.asarray(scipy.ndimage.uniform_filter(power, _SMOOTHING).clip(1e-20))


def _above_background(power: Floats) -> tuple[Floats, Mask] | None:
    """Each frame's power that is neither noise nor echo, and whether that is clearly so.

    None if the clip has no margin: no steady stretch at either end that the call rises far above.
    """
    levels = np.log(power).mean(axis=1)
    lasting = scipy.ndimage.uniform_filter1d(levels, max(min(_QUIET, len(levels) // 10), 1))
    quiet = lasting <= lasting.min() + _QUIET_RANGE
    above_quiet = levels - np.median(levels[quiet])
    ends = np.median([above_quiet[:_BRIEF_GAP], above_quiet[-_BRIEF_GAP:]], axis=1)
    steady = np.sum(np.abs(above_quiet) < _STEADY_RANGE)
    if steady < _FEWEST_QUIET or ends.min() > 2 * _QUIET_RANGE:
        return None
    noise = np.minimum(power[quiet].mean(axis=0), 1.1 * np.median(power, axis=0))
    echo = _ECHO_SHARE * _recent((power - noise).clip(0))
    left = (power - _ABOVE_NOISE * noise - echo).clip(0)
    clearness = (left / noise).mean(axis=1)
    sound = (power[~quiet] - noise).clip(0).sum(axis=0) / max(np.sum(~quiet), 1)
    if clearness.max() < _CLEAR_PEAK or _is_softer_part(noise, sound, quiet.sum() > _LONG_QUIET):
        return None
    return left.sum(axis=1), clearness > _CLEAR


def _is_softer_part(quiet: Floats, sound: Floats, is_long: bool) -> bool:
    """A call may itself open softly and steadily, but with the spectrum of the rest of it."""
    likeness = np.sqrt(sound * quiet).sum() / np.sqrt(sound.sum() * quiet.sum() + 1e-30)
    unlike = (1 - likeness) * sound.sum() / quiet.sum()
    is_near = sound.sum() < _FAR_ABOVE_NOISE * quiet.sum()
    return bool(is_near and likeness > _ALIKE and unlike < (0.15 if is_long else 1))


def _recent(power: Floats) -> Floats:
    """The mean of earlier frames, with weights that fall off as an echo does."""
    fall = np.exp(-1 / _ECHO_DECAY)
    sums = np.zeros_like(power)
    sums[1:] = power[:-1] * (1 - fall)
    for lag in 2 ** np.arange(8):  # Each step doubles the frames that are summed.
        sums[lag:] += np.float32(fall**lag) * sums[:-lag]
    return sums


def _reach(loud: Mask, gap_cost: float, fragment: int) -> int:
    """How many of these frames, which lead away from the call, still belong to it.

    A sound at their far end does not, if it lasts no longer than a `fragment`.
    """
    quiet = np.flatnonzero(~loud)
    if len(quiet) > _BRIEF_GAP and len(loud) - quiet[-1] <= fragment:
        loud = loud[: quiet[-1]]
    places = np.flatnonzero(loud)
    too_far = places[np.diff(places, prepend=-1) > _LONGEST_GAP]
    gains = np.where(loud[: too_far[0]] if len(too_far) else loud, 1, -gap_cost)
    return int(np.append(0, np.cumsum(gains)).argmax())
