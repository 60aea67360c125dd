"""Commands reach a running box as one line of JSON each way, over a local socket.

A command looks like `{"version": 1, "kind": "weight", "amount": 78.5, "by": "name"}`, and gets
either a `reply` or an `error`. If the loop has not taken it within 5 s, it is dropped, and the
caller is told.

The socket has a name in Linux's abstract space, so it works while the disk does not, and is gone
when the box is. Each end talks only to root, to its own user and to the owner of the bird's folder.
"""

import json
import os
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from oscine.errors import MissingFile, OscineError
from oscine.settings import parse_settings
from rig.control.commands import Command

TIMEOUT_S = 15.0
MAX_LINE_BYTES = 1_000_000
IS_AVAILABLE = sys.platform == "linux"


class NotRunning(OscineError):
    """No box is listening for this folder."""


class Inbox:
    """Listens in a thread of its own, so that a slow caller never holds up the loop."""

    def __init__(self, folder: Path, answer: Callable[[Command], Any]) -> None:
        self._folder_owner = folder.stat().st_uid
        self._answer = answer
        self._listener = socket.socket(socket.AF_UNIX)
        try:
            self._listener.bind(_address(folder))
        except OSError:
            self._listener.close()
            raise
        self._listener.listen()
        self._thread = threading.Thread(target=self._listen, name="inbox", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join(TIMEOUT_S)
        self._listener.close()

    def _listen(self) -> None:
        while True:
            try:
                caller, _ = self._listener.accept()
            except OSError:  # `close` ends the wait this way.
                return
            # A caller that hangs up or falls silent has nobody left to be told.
            with caller, suppress(OSError):
                caller.settimeout(TIMEOUT_S)
                _send_line(caller, self._reply_to(caller))

    def _reply_to(self, caller: socket.socket) -> dict[str, Any]:
        try:
            request = _read_line(caller)
            if not _is_trusted(caller, self._folder_owner):
                raise OscineError("Only the box's own user, or root, can command it. Use sudo.")
            return {"reply": self._answer(parse_settings(request, Command, "The command"))}
        except Exception as error:  # noqa: BLE001 (the caller is told, and the inbox lives on)
            return {"error": str(error) or type(error).__name__}


def ask(folder: Path, command: Command) -> Any:
    """The running box's reply to a command."""
    if not folder.is_dir():
        raise MissingFile(f"There is no folder {folder}.")
    if not IS_AVAILABLE:
        raise NotRunning("Only a box on Linux takes commands while it runs.")
    with socket.socket(socket.AF_UNIX) as box:
        box.settimeout(2 * TIMEOUT_S)
        try:
            box.connect(_address(folder))
        except (ConnectionRefusedError, FileNotFoundError) as error:
            raise NotRunning(f"No box is running {folder}. Start it: oscine rig run DIR") from error
        if os.getuid() != 0 and not _is_trusted(box, folder.stat().st_uid):
            raise OscineError(f"The box for {folder} runs as another user. Use sudo.")
        try:
            _send_line(box, command.model_dump(exclude_none=True))
            answer = _read_line(box)
        except (OSError, ValueError) as error:
            raise OscineError(f"The box for {folder} did not answer. Try again.") from error
    if "error" in answer:
        raise OscineError(answer["error"])
    return answer["reply"]


def _address(folder: Path) -> str:
    place = folder.stat()
    return f"\0oscine box {place.st_dev} {place.st_ino}"


def _is_trusted(peer: socket.socket, folder_owner: int) -> bool:
    _, uid, _ = struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return uid in (0, os.getuid(), folder_owner)


def _send_line(peer: socket.socket, document: Any) -> None:
    peer.sendall(json.dumps(document).encode() + b"\n")


def _read_line(peer: socket.socket) -> Any:
    with peer.makefile("rb") as lines:
        return json.loads(lines.readline(MAX_LINE_BYTES))
