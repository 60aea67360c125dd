"""Kept apart, so that `--help` imports nothing heavy."""

from pathlib import Path

FOLDER = Path("~/.local/share/oscine/hub")
LOOPBACK = "127.0.0.1"
PORT = 8770
BOX_PORT = 8771
QUIET_AFTER_S = 60.0
