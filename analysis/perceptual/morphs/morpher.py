"""From motifs to continua as they are played: one length, one level, 16 bits, and checked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from analysis.band import Band, refuse_outside
from analysis.corpus import Sounds
from analysis.perceptual.apd.distance import APD, Model, as_apd
from analysis.perceptual.clips import read_clips
from analysis.perceptual.morphs.checks import Check
from analysis.perceptual.morphs.continua import (
    MORPH_TABLE,
    MOTIF_TABLE,
    cohorts_for,
    motif_names,
    pairs_for,
)
from analysis.perceptual.morphs.decoding import Decoding
from analysis.perceptual.morphs.experiments import write_experiment
from analysis.perceptual.morphs.measures import Floats, error_db
from analysis.perceptual.morphs.spacing import Render, Steps, even_steps, linear_steps
from analysis.perceptual.morphs.transport.method import Transport
from analysis.perceptual.settings import MorphSettings
from oscine import __version__
from oscine.audio import Samples, Sound, resample, write_sound
from oscine.errors import OscineError
from oscine.parallel import parallel_results
from oscine.tables import write_rows, write_table

MAX_MOTIF_S = 3.0
MIN_MOTIF_S = 0.005
RMS = 0.03  # 30 dB below full scale, which leaves room for the peaks of short, sharp syllables
_MOTIF_PEAK, _MORPH_PEAK = 0.65, 0.99
_FULL_SCALE = 2**15
_STEPS_AT_ONCE = 32


class Method(Protocol):
    """A way to morph. Its sounds have any level, and none is longer than the longest end."""

    @property
    def ramp_s(self) -> float: ...

    def ends(self) -> Sequence[Samples]: ...

    def between(self, start: int, end: int) -> Callable[[Floats], Sequence[Samples]]: ...


@dataclass(frozen=True)
class Morpher:
    """Makes the continuum between any two of its motifs, which are named A, B, C...

    Attributes
    ----------
    ends : array, shape (motifs, samples)
        The motifs as they are written, at the rate of the spectrogram's settings.
    errors_db
        The `error_db` of each of those, against the motif that was given with the same ramps.
    rms
        The level of every sound: 0.03 of full scale, or less if a motif has very high peaks.
    apd
        The distance in which steps are even, if they are.
    failed
        The other song that could not be read.
    """

    method: Method
    settings: MorphSettings
    ends: Samples
    errors_db: Sequence[float]
    rms: float
    apd: APD | None = None
    failed: Sequence[str] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return motif_names(len(self.ends))

    @property
    def rate(self) -> int:
        return self.settings.spectrogram.rate

    def sounds(self, start: str, end: str) -> Samples:
        """The continuum (steps, samples), exactly as it is written."""
        return self.steps(start, end).sounds

    def steps(self, start: str, end: str) -> Steps:
        render, count = self.between(start, end), self.settings.steps
        if self.apd is None:
            return linear_steps(render, count, self.rate)
        return even_steps(render, count, self.rate, partial(_embed, self.apd, self.rate))

    def between(self, start: str, end: str) -> Render:
        """What gives the sounds at any shares of the way, from 0 to 1."""
        first, last = self.names.index(start), self.names.index(end)
        make, length = self.method.between(first, last), self.ends.shape[1]

        def render(shares: Floats) -> Samples:
            made = (sound for part in _parts(shares) for sound in make(part))
            sounds = np.empty((len(shares), length), np.float32)
            for row, sound in zip(sounds, made, strict=True):
                row[:] = _as_written(
                    _framed(sound, self.method.ramp_s * self.rate, length), self.rms
                )
            sounds[shares == 0], sounds[shares == 1] = self.ends[first], self.ends[last]
            return sounds

        return render


def _parts(rows: Any) -> Iterator[Any]:
    return (rows[at : at + _STEPS_AT_ONCE] for at in range(0, len(rows), _STEPS_AT_ONCE))


def _embed(apd: APD, rate: int, sounds: Samples) -> Samples:
    return np.concatenate([apd.embed(list(part), rate) for part in _parts(sounds)])


def _framed(sound: Samples, ramp_samples: float, length: int) -> Samples:
    """With a ramp at each end, and then silence up to `length`."""
    framed, sound = np.zeros(length, np.float32), sound[:length]
    ramp = np.sin(np.pi / 2 * np.arange(ramp_samples) / ramp_samples)[: len(sound)] ** 2
    framed[: len(sound)] = sound
    framed[: len(ramp)] *= ramp
    framed[len(sound) - len(ramp) : len(sound)] *= ramp[::-1]
    return framed


def _as_written(sound: Samples, rms: float) -> Samples:
    gain = min(rms / max(sound.std(), 1e-30), _MORPH_PEAK / max(np.abs(sound).max(), 1e-30))
    # Plain rounding distorts each tone in a way of its own. Dither gives all the same faint floor.
    dither = 0.999 * (np.random.default_rng(0).random(len(sound), np.float32) - 0.5)
    written: Samples = np.rint(sound * np.float32(gain * _FULL_SCALE) + dither) / _FULL_SCALE
    return written


def train_morpher(
    motifs: Sequence[Sound],
    settings: MorphSettings,
    songs: Sounds = (),
    channel: int = 0,
    checkpoints: Path | None = None,
    *,
    model: Model = None,
) -> Morpher:
    """Get ready to morph these motifs. Only the autoencoder has anything to learn.

    Parameters
    ----------
    motifs
        2 to 16 sounds of up to 3 s, as `read_sound` gives them. Their rates and levels may differ.
    settings, songs, channel, checkpoints, model
        As for `morph_motifs`.

    Returns
    -------
    Morpher
        Its `sounds("A", "C")` has shape (steps, samples).

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> train_morpher([clip.read() for clip in motifs], MorphSettings()).names
    ('A', 'B', 'C', 'D')
    """
    names, rate = motif_names(len(motifs)), settings.spectrogram.rate
    motifs = [_usable(name, motif, settings) for name, motif in zip(names, motifs, strict=True)]
    if model is not None and settings.spacing != "apd":
        raise OscineError('A `model` serves only to space the steps. Set `spacing` to "apd" too.')
    apd = None
    if settings.spacing == "apd":
        apd = APD.default(settings.spectrogram) if model is None else as_apd(model)
    method: Method
    failed: Sequence[str] = ()
    if settings.method == "transport":
        method = Transport.of(motifs, settings)
    else:
        has_songs = not isinstance(songs, Sequence) or songs
        others = read_clips(songs, channel, "bouts") if has_songs else None
        method = decoding = Decoding.trained(motifs, settings, others, checkpoints)
        failed = decoding.failed

    made = method.ends()
    framed = [_framed(each, method.ramp_s * rate, max(map(len, made))) for each in made]
    rms = min(RMS, *(float(_MOTIF_PEAK * each.std() / np.abs(each).max()) for each in framed))
    ends = np.array([_as_written(each, rms) for each in framed])
    errors_db = [
        _error_db(Sound(end, rate), motif, method.ramp_s)
        for end, motif in zip(ends, motifs, strict=True)
    ]
    return Morpher(method, settings, ends, errors_db, rms, apd, failed)


def _usable(name: str, motif: Sound, settings: MorphSettings) -> Sound:
    """Without an offset, which would click where the silence after it begins, and at full scale."""
    samples, view = np.asarray(motif.samples, dtype=float), settings.spectrogram
    if samples.ndim != 1 or not np.isfinite(samples).all():
        raise OscineError(f"Motif {name} must be one channel of finite samples.")
    if not MIN_MOTIF_S <= motif.duration_s <= MAX_MOTIF_S:
        raise OscineError(
            f"Motif {name} lasts {motif.duration_s:.3g} s, and must last from {MIN_MOTIF_S:g} to "
            f"{MAX_MOTIF_S:g} s. Give one motif a clip."
        )
    if not np.ptp(samples):
        raise OscineError(f"Motif {name} is silent. Check its file, its times and its channel.")
    band, change = Band(0, view.rate / 2), "Raise `rate`"
    if settings.method == "autoencoder":
        band, change = Band(view.low_hz, view.high_hz), "Change `low_hz` and `high_hz`"
    remedy = f"{change} under [spectrogram] to morph motif {name}."
    samples = (samples - np.median(samples)) / np.ptp(samples)
    ramped = _framed(samples.astype(np.float32), Transport.ramp_s * motif.rate, len(samples))
    if ramped @ ramped < samples @ samples / 2:
        raise OscineError(
            f"Most of motif {name} lies at its very edge, where a ramp would remove it. "
            "Leave a few milliseconds of silence around it."
        )
    refuse_outside(samples, motif.rate, band, what="a morph", remedy=remedy)
    return Sound(samples.astype(np.float32), motif.rate)


def _error_db(written: Sound, motif: Sound, ramp_s: float) -> float:
    """At the higher of their rates, so that whatever a lower one has lost counts."""
    rate = max(written.rate, motif.rate)
    sound, original = (resample(each.samples, each.rate, rate) for each in (written, motif))
    return error_db(sound, _framed(original, ramp_s * rate, len(sound)), rate)


class Made(NamedTuple):
    """A continuum, with each sound's share of the way."""

    name: str
    sounds: Samples
    shares: Floats
    check: Check


def made_continua(morpher: Morpher) -> Iterator[Made]:
    """One at a time, from all cores or the cache."""
    pairs, work = pairs_for(len(morpher.names)), partial(_continuum, morpher=morpher)
    results = parallel_results(work, pairs, description="Morphing", thread_safe=True)
    for (start, end), made in zip(pairs, results, strict=True):
        sounds = np.divide(made["sounds"], _FULL_SCALE, dtype=np.float32)
        yield Made(start + end, sounds, made["shares"], Check(*made["check"].tolist()))


def _continuum(pair: tuple[str, str], morpher: Morpher) -> dict[str, Any]:
    steps = morpher.steps(*pair)
    errors_db = [morpher.errors_db[morpher.names.index(name)] for name in pair]
    check = astuple(Check.of(steps, errors_db, morpher.rate))
    sounds = (steps.sounds * _FULL_SCALE).astype(np.int16)
    return {"sounds": sounds, "shares": steps.shares, "check": check}


def write_morphs(morpher: Morpher, out: Path) -> list[Path]:
    """Write the motifs, every continuum and their tables. Gives each cohort's experiment file.

    Parameters
    ----------
    morpher
        From `train_morpher`.
    out
        The folder. Files in it are replaced without the checks that `Morphs.save` makes.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> from pathlib import Path
    >>> len(write_morphs(morph_motifs(motifs, MorphSettings(steps=8)).morpher, Path("morphs")))
    1
    """
    return write_continua(morpher, made_continua(morpher), out)


def write_continua(morpher: Morpher, continua: Iterable[Made], out: Path) -> list[Path]:
    names, settings = morpher.names, morpher.settings
    comment = f"Made by Oscine {__version__} with the settings {settings.model_dump_json()}"[:1000]

    def written(path: str, sound: Samples) -> str:
        write_sound(out / path, sound, morpher.rate, "PCM_16", comment=comment, durable=False)
        return path

    rows = []
    for name, sounds, shares, _ in continua:
        for position, (sound, share) in enumerate(zip(sounds, shares.round(5), strict=True), 1):
            path = written(f"{name}/{name}{position:03d}.wav", sound)
            rows.append((path, name, position, *name, share))
    motifs = [
        written(f"motifs/{name}.wav", end) for name, end in zip(names, morpher.ends, strict=True)
    ]
    write_table(out / MOTIF_TABLE, {"path": motifs, "class": names})
    write_rows(out / MORPH_TABLE, ("path", "continuum", "position", "from", "to", "share"), rows)
    cohorts = enumerate(cohorts_for(len(names)), 1)
    return [write_experiment(out, number, cohort) for number, cohort in cohorts]
