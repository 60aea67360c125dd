"""Synthesising a whole corpus. A bad file or a miss is listed, and the rest still finish."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from analysis.clip import Clip
from analysis.corpus import Sounds, read_corpus
from analysis.per_clip import channel_notes, failure_of
from analysis.texture.components import CLASSES, LABELS
from analysis.texture.printing import line_of
from analysis.texture.settings import SynthesisSettings
from analysis.texture.sound_store import SoundStore
from analysis.texture.synthesis import LONGEST_S, synthesize
from analysis.texture.synthesis.report import match_table
from analysis.texture.terms import SYNTHESIS_TERMS
from oscine import __version__
from oscine.audio import write_sound
from oscine.errors import OscineError, refuse_if_all_failed
from oscine.files import PathLike
from oscine.files.outputs import refuse_output_inside
from oscine.parallel import parallel_outcomes
from oscine.results import Finding, Plot, Result
from oscine.results.folder import unique_names
from oscine.results.report import Section, audio, draw_spectrogram

_HIGHEST_PEAK = 0.99
_MOST_PLAYED = 8


class SyntheticSounds(Result):
    """Noises with the textures of a corpus, as `synthesize_textures` gives them.

    Attributes
    ----------
    rows : list of dict
        For each noise its `path` once saved, its `parent`, and each class's match in dB.
    sounds : mapping of str to Sound
        By that `path`, the `samples` (shape (n,), full scale at 1) and their `rate` in Hz.

    Examples
    --------
    >>> from analysis import Clip
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> clip = Clip.from_samples(song.samples, song.rate, "song")
    >>> list(synthesize_textures(clip, SynthesisSettings(components="P")).sounds)
    ['synthetic/song_P.wav']
    """

    TITLE, PAGE, TERMS = "Synthetic sounds", "synthetic.html", SYNTHESIS_TERMS
    FILES = ("synthetic", "synthetic.csv", PAGE, "synthetic.json")

    rows: list[dict[str, Any]]
    sounds: SoundStore
    asked_for: int

    @property
    def finding(self) -> Finding:
        """Whether every noise has the texture that was asked for."""
        worst_db = min(row["worst_imposed_snr_db"] for row in self.rows)
        text = (
            f"{len(self.rows)} of {self.asked_for} noises were made, and they match every imposed "
            f"statistic of their originals to {worst_db:.1f} dB or better."
        )
        if len(self.rows) == self.asked_for:
            return Finding("yes", text)
        return Finding("no", f"Only {text} The others are listed with the reason.")

    def summary(self) -> dict[str, Any]:
        return {"sounds": self.rows, **super().summary()}

    def _text(self) -> str:
        lines = ["Match to the original in dB, imposed or not:", line_of(LABELS.values(), "")]
        for row in self.rows:
            lines.append(line_of([row[f"snr_db_{name}"] for name in CLASSES], row["path"], ".1f"))
        return "\n".join(lines)

    def _tables(self) -> dict[str, Any]:
        return {"synthetic": lambda: self.rows}

    def _plots(self) -> dict[str, Plot]:
        return {path: Plot(partial(self._draw, path)) for path in self.sounds}

    def _draw(self, path: str, axes: Any) -> None:
        draw_spectrogram(axes, *self.sounds[path][:2], path)

    def _sections(self) -> list[Section]:
        players = [audio(*self.sounds[path][:2], path) for path in [*self.sounds][:_MOST_PLAYED]]
        matches = match_table(self.rows, "components")
        return [Section("Match to the originals", matches), Section("The first sounds", players)]

    def _write_files(self, folder: Path) -> None:
        for row in self.rows:
            made = f"{row['components']} of {Path(row['parent']).name}, seed {row['seed']}"
            tag = f"Oscine {__version__}: noise with {made}"
            write_sound(folder / row["path"], *self.sounds[row["path"]][:2], comment=tag)

    @classmethod
    def _refuse_place(cls, out: Path, inputs: Sequence[PathLike]) -> None:
        for source in inputs:
            refuse_output_inside(Path(source), out)


def synthesize_textures(
    corpus: Sounds, settings: SynthesisSettings | None = None
) -> SyntheticSounds:
    """Make a noise for each sound and set of components. One that misses 30 dB is left out.

    Seeds count up from the settings' `seed`, so that no two sounds start from the same noise.

    Parameters
    ----------
    corpus : Corpus, or anything that `read_corpus` takes
        Of `Segments` or their folder, the clips are taken.
    settings : SynthesisSettings, optional

    Returns
    -------
    SyntheticSounds

    Examples
    --------
    >>> from analysis import Clip
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> clip = Clip.from_samples(song.samples, song.rate)
    >>> noises = synthesize_textures(clip, SynthesisSettings(components="P"))
    >>> noises.rows[0]["snr_db_mod_power"] >= 30
    True
    """
    settings = settings or SynthesisSettings()
    given = read_corpus(corpus, kind="clips", channel=settings.channel).with_margins(kept=False)
    stems = unique_names([clip.path or Path(clip.name) for clip in given])
    pairs = list(product(range(len(given)), settings.components))
    outcomes = parallel_outcomes(
        partial(_synthesize, spectrum=settings.spectrum, max_evaluations=settings.max_evaluations),
        [(given[row], name, settings.seed + i) for i, (row, name) in enumerate(pairs)],
        description="Synthesising",
    )
    rows, sounds, failed = [], SoundStore(), []
    for (row, name), found in zip(pairs, outcomes, strict=True):
        if isinstance(found, OscineError):
            failed.append(failure_of(given, row, found))
            continue
        path, parent = f"synthetic/{stems[row]}_{name}.wav", given[row].full_name
        sounds.add(path, found.pop("samples"), int(found.pop("rate")))
        who = {key: given.columns[key][row] for key in given.columns.keys() & {"individual"}}
        scores = {key: value.item() for key, value in found.items()}
        rows.append({"path": path, **who, "parent": parent, "components": name, **scores})
    refuse_if_all_failed(failed, len(pairs))
    return SyntheticSounds(
        rows=rows,
        sounds=sounds,
        asked_for=len(pairs),
        settings=settings,
        inputs=given.inputs,
        notes=channel_notes(given),
        failed=list(dict.fromkeys(failed)),
    )


def _synthesize(job: tuple[Clip, str, int], **options: Any) -> dict[str, Any]:
    clip, components, seed = job
    result = synthesize(*clip.read(LONGEST_S)[:2], components, seed, **options)
    gain = min(1.0, _HIGHEST_PEAK / np.abs(result.samples).max())
    sound = {"samples": (gain * result.samples).astype(np.float32), "rate": result.rate}
    return {**sound, **result.record(), "gain_db": round(20 * np.log10(gain), 2)}
