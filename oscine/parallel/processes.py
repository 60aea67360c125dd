"""Worker processes, which stay from one map to the next and never outlast their parent.

Each is a loky process of its own, since loky does not run a user's script again as Python's
spawned workers do. They read the job from one temporary file and share its arrays. Each stores
its own results, since one process that stored everything would hold up the cores.
"""

import gc
import mmap
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing import resource_tracker as python_tracker
from pathlib import Path
from typing import Any

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.backend import resource_tracker

from oscine.batch_process import tune_for_batch_work
from oscine.errors import OscineError, WorkerKilled

BATCH_S = 0.5
_IDLE_LIFE_S = 300
_GRACE_S = 0.01
_LOOK_FOR_PARENT_EVERY_S = 0.5
_ALIGNMENT_BYTES = 64
_ONE_THREAD = dict.fromkeys(
    [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")]
    + ["VECLIB_MAXIMUM_THREADS"],
    "1",
)

Address = tuple[Path, list[slice]]

# By the id of their parent, since a forked copy of it cannot use them.
_idle: defaultdict[int, list[ProcessPoolExecutor]] = defaultdict(list)


class Parcel:
    """A function with its settings and models, in one file whose arrays all workers share."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        arrays: list[pickle.PickleBuffer] = []
        rest = cloudpickle.dumps(work, protocol=5, buffer_callback=arrays.append)
        self._parts = [memoryview(rest), *(array.raw() for array in arrays)]
        self._lock, self._folder = threading.Lock(), ""
        self._address: Address | None = None

    def address(self) -> Address:
        """The file and its parts. It is written when the first worker needs it."""
        with self._lock:
            if self._address is None:
                try:
                    self._address = self._write()
                except OSError as error:
                    raise OscineError(
                        f"Cannot pass the job to workers through the temporary folder: "
                        f"{error.strerror}. Set TMPDIR to a writable folder with room."
                    ) from error
            return self._address

    def close(self) -> None:
        if self._folder:
            with suppress(PermissionError):  # Still open on Windows, so left to the tracker.
                shutil.rmtree(self._folder)
                resource_tracker.unregister(self._folder, "folder")

    def _write(self) -> Address:
        if not self._folder:
            self._folder = tempfile.mkdtemp(prefix="oscine-job-")
            resource_tracker.register(self._folder, "folder")  # It tidies up after `kill -9`.
        path, spans = Path(self._folder, "job"), []
        with path.open("wb") as file:
            for part in self._parts:
                file.write(bytes(-file.tell() % _ALIGNMENT_BYTES))
                spans.append(slice(file.tell(), file.tell() + file.write(part)))
        return path, spans


class Worker:
    """One process. Waiting for it ends in a `CancelledError` once `stop` is done."""

    def __init__(self, parcel: Parcel, stop: Future[None]) -> None:
        self._address, self._stop, self._is_busy = parcel.address(), stop, False
        if os.name == "posix":
            # Workers inherit the mask. Ctrl-C during their imports would print a traceback for
            # each. Starting a tracker lifts it, so they come first.
            python_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self._pool = _idle[os.getpid()].pop()
        except IndexError:
            self._pool = _new_pool()

    def get_ready(self) -> None:
        """Let it import what the job needs. One that died while it was idle is replaced."""
        try:
            self.run([])
        except WorkerKilled:
            self._pool = _new_pool()
            self.run([])

    def run(self, items: Sequence[Any]) -> list[Any]:
        """The results of the first items: one at least, and no more once `BATCH_S` is up."""
        self._is_busy = True
        try:
            batch = self._pool.submit(_run, self._address, Path.cwd(), items)
            wait([batch, self._stop], return_when=FIRST_COMPLETED)
            while not wait([batch], _GRACE_S).done:
                if batch.running():  # loky cannot be stopped before it has sent the batch.
                    raise CancelledError
            results: list[Any] = batch.result()
        except BrokenExecutor as error:
            raise WorkerKilled(
                "A worker was killed, perhaps for lack of memory. Finished work is kept: "
                "run it again with fewer `jobs`."
            ) from error
        self._is_busy = False
        return results

    def close(self) -> None:
        if self._is_busy:
            self._pool.shutdown(kill_workers=True)
        else:
            _idle[os.getpid()].append(self._pool)


def has_idle_worker() -> bool:
    return bool(_idle[os.getpid()])


@contextmanager
def quiet_restarts() -> Iterator[None]:
    """loky replaces a worker that has grown, as by importing torch. No work is lost by that."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        yield


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        1, timeout=_IDLE_LIFE_S, initializer=_begin, initargs=(os.getpid(),), env=_ONE_THREAD
    )


def _begin(parent_id: int) -> None:
    """The parent answers Ctrl-C. This worker ends without a word when it does, even by force."""

    def watch() -> None:
        while os.getppid() == parent_id:
            time.sleep(_LOOK_FOR_PARENT_EVERY_S)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # On Windows the parent may be a launcher, and its id never changes.
        threading.Thread(target=watch, daemon=True).start()
    tune_for_batch_work()


@cache
def _settle(modules: int) -> None:
    """Once after new imports. loky may collect garbage each second, and need not search those."""
    gc.collect()
    gc.freeze()


def _run(address: Address, folder: Path, items: Sequence[Any]) -> list[Any]:
    os.chdir(folder)  # A worker that is kept from an earlier map may stand elsewhere.
    _settle(len(sys.modules))
    path, spans = address
    with path.open("rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    rest, *arrays = (whole[span] for span in spans)
    work = pickle.loads(rest, buffers=arrays)  # noqa: S301 - written by this worker's parent
    results, deadline_s = [], time.perf_counter() + BATCH_S
    for item in items:
        results.append(work(item))
        if time.perf_counter() > deadline_s:
            break
    return results
