"""A box has one loop, which waits on the panel, the speaker, timers and commands.

It does not poll for pecks. Once a minute, it reviews the clock, the hopper's sensor and the ports.
The disk, stimulus files, alerts and the terminal each have a thread, so none stands between a peck
and its answer. Only the next sound is held in memory, however many the experiment has.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Generic, Protocol, TypeVar

from rig.hardware.clock import NEVER, Bell, Clock, Source

Callback = Callable[[], object]
Result = TypeVar("Result", covariant=True)


class Done(Protocol[Result]):
    """A job that is over."""

    def exception(self) -> BaseException | None: ...

    def result(self) -> Result:
        """Raises what the job raised."""


class _DoneInPlace(Generic[Result]):
    """A `Future` would do, but its locks cost more than most jobs of a simulation."""

    def __init__(self, job: Callable[[], Result]) -> None:
        self._error: Exception | None = None
        try:
            self._result = job()
        except Exception as error:  # noqa: BLE001 (it is met later, as it would be from a thread)
            self._error = error

    def exception(self) -> Exception | None:
        return self._error

    def result(self) -> Result:
        if self._error is not None:
            raise self._error
        return self._result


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
        self, lane: str, job: Callable[[], Result], then: Callable[[Done[Result]], object]
    ) -> None:
        """Run `job` off the loop, after earlier jobs of its lane, and `then` back on the loop."""
        if self._threads:
            if lane not in self._lanes:
                self._lanes[lane] = ThreadPoolExecutor(1, thread_name_prefix=lane)
            future = self._lanes[lane].submit(job)
            future.add_done_callback(lambda done: self.post(partial(self._finish, done, then)))
        else:
            self.post(partial(self._finish, _DoneInPlace(job), then))

    def turn(self) -> None:
        """Wait for the next thing to happen, and deal with all that is due."""
        timers = self._timers
        self.clock.wait(self._sources, min(timers.values()) if timers else NEVER)
        for read in self._readers:
            read()
        now_s = self.clock.now()
        while timers and (first_s := min(timers.values())) <= now_s:
            for callback, time_s in timers.items():  # noqa: B007 (quicker than `min` with a key)
                if time_s == first_s:
                    break
            del timers[callback]
            callback()
        self._bell.clear()
        while self._posted:
            self._posted.popleft()()

    def _finish(self, job: Done[Result], then: Callable[[Done[Result]], object]) -> None:
        if error := job.exception():
            self._on_error(error)
        then(job)

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.shutdown(wait=False, cancel_futures=True)
        self._bell.close()
