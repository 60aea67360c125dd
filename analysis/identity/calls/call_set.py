"""A set of prepared calls, with who made each and when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np

from analysis.clip import Clip
from analysis.identity.arrays import Floats, Indices, Names
from analysis.identity.calls.preparation import MAX_CLIP_S, Call
from analysis.identity.classifier.features import VIEW_SIZES
from analysis.identity.classifier.views import Views
from analysis.identity.settings import CallSettings
from analysis.recognition.design import Design
from analysis.recognition.own import OwnRows
from oscine.audio import resample
from oscine.files import provenance

UNKNOWN = "unknown"


def samples_at(clip: Clip, rate: int) -> Floats:
    sound = clip.read(MAX_CLIP_S)
    return resample(sound.samples, sound.rate, rate)


@dataclass(frozen=True, eq=False)
class Calls(Sequence[Call]):
    """Calls that are read from their clips when asked for, so that any number fits in memory.

    `spans` are as (call, start and stop), in samples at `rate`.
    """

    clips: list[Clip]
    spans: Indices
    rate: int

    def __len__(self) -> int:
        return len(self.clips)

    def __iter__(self) -> Iterator[Call]:
        return (self[row] for row in range(len(self)))

    @overload
    def __getitem__(self, rows: int) -> Call: ...
    @overload
    def __getitem__(self, rows: slice | Indices) -> "Calls": ...
    def __getitem__(self, rows: Any) -> "Call | Calls":
        if isinstance(rows, int | np.integer):
            start, stop = self.spans[rows].tolist()
            return Call.cut(samples_at(self.clips[rows], self.rate), self.rate, start, stop)
        chosen = range(len(self))[rows] if isinstance(rows, slice) else rows
        return Calls([self.clips[row] for row in chosen], self.spans[rows], self.rate)

    @property
    def lengths_s(self) -> Floats:
        return np.asarray(np.diff(self.spans)[:, 0] / self.rate)


@dataclass(frozen=True)
class Origin:
    """Where calls came from, for the report. `grouping` says what the groups are.

    `left_out` has the name and individual of each input that `failed`, by its row in the corpus.
    """

    inputs: list[Path]
    channel: int
    grouping: str
    notes: list[str]
    group_pattern: str | None
    failed: list[str]
    left_out: dict[int, tuple[str, str]]


@dataclass(frozen=True)
class CallSet:
    """`calls`, `features`, `individuals`, `groups` and `design` have an entry a distinct call.

    `names` has one for each usable input, and `call_of_input` says which call that is: a recording
    that was given twice counts once. `settings` has the band and time scale that were found,
    `spectra` what the controls need, and `own` any features that the user gave.
    """

    calls: Calls
    features: Floats
    individuals: Names
    groups: Names | None
    names: Names
    call_of_input: Indices
    settings: CallSettings
    origin: Origin
    design: Design
    spectra: dict[str, Floats]
    own: OwnRows | None = None

    @property
    def rate(self) -> int:
        return self.calls.rate

    @cached_property
    def views(self) -> Views:
        return Views.of(self.features, VIEW_SIZES)

    def provenance(self, seed: int | None = None) -> dict[str, Any]:
        origin = self.origin
        settings = dict(self.settings) | {
            "channel": origin.channel,
            "rate": self.rate,
            "grouped_by": None if self.groups is None else origin.grouping,
            "group_pattern": origin.group_pattern,
        }
        return provenance(settings, origin.inputs, seed)

    @cached_property
    def sounds(self) -> list[Floats]:
        return [call.samples for call in self.calls]

    @property
    def call_names(self) -> Names:
        """The name under which each distinct call first appears."""
        return np.asarray(self.names[np.unique(self.call_of_input, return_index=True)[1]])
