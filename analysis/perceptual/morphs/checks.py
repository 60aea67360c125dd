"""Whether a continuum is fit to play, judged on its sounds as they are written.

A continuum passes if all of these columns of `continua.csv` do.

| Column | It passes if |
|---|---|
| `end_error_db` | Both ends are within 1.5 dB of the motifs, under a 5 ms window. |
| `largest_step` | No step is over three times the median step. |
| `noisiness_outside_db` | The middle lies between the ends in noisiness, within 1.5 dB. |
| `level_range_db` | All its sounds have one level, within 0.5 dB. |
| `span_db` | Its two motifs are not the same sound. |

Between motifs that are almost the same recording, steps are tiny but uneven, so the check may fail.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from analysis.perceptual.morphs.measures import (
    Floats,
    aperiodicity_db,
    noisiness,
    step_ratios,
    step_sizes,
)
from analysis.perceptual.morphs.spacing import Steps
from oscine.audio import Samples
from oscine.results.finding import Finding

MOST_ERROR_DB, MOST_STEP, MOST_NOISINESS_DB, MOST_LEVEL_DB = 1.5, 3.0, 1.5, 0.5
_LEAST_SPAN_DB = 0.05
_MIDDLE = np.linspace(0.4, 0.6, 3)
_MOST_NAMED = 4


@dataclass(frozen=True)
class Check:
    """What was measured on one continuum.

    Attributes
    ----------
    end_error_db
        The larger `error_db` of its first and last sounds, against the motifs that were given.
    largest_step
        As a multiple of the median step, by the worst of the three `step_sizes`.
    noisiness_outside_db
        How far the middle's `noisiness` lies beyond both ends, as a mean over its measures.
    aperiodicity_outside_db
        The same for its `aperiodicity_db`.
    level_range_db
        Between its loudest and quietest sound. It is 0 unless one would have clipped.
    span_db
        The RMS difference between its ends.
    """

    end_error_db: float
    largest_step: float
    noisiness_outside_db: float
    aperiodicity_outside_db: float
    level_range_db: float
    span_db: float

    @classmethod
    def of(cls, steps: Steps, end_errors_db: Sequence[float], rate: int) -> "Check":
        sounds = steps.sounds
        levels: Floats = np.array([sound.std() for sound in sounds])
        return cls(
            max(end_errors_db),
            float(step_ratios(steps.sizes).max()),
            _middle_outside_ends(noisiness, sounds, rate),
            _middle_outside_ends(aperiodicity_db, sounds, rate),
            float(20 * np.log10(levels.max() / levels.min())),
            float(step_sizes(sounds[[0, -1]], rate)[0, 0]),
        )

    @property
    def problems(self) -> list[str]:
        if self.span_db < _LEAST_SPAN_DB:
            return ["its two motifs are the same sound"]
        limits = [
            (self.end_error_db, MOST_ERROR_DB, "an end differs from its motif by {:.1f} dB"),
            (self.largest_step, MOST_STEP, "a step is {:.1f} times the median"),
            (
                self.noisiness_outside_db,
                MOST_NOISINESS_DB,
                "the middle's noisiness is {:.1f} dB beyond that of the ends",
            ),
            (
                self.aperiodicity_outside_db,
                MOST_NOISINESS_DB,
                "the middle's aperiodicity is {:.1f} dB beyond that of the ends",
            ),
            (self.level_range_db, MOST_LEVEL_DB, "the level varies by {:.1f} dB"),
        ]
        return [text.format(value) for value, most, text in limits if not value <= most]

    def row(self) -> dict[str, Any]:
        return {"fit": not self.problems, **asdict(self), "problems": "; ".join(self.problems)}


def _middle_outside_ends(
    measure: Callable[[Samples, int], Floats | float], sounds: Samples, rate: int
) -> float:
    ends = np.array([measure(sound, rate) for sound in sounds[[0, -1]]])
    places = np.rint(_MIDDLE * (len(sounds) - 1)).astype(int)
    middle = np.array([measure(sound, rate) for sound in sounds[places]]).mean(axis=0)
    return float(np.abs(middle - middle.clip(ends.min(axis=0), ends.max(axis=0))).mean())


def finding_of(checks: dict[str, Check]) -> Finding:
    unfit = {name: check.problems for name, check in checks.items() if check.problems}
    if not unfit:
        return Finding(
            "yes",
            f"Every continuum passed its checks: the ends are the motifs within {MOST_ERROR_DB:g} "
            f"dB, no step is over {MOST_STEP:g} times the median, and the middle does not stand "
            "out in noisiness, aperiodicity or level. Listen to them before a bird does.",
        )
    named = [f"In {name}, {' and '.join(problems)}." for name, problems in unfit.items()]
    more = ["The table of continua has the rest."] if len(named) > _MOST_NAMED else []
    return Finding(
        "no",
        " ".join(
            [
                f"{len(unfit)} of {len(checks)} continua failed their checks."
                if len(checks) > 1
                else "The continuum failed its checks.",
                *named[:_MOST_NAMED],
                *more,
                "Listen to them, and try other motifs or settings before a bird hears them.",
            ]
        ),
    )
