"""The demo's part on perceptual distance: a small study, from song to a tuned model."""

from pathlib import Path

import numpy as np

from analysis.perceptual import figures
from analysis.perceptual.apd.distance import APD
from analysis.perceptual.apd.shifts import study_shifts
from analysis.perceptual.morphs.continua import read_continua
from analysis.perceptual.morphs.morpher import train_morpher, write_morphs
from analysis.perceptual.morphs.pictures import sounds_plot
from analysis.perceptual.morphs.simulation import make_listener
from analysis.perceptual.settings import (
    MorphSettings,
    ShiftSettings,
    SpectrogramSettings,
)
from analysis.perceptual.tuning.curves import bird_curves
from analysis.perceptual.tuning.job import study_tuning
from analysis.perceptual.tuning.judgments import SIMULATED, read_judgments
from oscine.audio import Sound
from oscine.results import report
from oscine.synthetic import Singer

# Everything is coarser than in real use, so that the whole study takes seconds.
_VIEW = SpectrogramSettings(rate=24_000, fft_size=512, hop=256, bands=64)
_MORPHS = MorphSettings(steps=32, spectrogram=_VIEW)
_SHIFTS = ShiftSettings(max_shift=6)
_MOTIFS = 6
_LISTENERS = 2


def section(out: Path) -> report.Section:
    rate = _VIEW.rate
    singers = [Singer(seed, syllable_count=2, rate=rate) for seed in range(_MOTIFS)]
    apd = APD.default(_VIEW)

    motifs = [Sound(singer.motif(), rate) for singer in singers]
    morpher = train_morpher(motifs, _MORPHS)
    write_morphs(morpher, out / "morphs")
    shifts = study_shifts(out / "morphs" / "motifs", apd, _SHIFTS)
    shifts.save(out / "shifts", overwrite=True)
    tables = [out / f"listener{seed}.csv" for seed in range(_LISTENERS)]
    for seed, table in enumerate(tables):
        make_listener(out / "morphs", table, seed=seed, overwrite=True)
    study = study_tuning(apd, bird_curves(read_judgments(tables), read_continua(out / "morphs")))
    study.notes.insert(0, SIMULATED)
    study.save(out / "tuned", overwrite=True)

    names = ["motif A", "a quarter", "half way", "three quarters", "motif F"]
    sounds = dict(zip(names, morpher.between("A", "F")(np.linspace(0, 1, 5)), strict=True))
    return report.Section(
        "Perceptual distance and morphs",
        [
            report.paragraph(
                "The auditory perceptual distance (APD) compares what a model of hearing finds in "
                "two sounds: their spectra, their attack and their rhythm. Unlike the "
                "difference between pixels, it hardly changes when a sound starts later."
            ),
            figures.shifts_plot({n: (c.time, c.frequency) for n, c in shifts.costs.items()}).html(),
            sounds_plot(sounds, rate, "One motif moves into another, in time and pitch.").html(),
            *(report.audio(sound, rate, name) for name, sound in sounds.items()),
            figures.errors_plot(study.comparisons).html(),
            study.finding.html(),
            report.warning(SIMULATED),
        ],
    )
