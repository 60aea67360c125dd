"""Following a tutorial word for word in a shell, as its reader does."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.manual.pages import PAGES, blocks_of, save

TUTORIALS = [name for name in PAGES if name.startswith("tutorials/")]


def follow_tutorial(page, folder):
    """Save each file, run each command, and hold what it prints to what the page shows."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = ""
    for language, block in blocks_of(page):
        if language == "sh":
            shell = subprocess.run(
                ["bash", "-ec", f"{block}\nwait"],
                cwd=folder,
                env=os.environ | {"PATH": path, "COLUMNS": "500"},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            printed = shell.stdout
            assert shell.returncode == 0, f"{block}\n{printed}"
        elif language == "text":
            assert all(_words(line) in _words(printed) for line in block.splitlines()), printed
        else:
            assert save(block, folder), f"The reader is not told where this goes:\n{block}"


def _words(text):
    """Without the numbers, which move a little from one computer to another."""
    return " ".join(re.sub(r"-?\d[\d.,]*", "0", text).split())
