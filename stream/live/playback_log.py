"""The log of what the bird could hear, version 1. It is a CSV file.

Each row's `kind` is `speaker_on`, `played_bout` or `catch_bout`. `start_sample` and `stop_sample`
are the acquisition's sample numbers at `rate_hz`, with the delay added, and `delay_ms` is that
delay. `run` goes up at each gap or restart.

Whether a bout is a catch bout is drawn beforehand, so its mute lasts from the end of the bout
before.
"""

from io import TextIOWrapper
from pathlib import Path
from typing import Literal, TextIO

import numpy as np

from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.files.outputs import open_new
from oscine.tables import read_table
from stream.spans import merge_stretches
from stream.stages.binner import Integers

Kind = Literal["speaker_on", "played_bout", "catch_bout"]

VERSION = 1
COLUMNS = ("kind", "run", "start_sample", "stop_sample", "rate_hz", "delay_ms", "version")
LOG_MARK = rb"\Akind,run,start_sample,"


class PlaybackLog:
    """Each row is written at once. The file is made with its first row."""

    def __init__(self, path: Path, overwrite: bool = False) -> None:
        self._path, self._overwrite = path, overwrite
        self._file: TextIO | None = None

    def add(
        self, kind: Kind, run: int, start_s: float, stop_s: float, rate_hz: float, delay_s: float
    ) -> None:
        if self._file is None:
            file = open_new(self._path, self._overwrite)
            self._file = TextIOWrapper(file, encoding="utf-8", line_buffering=True)
            print(*COLUMNS, sep=",", file=self._file)
        samples = round(start_s * rate_hz), round(stop_s * rate_hz)
        print(
            kind, run, *samples, rate_hz, f"{delay_s * 1e3:.1f}", VERSION, sep=",", file=self._file
        )

    def close(self) -> None:
        if self._file:
            self._file.close()


def read_played(path: PathLike) -> Integers:
    """Rows of (start, stop) sample numbers between which the speaker was on, in any run."""
    table = read_table(path, required=["kind", "start_sample", "stop_sample", "version"])
    if (table.integers("version") != VERSION).any():
        raise OscineError(f"{path} is not a playback log of version {VERSION}. Update Oscine.")
    stretches = np.column_stack([table.integers("start_sample"), table.integers("stop_sample")])
    # Anything but a muted bout counts, so that a retyped kind cannot let playback into training.
    heard = [kind.lower() != "catch_bout" for kind in table.text("kind")]
    return merge_stretches(stretches[heard])
