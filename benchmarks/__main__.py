"""Time each feature through the command and the library, beside its peer or baseline.

Prints the tables of docs/performance.md, which gives the method. Run it with nothing else running.
"""

import argparse
import statistics
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.features.bench import OSCINE, prepared, run_in, warm_up
from benchmarks.markdown import print_table

AREAS = ["rig", "stream", "texture", "identity", "perceptual"]
SMALL, LARGE = 1, 10


def feature_rows(chosen, scales):
    by_command, by_library = ["Command", "Again", "MB"], ["Library, cold", "warm"]
    by_peer = ["Peer, cold", "warm", "Ratio, cold", "warm"]
    yield ["Feature", "Input", *by_command, *by_library, *by_peer]
    for area, feature in chosen:
        warm_up(area, feature)
        for scale in scales or (SMALL, LARGE):
            with prepared(area, feature, scale) as bench:
                library_s = bench.calls_s("library")
                peer_s = bench.calls_s("peer") if feature.peer else ["", ""]
                cold_s, by_command = library_s[0], ["", "", ""]
                if feature.command:
                    cold, again = bench.command(), bench.command(keep_cache=True)
                    cold_s, by_command = cold.seconds, [cold.seconds, again.seconds, cold.peak_mb]
            ratios = [peer_s[0] / cold_s, peer_s[1] / library_s[1]] if feature.peer else peer_s
            yield [feature.name, bench.inputs, *by_command, *library_s, *peer_s, *ratios]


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
    parser.add_argument("names", nargs="*", help="only these features, or start-up")
    parser.add_argument("--scale", type=int, action="append", help="in place of 1 and 10")
    options = parser.parse_args()
    features = [
        (area, feature)
        for area in AREAS
        for feature in import_module(f"benchmarks.features.{area}").FEATURES
    ]
    known = {"start-up", *(feature.name for _, feature in features)}
    if unknown := set(options.names) - known:
        parser.error(f"no feature {sorted(unknown)}; choose from {sorted(known)}")
    wanted = set(options.names) or known
    chosen = [(area, feature) for area, feature in features if feature.name in wanted]
    if chosen:
        print_table(feature_rows(chosen, options.scale))
        peers = [[feature.name, feature.peer_name] for _, feature in chosen]
        print_table([["Feature", "Peer or baseline"], *peers])
    if "start-up" in wanted:
        print_table(start_up_rows())


if __name__ == "__main__":
    main()
