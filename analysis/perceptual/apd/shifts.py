"""What it costs a distance when a syllable is shifted in time or in frequency.

A syllable's spectrogram is padded with lines of silence on one edge and on the opposite edge, and
the two copies are compared, as in Figure 2.3 of Chen (2022).
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.corpus import Sounds
from analysis.perceptual import figures
from analysis.perceptual.apd.controls import (
    MODEL,
    PIXEL_MSE,
    PIXEL_RMSE,
    UNTRAINED,
    Floats,
    contenders,
    describe,
    design_of,
    labels_of,
    origin,
)
from analysis.perceptual.apd.distance import Model, Vectors
from analysis.perceptual.clips import individuals_of, names_of, read_clips
from analysis.perceptual.evidence import INTERVAL, Contest, Design, Estimate
from analysis.perceptual.result import (
    COMMON_TERMS,
    PAGE,
    RECORD,
    PerceptualResult,
    Records,
    paths_in,
    table_html,
    table_text,
)
from analysis.perceptual.settings import ShiftSettings
from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.results import Finding, Plot, report

_IN_FREQUENCY = "a shift in frequency"


class ShiftCosts(NamedTuple):
    """Distances (clips, shifts) for shifts of 1, 2, ... lines, as shares of `typical`.

    `typical` is the median distance between different syllables. `pull` is each clip's influence
    on its logarithm.
    """

    time: Floats
    frequency: Floats
    typical: float
    pull: Floats

    @classmethod
    def of(cls, shifts: Floats, distances: Vectors, different: NDArray[np.bool_]) -> "ShiftCosts":
        """From the distances (clips, 2, shifts) of shifts, and those among the clips."""
        lower, typical, upper = np.quantile(distances[different], [0.25, 0.5, 0.75]).tolist()
        if typical <= 0:
            raise OscineError("Most of these sounds are silent or identical. Give different ones.")
        # A median moves by the share of pairs that cross it, over their density there.
        above = (np.sign(distances - typical) * different).sum(axis=1) / different.sum(
            axis=1
        ).mean()
        pull = (above - above.mean()) * 2 * (upper - lower) / typical
        return cls(shifts[:, 0] / typical, shifts[:, 1] / typical, typical, pull)

    def rooted(self) -> "ShiftCosts":
        return ShiftCosts(self.time**0.5, self.frequency**0.5, self.typical**0.5, self.pull / 2)

    def scores(self, way: str, lines: int) -> Floats:
        """Each clip's cost, with the scatter that it adds through `typical`. The mean is kept."""
        costs = getattr(self, way)[:, lines - 1]
        return np.asarray(costs - costs.mean() * self.pull)


class Shifts(PerceptualResult):
    """What shifts cost each method, from `study_shifts`. Its table and plot are "shifts".

    The `finding` says whether the largest shift in time costs the model less than it costs pixel
    error, and less than the largest shift in frequency.

    Attributes
    ----------
    costs : dict
        For each method, `time` and `frequency`, of shape (syllables, max_shift). They are shares
        of `typical`, the median distance between syllables of different types.
    design
        Which syllables share a recording, a day or a bird.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> study_shifts(songs, APD.untrained(), ShiftSettings(max_shift=2)).costs["APD"].time.shape
    (3, 2)
    """

    TITLE = "What shifts cost the perceptual distance"
    FILES = ("shifts.csv", PAGE, RECORD)
    TERMS: ClassVar = {
        **COMMON_TERMS,
        "Untrained": "A network with random weights: the model's own, or else the compact one.",
        "Frame and band": "One column of the spectrogram, in time, and one row, in frequency.",
        "Cost": "The distance between a syllable and its shifted copy. At 100% they are as far "
        "apart as syllables of different types usually are.",
        "95% interval": f"{INTERVAL} They allow for syllables that share a recording or a bird.",
    }

    costs: dict[str, ShiftCosts]
    design: Design

    def _cost(self, method: str, way: str, lines: int) -> Estimate:
        return self.design.size(self.costs[method].scores(way, lines))

    @property
    def finding(self) -> Finding:
        """Whether the model overlooks when a sound starts, and yet hears its pitch."""
        lines = self.settings.max_shift
        in_time = {name: cost.scores("time", lines) for name, cost in self.costs.items()}
        controls = {name: in_time[name] for name in (PIXEL_MSE, PIXEL_RMSE)}
        controls[_IN_FREQUENCY] = self.costs[MODEL].scores("frequency", lines)
        answer = Contest.of(self.design, in_time[MODEL], controls).answer
        verb = {"yes": "forgives", "no": "does not forgive", "undecided": "may or may not forgive"}
        text = (
            f"The distance {verb[answer]} a shift in time: {lines} frames cost it "
            f"{self._cost(MODEL, 'time', lines).text('.2%')} of the distance between syllables, "
            f"against {in_time[PIXEL_MSE].mean():.0%} for pixel MSE, and "
            f"{controls[_IN_FREQUENCY].mean():.0%} for a shift of {lines} bands in frequency."
        )
        if answer == "undecided":
            text += " More syllables, from more recordings, would settle it."
        elif (
            answer == "yes"
            and Contest.of(self.design, in_time[UNTRAINED], controls).answer == "yes"
        ):
            text += " An untrained network forgives it too, so that takes no training."
        return Finding(answer, text)

    @cached_property
    def rows(self) -> Records:
        """The mean costs of each method and shift, with their 95% intervals."""
        return [
            {"method": name, "shift": lines}
            | self._cost(name, "time", lines).cells("time_cost")
            | self._cost(name, "frequency", lines).cells("frequency_cost")
            for name in self.costs
            for lines in range(1, self.settings.max_shift + 1)
        ]

    def summary(self) -> dict[str, Any]:
        return {"shifts": self.rows, **self._record()}

    def _shown(self) -> Records:
        return [
            {"method": name, "shift": lines}
            | {
                f"in {way}": self._cost(name, way, lines).brief(".2%")
                for way in ("time", "frequency")
            }
            for lines in sorted({1, self.settings.max_shift})
            for name in self.costs
        ]

    def _text(self) -> str:
        return table_text(self._shown())

    def _tables(self) -> dict[str, Any]:
        return {"shifts": lambda: self.rows}

    def _plots(self) -> dict[str, Plot]:
        costs = {name: (cost.time, cost.frequency) for name, cost in self.costs.items()}
        return {"shifts": figures.shifts_plot(costs)}

    def _sections(self) -> list[report.Section]:
        caption = "Mean costs, with 95% intervals. A shift is in frames or in bands."
        parts = [self._plots()["shifts"].html(), table_html(self._shown(), caption)]
        return [report.Section("What a shift costs", parts)]


def study_shifts(
    syllables: Sounds,
    model: Model = None,
    settings: ShiftSettings | None = None,
    *,
    compare: Sequence[PathLike] = (),
    imagenet: PathLike | None = None,
    channel: int = 0,
) -> Shifts:
    """Find what shifts in time and frequency cost, beside pixel error and an untrained network.

    Parameters
    ----------
    syllables
        Anything that `read_corpus` takes. One with no `label` counts as a type of its own.
    model
        An `APD`, or its file. Without one, the default distance.
    settings
        How many syllables are drawn at random, and how far they are shifted.
    compare, imagenet
        The files of other models, and of VGG19's ImageNet weights, to set beside it.
    channel
        Which channel to use if a file has several, counted from 0.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> study_shifts(songs, APD.untrained(), ShiftSettings(max_shift=1)).table()["method"].tolist()
    ['APD', 'untrained', 'pixel MSE', 'pixel RMSE']
    """
    settings = settings or ShiftSettings()
    panel, corpus = contenders(model, compare, imagenet), read_clips(syllables, channel)
    drawn = corpus[np.random.default_rng(settings.seed).permutation(len(corpus))[: settings.count]]
    rows = zip(individuals_of(drawn), labels_of(drawn), names_of(drawn), strict=True)
    types = np.array([f"{individual}/{label or name}" for individual, label, name in rows])
    described, costs = describe(panel, drawn, settings.max_shift), {}
    if not (different := types[described.rows, None] != types[described.rows]).any():
        problem = "The shift study needs syllables of two different types."
        raise OscineError("\n".join([problem, *described.failed]))
    for name, shifts in described.shifts.items():
        costs[name] = ShiftCosts.of(shifts, described.distances(name), different)
    return Shifts(
        costs=costs | {PIXEL_RMSE: costs[PIXEL_MSE].rooted()},
        design=design_of(drawn[described.rows]),
        settings=settings,
        failed=described.failed,
        **origin(corpus, [model, *compare, imagenet], channel),
    )


def measure_shifts(
    syllables: Sounds,
    model: Model,
    out: PathLike,
    settings: ShiftSettings | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """`study_shifts` and `save` in one call. Gives the summary.

    Parameters
    ----------
    syllables, model, settings, **options
        As for `study_shifts`.
    out, overwrite
        The folder for the results, and whether they may replace earlier ones.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> len(measure_shifts(songs, APD.untrained(), "shifts", ShiftSettings(max_shift=1))["shifts"])
    4
    """
    Shifts.claim(out, overwrite, paths_in(syllables))
    return study_shifts(syllables, model, settings, **options)._saved_summary(out, overwrite)
