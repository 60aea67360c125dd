"""Stores what a running box produces, off the loop, and keeps it while the disk is failing."""

from collections.abc import Callable
from pathlib import Path

from rig.box.loop import Callback, Done, Loop
from rig.records.store import Batch, Records, Row

RETRY_S = 10.0
STALL_S = 30.0
# Trials stop while nothing can be stored, so only events pile up.
MAX_WAITING_EVENTS = 10_000


class Recorder:
    """Fill `batch`, then call `save`. Batches are stored in order, each exactly once.

    `snapshot` gives the state that goes into every batch. `report` is told why storing fails,
    and None when it works. A simulation saves time by storing `trials_per_batch` at once.
    """

    def __init__(
        self,
        folder: Path,
        loop: Loop,
        snapshot: Callable[[], dict[str, str]],
        report: Callable[[str | None], object],
        trials_per_batch: int = 0,
    ) -> None:
        self.batch = Batch()
        self._folder = folder
        self._loop = loop
        self._snapshot = snapshot
        self._report = report
        self._trials_per_batch = trials_per_batch
        self._records: Records | None = None
        self._wanted = False
        self._waiting: list[Callback] = []
        self._writing: tuple[Batch, list[Callback]] | None = None
        self.failure: str | None = None

    @property
    def busy(self) -> bool:
        return self._wanted or self._writing is not None

    def add_event(self, row: Row) -> None:
        events = self.batch.events
        events.append(row)
        if len(events) > MAX_WAITING_EVENTS and self.failure:
            del events[MAX_WAITING_EVENTS // 2]  # How it began and how it stands matter most.
        self.save()

    def save(self, then: Callback | None = None, force: bool = False) -> None:
        """Store the batch soon, and call `then` once it is on the disk."""
        held = len(self.batch.trials) + len(self.batch.events) < self._trials_per_batch
        if held and not force:
            if then:
                self._loop.post(then)
            return
        if then:
            self._waiting.append(then)
        if not self._wanted:
            self._wanted = True
            self._loop.post(self._begin)

    def close(self) -> None:
        if self._records and self._writing is None:
            self._records.close()

    def _begin(self) -> None:
        if self._writing or not self._wanted:
            return
        self.batch.state.update(self._snapshot())
        self._writing = (self.batch, self._waiting)
        self.batch, self._waiting, self._wanted = Batch(), [], False
        self._attempt()

    def _attempt(self) -> None:
        self._loop.call_later(STALL_S, self._stalled)
        self._loop.in_background("disk", self._write, self._finish)

    def _write(self) -> None:
        assert self._writing
        self._records = self._records or Records(self._folder, write=True)
        try:
            self._records.write(self._writing[0])
        except BaseException:
            # The next attempt opens the file anew, and so finds a backup put in its place.
            records, self._records = self._records, None
            records.close()
            raise

    def _finish(self, attempt: Done[None]) -> None:
        assert self._writing
        self._loop.cancel(self._stalled)
        if error := attempt.exception():
            self._loop.call_later(RETRY_S, self._attempt)
            self._set_failure(str(error))
            return
        (_, waiting), self._writing = self._writing, None
        for then in waiting:
            self._loop.post(then)
        self._set_failure(None)
        self._begin()

    def _stalled(self) -> None:
        self._set_failure(f"The disk of {self._folder} has not answered for {STALL_S:g} s.")

    def _set_failure(self, failure: str | None) -> None:
        if failure != self.failure:
            self.failure = failure
            self._report(failure)
