"""A feature's inputs in a scratch folder, and the processes that are timed on them."""

import json
import os
import shlex
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.features.feature import CACHE, clear_results
from benchmarks.processes import run_measured

ROOT = Path(__file__).parents[2]
OSCINE = [sys.executable, "-m", "oscine"]


def run_in(folder, command, code=ROOT):
    environment = {**os.environ, "OSCINE_CACHE": str(folder / CACHE), "PYTHONPATH": str(code)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    os.sync()  # The last run's files must not be written in this one's time.
    environment["BENCHMARK_START_S"] = str(time.time())
    return run_measured(command, cwd=folder, env=environment)


class Bench:
    def __init__(self, folder, area, feature, scale):
        self._folder, self._area, self._feature = folder, area, feature
        self.inputs = self._step("prepare", scale)

    def calls_s(self, step, calls=2):
        """The time of each call of `library` or `peer` in one process."""
        clear_results(self._folder)
        return self._step(step, calls)

    def command(self):
        clear_results(self._folder)
        return run_in(self._folder, [*OSCINE, *shlex.split(self._feature.command)])

    def _step(self, step, number):
        runner = [sys.executable, "-m", "benchmarks.features._run"]
        done = run_in(self._folder, [*runner, self._area, self._feature.name, step, number])
        return json.loads(done.out.splitlines()[-1])


@contextmanager
def prepared(area, feature, scale):
    with tempfile.TemporaryDirectory() as folder:
        yield Bench(Path(folder), area, feature, scale)
