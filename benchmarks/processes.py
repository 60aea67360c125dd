"""Run a program and measure it, with all the workers that it starts."""

import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

SAMPLING_SHARE = 0.02  # Of one core: adding up a large process's pages is slow.


class Measured(NamedTuple):
    seconds: float
    cpu_s: float
    peak_mb: float  # Of all its processes at once, with the pages that they share counted once.
    out: str


def run_measured(command, *, cwd=None, env=None):
    """Run `command` to its end. Memory and the workers' CPU time are sampled, so may be low."""
    peak_bytes, cpu_s, ended = 0, {}, threading.Event()

    def watch(root):
        nonlocal peak_bytes
        wait_s = 0.02
        while not ended.wait(wait_s):
            began_s = time.thread_time()
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # It has just ended.
                family = [root, *root.children(recursive=True)]
                cpu_s.update({member.pid: sum(member.cpu_times()[:2]) for member in family})
                in_use = sum(member.memory_full_info().pss for member in family)
                peak_bytes = max(peak_bytes, in_use)
            wait_s = max(0.02, (time.thread_time() - began_s) / SAMPLING_SHARE)

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start_s = time.perf_counter()
        child = subprocess.Popen([*map(str, command)], cwd=cwd, env=env, stdout=out, stderr=err)
        watcher = threading.Thread(target=watch, args=[psutil.Process(child.pid)], daemon=True)
        watcher.start()
        status = child.wait()
        seconds = time.perf_counter() - start_s
        ended.set()
        watcher.join()
        out.seek(0), err.seek(0)
        if status:
            raise subprocess.SubprocessError(f"{command} ended with {status}:\n{err.read()}")
        return Measured(seconds, sum(cpu_s.values()), peak_bytes / 1e6, out.read())
