"""The pages that cross the packages."""

import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

from analysis.identity.synthetic import synthetic_calls, write_calls
from oscine.audio import write_sound
from oscine.synthetic import Singer


def test_scripts(follow):
    write_calls(Path("calls"), synthetic_calls(individuals=3, days=2, calls=3))
    assert len(follow("scripts.md")["predictions"]) == 3 * 2 * 3
    assert Path("calls.png").exists() and Path("identity/report.html").exists()


def test_large_jobs(follow, run_oscine, scheduler, monkeypatch):
    class SLURMCluster(nullcontext):
        """A stand-in whose workers are those of the tests' own cluster."""

        def __init__(self, **resources):
            super().__init__(SimpleNamespace(scheduler_address=scheduler, scale=lambda jobs: None))

    def on_our_cluster(words):
        assert run_oscine(*words[:-1], scheduler).status == 0

    monkeypatch.setitem(sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=SLURMCluster))
    for seed in range(2):
        write_sound(f"clips/bird/{seed}.wav", Singer(seed).motif(), Singer(seed).rate)
    follow("large-jobs.md", {"--scheduler": on_our_cluster})
    table = Path("textures/textures.csv").read_text()
    assert len(table.splitlines()) == 3
    assert Path("textures-2/textures.csv").read_text() == table
