"""A recording's level in one band, and the thresholds that come from it.

1. The sound is filtered to the band in pieces, and kept as one power a frame, smoothed over about
   two. A frame is 1 ms: less for pulses, and more in a band that is low or narrow.
2. Each stretch of about 20 s is shifted so that its quietest 5% lie at the recording's usual level,
   which takes out a slowly changing background. Long digital silence is ignored.
3. Otsu's split of the levels in dB gives the background (the median below it) and the song (the
   median above it, counting only levels 10 dB or more over the background).
4. A sound starts and ends a third of the way from background to song, and at least 5 dB up. It must
   peak at least half of the way, and 10 dB up.
5. Where echoes make sounds die away slowly, the soft pieces of a tail are joined to their sound.
"""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from analysis.band import Band
from analysis.segment.editing import Floats, bout_of, find_bouts
from oscine.audio import Samples

FRAME_RATE_HZ = 1000
CLEAR_DB = 14.0  # over the background, which noise does not reach even in a narrow band

_SLOW_DECAY_S, _ECHO_GAP_S, _FEWEST_FOR_ECHO = 0.015, 0.04, 6
_ECHO_FALL_DB, _ECHO_RISE_DB = 6.0, 15.0  # from its sound, and from the threshold
_RANGE_DB = 90.0  # anything further below the peak is digital silence
_SILENCE_KEPT_FRAMES = 50
_DRIFT_S, _TIGHT_S = 20, 0.1
_LONGEST_NOTE_STRETCHES = 3  # A tone that fills more of them is a machine.
_LEAST_CONTRAST_DB = 10.0  # noise alone hardly ever rises this far
_LEAST_RISE_DB = 5.0
_EDGE_SHARE, _PEAK_SHARE = 1 / 3, 1 / 2  # of the way from the background to the song
_SHIFT_DB, _FIRM_SHARE = 3.0, 0.2  # of a sound's length, by which a firm edge may move


class Meter:
    """Takes a sound block by block, and keeps only its mean power in the band for each frame."""

    def __init__(self, rate: int, band: Band, frame_rate: int) -> None:
        self._rate, self._frame_rate = rate, frame_rate
        self._sections, self._steady_state = _band_filter(rate, band)
        self._state: Floats | None = None
        self._frames = self._seen = 0
        self._left_over, self._pieces = np.empty(0), [np.empty(0, np.float32)]

    def add(self, block: Samples) -> None:
        from scipy import signal

        if self._state is None:  # A DC offset is no click.
            self._state = self._steady_state * block[0]
        filtered, self._state = signal.sosfilt(self._sections, block, zi=self._state)
        squared = np.concatenate([self._left_over, np.square(filtered, out=filtered)])
        self._seen += block.size
        frames = np.arange(self._frames, self._seen * self._frame_rate // self._rate + 1)
        edges = frames * self._rate // self._frame_rate
        edges -= edges[0]
        sums = np.add.reduceat(squared[: edges[-1]], edges[:-1])
        self._pieces.append((sums / np.diff(edges)).astype(np.float32))
        self._frames, self._left_over = self._frames + sums.size, squared[edges[-1] :]

    def power(self) -> Samples:
        power, weights = np.concatenate(self._pieces), np.array([0.25, 0.5, 0.25], np.float32)
        return np.convolve(power, weights)[1:-1] if power.size else power


@lru_cache(maxsize=64)
def _band_filter(rate: int, band: Band) -> tuple[Floats, Floats]:
    """Designing it takes as long as filtering ten seconds."""
    from scipy import signal  # slow to import, and annotated recordings do not need it

    edges_hz, kind = (band, "band") if band.high_hz < 0.49 * rate else (band.low_hz, "high")
    sections = signal.butter(4, edges_hz, kind, fs=rate, output="sos")
    return sections, signal.sosfilt_zi(sections)


@dataclass(frozen=True, eq=False)
class Levels:
    """The level of each frame. A sound lies above `edge_db`, and reaches `peak_db`."""

    db: Samples
    frame_rate: int
    background_db: float
    contrast_db: float
    edge_db: float
    peak_db: float
    _runs: dict[tuple[float, ...], Floats] = field(default_factory=dict)

    def sounds_s(self, min_gap_s: float, shift_db: float = 0) -> Floats:
        """Every sound, however short, with the edge moved by `shift_db`."""
        return self._runs_s(min_gap_s, self.edge_db + shift_db, self.peak_db)

    def clear_sounds_s(self, min_gap_s: float, at_any_level: bool = False) -> Floats:
        """The sounds that no noise would give. `at_any_level` adds those far below the song."""
        clear_db = self.background_db + CLEAR_DB
        if at_any_level:
            return self._runs_s(min_gap_s, self.background_db + _LEAST_CONTRAST_DB, clear_db)
        return self._runs_s(min_gap_s, self.edge_db, max(self.peak_db, clear_db))

    def are_firm(self, sounds_s: Floats, min_gap_s: float) -> NDArray[np.bool_]:
        """Whether each sound keeps both its edges when the threshold is moved either way."""
        slack_s = np.maximum(_FIRM_SHARE * np.diff(sounds_s), 1.5 / self.frame_rate)
        return np.asarray((self._play_s(sounds_s, min_gap_s) <= slack_s).all(axis=1))

    def with_echoes_joined(self, sounds_s: Floats, min_gap_s: float) -> Floats:
        """Where sounds die away slowly, their tails flicker about the threshold and break up."""
        if len(sounds_s) < _FEWEST_FOR_ECHO:
            return sounds_s
        peaks_db = self._over_each(np.maximum, self.db, sounds_s)
        onsets_s, offsets_s = self._play_s(sounds_s[peaks_db >= np.median(peaks_db)], min_gap_s).T
        if np.percentile(offsets_s, 75) < max(_SLOW_DECAY_S, 3 * np.median(onsets_s)):
            return sounds_s
        joined, loudest_db = [sounds_s[0].tolist()], peaks_db[0]
        for (onset_s, offset_s), peak_db in zip(sounds_s[1:].tolist(), peaks_db[1:], strict=True):
            is_soft = peak_db < min(loudest_db - _ECHO_FALL_DB, self.edge_db + _ECHO_RISE_DB)
            if is_soft and onset_s - joined[-1][1] < _ECHO_GAP_S:
                joined[-1][1] = offset_s
            else:
                joined.append([onset_s, offset_s])
                loudest_db = peak_db
        return np.array(joined)

    def energies(self, sounds_s: Floats) -> Samples:
        return self._over_each(np.add, np.power(10, self.db / 10, dtype=np.float32), sounds_s)

    def are_tones(self, sounds_s: Floats) -> bool:
        """Whether these sounds waver far less from frame to frame than the background does."""
        within_db = np.concatenate([self.db[a:b] for a, b in self._frames(sounds_s)])
        return _is_tone(within_db, self.db[self.db < self.edge_db])

    def _frames(self, sounds_s: Floats) -> NDArray[np.intp]:
        return np.rint(sounds_s * self.frame_rate).astype(np.intp)

    def _play_s(self, sounds_s: Floats, min_gap_s: float) -> Floats:
        """How far each onset and offset moves, at most, when the threshold is moved either way."""
        play_s = np.zeros_like(sounds_s)
        for shift_db in (-_SHIFT_DB, _SHIFT_DB):
            moved_s = np.vstack([[-np.inf, -np.inf], self.sounds_s(min_gap_s, shift_db)])
            play_s = np.maximum(play_s, np.abs(moved_s[bout_of(sounds_s, moved_s)] - sounds_s))
        return play_s

    def _runs_s(self, min_gap_s: float, edge_db: float, peak_db: float) -> Floats:
        if (key := (min_gap_s, edge_db, peak_db)) not in self._runs:
            runs = np.flatnonzero(np.diff(self.db > edge_db, prepend=False, append=False))
            spans_s = find_bouts(runs, min_gap_s * self.frame_rate) / self.frame_rate
            self._runs[key] = spans_s[self._over_each(np.maximum, self.db, spans_s) > peak_db]
        return self._runs[key]

    def _over_each(self, reduction: np.ufunc, values: Samples, sounds_s: Floats) -> Samples:
        edges = self._frames(sounds_s).ravel()
        return np.asarray(reduction.reduceat(values, edges[edges < values.size])[::2])


def find_levels(power: Samples, frame_rate: int, threshold_db: float | None) -> Levels:
    """A fixed `threshold_db` stands in place of steps 2 to 4."""
    floor = max(power.max() * np.float32(10 ** (-_RANGE_DB / 10)), np.float32(1e-30))
    level_db = 10 * np.log10(np.maximum(power, floor))
    # Long digital silence is padding, and would pass for the background.
    sounding = np.pad(level_db > level_db.max() - _RANGE_DB + 1, _SILENCE_KEPT_FRAMES)
    counted = sounding[_SILENCE_KEPT_FRAMES:-_SILENCE_KEPT_FRAMES] | sounding[: level_db.size]
    counted |= sounding[-level_db.size :]
    if threshold_db is None:
        level_db = _without_drift(level_db, counted, _DRIFT_S * frame_rate)
    levels = level_db[counted]
    split_db = _otsu_split(levels)
    background_db = float(np.median(levels[levels <= split_db]))
    if levels.size < _TIGHT_S * frame_rate:  # In a tight clip it may fall inside the call.
        background_db = min(background_db, float(np.percentile(levels, 10)))
    # Where song is rare, Otsu's split falls inside the background.
    song = levels[levels > max(split_db, background_db + _LEAST_CONTRAST_DB)]
    contrast_db = float(np.median(song)) - background_db if song.size else 0.0
    edge_db = background_db + max(_EDGE_SHARE * contrast_db, _LEAST_RISE_DB)
    least_db = (
        CLEAR_DB if frame_rate > FRAME_RATE_HZ else _LEAST_CONTRAST_DB
    )  # as noise wavers more
    peak_db = background_db + max(_PEAK_SHARE * contrast_db, least_db)
    if threshold_db is not None:
        edge_db = peak_db = threshold_db
    return Levels(level_db, frame_rate, background_db, contrast_db, edge_db, peak_db)


def _without_drift(level_db: Samples, counted: NDArray[np.bool_], frames: int) -> Samples:
    """Move each stretch so that its quietest moments lie at the usual level."""
    if (count := level_db.size // frames) < 2:
        return level_db
    stretches = np.array_split(level_db, count)
    floors_db = np.array(
        [
            np.percentile(stretch[kept], 5) if kept.any() else np.nan
            for stretch, kept in zip(stretches, np.array_split(counted, count), strict=True)
        ]
    )
    floors_db[_held_notes(stretches, floors_db)] = np.nan
    rises_db = np.nan_to_num(floors_db - np.nanmedian(floors_db)).astype(np.float32)
    return np.concatenate([part - rise for part, rise in zip(stretches, rises_db, strict=True)])


def _held_notes(stretches: list[Samples], floors_db: Floats) -> NDArray[np.bool_]:
    """The stretches that one long whistle fills. They are raised as by a fan, but are smooth."""
    quietest = int(np.nanargmin(floors_db))
    near_floor = stretches[quietest][stretches[quietest] < floors_db[quietest] + _LEAST_CONTRAST_DB]
    is_held = floors_db > floors_db[quietest] + _LEAST_CONTRAST_DB
    for index in np.flatnonzero(is_held):
        is_held[index] = _is_tone(stretches[index], near_floor)
    for start, stop in np.flatnonzero(np.diff(is_held, prepend=False, append=False)).reshape(-1, 2):
        is_held[start:stop] = stop - start <= _LONGEST_NOTE_STRETCHES
    return np.asarray(is_held)


def _is_tone(level_db: Samples, noise_db: Samples) -> bool:
    if min(level_db.size, noise_db.size) < 2:
        return False
    return bool(np.median(np.abs(np.diff(level_db))) < np.median(np.abs(np.diff(noise_db))) / 2)


def _otsu_split(levels: Samples) -> float:
    counts, edges = np.histogram(levels, np.arange(levels.min() - 0.25, levels.max() + 0.5, 0.25))
    below, moment = counts.cumsum(dtype=float), (counts * edges[1:]).cumsum()
    spread = (moment[-1] * below - moment * below[-1]) ** 2 / (below * (below[-1] - below)).clip(1)
    return max(float(edges[1 + np.argmax(spread)]), float(levels.min()))
