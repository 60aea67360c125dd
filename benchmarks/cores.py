"""Time each parallel command, start-up included, held to one core and then to two.

The jobs take a minute or two each. Run it with nothing else running.
"""

import argparse
import os
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from benchmarks.features import identity, perceptual, stream, texture
from benchmarks.features.bench import OSCINE, run_in
from benchmarks.features.feature import clear_results
from benchmarks.markdown import print_table


def songs(singers, each, seconds):
    return partial(texture.prepare, 1, singers=singers, each=each, seconds=seconds)


def calls():
    identity.prepare_calls(20)
    return f"{len(list(Path('calls').rglob('*.wav')))} synthetic calls"


def syllables():
    return f"{perceptual.write_songs(240, motifs=15, birds=3):,} synthetic syllables of 3 birds"


def motifs():
    perceptual.write_motifs(8)
    return "8 synthetic motifs"


# Each job's command, and what writes its inputs.
JOBS = {
    "segment": ("analysis segment songs --out out", songs(2, 300, 50)),
    "texture": ("analysis texture songs --out out", songs(2, 1500, 4.4)),
    "synthesize": ("analysis synthesize songs --out out", songs(1, 16, 2)),
    "singers": ("analysis singers songs --out out", songs(8, 125, 2)),
    "calls": ("analysis calls calls --out out", calls),
    "identify": (
        "analysis identify birds.safetensors new --out out.csv",
        partial(identity.prepare_identifiers, 80),
    ),
    "behavior": ("analysis behavior room", partial(identity.prepare_room, 80)),
    "apd neighbours": ("analysis apd neighbours syllables.csv --model model", syllables),
    "morph": ("analysis morph motifs --out out", motifs),
    "apd tune": (
        "analysis apd tune trials.csv --morphs morphs --model model --out out",
        partial(perceptual.write_listeners, 16, motifs=8, steps=128),
    ),
    "decoder-evaluate": (
        f"stream evaluate {stream.SESSION} --folds 3 --parts 3 --out out",
        partial(stream.session, 20),
    ),
}


def rows(names):
    yield ["Command", "Input", "One core", "Two cores", "Ratio", "MB"]
    first, second, *_ = sorted(os.sched_getaffinity(0))
    for name in names or JOBS:
        words, prepare = JOBS[name]
        with tempfile.TemporaryDirectory() as scratch, chdir(folder := Path(scratch)):
            os.environ["OSCINE_CACHE"] = str(folder / "cache-of-inputs")
            inputs = prepare()
            # Two first, so that whatever compiles once after an install cannot flatter the ratio.
            two, one = (timed(folder, words, cores) for cores in (f"{first},{second}", first))
        ratio = f"{one.seconds / two.seconds:.2f}"
        yield [name, inputs, one.seconds, two.seconds, ratio, two.peak_mb]


def timed(folder, words, cores):
    clear_results(folder)
    return run_in(folder, ["taskset", "--cpu-list", cores, *OSCINE, *words.split()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cores", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only some of: {', '.join(JOBS)}")
    print_table(rows(parser.parse_args().names))
