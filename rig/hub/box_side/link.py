"""A thread in the box reports to the hub, and passes the hub's commands on.

It reads the records as any other reader does, and gives commands through the box's inbox, so the
loop never waits for it. Whatever goes wrong here ends in a new attempt.

It looks for news five times a second, and reports at least every 3 s. It sends a backlog 250 rows
at a time, and rests so as to take under 1% of a core. A box that is stopping waits at most 1 s to
send its last rows.

Each report names the id of the row before its own, and of the rows 2, 4, 8 and so on further back.
The hub takes the new rows only if it holds the first of these, and otherwise answers with the
latest that it does hold. So neither side has to remember what was sent, and either can be killed or
restored at any moment. The messages, version 1, are in `rig.hub.messages`.
"""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from oscine.errors import OscineError
from oscine.settings import load_settings
from rig.control.commands import Edit
from rig.control.editing import Editor
from rig.control.inbox import ask
from rig.control.status import read_status
from rig.hub.box_side.outbox import Outbox, Parcel
from rig.hub.messages import (
    ABILITIES,
    FROM_HUB,
    HEARTBEAT_S,
    LINK_FILE,
    MAX_FRAME_BYTES,
    STARTING,
    LinkFile,
    Order,
    Outcome,
    Receipt,
    Report,
    Wanted,
    decode,
    encode,
    encode_rows,
)
from rig.records.store import COLUMNS, RecordsFault, Table

if TYPE_CHECKING:
    import zmq

LOOK_S = 0.2
RECEIPT_S = 8.0
RETRY_S = 2.0
LAST_WORD_S = 1.0
CPU_SHARE = 0.007
# A hub is restarted now and then, and every box in the room would say so.
TELL_OF_SILENCE_S = 3600.0
TELL_OF_ERROR_S = 60.0
NO_ROWS = Parcel({}, [encode_rows([])] * len(COLUMNS), {}, None)

Complain = Callable[[str | None], object]
"""Is told what has long been wrong with the link, or None while it works."""


class HubSilent(OscineError):
    """No receipt came."""


@contextmanager
def linked(
    folder: Path, simulated: bool, complain: Complain, cpu_share: float = CPU_SHARE
) -> Iterator[None]:
    """Report to the folder's hub, if it has one, for as long as the block runs.

    Sending a backlog takes `cpu_share` of a core.
    """
    if not (folder / LINK_FILE).exists():
        yield
        return
    link = Link(folder, simulated, complain, cpu_share)
    thread = threading.Thread(target=link.run, name="hub link", daemon=True)
    thread.start()
    try:
        yield
    finally:
        link.stop()
        thread.join(LAST_WORD_S)


class Link:
    def __init__(self, folder: Path, simulated: bool, complain: Complain, cpu_share: float) -> None:
        self._stopping = threading.Event()
        self._folder = folder
        self._simulated = simulated
        self._complain = complain
        self._cpu_share = cpu_share
        self._session = os.urandom(8).hex()
        self._number = 0
        self._held: dict[Table, int] = {}
        self._wanted: Wanted | None = None
        self._outbox: Outbox | None = None
        self._editor = Editor(folder, simulated)
        self._outcomes: deque[Outcome] = deque()
        self._worked_s = time.monotonic()
        self._ends_s = math.inf

    def stop(self) -> None:
        """Send what is left, if that is quickly done."""
        self._ends_s = time.monotonic() + LAST_WORD_S
        self._stopping.set()

    def run(self) -> None:
        is_last = False
        while not is_last:
            # A failure as the box stops must not cost its last rows, so one more attempt follows.
            is_last = self._stopping.is_set()
            try:
                with closing(_connect(self._folder / LINK_FILE)) as hub:
                    self._converse(hub)
                break
            except Exception as error:  # noqa: BLE001 (the lab is told, and the box goes on)
                patience_s = TELL_OF_SILENCE_S if isinstance(error, HubSilent) else TELL_OF_ERROR_S
                if time.monotonic() - self._worked_s >= patience_s:
                    self._complain(f"The hub is neither watching nor backing up this box. {error}")
                self._stopping.wait(RETRY_S)
        self._close_outbox()

    def _converse(self, hub: "zmq.Socket[bytes]") -> None:
        while time.monotonic() < self._ends_s:
            is_last, began_cpu_s = self._stopping.is_set(), time.thread_time()
            behind = self._report(hub)
            if is_last and not behind:
                return
            if behind:  # A long backlog must not take the processor from the box.
                cpu_s = time.thread_time() - began_cpu_s
                self._listen(hub, 0.0 if self._stopping.is_set() else cpu_s / self._cpu_share)
                continue
            beat_s = time.monotonic() + HEARTBEAT_S
            while time.monotonic() < beat_s and not (self._stopping.is_set() or self._has_news()):
                self._listen(hub, LOOK_S)

    def _report(self, hub: "zmq.Socket[bytes]") -> bool:
        """Gives whether the hub still lacks something."""
        parcel = self._pack()
        piece, content = None, b""
        if self._outbox and self._wanted:
            piece, content = self._outbox.piece(self._wanted)
        status = read_status(self._folder)  # A loop that hangs gives none, and so goes quiet.
        if not (status["running"] or self._stopping.is_set()):
            status["mode"] = STARTING
        self._number += 1
        report = Report(
            session=self._session,
            number=self._number,
            simulated=self._simulated,
            status=status,
            abilities=list(ABILITIES),
            clock_s=time.monotonic(),
            marks=parcel.marks,
            snapshot=parcel.snapshot,
            piece=piece,
        )
        hub.send_multipart([encode(report), *parcel.frames, content])
        receipt = self._listen(hub, RECEIPT_S)
        if receipt is None:  # A new connection, because this one may be dead without knowing it.
            raise HubSilent(f"It does not answer. Check it, the network and {LINK_FILE}.")
        if receipt.error:
            raise OscineError(receipt.error)
        self._held, self._wanted, self._worked_s = receipt.held, receipt.wanted, time.monotonic()
        self._complain(None)
        up_to_date = parcel.snapshot and receipt.held == parcel.ends and not receipt.wanted
        return bool(receipt.held) and not up_to_date  # With none, one side cannot use its records.

    def _listen(self, hub: "zmq.Socket[bytes]", seconds: float) -> Receipt | None:
        """Obey orders until the time is up, or the last report's receipt comes."""
        until_s = time.monotonic() + seconds
        self._send_outcomes(hub)
        while hub.poll(max(0, math.ceil(1000 * (until_s - time.monotonic())))):
            message = decode(hub.recv(), FROM_HUB)
            if isinstance(message, Order):
                self._obey(message)
                self._send_outcomes(hub)
            elif message.number == self._number or message.error:
                return message
        return None

    def _send_outcomes(self, hub: "zmq.Socket[bytes]") -> None:
        while self._outcomes:
            hub.send(encode(self._outcomes.popleft()))

    def _obey(self, order: Order) -> None:
        ticket, command = order.ticket, order.command
        try:
            if order.session != self._session or time.monotonic() > order.expires_s:
                raise OscineError("The command reached the box late, and was dropped. Try again.")
            if isinstance(command, Edit):  # Reports go on meanwhile.
                threading.Thread(target=self._edit, args=(ticket, command), daemon=True).start()
            else:
                reply = str(ask(self._folder, command))
                self._outcomes.append(Outcome(ticket=ticket, done=True, reply=reply))
        except OscineError as refusal:
            self._outcomes.append(Outcome(ticket=ticket, done=False, reply=str(refusal)))

    def _edit(self, ticket: str, edit: Edit) -> None:
        try:
            outcome = Outcome(
                ticket=ticket, done=True, reply="", document=self._editor.answer(edit)
            )
        except Exception as error:  # noqa: BLE001 (the person is told, and the box goes on)
            outcome = Outcome(ticket=ticket, done=False, reply=str(error) or repr(error))
        self._outcomes.append(outcome)

    def _pack(self) -> Parcel:
        try:
            if self._outbox is None or self._outbox.was_replaced():
                self._close_outbox()
                self._outbox = Outbox(self._folder)
            return self._outbox.pack(self._held)
        except (RecordsFault, OSError):  # The box raises its own alert, which the status carries.
            self._close_outbox()
            return NO_ROWS

    def _has_news(self) -> bool:
        with suppress(RecordsFault):  # The next report meets the fault again.
            return self._outbox is not None and self._outbox.has_news()
        return False

    def _close_outbox(self) -> None:
        outbox, self._outbox = self._outbox, None
        if outbox:
            outbox.close()


def _connect(link_file: Path) -> "zmq.Socket[bytes]":
    import zmq  # Only a box with a hub spends the memory.

    settings = load_settings(link_file, LinkFile)
    hub: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
    hub.linger, hub.ipv6, hub.maxmsgsize = 0, "[" in settings.address, MAX_FRAME_BYTES
    hub.sndtimeo, hub.reconnect_ivl = round(1000 * RECEIPT_S), 500
    hub.curve_serverkey = settings.hub_key.encode()
    hub.curve_publickey = settings.public_key.encode()
    hub.curve_secretkey = settings.secret_key.encode()
    hub.connect(settings.address)
    return hub
