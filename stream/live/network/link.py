"""The sockets: a subscription that heals itself, the Open Ephys heartbeat, and a publisher."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from socket import create_server
from typing import Any

import zmq

from oscine.errors import OscineError
from stream.live.faults import Faults
from stream.live.network.wire import DATA, EVENT, Message
from stream.live.settings import full_address

HEARTBEAT_PORT_OFFSET = 1
NODE_PORT_OFFSET = 100

HEARTBEAT_S = 2.0
IDLE_WAIT_MS = 50
# ZMQ hangs up on a sender rather than take in a larger frame.
MAX_FRAME_BYTES = 2**24
# Six seconds of 384 channels.
MAX_QUEUED_MESSAGES = 100_000
# So that a flood cannot keep a caller from its other duties.
MAX_MESSAGES_A_TURN = 2000

Socket = zmq.Socket[bytes]

_NO_WAIT, _MORE, _HAS_MORE = int(zmq.NOBLOCK), int(zmq.SNDMORE), int(zmq.RCVMORE)
_ENVELOPES = (DATA, EVENT)


def beside(address: str, port_offset: int) -> str:
    """The address so many ports further on."""
    if address.startswith("ipc://"):
        return f"{address}+{port_offset}"
    host, _, port = address.rpartition(":")
    return f"{host}:{int(port) + port_offset}"


def node_address(data_address: str) -> str:
    """Where, on this machine, the node that decodes `data_address` publishes by default."""
    address = beside(data_address, NODE_PORT_OFFSET)
    return address if address.startswith("ipc://") else full_address(address.rpartition(":")[2])


def free_address() -> str:
    """A loopback address that is free now, as are its heartbeat's and its node's."""
    for _ in range(100):
        with ExitStack() as held, suppress(OSError, OverflowError):
            port = held.enter_context(create_server(("127.0.0.1", 0))).getsockname()[1]
            for offset in (HEARTBEAT_PORT_OFFSET, NODE_PORT_OFFSET):
                held.enter_context(create_server(("127.0.0.1", port + offset)))
            return f"tcp://127.0.0.1:{port}"
    raise OscineError("No port can be opened on 127.0.0.1. Check this machine's network settings.")


def open_socket(kind: int, address: str, *, bind: bool = False, **options: Any) -> Socket:
    socket: Socket = zmq.Context.instance().socket(kind)
    usual = {"linger": 0, "maxmsgsize": MAX_FRAME_BYTES, "reconnect_ivl": 50}
    for name, value in (usual | options).items():
        setattr(socket, name, value)
    try:
        (socket.bind if bind else socket.connect)(address)
    except zmq.ZMQError as error:
        socket.close()
        action = "publish on" if bind else "connect to"
        reason = zmq.strerror(error.errno or 0)
        raise OscineError(f"Cannot {action} {address}: {reason}. Give another address.") from error
    return socket


def send(socket: Socket, message: Message) -> None:
    """`send_multipart` without its checks, which cost more than the sending."""
    for frame in message[:-1]:
        socket.send(frame, _MORE)
    socket.send(message[-1])


class Subscription:
    """Everything that is published on one address under one topic, in order."""

    def __init__(self, address: str, faults: Faults, topic: bytes = b"") -> None:
        self._address, self._faults, self._topic = address, faults, topic
        self._open()

    def waiting(self, wait_ms: int = IDLE_WAIT_MS) -> Iterator[Message]:
        """Wait a moment for a message, then give those that are there."""
        ready, receive = dict(self._poller.poll(wait_ms)), self._socket.recv
        for _ in range(MAX_MESSAGES_A_TURN):
            message: Message = []
            try:
                # Asking whether more frames follow costs more than taking one. A channel of Open
                # Ephys, which comes by the thousand, should have three, so only the last is asked.
                message.append(receive(_NO_WAIT))
                if message[0] == DATA:
                    message.append(receive(_NO_WAIT))
                    message.append((frame := receive(_NO_WAIT, False)).bytes)
                    more = frame.more
                else:
                    more = bool(self._socket.getsockopt(_HAS_MORE))
                while more:
                    message.append((frame := receive(0, False)).bytes)
                    more = frame.more
            except zmq.Again:
                if not message:
                    break
            self.drained = False
            if len(message) == 3 and message[1] not in _ENVELOPES:
                yield message
            else:
                yield from _parted(message)
        else:
            return
        self.drained = True
        if self._monitor in ready:
            # After an oversized frame ZMQ would never connect again by itself.
            self._faults.add("disconnects", "the connection to the sender was closed")
            self.skip_to_present()

    def skip_to_present(self) -> None:
        """Drop all that is queued. Only a new connection also empties the sender's own queue."""
        self.close()
        self._open()

    def close(self) -> None:
        self._socket.disable_monitor()
        self._monitor.close()
        self._socket.close()

    def _open(self) -> None:
        self.drained = True
        self._socket: Socket = open_socket(zmq.SUB, self._address, rcvhwm=MAX_QUEUED_MESSAGES)
        self._monitor: Socket = self._socket.get_monitor_socket(
            zmq.EVENT_DISCONNECTED, f"inproc://monitor-{uuid.uuid4()}"
        )
        self._socket.subscribe(self._topic)
        self._poller: zmq.Poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)


def _parted(frames: Message) -> list[Message]:
    """A channel that lacked a frame has been joined to the next message, which may be good."""
    for place in (1, 2):
        if frames[0] == DATA and place < len(frames) and frames[place] in _ENVELOPES:
            return [frames[:place], frames[place:]]
    return [frames]


class Heartbeat:
    """Lists this program in the plugin's window. Data flow without it, so it never waits."""

    def __init__(self, data_address: str, application: str) -> None:
        self._address = beside(data_address, HEARTBEAT_PORT_OFFSET)
        header = {"application": application, "uuid": str(uuid.uuid4()), "type": "heartbeat"}
        self._request = json.dumps(header).encode()
        self._socket: Socket | None = None
        self._due_s = 0.0

    def beat_if_due(self) -> None:
        if time.perf_counter() < self._due_s:
            return
        self._due_s = time.perf_counter() + HEARTBEAT_S
        if self._socket is not None and self._socket.poll(0):
            self._socket.recv_multipart()
        else:
            # A REQ socket whose reply never came will send nothing more.
            self.close()
            self._socket = open_socket(zmq.REQ, self._address)
        with suppress(zmq.Again):  # The next beat finds no reply, and starts afresh.
            self._socket.send(self._request, _NO_WAIT)

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
