"""The main jobs on real recordings, with default settings. Each has one size, and no peer."""

import shutil
from functools import partial
from pkgutil import resolve_name

from benchmarks.features.feature import Feature
from benchmarks.recordings import DATA


def real(name, folder, description, command, job, *arguments):
    def prepare(_):
        shutil.copytree(DATA / folder, "in")
        return description

    return Feature(f"real {name}", prepare, command, partial(job, *arguments), scales=(1,))


def analyse(job, corpus="in", *settings):
    resolve_name(f"analysis.{job}")(corpus, *settings).save("out")


def train():
    import stream

    stream.train(stream.Inputs(spikes="in/spikes", song="in/song.flac")).model.save("out.model")


FEATURES = [
    real(
        "train", "hvc_session/train", "a zebra finch's song, with 64 simulated units",
        "stream train --spikes in/spikes --song in/song.flac --out out.model", train,
    ),
    real(
        "segment", "bengalese_finch_songs", "84 songs of Bengalese finches, with the report",
        "analysis segment in --out out", analyse, "segment:find_segments",
    ),
    real(
        "texture", "bengalese_finch_songs", "the same songs",
        "analysis texture in --out out", analyse, "texture:measure_textures",
    ),
    real(
        "calls", "zebra_finch_calls", "378 calls of zebra finches, with --skip-paper",
        "analysis calls in --skip-paper --out out",
        analyse, "identity:analyse_calls", "in", {"paper": False},
    ),
    real(
        "apd distance", "zebra_finch_calls", "the same calls",
        "analysis apd distance in --out out", analyse, "perceptual:compare_sounds",
    ),
    real(
        "behavior", "pyoperant/B1041", "a starling's 9,943 trials, with the report",
        "analysis behavior in --out out", analyse, "behavior:analyse_behavior",
    ),
]  # fmt: skip
