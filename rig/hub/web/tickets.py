"""A command from the hub's page is never queued, and is never carried out twice.

One for a box that is out of touch is refused. One that takes over 10 s from the page to the hub is
dropped, and so is one that takes over 3 s from there to the box. No two clocks need to agree.

If a reply is lost, the page asks for it again for 30 s. If none comes, the page says so, and the
bird's events show whether the box had acted. A box that runs Oscine 0.1.0 cannot stop food, correct
entries or take edits, so its page does not offer those.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar

from fastapi.concurrency import run_in_threadpool

from oscine.errors import OscineError

# A phone that loses its network can deliver a request minutes after its owner gave up.
PAGE_LATE_S = 10.0
KEPT_S = 3600.0
Answer = TypeVar("Answer")


class Tickets:
    """Used from the web server's own thread alone."""

    def __init__(self) -> None:
        self._since_s = time.time()
        self._acts: dict[str, tuple[float, asyncio.Task[Any]]] = {}

    async def once(self, ticket: str, sent_s: float | None, act: Callable[[], Answer]) -> Answer:
        """Act, or give the answer that this ticket had before. `sent_s` is on the hub's clock."""
        now_s = time.time()
        self._acts = {key: each for key, each in self._acts.items() if now_s - each[0] < KEPT_S}
        if ticket in self._acts:
            task = self._acts[ticket][1]
        else:
            self._refuse_late(ticket, now_s if sent_s is None else sent_s, now_s)
            task = asyncio.create_task(run_in_threadpool(act))
            if ticket:
                self._acts[ticket] = (now_s, task)
        answer: Answer = await asyncio.shield(task)
        return answer

    def _refuse_late(self, ticket: str, sent_s: float, now_s: float) -> None:
        if ticket and sent_s < max(self._since_s, now_s - KEPT_S):
            raise OscineError(
                "The hub has restarted or been out of reach, and cannot tell whether the box "
                "acted. Look at the bird's events before you try again."
            )
        if now_s - sent_s > PAGE_LATE_S:
            raise OscineError("The command reached the hub late, and was dropped. Try again.")
