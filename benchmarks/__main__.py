"""Print the tables of speeds in docs/figures.md. Run it with nothing else running.

First come the jobs that have a target, then each feature through the command and the library, and
then the start-up. A command is timed in a new process with an empty cache, and its memory includes
its workers'. The library's time is that of a script's second call, with the cache emptied. Code
that compiles once after an install is compiled beforehand, the peer's too. A ratio is the peer's
time over Oscine's: cold against the command, and warm against the library.
"""

import argparse
import statistics
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from benchmarks.features.bench import OSCINE, prepared, run_in
from benchmarks.markdown import cell_text, print_table
from benchmarks.targets import TARGETS, target_rows

AREAS = ["rig", "stream", "texture", "identity", "perceptual", "real"]


class Timing(NamedTuple):
    command_s: float
    library_s: float
    peak_mb: float | None
    cold_ratio: float | None
    warm_ratio: float | None


def timing(bench, feature, first):
    if first and feature.peer:
        bench.calls_s("peer", calls=1)
    script_s, library_s = bench.calls_s("library")
    command = bench.command() if feature.command else None
    cold_s, ratios = command.seconds if command else script_s, [None, None]
    if feature.peer:
        peer_cold_s, peer_warm_s = bench.calls_s("peer")
        ratios = [peer_cold_s / cold_s, peer_warm_s / library_s]
    return Timing(cold_s, library_s, command and command.peak_mb, *ratios)


def feature_rows(chosen, scales):
    """A cell has a figure for each size: the small input, and then one ten times as large."""
    yield ["Feature", "Largest input", "Command (s)", "Library (s)", "MB", "Ratio, cold", "warm"]
    for area, feature in chosen:
        timings = []
        for scale in scales or feature.scales:
            with prepared(area, feature, scale) as bench:
                timings.append(timing(bench, feature, first=not timings))
        columns = zip(*timings, strict=True)
        cells = ["/".join(map(cell_text, filter(None, column))) for column in columns]
        yield [feature.name, bench.inputs, *cells]


def start_up_rows():
    def median_s(command):
        with tempfile.TemporaryDirectory() as folder:
            return statistics.median(run_in(Path(folder), command).seconds for _ in range(7))

    yield ["Command", "Seconds", "Times `import numpy`"]
    numpy_s = median_s([sys.executable, "-c", "import numpy"])
    for words in ["--help", "rig --help", "stream --help", "analysis --help"]:
        seconds = median_s([*OSCINE, *words.split()])
        yield [f"`oscine {words}`", seconds, seconds / numpy_s]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="targets, features, start-up, or single rows")
    parser.add_argument("--scale", type=int, action="append", help="in place of 1 and 10")
    options = parser.parse_args()
    features = {
        feature.name: (area, feature)
        for area in AREAS
        for feature in import_module(f"benchmarks.features.{area}").FEATURES
    }
    groups = {"targets": TARGETS, "features": features, "start-up": ["start-up"]}
    wanted = {row for name in options.names or groups for row in groups.get(name, [name])}
    if unknown := wanted - (known := {row for rows in groups.values() for row in rows}):
        parser.error(f"no row {sorted(unknown)}; choose from {sorted(known)}")
    if targets := [name for name in TARGETS if name in wanted]:
        print_table(target_rows(targets))
    if chosen := [row for name, row in features.items() if name in wanted]:
        print_table(feature_rows(chosen, options.scale))
    if peers := [[feature.name, feature.peer_name] for _, feature in chosen if feature.peer]:
        print_table([["Feature", "Peer or baseline"], *peers])
    if "start-up" in wanted:
        print_table(start_up_rows())


if __name__ == "__main__":
    main()
