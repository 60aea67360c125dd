"""The double staircase: each edge of the window moves inwards on a correct answer."""

import math

from pydantic import Field

from protocols.stages.continua import Continuum, Search, SearchSettings, Window
from protocols.stimulus import Answer
from protocols.trial import Trial


class StaircaseSettings(SearchSettings):
    inside_share: float = Field(0.1, gt=0, lt=1)
    """This share of trials lies inside the window. The rest are easy."""
    step_share: float = Field(0.05, gt=0, le=0.5)
    """Such a trial lies this share of the window's width inside one edge, rounded up to a whole
    step. It can be up to 0.5.
    """
    final_width: int = Field(1, ge=1)
    """A continuum is done when the window's edges are this many steps apart."""


class Staircase(Search):
    """The double staircase of Chen (2022) narrows a window on each continuum of morphs.

    A trial just inside one edge calls for that edge's side, and is rewarded or punished like any
    other. A correct answer moves the edge there, and an edge never moves back.
    """

    settings: StaircaseSettings

    def inside(self, continuum: Continuum, window: Window) -> tuple[int, Answer]:
        # Rounded first, because 0.05 * 60 is a hair above 3 in floating point.
        stride = math.ceil(round(self.settings.step_share * (window.right - window.left), 9))
        if self.chance(0.5):
            return window.left + stride, "left"
        return window.right - stride, "right"

    def update(self, continuum: Continuum, window: Window, step: int, trial: Trial) -> None:
        if trial.correct and window.left < step < window.right:
            if trial.answer == "left":
                window.left = step
            else:
                window.right = step
            self.made_progress()
        window.midpoint = (continuum.positions[window.left] + continuum.positions[window.right]) / 2

    def is_done(self, continuum: Continuum, window: Window) -> bool:
        return window.right - window.left <= self.settings.final_width
