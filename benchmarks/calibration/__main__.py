"""Prints every case behind the table in docs/figures.md. Exits with 1 if a row misses its limit."""

import argparse

from benchmarks.calibration import cases
from benchmarks.markdown import print_table

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", default="", help="only the modules whose name holds this")
parser.add_argument("--runs", type=int, default=500)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
missed = []


def rows():
    yield ["Analysis", "Planted", "Counted", "Kind", f"Of {options.runs} runs"]
    for case in cases(options.only):
        share = case.count(options.runs, options.seed) / options.runs
        missed.append(case.misses(share))
        found = f"{share:.1%}{' (missed)' * missed[-1]}"
        yield [f"`{case.analysis}`", case.planted, case.counts, case.kind, found]


print_table(rows())
raise SystemExit(any(missed))
