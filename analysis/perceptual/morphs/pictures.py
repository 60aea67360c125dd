"""Spectrograms of morphs, under a short window for timing and a long one for pitch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from analysis.perceptual.morphs.measures import RANGE_DB, levels_db
from oscine.audio import Samples
from oscine.results import Plot

_WINDOWS_MS = (5, 21)
_SHOWN_DB = 40  # The pictures reach a little above the highest sound within this of the loudest.


def sounds_plot(sounds: Mapping[str, Samples], rate: int, caption: str) -> Plot:
    """A row for each sound, and a column for each window."""

    def draw(panels: Any) -> None:
        rows, top = np.reshape(panels, (len(sounds), -1)), 0.1
        for (name, sound), row in zip(sounds.items(), rows, strict=True):
            for window_ms, panel in zip(_WINDOWS_MS, row, strict=True):
                levels = levels_db(sound, rate, window_ms / 1000, overlap=8).T
                extent = (0, len(sound) / rate, 0, rate / 2000)
                panel.imshow(
                    levels, "magma", origin="lower", aspect="auto", extent=extent, vmin=-RANGE_DB
                )
                panel.tick_params(labelbottom=panel in rows[-1], labelleft=panel is row[0])
            top = max(top, np.flatnonzero(levels.max(axis=1) > -_SHOWN_DB)[-1] / len(levels))
            row[0].set_ylabel(f"{name}\nkHz")
        for panel in panels:
            panel.set_ylim(0, min(1.2 * top, 1) * rate / 2000)
        for window_ms, first, last in zip(_WINDOWS_MS, rows[0], rows[-1], strict=True):
            first.set_title(f"{window_ms} ms window", fontsize=10)
            last.set_xlabel("time (s)")

    return Plot(draw, caption, (9, 0.7 + 1.1 * len(sounds)), (len(sounds), len(_WINDOWS_MS)))
