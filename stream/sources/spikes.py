"""Spike times with named units: what every reader of sorted spikes returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oscine.errors import OscineError
from stream.names import name_list
from stream.spans import Seconds, mask_of

# Times that come in seconds are put on a clock of this rate, which moves none by over 17 us.
SECONDS_CLOCK_HZ = 30_000.0
MAX_DURATION_S = 7 * 24 * 3600


@dataclass(frozen=True)
class Spikes:
    """Spikes in order of time. `samples` count from the recording's start, at `rate`."""

    samples: NDArray[np.int64]
    units: NDArray[np.int32]  # An index into `names` for each spike.
    names: tuple[str, ...]
    rate: float

    @classmethod
    def build(
        cls, samples: ArrayLike, units: ArrayLike, names: Sequence[str], rate: float, source: object
    ) -> Self:
        """Sort by time, and refuse what cannot be a recording. `source` is for the message."""
        times = np.asarray(samples)
        if len(times) == 0:
            raise OscineError(f"{source} holds no spikes to use.")
        if not (times.min() >= 0 and times.max() <= MAX_DURATION_S * rate):
            raise OscineError(
                f"{source} has spike times from {times.min() / rate:g} to {times.max() / rate:g} s."
                " They must count from the start of the recording, and span at most a week."
            )
        order = np.argsort(times, kind="stable")
        return cls(
            times[order].astype(np.int64), np.asarray(units, np.int32)[order], tuple(names), rate
        )

    @classmethod
    def from_seconds(
        cls, times_s: ArrayLike, units: ArrayLike, names: Sequence[str], source: object
    ) -> Self:
        samples = np.rint(np.asarray(times_s, np.float64) * SECONDS_CLOCK_HZ)
        return cls.build(samples, units, names, SECONDS_CLOCK_HZ, source)

    @property
    def duration_s(self) -> float:
        """The time of the last spike."""
        return float(self.samples[-1]) / self.rate

    def within(self, spans_s: Seconds) -> Self:
        """The spikes of these rows of (start, stop) alone."""
        edges = np.searchsorted(self.samples, np.rint(spans_s * self.rate).astype(np.int64))
        kept = mask_of(edges, len(self.samples))
        return type(self)(self.samples[kept], self.units[kept], self.names, self.rate)

    def ordered_as(self, names: Sequence[str]) -> Self:
        """The same spikes with the units numbered as in `names`, which must be the same set."""
        renumbered = np.argsort(match_units(self.names, names)).astype(np.int32)
        return type(self)(self.samples, renumbered[self.units], tuple(names), self.rate)


def match_units(present: Sequence[str], wanted: Sequence[str]) -> NDArray[np.intp]:
    """Where each of the model's units is among the recording's. Any mismatch is refused."""
    position = {name: index for index, name in enumerate(present)}
    known = set(wanted)
    problems = []
    if unknown := [name for name in present if name not in known]:
        problems.append(f"The model does not know these units: {name_list(unknown)}.")
    if missing := [name for name in wanted if name not in position]:
        problems.append(f"The recording lacks these units of the model: {name_list(missing)}.")
    if problems:
        raise OscineError(
            " ".join(problems) + " Use spikes from the sorting that the model was trained on, or "
            "fit the model to this one with `oscine stream adapt`."
        )
    return np.array([position[name] for name in wanted], np.intp)
