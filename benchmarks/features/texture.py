"""Segmenting, textures, synthesis, singers and stimuli, on synthetic song at 32 kHz."""

from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarks.features.feature import Feature

SINGER_SETTINGS = {"folds": 2, "max_epochs": 20, "clustering": False}
STIMULUS_SETTINGS = {"probes": 2, "parents": 1, "components": ["MC0PC1C2"]}


def prepare(scale, *, singers, each, seconds, settings=None, note=""):
    from benchmarks.texture_songs import write_recordings
    from oscine.settings import toml_text

    write_recordings("songs", singers, each * scale, seconds, rate=32_000)
    Path("settings.toml").write_text(toml_text(settings or {}))
    return f"{singers * each * scale} synthetic songs of {seconds:g} s{note}"


def library(package, function, *arguments):
    return getattr(import_module(f"analysis.{package}"), function)("songs", "out", *arguments)


def synthesize_textures():
    from analysis.texture import synthesize_textures

    synthesize_textures("songs").save("out")


def study_singers():
    from analysis.texture import SingerSettings, study_singers

    study_singers("songs", "out", SingerSettings(**SINGER_SETTINGS))


def make_stimuli():
    from analysis.texture import StimulusSettings, make_stimuli

    make_stimuli("songs", "out", settings=StimulusSettings(**STIMULUS_SETTINGS))


def segment_songs():
    from analysis.segment import segment_corpus

    segment_corpus("songs", "out", {"report": False})  # The peer draws nothing either.


def peer(function, *arguments):
    return getattr(import_module("benchmarks.texture_peers"), function)(*arguments)


FEATURES = [
    Feature(
        "segment",
        partial(prepare, singers=2, each=3, seconds=50),
        "analysis segment songs --out out --no-report",
        segment_songs,
        "a SciPy script with one Otsu threshold, which writes the same kinds of file",
        partial(peer, "segment"),
    ),
    Feature(
        "texture",
        partial(prepare, singers=2, each=10, seconds=4.4),
        "analysis texture songs --out out",
        partial(library, "texture", "measure_corpus"),
        "the plain NumPy model on all cores, with the same window but no report",
        partial(peer, "texture"),
    ),
    Feature(
        "synthesize",
        partial(prepare, singers=1, each=1, seconds=2),
        "analysis synthesize songs --out out",
        synthesize_textures,
    ),
    Feature(
        "singers",
        partial(
            prepare,
            singers=4,
            each=6,
            seconds=2,
            settings=SINGER_SETTINGS,
            note="; 2 folds, 20 epochs, no UMAP",
        ),
        "analysis singers songs --out out --settings settings.toml",
        study_singers,
        "the plain NumPy model and scikit-learn on all cores, with the same controls but no report",
        partial(peer, "singers", SINGER_SETTINGS["folds"], SINGER_SETTINGS["max_epochs"]),
    ),
    Feature(
        "stimuli",
        partial(
            prepare,
            singers=2,
            each=2,
            seconds=45,
            settings=STIMULUS_SETTINGS,
            note="; 2 syntheses",
        ),
        "analysis stimuli songs --out out --settings settings.toml",
        make_stimuli,
    ),
]
