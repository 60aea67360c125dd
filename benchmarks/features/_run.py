"""One step of a feature in a process of its own: `_run AREA NAME STEP SCALE_OR_CALLS`."""

import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path

from benchmarks.features.feature import clear_results


def main(area, name, step, number):
    features = import_module(f"benchmarks.features.{area}").FEATURES
    feature = next(feature for feature in features if feature.name == name)
    if step == "prepare":
        print(json.dumps(feature.prepare(int(number))))
        return
    # The first call counts from the start of the process, as a user's script would.
    times_s, start_s = [], float(os.environ["BENCHMARK_START_S"])
    for _ in range(int(number)):
        getattr(feature, step)()
        times_s.append(time.time() - start_s)
        clear_results(Path())
        start_s = time.time()
    print("\n" + json.dumps(times_s))


if __name__ == "__main__":
    main(*sys.argv[1:])
