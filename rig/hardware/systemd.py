"""Running a box as a systemd service: its unit, and the watchdog that the loop feeds."""

import grp
import os
import pwd
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path

from oscine.errors import OscineError
from rig.hardware.clock import NEVER
from rig.hardware.wiring import WIRING_COPY_VARIABLE

DEVICE_GROUPS = ("gpio", "i2c", "audio")
WATCHDOG_S = 20

UNIT = """\
[Unit]
Description=Oscine box {name}
# Neither the network nor a time server is waited for: the bird needs light and food first.
After=sound.target
# Never give up restarting.
StartLimitIntervalSec=0

[Service]
Type=notify
User={user}
SupplementaryGroups={groups}
ExecStart={oscine} rig run {folder}
# Runs after every exit, also a crash, a kill and a missed watchdog.
ExecStopPost={oscine} rig make-safe {folder}
Restart=always
RestartSec=2
WatchdogSec={watchdog_s}
# The first start decodes every stimulus.
TimeoutStartSec=20min
TimeoutStopSec=30
# The wiring in use is kept here, so that make-safe does not depend on an edited panel file.
RuntimeDirectory={service}
Environment={wiring_variable}=%t/{service}/wiring.json
Nice=-10
NoNewPrivileges=yes

[Install]
WantedBy=multi-user.target
"""


def service_name(folder: Path) -> str:
    return "oscine-" + re.sub(r"[^A-Za-z0-9_-]", "_", folder.resolve().name)


def unit_text(folder: Path, user: str) -> str:
    """The unit that runs a bird's folder as `user`, with this very Python."""
    try:
        account = pwd.getpwnam(user)
    except KeyError as error:
        raise OscineError(f"There is no user '{user}' here. Name one with --user.") from error
    if account.pw_uid == 0:
        raise OscineError("A box must not run as root. Name an ordinary user with --user.")
    # systemd refuses to start a unit that names a group which does not exist.
    existing = {group.gr_name for group in grp.getgrall()}
    service = service_name(folder)
    return UNIT.format(
        name=service.removeprefix("oscine-"),
        service=service,
        user=account.pw_name,
        groups=" ".join(group for group in DEVICE_GROUPS if group in existing),
        oscine=f"{_quoted(sys.executable)} -P -m oscine",
        folder=_quoted(str(folder.resolve())).replace("$", "$$"),
        watchdog_s=WATCHDOG_S,
        wiring_variable=WIRING_COPY_VARIABLE,
    )


def _quoted(path: str) -> str:
    if not path.isprintable():
        raise OscineError(f"{path!r} holds a control character. Rename the folder.")
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'


class Watchdog:
    """Tells systemd that the loop is turning. Outside a service it does nothing."""

    def __init__(self) -> None:
        self._address = re.sub("^@", "\0", os.environ.get("NOTIFY_SOCKET", ""))
        allowed_us = int(os.environ.get("WATCHDOG_USEC", 0))
        self.interval_s = allowed_us / 4e6 if self._address and allowed_us else NEVER

    def ready(self) -> None:
        self._send(b"READY=1")

    def feed(self) -> None:
        self._send(b"WATCHDOG=1")

    def _send(self, message: bytes) -> None:
        if not self._address:
            return
        # A message that cannot be sent is silence, which systemd answers with a restart.
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(message, socket.MSG_DONTWAIT, self._address)
