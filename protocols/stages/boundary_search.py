"""The Bayesian search: ask where an answer tells most, and do not teach the answer."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from protocols.stages.continua import Continuum, Search, SearchSettings, Window
from protocols.stages.posterior import Posterior
from protocols.trial import Trial

# Steps nearly as informative as the best are drawn too, so that the bird meets varied sounds
# and both flanks of the curve are sampled.
NEARLY_BEST = 0.8


class BoundarySearchSettings(SearchSettings):
    inside_share: float = Field(0.4, gt=0, lt=1)
    """This share of trials lies inside the window. The rest are easy."""
    precision: float = Field(0.01, gt=0, lt=1)
    """A continuum is done when the standard deviation of its midpoint is at most this share of its
    length.
    """
    min_trials: int = Field(150, ge=1, le=60_000)
    """No continuum is done before this many trials. `precision` looks only at the midpoint, so
    raise this if you want to measure steepness.
    """
    max_trials: int = Field(1000, ge=1, le=60_000)
    """A continuum is done after this many trials in any case, up to 60,000."""


class BoundarySearch(Search):
    """A Bayesian search finds where the bird's answer changes along each continuum of morphs.

    A trial inside the window presents a step whose expected information is within 80% of the best.
    Either answer to it is a step towards food, so the search does not teach the bird a boundary.
    Its `answer` and `correct` are empty in the records.

    The window is the midpoint's 99% credible interval, widened by the curve's rise from 10% to 90%.
    It can widen again, and the two ends always stay easy.
    """

    settings: BoundarySearchSettings

    def inside(self, continuum: Continuum, window: Window) -> tuple[int, None]:
        gain = self._posterior(continuum).information(slice(window.left + 1, window.right))
        good = (gain >= min(NEARLY_BEST * gain.max(), gain.max())).nonzero()[0]
        return window.left + 1 + int(good[self.pick(len(good))]), None

    def update(self, continuum: Continuum, window: Window, step: int, trial: Trial) -> None:
        self.tally(trial.response)[continuum.indices[step]] += 1
        self.made_progress()
        posterior, x = self._posterior(continuum), _places(continuum)
        low, high = posterior.uncertain_range()
        # The two ends always stay easy, and at least one step stays between the edges.
        window.left = min(max(int(x.searchsorted(low, side="right")) - 1, 0), len(x) - 3)
        window.right = min(max(int(x.searchsorted(high)), window.left + 2), len(x) - 1)
        first, length = continuum.positions[0], continuum.positions[-1] - continuum.positions[0]
        window.midpoint = round(first + posterior.midpoint * length, 2)
        window.error = round(posterior.error * abs(length), 3)

    def is_done(self, continuum: Continuum, window: Window) -> bool:
        if window.trials >= self.settings.max_trials:
            return True
        wanted = self.settings.precision * abs(continuum.positions[-1] - continuum.positions[0])
        precise = window.error is not None and window.error <= wanted
        return precise and window.trials >= self.settings.min_trials

    def _posterior(self, continuum: Continuum) -> Posterior:
        lefts, rights = (self.tally(side)[continuum.indices] for side in ("left", "right"))
        return Posterior(_places(continuum), lefts, rights)


def _places(continuum: Continuum) -> NDArray[np.float64]:
    """Each step's place between the left end, 0, and the right end, 1."""
    positions = np.array(continuum.positions, dtype=np.float64)
    return np.asarray((positions - positions[0]) / (positions[-1] - positions[0]))
