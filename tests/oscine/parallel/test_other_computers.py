"""A cluster whose workers have network namespaces and caches of their own."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from analysis.identity.synthetic import synthetic_calls, write_calls
from tests.network import Network

pytestmark = pytest.mark.kernel

ADDRESSES = {"desk": "192.0.2.1", "first": "192.0.2.2", "second": "192.0.2.3"}
SCHEDULER = f"tcp://{ADDRESSES['desk']}:8786"
COUNT_TASKS = f"""
from distributed import Client
with Client({SCHEDULER!r}, timeout=120) as client:
    client.wait_for_workers(2)
    print(list(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))
"""


def test_a_study_of_calls_gives_the_same_numbers_as_on_one_computer(run_oscine, tmp_path):
    write_calls(tmp_path / "calls", synthetic_calls(individuals=3, days=2, calls=4))
    study = ["analysis", "calls", tmp_path / "calls", "--out"]
    assert run_oscine(*study, tmp_path / "here", "--jobs", 1).status == 0

    with ExitStack() as held:
        network = Network(held, ADDRESSES)

        def start(role, *words):
            own_cache = os.environ | {"OSCINE_CACHE": str(tmp_path / f"cache-{role}")}
            return network.start(
                role, sys.executable, *words, env=own_cache, stdout=subprocess.PIPE
            )

        def dask(role, *words):
            start(role, "-m", "dask", *words, "--host", ADDRESSES[role], "--no-dashboard")

        def tasks_done():
            return json.loads(start("desk", "-c", COUNT_TASKS).communicate()[0])

        dask("desk", "scheduler")
        for role in ("first", "second"):
            dask(role, "worker", SCHEDULER, "--no-nanny", "--nthreads", "1")
        assert tasks_done() == [0, 0]
        command = start(
            "desk", "-m", "oscine", *study, tmp_path / "there", "--scheduler", SCHEDULER
        )
        assert command.communicate() and command.returncode == 0
        assert min(tasks_done()) > 0

    for table in ("predictions.csv", "comparison.csv"):
        assert (tmp_path / "there" / table).read_text() == (tmp_path / "here" / table).read_text()
