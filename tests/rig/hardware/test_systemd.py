import os
import shlex
import shutil
import socket
import subprocess

import pytest

from oscine.errors import OscineError
from rig.hardware.clock import NEVER
from rig.hardware.systemd import Watchdog, service_name, unit_text


def test_systemd_accepts_the_unit_of_an_awkwardly_named_folder(tmp_path):
    if shutil.which("systemd-analyze") is None:
        pytest.skip("needs systemd-analyze, from the package systemd")
    folder = tmp_path / 'B 12 "é" 50%h $HOME'
    unit = tmp_path / f"{service_name(folder)}.service"
    unit.write_text(unit_text(folder, "nobody"))
    environment = os.environ | {"SYSTEMD_LOG_LEVEL": "warning"}
    command = ["systemd-analyze", "verify", unit]
    verdict = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert verdict.returncode == 0 and unit.name not in verdict.stderr, verdict.stderr


def test_the_unit_watches_restarts_and_makes_safe(tmp_path):
    lines = unit_text(tmp_path / "B 1%$", "nobody").splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line)
    assert (unit["User"], unit["Type"], unit["Restart"]) == ("nobody", "notify", "always")
    assert (unit["StartLimitIntervalSec"], unit["WatchdogSec"]) == ("0", "20")
    assert shlex.split(unit["ExecStart"])[-2:] == ["run", f"{tmp_path}/B 1%%$$"]
    assert shlex.split(unit["ExecStopPost"])[-2:] == ["make-safe", f"{tmp_path}/B 1%%$$"]
    assert "PrivateDevices" not in unit and "time-sync" not in unit["After"]


@pytest.mark.parametrize(
    ("name", "user", "cause"),
    [
        ("B1", "root", "not run as root"),
        ("B1", "no one", "no user"),
        ("B\nUser=root", "nobody", "control"),
    ],
)
def test_an_unsafe_unit_is_refused(tmp_path, name, user, cause):
    with pytest.raises(OscineError, match=cause):
        unit_text(tmp_path / name, user)


def test_the_watchdog_speaks_systemds_protocol_and_never_blocks(monkeypatch):
    name = f"oscine-test-notify-{os.getpid()}"
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    monkeypatch.setenv("WATCHDOG_USEC", "20000000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{name}")
        watchdog = Watchdog()
        watchdog.ready()
        watchdog.feed()
        for _ in range(1000):
            watchdog.feed()
        assert [manager.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
    assert watchdog.interval_s == 5


def test_outside_systemd_the_watchdog_is_never_due(monkeypatch):
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    watchdog = Watchdog()
    watchdog.ready()
    assert watchdog.interval_s == NEVER
