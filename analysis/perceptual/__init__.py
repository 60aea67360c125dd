"""Auditory perceptual distance, morphs, and their comparison with birds (Chen 2022, chapter 2)."""

from typing import TYPE_CHECKING

from oscine.lazy import exports

if TYPE_CHECKING:
    from analysis.perceptual.clips import find_clips
    from analysis.perceptual.continua import read_continua
    from analysis.perceptual.distance import APD
    from analysis.perceptual.jigsaw import JigsawSettings, pretrain
    from analysis.perceptual.judgments import bird_curves, read_judgments
    from analysis.perceptual.morphs import MorphSettings, train_morpher, write_morphs
    from analysis.perceptual.scales import Scale, hz_to_star, species_scale, star_to_hz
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
    "APD", "SPECTROGRAM_PRESETS", "JigsawSettings", "MorphSettings", "Scale", "SongClips",
    "SpectrogramSettings", "TuningSettings", "bird_curves", "filter_bank", "find_clips",
    "hz_to_star", "pretrain", "read_continua", "read_judgments", "species_scale", "spectrogram",
    "star_to_hz", "study_tuning", "train_morpher", "write_morphs",
]  # fmt: skip

_NAMES_OF_MODULE = {
    "clips": ["find_clips"],
    "continua": ["read_continua"],
    "distance": ["APD"],
    "jigsaw": ["JigsawSettings", "pretrain"],
    "judgments": ["bird_curves", "read_judgments"],
    "morphs": ["MorphSettings", "train_morpher", "write_morphs"],
    "scales": ["Scale", "hz_to_star", "species_scale", "star_to_hz"],
    "songs": ["SongClips"],
    "spectrograms": ["SPECTROGRAM_PRESETS", "SpectrogramSettings", "filter_bank", "spectrogram"],
    "study": ["study_tuning"],
    "tuning": ["TuningSettings"],
}
__getattr__ = exports(
    __name__, {name: module for module, names in _NAMES_OF_MODULE.items() for name in names}
)
