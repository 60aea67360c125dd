"""A box has one loop, which waits on the panel, the speaker, timers and commands.

It does not poll for pecks. Once a minute, it reviews the clock, the hopper's sensor and the ports.
The disk, stimulus files, alerts and the terminal each have a thread, so none stands between a peck
and its answer. Only the next sound is held in memory, however many the experiment has.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from rig.hardware.clock import NEVER, Bell, Clock, Source

Callback = Callable[[], object]
Result = TypeVar("Result")


class Loop:
    """Callbacks run one at a time, in the thread that calls `turn`.

    A callback is its own timer: scheduling it again moves it. Without `threads`, as on a virtual
    clock, slow work is done in place and takes no time. `on_error` sees what it raises.
    """

    def __init__(self, clock: Clock, threads: bool, on_error: Callable[[BaseException], object]):
        self._on_error = on_error
        self.clock = clock
        self._bell = Bell()
        self._sources: list[Source] = [self._bell]
        self._readers: list[Callback] = []
        self._timers: dict[Callback, float] = {}
        self._posted: deque[Callback] = deque()
        self._threads = threads
        self._lanes: dict[str, ThreadPoolExecutor] = {}

    def watch(self, source: Source, read: Callback) -> None:
        """Call `read` after every wait. Sources are read in the order they were added."""
        if source not in self._sources:
            self._sources.append(source)
            self._readers.append(read)

    def unwatch(self, source: Source, read: Callback) -> None:
        self._sources.remove(source)
        self._readers = [other for other in self._readers if other != read]

    def call_at(self, time_s: float, callback: Callback) -> None:
        self._timers[callback] = time_s

    def call_later(self, delay_s: float, callback: Callback) -> None:
        self._timers[callback] = self.clock.now() + delay_s

    def cancel(self, callback: Callback) -> None:
        self._timers.pop(callback, None)

    def post(self, callback: Callback) -> None:
        """Have the loop call `callback` soon. Safe from any thread and from signal handlers."""
        self._posted.append(callback)
        self._bell.ring()

    def in_background(
        self, lane: str, job: Callable[[], Result], then: Callable[[Future[Result]], object]
    ) -> None:
        """Run `job` off the loop, after earlier jobs of its lane, and `then` back on the loop."""
        if self._threads:
            if lane not in self._lanes:
                self._lanes[lane] = ThreadPoolExecutor(1, thread_name_prefix=lane)
            future = self._lanes[lane].submit(job)
            future.add_done_callback(lambda done: self.post(partial(self._finish, done, then)))
        else:
            future = Future()
            try:
                future.set_result(job())
            except Exception as error:  # noqa: BLE001 (`then` meets it, as it would from a thread)
                future.set_exception(error)
            self.post(partial(self._finish, future, then))

    def turn(self) -> None:
        """Wait for the next thing to happen, and deal with all that is due."""
        timers = self._timers
        self.clock.wait(self._sources, min(timers.values(), default=NEVER))
        for read in self._readers:
            read()
        now_s = self.clock.now()
        while timers and min(timers.values()) <= now_s:
            callback = min(timers, key=timers.__getitem__)
            del timers[callback]
            callback()
        self._bell.clear()
        while self._posted:
            self._posted.popleft()()

    def _finish(self, job: Future[Result], then: Callable[[Future[Result]], object]) -> None:
        if error := job.exception():
            self._on_error(error)
        then(job)

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.shutdown(wait=False, cancel_futures=True)
        self._bell.close()
