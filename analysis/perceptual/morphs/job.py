"""From motifs to a folder of morphs that a box can play."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from analysis.corpus import Sounds
from analysis.per_clip import channel_notes
from analysis.perceptual import figures
from analysis.perceptual.clips import names_of, read_clips
from analysis.perceptual.morphs.continua import MORPH_TABLE, MOTIF_TABLE, pairs_for
from analysis.perceptual.morphs.experiments import refuse_morphs_in_use
from analysis.perceptual.morphs.morpher import MAX_MOTIF_S, Morpher, train_morpher, write_morphs
from analysis.perceptual.result import (
    PAGE,
    PerceptualResult,
    Records,
    made_before,
    paths_in,
    table_html,
    table_text,
)
from analysis.perceptual.settings import MorphSettings
from analysis.perceptual.spectrograms import Image
from oscine.files import PathLike
from oscine.files.outputs import refuse_output_inside
from oscine.results import Plot, report

_COHORT_FOLDERS = ("cohort1", "cohort2", "cohort3")
# Not the record of the `apd` jobs, which must not give away a user's own `motifs` folder.
_RECORD = "morphs.json"
_STEPS_SHOWN = 8


class Morphs(PerceptualResult):
    """Continua between motifs, from `morph_motifs`. `save` makes their sounds and experiments.

    The table is "sources", and the plots are "motifs" and "steps".

    Attributes
    ----------
    morpher : Morpher
        Its `sounds("A", "C")` gives one continuum as an array of shape (steps, samples).
    sources : list of str
        Where the motifs A, B, C... came from.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> coarse = MorphSettings(steps=16, epochs=2, griffin_lim_iterations=2)
    >>> morph_motifs(motifs, coarse).continua
    ['AC', 'AD', 'BC', 'BD']
    """

    TITLE = "Morphs between motifs"
    FILES = ("motifs", *_COHORT_FOLDERS, MOTIF_TABLE, MORPH_TABLE, "sources.csv", PAGE, _RECORD)
    TERMS: ClassVar = {
        "Autoencoder": "A network that squeezes a spectrogram into a few numbers, and rebuilds it.",
        "Continuum": "Morphs that go in steps from one motif to another. AE goes from A to E.",
        "Cohort": "Birds that learn to divide the motifs in one way. Each has an experiment file.",
    }

    morpher: Morpher
    sources: list[str]
    experiments: Sequence[Path] = ()

    @property
    def continua(self) -> list[str]:
        """The name of each continuum, which is that of its two motifs."""
        return [start + end for start, end in pairs_for(len(self.sources))]

    def summary(self) -> dict[str, Any]:
        experiments = [Path(self.saved or "", each) for each in self.experiments]
        made = {"motifs": self._rows(), "continua": self.continua, "experiments": experiments}
        return made | self._record()

    def _record(self) -> dict[str, Any]:
        return super()._record() | {"made": self.continua}

    def _rows(self) -> Records:
        rows = zip(self.morpher.names, self.sources, self.morpher.motif_errors_db(), strict=True)
        return [{"motif": name, "source": source, "error_db": db} for name, source, db in rows]

    def _text(self) -> str:
        return table_text(self._rows())

    def _closing_line(self, saved: Path | None) -> str:
        experiments = ", ".join(map(str, self.summary()["experiments"]))
        return f"{len(self.continua)} continua. Experiments: {experiments}"

    def _tables(self) -> dict[str, Any]:
        return {"sources": self._rows}

    @cached_property
    def _steps(self) -> dict[str, Image]:
        name = self.continua[0]
        images = self.morpher.images(name[0], name[1])
        steps = np.linspace(0, len(images) - 1, _STEPS_SHOWN).round().astype(int)
        return {f"{name} {step + 1}": images[step] for step in steps}

    def _plots(self) -> dict[str, Plot]:
        names = self.morpher.names
        pictures = dict(zip(names, self.morpher.motifs.numpy(), strict=True))
        pictures |= zip([f"{name} rebuilt" for name in names], self.morpher.rebuilt(), strict=True)
        caption = "The motifs, and what the autoencoder makes of them. Birds hear the second row."
        return {
            "motifs": figures.spectrograms_plot(pictures, caption, len(names)),
            "steps": figures.spectrograms_plot(self._steps, "Steps along one continuum."),
        }

    def _sections(self) -> list[report.Section]:
        sounds = self.morpher.to_sounds(np.array(list(self._steps.values())))
        parts = [plot.html() for plot in self._plots().values()]
        for sound, name in zip(sounds, self._steps, strict=True):
            parts.append(report.audio(sound, self.settings.spectrogram.rate, name))
        rows = [
            {"motif": row["motif"], "error (dB)": row["error_db"], "from": Path(row["source"]).name}
            for row in self._rows()
        ]
        table = table_html(
            rows, "The error is the RMS difference that rebuilding makes to a motif."
        )
        return [report.Section("Morphs", parts), report.Section("Motifs", [table])]

    def _write_files(self, folder: Path) -> None:
        self.experiments = [each.relative_to(folder) for each in write_morphs(self.morpher, folder)]

    def _entries(self, out: Path) -> list[str]:
        """With the continua of an earlier run, which may have had other motifs."""
        earlier = made_before(out / _RECORD, (path.name for path in out.glob("[A-Z][A-Z]/")))
        return [*{*self.continua, *earlier}, *self.FILES]

    @classmethod
    def _refuse_place(cls, out: Path, inputs: Sequence[PathLike]) -> None:
        refuse_morphs_in_use(out)
        for source in inputs:
            refuse_output_inside(Path(source), out)


def morph_motifs(
    motifs: Sounds,
    settings: MorphSettings | None = None,
    *,
    songs: Sounds = (),
    channel: int = 0,
    checkpoints: PathLike | None = None,
) -> Morphs:
    """Train an autoencoder on motifs, to make the continua between them.

    Parameters
    ----------
    motifs
        2 to 16 clips of up to 3 s, as anything that `read_corpus` takes. They become A, B, C...
        A bad one is an error, since leaving it out would give the others new letters and sides.
    settings
        The steps of a continuum, the training and the spectrogram.
    songs
        More song of the species, from which the autoencoder learns what lies between motifs.
    channel
        The channel to use of files with several, counted from 0.
    checkpoints
        A folder in which long trainings save every epoch, so that an interrupted call resumes.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> coarse = MorphSettings(steps=16, epochs=2, griffin_lim_iterations=2)
    >>> len(morph_motifs(motifs, coarse).morpher.sounds("A", "C"))
    16
    """
    settings, corpus = settings or MorphSettings(), read_clips(motifs, channel)
    others = (
        read_clips(songs, channel, "bouts")
        if not isinstance(songs, Sequence) or songs
        else corpus[:0]
    )
    pairs_for(len(corpus))  # Too many are refused before they are read.
    folder = None if checkpoints is None else Path(checkpoints)
    morpher = train_morpher(
        [clip.read(MAX_MOTIF_S) for clip in corpus], settings, others or (), channel, folder
    )
    return Morphs(
        morpher=morpher,
        sources=names_of(corpus),
        settings=settings,
        arguments={"channel": channel},
        checkpoints=folder,
        inputs=[*corpus.inputs, *others.inputs],
        notes=channel_notes([*corpus, *others]),
        failed=list(morpher.failed),
    )


def make_morphs(
    motifs: Sounds,
    out: PathLike,
    settings: MorphSettings | None = None,
    *,
    songs: Sounds = (),
    channel: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """`morph_motifs` and `save` in one call, which resumes if repeated. Gives the summary.

    Parameters
    ----------
    motifs, settings, songs, channel
        As for `morph_motifs`.
    out, overwrite
        The folder for the results, and whether they may replace earlier ones.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> coarse = MorphSettings(steps=16, epochs=2, griffin_lim_iterations=2)
    >>> make_morphs(motifs, "morphs", coarse)["experiments"][0].as_posix()
    'morphs/cohort1/experiment.toml'
    """
    Morphs.claim(out, overwrite, [*paths_in(motifs), *paths_in(songs)])
    result = morph_motifs(motifs, settings, songs=songs, channel=channel, checkpoints=out)
    return result._saved_summary(out, overwrite)
