"""The search for a sound with a given texture: noise, then a sketch, then rounds of refinement.

Progress is always judged by the exact measurement. When it stalls, a narrow band that is at fault
gets fresh noise, or else the whole sound does. Work is counted in evaluations of the loss, not in
seconds, so a seed fixes the result.

The search always starts from noise. Starting from the original's envelopes would let a
syllable reach C2, but the result would then be a blurred copy, and no control.
"""

from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft

from analysis.texture.envelopes import cochlear_envelopes, model_spectrum, rms, subband_variances
from analysis.texture.filters import (
    COMPRESSION,
    FRAME,
    RMS,
    Floats,
    Singles,
    one_sided_weights,
)
from analysis.texture.kernels import Complexes
from analysis.texture.statistics import Texture, band_errors, snr_db, texture_of
from analysis.texture.synthesis.loss import TextureLoss
from analysis.texture.synthesis.refine import Round
from analysis.texture.synthesis.sketch import Scales, sketch_envelopes
from analysis.texture.synthesis.stopband import Stopband
from analysis.texture.synthesis.subbands import Subbands

GOAL_DB = 30.0

_AIM_DB = GOAL_DB + 1  # the cheap model flatters a sound a little
_SKETCH_COST = 0.3  # of an evaluation on the sound
_GAIN_PASSES = 8
_IMPOSING_PASSES, _MOMENTUM = 24, 0.7
_END_FRAMES = [0, -1]
_STALL_ROUNDS, _STALL_DB = 6, 1.0
_ROUNDS_NEAR_GOAL = 25
_REDRAW_ROUNDS, _REDRAW_GAIN_DB, _FAILED_REDRAWS = 3, 0.3, 6
_NARROW_BINS = 40
_WEAK_SHARE_STEP, _LEAST_WEAK_SHARE = 0.15, 0.01


class Candidate(NamedTuple):
    sound: Floats  # at 20 kHz and the model's level
    spectrum: Complexes
    snrs_db: dict[str, float]  # the imposed classes
    band_errors: Floats  # summed over those classes

    @property
    def worst_db(self) -> float:
        return min(self.snrs_db.values())


class Search:
    """`finish` is applied to every candidate before it is measured: ramps, for example."""

    def __init__(
        self,
        original: Floats,
        imposed: tuple[str, ...],
        finish: Callable[[Floats], Floats],
        band_hz: tuple[float, float],
        rng: np.random.Generator,
    ) -> None:
        spectrum = model_spectrum(original)
        self._envelopes = cochlear_envelopes(spectrum)
        self.target = texture_of(self._envelopes, subband_variances(spectrum), "flat")
        self.evaluations = 0.0
        self._imposed, self._finish, self._rng = imposed, finish, rng
        self._model = Subbands(original.size // FRAME)
        self._loss = TextureLoss(self.target, imposed, self._model.frames)
        self._is_narrow = np.array([band.gain.size <= _NARROW_BINS for band in self._model.bands])
        self._doubling = one_sided_weights(original.size)
        self._original = (spectrum * self._doubling).astype(np.complex64)
        self._stopband = Stopband(self._original, self._model, band_hz)

    def candidates(self) -> Iterator[Candidate]:
        """The sound after each round, without end."""
        while True:
            spectrum, scales = self._start()
            best, failures = (yield from self._refine(spectrum, scales)), 0
            while failures < _FAILED_REDRAWS and self._is_narrow[best.band_errors.argmax()]:
                self._ease_weak_bands()
                redrawn = yield from self._refine(self._redrawn(best), scales, best.worst_db)
                failures = 0 if redrawn.worst_db > best.worst_db + _REDRAW_GAIN_DB else failures + 1
                best = max(best, redrawn, key=lambda candidate: candidate.worst_db)
            self._ease_weak_bands()

    def _ease_weak_bands(self) -> None:
        """A short sound has too little freedom for all bands, so the unscored ones give way."""
        eased = self._loss.weak_share * _WEAK_SHARE_STEP
        self._loss.weak_share = max(eased, _LEAST_WEAK_SHARE)

    def _start(self) -> tuple[Complexes, Scales]:
        """Fresh noise under a fresh sketch."""
        spectrum, envelopes, noise, _ = self._measure(self._noise())
        scales = Scales.of(self.target, noise, self._imposed, self._model.frames)
        # Short sounds have few degrees of freedom and need a closer sketch, which costs little.
        allowed = int(np.clip(70_000 / self._model.frames, 40, 250))
        self._loss.make_exact_at(self._envelopes, self.target)
        sketch, spent = sketch_envelopes(self._loss, _standard(envelopes), scales, allowed)
        self.evaluations += _SKETCH_COST * (spent + _IMPOSING_PASSES)
        return self._impose(sketch, spectrum), scales

    def _redrawn(self, stalled: Candidate) -> Complexes:
        """New phases for one band. One with few DFT bins is easily caught in a local minimum."""
        odds = stalled.band_errors**2 * self._is_narrow
        bins = self._model.bands[self._rng.choice(odds.size, p=odds / odds.sum())].bins
        turns = np.zeros(stalled.spectrum.size, dtype=np.float32)
        turns[bins] = self._rng.random(turns[bins].size)
        turns[[0, -1]] = 0
        return np.asarray(stalled.spectrum * np.exp(2j * np.pi * turns))

    def _refine(
        self, spectrum: Complexes, scales: Scales, to_beat_db: float = -np.inf
    ) -> Generator[Candidate, None, Candidate]:
        """Yield the sound after each round until it stalls, and return the best."""
        scores_db: list[float] = []
        while True:
            spectrum, envelopes, texture, sound = self._measure(spectrum)
            errors = np.sum([band_errors(self.target, texture, name) for name in self._imposed], 0)
            snrs_db = snr_db(self.target, texture, self._imposed)
            candidate = Candidate(sound, spectrum, snrs_db, errors)
            if not scores_db or candidate.worst_db > max(scores_db):
                best = candidate
            yield candidate
            if scores_db:
                self._favour_laggards(candidate.snrs_db)
            scores_db.append(candidate.worst_db)
            if _has_stalled(scores_db, to_beat_db):
                return best
            self._loss.make_exact_at(envelopes, texture)
            this_round = Round(self._model, self._loss, spectrum, envelopes, texture.subband_var)
            spectrum, spent = this_round.run(scales.spread, self._stopband.damping, _AIM_DB)
            self.evaluations += spent + 2

    def _noise(self) -> Complexes:
        """Gaussian noise: pink, or with the target's spectrum if any class asks for it."""
        size = self._doubling.size
        noise = self._rng.standard_normal(2 * size, dtype=np.float32).view(np.complex64)
        noise /= np.sqrt(np.arange(size, dtype=np.float32).clip(size / 500))
        noise[[0, -1]] = 0
        if "subband_var" not in self._imposed and "env_mean" not in self._imposed:
            return noise
        noise = self._with_target_spectrum(noise)
        noise[0] = self._original[0]
        return noise

    def _with_target_spectrum(self, spectrum: Complexes) -> Complexes:
        for _ in range(_GAIN_PASSES):
            ratios = (self.target.subband_var + 1e-14 * RMS**2) / self._model.variances(spectrum)
            spectrum[1:] *= np.exp(self._model.across_bins(np.log(ratios) / 2))[1:]
            spectrum = self._stopband.matched(spectrum)
        return spectrum

    def _impose(self, sketch: Singles, spectrum: Complexes) -> Complexes:
        """Bands overlap, so one pass of gains does not give them their envelopes.

        It is repeated with momentum, as in the fast Griffin-Lim algorithm.
        """
        floor = np.full(self._model.size, 1e-30, dtype=np.float32)
        lowest, ahead = 0.05 * sketch.mean(axis=1, keepdims=True), spectrum
        for number in range(_IMPOSING_PASSES):
            subbands = self._model.split(ahead)
            envelopes = np.maximum(self._model.envelopes(subbands, floor)[0], lowest)
            gains = (sketch / envelopes).clip(0.5, 2) ** (1 / COMPRESSION)
            # An envelope always dips at its ends. Lifting it there would make a click.
            gains[:, _END_FRAMES] = gains[:, _END_FRAMES].clip(max=1)
            change = self._model.merge(self._model.modulate(subbands, gains)) - ahead
            imposed = ahead + change * self._stopband.damping
            imposed[[0, -1]] = spectrum[[0, -1]]
            imposed = self._stopband.matched(imposed)
            ahead = imposed + _MOMENTUM * (number > 0) * (imposed - spectrum)
            spectrum = imposed
        if "subband_var" in self._imposed and "env_mean" not in self._imposed:
            return self._with_target_spectrum(spectrum)
        return spectrum

    def _measure(self, spectrum: Complexes) -> tuple[Complexes, Floats, Texture, Floats]:
        """The spectrum at the model's level, and the finished envelopes, texture and sound."""
        if self._stopband.exists:
            heard = fft.rfft(self._sound(spectrum)) * self._doubling
            spectrum = self._stopband.matched(spectrum, heard)
        sound = self._sound(spectrum)
        gain = RMS / rms(sound)
        finished = model_spectrum(sound)
        envelopes = cochlear_envelopes(finished)
        texture = texture_of(envelopes, subband_variances(finished), "flat")
        return spectrum * np.float32(gain), envelopes, texture, sound * gain

    def _sound(self, spectrum: Complexes) -> Floats:
        return self._finish(fft.irfft(spectrum / self._doubling, norm="forward"))

    def _favour_laggards(self, snrs_db: dict[str, float]) -> None:
        par_db = min(float(np.median(list(snrs_db.values()))), _AIM_DB)
        for name, value_db in snrs_db.items():
            factor = 10 ** np.clip((par_db - value_db) / 20, -0.3, 0.5)
            self._loss.emphasis[name] = float(
                np.clip(self._loss.emphasis[name] * factor, 0.03, 100)
            )


def _standard(rows: Floats) -> Floats:
    return np.asarray((rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True))


def _has_stalled(scores_db: list[float], to_beat_db: float) -> bool:
    best_db = max(scores_db)
    if len(scores_db) > _REDRAW_ROUNDS and best_db < to_beat_db - _STALL_DB:
        return True
    patience = _ROUNDS_NEAR_GOAL if best_db > GOAL_DB - _STALL_DB else _STALL_ROUNDS
    return len(scores_db) > patience and best_db < max(scores_db[:-patience]) + _STALL_DB
