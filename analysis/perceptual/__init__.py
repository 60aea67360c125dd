"""Auditory perceptual distance, morphs, and their comparison with birds (Chen 2022, chapter 2)."""

from typing import TYPE_CHECKING

from oscine.lazy import exports

if TYPE_CHECKING:
    from analysis.perceptual.checks import ShiftSettings
    from analysis.perceptual.clips import find_clips
    from analysis.perceptual.continua import read_continua
    from analysis.perceptual.curves import bird_curves
    from analysis.perceptual.distance import APD
    from analysis.perceptual.jigsaw import JigsawSettings, pretrain
    from analysis.perceptual.jobs.check import measure_shifts, score_neighbours
    from analysis.perceptual.jobs.distances import measure_distances
    from analysis.perceptual.jobs.fit import fit_curves
    from analysis.perceptual.jobs.morph import make_morphs
    from analysis.perceptual.jobs.train import train_model
    from analysis.perceptual.jobs.tune import tune_model
    from analysis.perceptual.judgments import read_judgments
    from analysis.perceptual.morphs import MorphSettings, train_morpher, write_morphs
    from analysis.perceptual.scales import Scale, hz_to_star, species_scale, star_to_hz
    from analysis.perceptual.simulation import make_listener
    from analysis.perceptual.songs import SongClips
    from analysis.perceptual.spectrograms import (
        SPECTROGRAM_PRESETS,
        SpectrogramSettings,
        filter_bank,
        spectrogram,
    )
    from analysis.perceptual.study import study_tuning
    from analysis.perceptual.tuning import TuningSettings

__all__ = [
    "APD", "SPECTROGRAM_PRESETS", "JigsawSettings", "MorphSettings", "Scale", "ShiftSettings",
    "SongClips", "SpectrogramSettings", "TuningSettings", "bird_curves", "filter_bank",
    "find_clips", "fit_curves", "hz_to_star", "make_listener", "make_morphs", "measure_distances",
    "measure_shifts", "pretrain", "read_continua", "read_judgments", "score_neighbours",
    "species_scale", "spectrogram", "star_to_hz", "study_tuning", "train_model", "train_morpher",
    "tune_model", "write_morphs",
]  # fmt: skip

_NAMES_OF_MODULE = {
    "checks": ["ShiftSettings"],
    "clips": ["find_clips"],
    "continua": ["read_continua"],
    "curves": ["bird_curves"],
    "distance": ["APD"],
    "jigsaw": ["JigsawSettings", "pretrain"],
    "jobs.check": ["measure_shifts", "score_neighbours"],
    "jobs.distances": ["measure_distances"],
    "jobs.fit": ["fit_curves"],
    "jobs.morph": ["make_morphs"],
    "jobs.train": ["train_model"],
    "jobs.tune": ["tune_model"],
    "judgments": ["read_judgments"],
    "morphs": ["MorphSettings", "train_morpher", "write_morphs"],
    "scales": ["Scale", "hz_to_star", "species_scale", "star_to_hz"],
    "simulation": ["make_listener"],
    "songs": ["SongClips"],
    "spectrograms": ["SPECTROGRAM_PRESETS", "SpectrogramSettings", "filter_bank", "spectrogram"],
    "study": ["study_tuning"],
    "tuning": ["TuningSettings"],
}
__getattr__ = exports(
    __name__, {name: module for module, names in _NAMES_OF_MODULE.items() for name in names}
)
