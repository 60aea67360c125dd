"""The service runs a box as an ordinary user from boot on, without waiting for the network.

The keeper feeds a 20 s watchdog. After any exit, systemd runs `oscine rig make-safe` and starts the
keeper again 2 s later, for ever. That command is needed because pins and boards keep their outputs
when a program dies. It uses the wiring that the box started with, even if the file has been edited
since. A house light on a plain pin goes dark for a moment at each start.

Only the thread that feeds the sound card runs at real-time priority (`SCHED_FIFO` 40). Outside the
service, it does so if `ulimit -r` allows.

The service is named after the bird's folder. Eight characters that stand for its path are added if
the name has anything but plain letters, digits, `_` and `-`, or if another folder's service has it.
"""

import hashlib
import os
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path

from oscine.errors import OscineError
from rig.hardware.clock import NEVER
from rig.hardware.panel.wiring import WIRING_COPY_VARIABLE

DEVICE_GROUPS = ("gpio", "i2c", "audio")
WATCHDOG_S = 20
# Below the kernel's interrupt threads, at 50, which deliver the sound and the pecks.
AUDIO_PRIORITY = 40
INSTALLED_UNITS = Path("/etc/systemd/system")
# A unit's whole name may have 255 characters.
LONGEST_NAME = 200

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
RuntimeDirectory=%N
Environment={wiring_variable}=%t/%N/wiring.json
Nice=-10
# Only the audio thread takes this up.
LimitRTPRIO={audio_priority}
NoNewPrivileges=yes

[Install]
WantedBy=multi-user.target
"""


def service_name(folder: Path) -> str:
    """`oscine-` and the folder's name, with a mark of its path if that could be another's too.

    A folder whose service is installed keeps the name that it has.
    """
    folder = folder.resolve()
    spelt = re.sub(r"[^A-Za-z0-9_-]", "_", folder.name)
    short = f"oscine-{spelt}"
    marked = f"{short[:LONGEST_NAME]}-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
    for name in (marked, short):
        if f" rig run {_argument(folder)}\n" in _installed_text(name):
            return name
    plain = spelt == folder.name and len(short) <= LONGEST_NAME
    return short if plain and not _installed_text(short) else marked


def unit_text(folder: Path, user: str) -> str:
    """The unit that runs a bird's folder as `user`, with this very Python."""
    if sys.platform != "linux":
        raise OscineError("A service needs Linux. Run this on the box's Raspberry Pi.")
    import grp
    import pwd

    try:
        account = pwd.getpwnam(user)
    except KeyError as error:
        raise OscineError(f"There is no user '{user}' here. Name one with --user.") from error
    if account.pw_uid == 0:
        raise OscineError("A box must not run as root. Name an ordinary user with --user.")
    # systemd refuses to start a unit that names a group which does not exist.
    existing = {group.gr_name for group in grp.getgrall()}
    return UNIT.format(
        name=_quoted(folder.resolve().name),
        user=account.pw_name,
        groups=" ".join(group for group in DEVICE_GROUPS if group in existing),
        oscine=f"{_quoted(sys.executable)} -P -m oscine",
        folder=_argument(folder.resolve()),
        audio_priority=AUDIO_PRIORITY,
        watchdog_s=WATCHDOG_S,
        wiring_variable=WIRING_COPY_VARIABLE,
    )


def _installed_text(name: str) -> str:
    unit = INSTALLED_UNITS / f"{name}.service"
    return unit.read_text(errors="replace") if os.access(unit, os.R_OK) else ""


def _argument(folder: Path) -> str:
    return _quoted(str(folder)).replace("$", "$$")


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
