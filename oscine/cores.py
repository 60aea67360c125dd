"""Work on this machine's cores, by processes or threads that never outlast the job."""

import math
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky import process_executor

from oscine.batch_process import tune_for_batch_work
from oscine.errors import WorkerKilled
from oscine.interrupts import handling

ITEMS_A_THREAD = 4
# A job's settings and models travel with each batch. Many batches a worker make all end together.
_BATCH_S, _LEAST_BATCHES = 0.5, 16
_LOOK_FOR_PARENT_EVERY_S = 0.5


def on_threads(work: Callable[[Any], Any], items: Sequence[Any], jobs: int | None) -> Iterator[Any]:
    """Results as they end. Unlike joblib's, a stopped map waits for the items that have begun.

    They may be writing into a folder that is about to be removed.
    """
    threads = jobs or cpu_count()
    pool = ThreadPoolExecutor(threads)
    futures = (pool.submit(work, item) for item in items)
    try:
        under_way = set(islice(futures, ITEMS_A_THREAD * threads))
        while under_way:
            ended, under_way = wait(under_way, return_when=FIRST_COMPLETED)
            under_way.update(islice(futures, len(ended)))
            yield from (future.result() for future in ended)
    finally:
        pool.shutdown(cancel_futures=True)


def on_processes(
    work: Callable[[Any], Any], items: Sequence[Any], jobs: int | None, seconds_each: float
) -> Iterator[Any]:
    """Results as they end. The workers stay for the next map."""
    workers = jobs or cpu_count()
    batch = max(1, min(round(_BATCH_S / seconds_each), len(items) // (_LEAST_BATCHES * workers)))
    parent = os.getpid(), signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with (
        parallel_config("loky", inner_max_num_threads=1, initializer=_begin, initargs=parent),
        # Workers inherit this. Ctrl-C during their imports would print a traceback for each.
        handling(signal.SIGINT, signal.SIG_IGN),
    ):
        spread = Parallel(workers, batch_size=batch, return_as="generator_unordered")
        results = spread(map(delayed(work), items))
    try:
        for result in results:  # noqa: UP028 - `yield from` would close it, with a warning
            yield result
    except BrokenExecutor as error:
        raise WorkerKilled(
            "A worker was killed, perhaps for lack of memory. Finished work is kept: "
            "run the command again with fewer --jobs."
        ) from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # That the rest is cancelled is meant.
            results.close()


def _begin(parent_id: int, parent_stops_at_ctrl_c: bool) -> None:
    _follow(parent_id, parent_stops_at_ctrl_c)
    tune_for_batch_work()
    # joblib looks for leaks each second: it takes the import of torch for one, and starts afresh.
    process_executor._MEMORY_LEAK_CHECK_DELAY = math.inf


def _follow(parent_id: int, parent_stops_at_ctrl_c: bool) -> None:
    """Make this worker end without a word when its parent does, even by `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL if parent_stops_at_ctrl_c else signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent_id:
            time.sleep(_LOOK_FOR_PARENT_EVERY_S)
        os._exit(1)

    if os.name == "posix":  # On Windows the parent may be a launcher, and its id never changes.
        threading.Thread(target=watch, daemon=True).start()
