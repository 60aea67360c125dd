"""Noise that has chosen components of a sound's texture.

Gaussian noise is shaped until every imposed class of statistics is within 30 dB of the original's.
A class's score is the target's power over the error's, measured on the very samples that are
returned. Each of M's four moments is a class. Bands 30 dB or more below the strongest are imposed
with less weight, and are not scored. C0 counts between bands that are 1, 2, 3, 5, 8, 11, 16 and 21
apart, and C1 between those that are 1 and 2 apart.

The eight sets of Chen (2022) are M, P, MC0, MP, MC0P, MC0PC1, MC0PC2 and MC0PC1C2. As in
McDermott's toolbox, each band's variance is imposed too, so even a P sound has the original's
spectrum unless `spectrum` is false. Unlike the toolbox, Oscine shapes all bands at once. It also
measures both sounds under the flat window, because a tapered target can hold correlations above 1.

The input may last up to 60 s. The command lowers a sound that would clip, and records that as
`gain_db` in `synthetic.csv`, which also has the score of every class. It writes no sound that
misses 30 dB, and its finding is then "no".

Sounds under 1 s have hardly more freedom than there are statistics. With all components, a motif
takes longer, matches less well in its unscored bands, and may resemble the original. At 110 ms all
components are about 1,300 numbers and the envelopes have 1,408, so the search seldom finds a
match with C2.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from analysis.segment.editing import with_ramps
from analysis.texture.components import CLASSES, canonical_name, statistics_of
from analysis.texture.envelopes import resample, resampling_taps, rms, to_model_rate
from analysis.texture.filters import RATE_HZ, RMS, Floats
from analysis.texture.statistics import measure, snr_db
from analysis.texture.synthesis.search import GOAL_DB, Search
from analysis.texture.synthesis.stopband import WHOLE_BAND_HZ
from oscine.errors import OscineError

LONGEST_S = 60.0
_SYLLABLE_S = 0.3

_EVALUATIONS = 1300
_PATIENT_BELOW_S, _MOST_PATIENCE = 3.0, 4.0  # short sounds need more evaluations, and cheaper ones
_RESAMPLING_PASSES = 12


@dataclass(frozen=True, eq=False)
class Synthesis:
    """A synthetic sound, as `synthesize` gives it.

    Attributes
    ----------
    samples : ndarray of shape (n,)
    rate : int
        Samples a second.
    snr_db : dict of str to float
        The match of every class to the original's, imposed or left out, on these very samples.

    Examples
    --------
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> synthesize(song.samples, song.rate, "P").converged
    True
    """

    samples: Floats
    rate: int
    snr_db: dict[str, float]
    imposed: tuple[str, ...]
    components: str
    seed: int
    evaluations: int
    window: str = "flat"

    @property
    def spectrum_imposed(self) -> bool:
        return "subband_var" in self.imposed

    @property
    def worst_class(self) -> str:
        return min(self.imposed, key=self.snr_db.__getitem__)

    @property
    def worst_snr_db(self) -> float:
        return self.snr_db[self.worst_class]

    @property
    def converged(self) -> bool:
        return self.worst_snr_db >= GOAL_DB

    def record(self) -> dict[str, Any]:
        """What a table says about the sound."""
        return {
            "seed": self.seed,
            "spectrum_imposed": self.spectrum_imposed,
            "worst_imposed_snr_db": round(self.worst_snr_db, 2),
            **{f"snr_db_{name}": round(value, 2) for name, value in self.snr_db.items()},
        }


class NotConverged(OscineError):
    """Some imposed class stayed under 30 dB.

    Examples
    --------
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> synthesize(song.samples, song.rate, max_evaluations=1)
    Traceback (most recent call last):
    analysis.texture.synthesis.NotConverged: The MC0PC1C2 synthesis did not converge...
    """


def synthesize(
    samples: ArrayLike,
    rate: int,
    components: str = "MC0PC1C2",
    seed: int = 0,
    *,
    spectrum: bool = True,
    ramp_s: float = 0.0,
    band_hz: tuple[float, float] = WHOLE_BAND_HZ,
    max_evaluations: int | None = None,
    allow_unconverged: bool = False,
) -> Synthesis:
    """Shape noise until every imposed class matches the sound's to 30 dB, under the flat window.

    Parameters
    ----------
    samples : array of shape (n,)
        One channel, with full scale at 1.
    rate : int
        Samples a second.
    components : str
        Any of M, C0, P, C1 and C2, joined as in "MC0P".
    seed : int
        Fixes the noise.
    spectrum : bool
        Also impose each band's variance, as McDermott's toolbox does.
    ramp_s : float
        The length of a fade at each end. The 30 dB hold with it.
    band_hz : (float, float)
        Outside this band the input's fine spectrum is kept. The 30 dB hold with that too.
    max_evaluations : int, optional
        The work after which the search gives up: 1300, or up to 5200 for a sound under 3 s.
    allow_unconverged : bool
        After a miss, give the best sound found, and do not raise `NotConverged`.

    Returns
    -------
    Synthesis
        It has the input's length, level and rate (20 kHz if the input's is lower), and nothing
        above 10 kHz.

    Examples
    --------
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> synthesize(song.samples, song.rate, "P").snr_db["mod_power"] >= 30
    True
    """
    name = canonical_name(components)
    imposed = statistics_of(name) + (("subband_var",) if spectrum else ())
    original = to_model_rate(samples, rate)
    if original.size > LONGEST_S * RATE_HZ:
        raise OscineError(f"Synthesis takes at most {LONGEST_S:.0f} s of sound. Cut a clip first.")
    if seed < 0 or ramp_s < 0:
        raise OscineError(f"The seed and the ramp must be 0 or more, not {seed} and {ramp_s}.")
    if max_evaluations is None:
        patience = np.clip(_PATIENT_BELOW_S * RATE_HZ / original.size, 1, _MOST_PATIENCE)
        max_evaluations = round(_EVALUATIONS * patience)
    out_rate = max(int(rate), RATE_HZ)
    length = int(-(-np.size(samples) * out_rate // rate))
    finish = partial(with_ramps, rate=RATE_HZ, ramp_s=ramp_s)
    search = Search(original, imposed, finish, band_hz, np.random.default_rng(seed))

    def confirmed(sound: Floats) -> Synthesis:
        output = _at_rate(sound * (rms(original) / RMS), out_rate, length)
        texture = measure(output, out_rate, "flat")
        scores = snr_db(search.target, texture, CLASSES)
        return Synthesis(output, out_rate, scores, imposed, name, seed, round(search.evaluations))

    candidates = search.candidates()
    best = latest = next(candidates)
    while search.evaluations < max_evaluations:
        if latest.worst_db >= GOAL_DB and (result := confirmed(latest.sound)).converged:
            return result
        latest = next(candidates)
        best = max(best, latest, key=lambda candidate: candidate.worst_db)
    result = confirmed(best.sound)
    advice = "Use a longer clip or fewer components, or try another seed or more evaluations."
    if "mod_C2" in imposed and original.size < _SYLLABLE_S * RATE_HZ:
        advice = "A single syllable has too little freedom for C2. Leave C2 out, or use more song."
    if result.converged or allow_unconverged:
        return result
    raise NotConverged(
        f"The {name} synthesis did not converge: {result.worst_class} reached "
        f"{result.worst_snr_db:.1f} dB of {GOAL_DB:.0f}. {advice}"
    )


def _at_rate(sound: Floats, rate: int, length: int) -> Floats:
    """`length` samples at `rate` which the measurement's own resampler turns back into `sound`.

    That resampler is 6 dB down at 10 kHz, so plain upsampling would change the top bands.
    """
    if rate == RATE_HZ:
        return np.resize(sound, length)
    up, down, _ = resampling_taps(rate)
    periods = fft.next_fast_len(-(-max(length, sound.size * down // up + 1) // down), real=True)

    def upsampled(values: Floats) -> Floats:
        transform = fft.rfft(values, periods * up, norm="forward")
        return np.asarray(fft.irfft(transform, periods * down, norm="forward")[:length])

    output = upsampled(np.resize(sound, periods * up))
    for _ in range(_RESAMPLING_PASSES):
        returned = resample(output, rate)[: sound.size]
        output += upsampled(sound[: returned.size] - returned) * (4 / 3)
    return output
