"""From motifs to a folder of morphs that a box can play.

Every sound is written at 48 kHz, with ramps of 1 ms and an RMS level of 0.03 of full scale. If a
motif would come near clipping, all are turned down alike. Every file is as long as the longest
motif, and shorter sounds end in silence. Eight motifs give the cohorts ABCD|EFGH, ABGH|CDEF and
ABEF|CDGH, and any other number gives one cohort.

- `AE/AE001.wav` and so on are the morphs. `morphs.csv` lists them, with `path`, `continuum`,
  `position`, `from`, `to`, and the `share` of the way.
- `motifs/` and `motifs.csv` have the motifs that birds train on, which are the ends' sounds.
- `sources.csv` says where each motif came from, and how far it differs from your file.
- `continua.csv` has the checks, and `morphs.json` the version, settings and inputs.
- `cohort1/experiment.toml` has shaping, the motifs, a ramp to VR4, and then the staircase.

An interrupted job resumes. Morphs are never overwritten once a bird's folder among them holds
trials. Until then, `--overwrite` replaces the continua and keeps the birds' folders.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from analysis.corpus import Sounds
from analysis.per_clip import channel_notes
from analysis.perceptual.apd.distance import Model, checksums
from analysis.perceptual.clips import names_of, read_clips
from analysis.perceptual.morphs.checks import Check, finding_of
from analysis.perceptual.morphs.continua import MORPH_TABLE, MOTIF_TABLE, pairs_for
from analysis.perceptual.morphs.experiments import refuse_morphs_in_use
from analysis.perceptual.morphs.morpher import (
    MAX_MOTIF_S,
    RMS,
    Made,
    Morpher,
    made_continua,
    train_morpher,
    write_continua,
)
from analysis.perceptual.morphs.pictures import sounds_plot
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
from oscine.audio import Samples
from oscine.files import PathLike
from oscine.files.outputs import refuse_output_inside
from oscine.results import Plot, report
from oscine.results.finding import Finding

_COHORT_FOLDERS = ("cohort1", "cohort2", "cohort3")
# Not the record of the `apd` jobs, which must not give away a user's own `motifs` folder.
_RECORD = "morphs.json"
_STEPS_SHOWN = 7


class Morphs(PerceptualResult):
    """Continua between motifs, from `morph_motifs`. `save` writes their sounds and experiments.

    The finding says whether every continuum is fit to play. The tables are "sources", with each
    motif's error as it is written, and "continua", with what `Check` measures on each. The plots
    are "motifs" and "steps".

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
    >>> morph_motifs(motifs, MorphSettings(steps=16)).continua
    ['AC', 'AD', 'BC', 'BD']
    """

    TITLE = "Morphs between motifs"
    FILES = (
        "motifs",
        *_COHORT_FOLDERS,
        MOTIF_TABLE,
        MORPH_TABLE,
        "sources.csv",
        "continua.csv",
        PAGE,
        _RECORD,
    )
    TERMS: ClassVar = {
        "Continuum": "Morphs that go in steps from one motif to another. AE goes from A to E.",
        "Cohort": "Birds that learn to divide the motifs in one way. Each has an experiment file.",
        "Error": "The RMS difference between the spectrograms of a written motif and of yours, "
        "under a 5 ms window.",
        "Largest step": "The largest change from one morph to the next, divided by the median.",
        "Noisiness": "How far the middle is noisier, or purer, than both ends. It is a mean over "
        "measures of spectral flatness and entropy.",
        "Aperiodicity": "The same, for the share of the power that does not repeat with a pitch.",
    }

    morpher: Morpher
    sources: list[str]
    experiments: Sequence[Path] = ()
    _seen: dict[str, Made] = field(default_factory=dict, init=False)  # with a few sounds of each

    @property
    def continua(self) -> list[str]:
        """The name of each continuum, which is that of its two motifs."""
        return [start + end for start, end in pairs_for(len(self.sources))]

    @property
    def checks(self) -> dict[str, Check]:
        """What was measured on each continuum. If none has been made yet, this makes them."""
        if len(self._seen) < len(self.continua):
            deque(self._made(), maxlen=0)
        return {name: made.check for name, made in self._seen.items()}

    @property
    def finding(self) -> Finding:
        return finding_of(self.checks)

    def summary(self) -> dict[str, Any]:
        experiments = [Path(self.saved or "", each) for each in self.experiments]
        made = {"motifs": self._rows(), "continua": self.continua, "experiments": experiments}
        return made | self._record()

    def _record(self) -> dict[str, Any]:
        return super()._record() | {"made": self.continua, "checks": self._check_rows()}

    def _made(self) -> Iterator[Made]:
        for made in made_continua(self.morpher):
            self._seen[made.name] = made._replace(sounds=made.sounds[self._shown])
            yield made

    @property
    def _shown(self) -> list[int]:
        return [round(place) for place in np.linspace(0, self.settings.steps - 1, _STEPS_SHOWN)]

    def _rows(self) -> Records:
        rows = zip(self.morpher.names, self.sources, self.morpher.errors_db, strict=True)
        return [{"motif": name, "source": source, "error_db": db} for name, source, db in rows]

    def _check_rows(self) -> Records:
        return [{"continuum": name, **check.row()} for name, check in self.checks.items()]

    def _text(self) -> str:
        return table_text(self._rows())

    def _closing_line(self, saved: Path | None) -> str:
        experiments = ", ".join(map(str, self.summary()["experiments"]))
        count = len(self.continua)
        return f"{count} {'continuum' if count == 1 else 'continua'}. Experiments: {experiments}"

    def _tables(self) -> dict[str, Any]:
        return {"sources": self._rows, "continua": self._check_rows}

    def _examples(self) -> dict[str, Samples]:
        """Steps along the first continuum that failed, or else along the first."""
        name, _ = max(self.checks.items(), key=lambda each: bool(each[1].problems))
        sounds = zip(self._shown, self._seen[name].sounds, strict=True)
        return {f"{name} {place + 1}": sound for place, sound in sounds}

    def _plots(self) -> dict[str, Plot]:
        motifs, rate = (
            dict(zip(self.morpher.names, self.morpher.ends, strict=True)),
            self.morpher.rate,
        )
        return {
            "motifs": sounds_plot(motifs, rate, "The motifs, as birds hear them."),
            "steps": sounds_plot(self._examples(), rate, "Steps along one continuum."),
        }

    def _sections(self) -> list[report.Section]:
        parts = [plot.html() for plot in self._plots().values()]
        parts += [
            report.audio(each, self.morpher.rate, name) for name, each in self._examples().items()
        ]
        checks = [
            {
                "continuum": name,
                "fit": "no" if check.problems else "yes",
                "error (dB)": round(check.end_error_db, 2),
                "largest step": round(check.largest_step, 2),
                "noisiness (dB)": round(check.noisiness_outside_db, 2),
                "aperiodicity (dB)": round(check.aperiodicity_outside_db, 2),
            }
            for name, check in self.checks.items()
        ]
        motifs = [
            {
                "motif": row["motif"],
                "error (dB)": round(row["error_db"], 2),
                "from": Path(row["source"]).name,
            }
            for row in self._rows()
        ]
        return [
            report.Section("Morphs", parts),
            report.Section("Checks", [table_html(checks, "Measured on the written sounds.")]),
            report.Section("Motifs", [table_html(motifs, "Where each motif came from.")]),
        ]

    def _write_files(self, folder: Path) -> None:
        written = write_continua(self.morpher, self._made(), folder)
        self.experiments = [each.relative_to(folder) for each in written]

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
    model: Model = None,
    channel: int = 0,
    checkpoints: PathLike | None = None,
) -> Morphs:
    """Make continua between motifs, and check each of them.

    By default two motifs are aligned in time and their spectra are moved towards each other, so
    that syllables slide and stretch, and pitches glide. The ends are the motifs themselves. Every
    sound has one RMS level and ramps of 1 ms, and is padded with silence to the longest motif.

    Parameters
    ----------
    motifs
        2 to 16 clips of up to 3 s, as anything that `read_corpus` takes. They become A, B, C...
        A bad one is an error, since leaving it out would give the others new letters and sides.
    settings
        The method, and the steps of a continuum.
    songs
        For the autoencoder: more song of the species, to learn what lies between motifs.
    model
        With `spacing="apd"`: the distance in which steps are even, in place of the default APD.
    channel
        Which channel to use if a file has several, counted from 0.
    checkpoints
        A folder in which the autoencoder saves every epoch, so that an interrupted call resumes.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> len(morph_motifs(motifs, MorphSettings(steps=16)).morpher.sounds("A", "C"))
    16
    """
    settings, corpus = settings or MorphSettings(), read_clips(motifs, channel)
    has_songs, learns = not isinstance(songs, Sequence) or songs, settings.method == "autoencoder"
    others = read_clips(songs, channel, "bouts") if has_songs and learns else corpus[:0]
    pairs_for(len(corpus))  # Too many are refused before they are read.
    folder = None if checkpoints is None else Path(checkpoints)
    sounds = [clip.read(MAX_MOTIF_S) for clip in corpus]
    morpher = train_morpher(sounds, settings, others or (), channel, folder, model=model)
    notes = channel_notes([*corpus, *others])
    unused = ["`songs`"] if has_songs else []
    unused += [
        f"`{name}`"
        for name in settings.model_dump(
            include={"epochs", "griffin_lim_iterations", "seed"}, exclude_defaults=True
        )
    ]
    if unused and not learns:
        notes.append(f'Only the `method` "autoencoder" uses {" and ".join(unused)}.')
    if morpher.rms < RMS:
        notes.append(
            "A motif has such high peaks that all sounds have an RMS level of "
            f"{morpher.rms:.2g} of full scale, and not {RMS:g}."
        )
    return Morphs(
        morpher=morpher,
        sources=names_of(corpus),
        settings=settings,
        arguments={"channel": channel},
        model_sha256=checksums([model]),
        checkpoints=folder,
        inputs=[*corpus.inputs, *others.inputs, *paths_in([model])],
        notes=notes,
        failed=list(morpher.failed),
    )


def make_morphs(
    motifs: Sounds,
    out: PathLike,
    settings: MorphSettings | None = None,
    *,
    songs: Sounds = (),
    model: Model = None,
    channel: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """`morph_motifs` and `save` in one call, which resumes if repeated. Gives the summary.

    Parameters
    ----------
    motifs, settings, songs, model, channel
        As for `morph_motifs`.
    out, overwrite
        The folder for the results, and whether they may replace earlier ones.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> make_morphs(motifs, "morphs", MorphSettings(steps=8))["experiments"][0].as_posix()
    'morphs/cohort1/experiment.toml'
    """
    Morphs.claim(out, overwrite, [*paths_in(motifs), *paths_in(songs)])
    result = morph_motifs(
        motifs, settings, songs=songs, model=model, channel=channel, checkpoints=out
    )
    return result._saved_summary(out, overwrite)
