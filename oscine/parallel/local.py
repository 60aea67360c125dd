"""Work on this machine's cores, shared out by what the work itself is seen to take.

The caller's thread begins at once, and each other core has a helper thread that watches its pace.
A helper joins in itself if the work is thread-safe and leaves the interpreter free. It feeds a
worker process once that would save more than it costs, but takes no item until the worker is
ready, so a wrong forecast holds nothing up.

The work is timed because no guess at its cost would hold on every machine. Each item gets one
numerical thread wherever it runs, so the results do not depend on how the work was shared out.
"""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing import current_process
from queue import SimpleQueue
from typing import Any

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from oscine.parallel.processes import Parcel, Worker, has_idle_worker, quiet_restarts

WORKER_START_S = 1.0  # About what a new interpreter takes to import the numerical libraries.
KEPT_WORKER_START_S = 0.1
_LIGHT_SHARE = 0.25  # Of that, for NumPy alone.
_LOOK_EVERY_S = 0.02
_LONG_ITEM_S = 0.25
_BUSY_CORES = 0.8  # A process that uses less waits for a disk or a core, not for the interpreter.
_MOST_HELD_UP = 0.4  # Beyond this share, a thread takes from the others about what it adds.
_LEAST_RETURN = 10  # The work left, over the cost of a worker that only replaces the caller.


def on_cores(
    work: Callable[[Any], Any],
    items: Sequence[Any],
    jobs: int | None,
    thread_safe: bool,
    light: bool,
) -> Generator[Any]:
    """Results as they end. Once this is closed, nothing works on: a folder may then be removed."""
    cores = 1 if current_process().daemon else min(jobs or cpu_count(), len(items))
    with _one_thread_each():
        if cores < 2:
            yield from map(work, items)
        else:
            with quiet_restarts(), closing(_Team(work, items, cores, thread_safe, light)) as team:
                yield from team.results()


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """As in a worker, since the rounding of a sum varies with the threads that share it."""
    with ExitStack() as limits:
        if torch := sys.modules.get("torch"):
            limits.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        limits.enter_context(threadpool_limits(1))
        yield


class Pace:
    """What one thread's items take. Its first is kept apart, since it may import or compile."""

    def __init__(self) -> None:
        self._first_s: float | None = None
        self._began_s: float | None = None
        self._count = 0
        self._wall_s = self._thread_s = self._process_s = 0.0

    @contextmanager
    def timing(self) -> Iterator[None]:
        began_s, thread_s, process_s = time.perf_counter(), time.thread_time(), time.process_time()
        self._began_s = began_s
        yield
        self._began_s, took_s = None, time.perf_counter() - began_s
        if self._first_s is None:
            self._first_s = took_s
        else:
            self._count += 1
            self._wall_s += took_s
            self._thread_s += time.thread_time() - thread_s
            self._process_s += time.process_time() - process_s

    @property
    def each_s(self) -> float:
        """The mean, or the age of a long item that is under way: the rest may be as long."""
        began_s = self._began_s
        age_s = 0 if began_s is None else time.perf_counter() - began_s
        return max(self._wall_s / max(self._count, 1), age_s if age_s > _LONG_ITEM_S else 0)

    @property
    def share_held_up(self) -> float:
        """Of its time, the share that the thread has waited for the interpreter."""
        if self._wall_s < _LONG_ITEM_S or self._process_s < _BUSY_CORES * self._wall_s:
            return 0
        return 1 - self._thread_s / self._wall_s

    @property
    def warm_up_s(self) -> float:
        return max((self._first_s or 0) - self.each_s, 0)


class _Team:
    def __init__(
        self,
        work: Callable[[Any], Any],
        items: Sequence[Any],
        cores: int,
        thread_safe: bool,
        light: bool,
    ) -> None:
        self._work, self._cores, self._thread_safe = work, cores, thread_safe
        self._start_s = WORKER_START_S * (_LIGHT_SHARE if light else 1)
        self._parcel = Parcel(work)  # Now, since working may change the objects in it.
        self._waiting, self._pace = deque(items), Pace()
        self._ended: SimpleQueue[list[Any] | BaseException] = SimpleQueue()
        self._stop: Future[None] = Future()
        self._helpers: list[threading.Thread] = []
        self._worker_start_s: float | None = None

    def results(self) -> Iterator[Any]:
        left, works_here = len(self._waiting), True
        for _ in range(self._cores - 1):
            self._add_helper(self._help)
        while left:
            if works_here and self._should_hand_over():
                works_here = False
                self._add_helper(self._feed_worker)
            if works_here and self._ended.empty():
                self._do_one(self._pace)
            if isinstance(ended := self._ended.get(), BaseException):
                raise ended
            left -= len(ended)
            yield from ended

    def close(self) -> None:
        self._stop.set_result(None)
        for helper in self._helpers:
            helper.join()
        self._parcel.close()

    def _worker_would_pay(self, saving_each_s: float) -> bool:
        start_s = KEPT_WORKER_START_S if has_idle_worker() else self._start_s
        return len(self._waiting) * saving_each_s > 2 * start_s

    def _should_hand_over(self) -> bool:
        """Work here slows the feeding of workers, so in a long job another takes its place."""
        if self._worker_start_s is None:
            return False
        cost_s = max(self._worker_start_s, WORKER_START_S) + self._pace.warm_up_s
        return len(self._waiting) * self._pace.each_s > _LEAST_RETURN * cost_s

    def _add_helper(self, job: Callable[[], None]) -> None:
        def run() -> None:
            try:
                job()
            except BaseException as error:  # noqa: BLE001 - raised in the caller's thread
                self._ended.put(error)

        helper = threading.Thread(target=run, daemon=True)
        helper.start()
        self._helpers.append(helper)

    def _help(self) -> None:
        own = Pace()
        self._pause()
        while not self._stop.done():
            works_here = self._thread_safe and own.share_held_up < _MOST_HELD_UP
            share_lost = own.share_held_up if works_here else 1
            if self._worker_would_pay(share_lost * self._pace.each_s):
                self._feed_worker()
            elif not (works_here and self._do_one(own)):
                self._pause()

    def _do_one(self, pace: Pace) -> bool:
        items = self._take(1)
        for item in items:
            with pace.timing():
                result = self._work(item)
            self._ended.put([result])
        return bool(items)

    def _feed_worker(self) -> None:
        """Batches double while the worker gets through them, and shrink toward the end."""
        began_s, size = time.perf_counter(), 1
        with suppress(CancelledError), closing(Worker(self._parcel, self._stop)) as worker:
            worker.get_ready()
            self._worker_start_s = time.perf_counter() - began_s
            while not self._stop.done():
                if batch := self._take(min(size, len(self._waiting) // (2 * self._cores) + 1)):
                    results = worker.run(batch)
                    self._waiting.extendleft(reversed(batch[len(results) :]))
                    self._ended.put(results)
                    size = len(results) * (2 if len(results) == len(batch) else 1)
                else:
                    self._pause()

    def _take(self, most: int) -> list[Any]:
        items: list[Any] = []
        with suppress(IndexError):
            while len(items) < most:
                items.append(self._waiting.popleft())
        return items

    def _pause(self) -> None:
        wait([self._stop], _LOOK_EVERY_S)
