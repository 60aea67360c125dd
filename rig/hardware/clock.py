"""Time and waiting: the real clock, and a virtual one that skips to whatever is due next."""

import ctypes
import heapq
import itertools
import math
import select
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

NEVER = math.inf


class Source(Protocol):
    """Something a loop waits on."""

    def fileno(self) -> int:
        """A descriptor that turns readable when there is news."""

    def due_s(self) -> float:
        """The monotonic time at which it needs reading even without news, or NEVER."""


class Clock(Protocol):
    """Durations come from `now`. `wall` can jump, and serves only to tell the date and hour.

    Examples
    --------
    >>> clock: Clock = VirtualClock(wall_s=1.8e9)
    >>> clock.wait([], until_s=60.0)
    >>> clock.now()
    60.0
    """

    def now(self) -> float:
        """Monotonic seconds, on the same scale as edges and sound onsets."""

    def wall(self) -> float:
        """Seconds since 1970, UTC."""

    def synchronised(self) -> bool:
        """Whether a time server vouches for `wall`."""

    def wait(self, sources: Sequence[Source], until_s: float = NEVER) -> None:
        """Block until a source needs reading or `now` reaches `until_s`."""


class RealClock:
    """The machine's clocks, in seconds.

    Examples
    --------
    >>> clock = RealClock()
    >>> until_s = clock.now() + 0.01
    >>> clock.wait([], until_s)
    >>> clock.now() >= until_s
    True
    """

    now = staticmethod(time.monotonic)
    wall = staticmethod(time.time)

    def synchronised(self) -> bool:
        if sys.platform != "linux":
            return False
        time_error = 5
        # An all-zero `struct timex` asks for the state and changes nothing.
        state: int = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512))
        return 0 <= state < time_error

    def wait(self, sources: Sequence[Source], until_s: float = NEVER) -> None:
        # Descriptors first: a Bell opens its own on demand, and a ring after that is not missed.
        descriptors = [source.fileno() for source in sources]
        until_s = _earliest(sources, until_s)
        timeout_s = None if until_s == NEVER else max(0.0, until_s - time.monotonic())
        select.select(descriptors, (), (), timeout_s)


class VirtualClock:
    """Simulated time. Waiting takes no time at all, and descriptors are never looked at.

    Parameters
    ----------
    wall_s : float
        The date and hour at its start, in seconds since 1970.
    now_s : float
        The monotonic time at its start.

    Examples
    --------
    >>> clock = VirtualClock(wall_s=1.8e9)
    >>> clock.jump(3600)
    >>> clock.wall(), clock.now()
    (1800003600.0, 0.0)
    """

    def __init__(self, wall_s: float, now_s: float = 0.0) -> None:
        self.is_synchronised = True
        self._now_s = now_s
        self._wall_offset_s = wall_s - now_s
        self._calls: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()

    def now(self) -> float:
        return self._now_s

    def wall(self) -> float:
        return self._now_s + self._wall_offset_s

    def synchronised(self) -> bool:
        return self.is_synchronised

    def jump(self, seconds: float) -> None:
        """Step the wall clock, as a time server or a person does. Monotonic time goes on."""
        self._wall_offset_s += seconds

    def call_at(self, time_s: float, action: Callable[[], object]) -> None:
        """Run `action` from inside the `wait` that reaches `time_s`, and end that wait."""
        heapq.heappush(self._calls, (time_s, next(self._order), action))

    def wait(self, sources: Sequence[Source], until_s: float = NEVER) -> None:
        calls = self._calls
        until_s = _earliest(sources, min(until_s, calls[0][0]) if calls else until_s)
        if until_s == NEVER:
            raise RuntimeError("Nothing is due on the virtual clock: this wait would never end.")
        if until_s > self._now_s:
            self._now_s = until_s
        while calls and calls[0][0] <= self._now_s:
            heapq.heappop(calls)[2]()


def _earliest(sources: Sequence[Source], until_s: float) -> float:
    for source in sources:
        due_s = source.due_s()
        if due_s < until_s:
            until_s = due_s
    return until_s


class Bell:
    """A source that any thread or signal handler can ring to end a wait, on either clock."""

    def __init__(self) -> None:
        self.is_rung = False
        self._ends: tuple[socket.socket, socket.socket] | None = None

    def ring(self) -> None:
        self.is_rung = True
        if self._ends:
            with suppress(BlockingIOError):  # A full socket wakes the waiter just as well.
                self._ends[1].send(b"!")

    def clear(self) -> None:
        """Call before looking at what the ring was about, so that no ring is lost."""
        self.is_rung = False
        if self._ends:
            with suppress(BlockingIOError):
                self._ends[0].recv(4096)

    def fileno(self) -> int:
        if self._ends is None:
            ends = socket.socketpair()
            for end in ends:
                end.setblocking(False)
            self._ends = ends
        return self._ends[0].fileno()

    def due_s(self) -> float:
        return -NEVER if self.is_rung else NEVER

    def close(self) -> None:
        ends, self._ends = self._ends, None
        for end in ends or ():
            end.close()
