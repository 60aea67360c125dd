"""Which of a model's units each live spike belongs to."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.tables import read_table
from stream.binning import Integers
from stream.live.faults import Faults
from stream.live.open_ephys import Spike, unit_name

# A stream never lists its units, so it is judged by its first spikes.
SPIKES_TO_JUDGE_BY = 200
MOST_UNKNOWN = 10


class WrongUnits(OscineError):
    """The stream's units are not the model's, so nothing decoded from it means anything."""


def read_unit_map(path: PathLike, model_units: Sequence[str]) -> dict[str, str]:
    """The model's unit for each live name. The table must cover the model's units exactly."""
    table = read_table(path, required=["unit", "electrode", "sorted_id"])
    # A table that has been through pandas may spell cluster 12 as 12.0.
    units = [u if u in model_units else u.removesuffix(".0") for u in table.text("unit")]
    live_names = map(unit_name, table.text("electrode"), map(int, table.integers("sorted_id")))
    unit_of: dict[str, str] = {}
    for name, unit in zip(live_names, units, strict=True):
        if (earlier := unit_of.setdefault(_comparable(name), unit)) != unit:
            raise OscineError(f"{path} gives {name} to both unit {earlier} and unit {unit}.")
    if unknown := [unit for unit in units if unit not in model_units]:
        raise OscineError(
            f"{path} names units that the model does not know: {some_of(unknown)}. "
            f"Its units are {some_of(model_units)}."
        )
    if missing := [unit for unit in model_units if unit not in units]:
        raise OscineError(f"{path} has no row for the model's units {some_of(missing)}. Add them.")
    return unit_of


class UnitMatcher:
    """Matches spikes to units by name, and refuses a stream whose units are other ones."""

    def __init__(
        self, units: Sequence[str], unit_map: Mapping[str, str] | None, faults: Faults
    ) -> None:
        self._column = {
            name: units.index(unit) for name, unit in (unit_map or {u: u for u in units}).items()
        }
        self._mapped = unit_map is not None
        self._faults = faults
        self._first_names: list[str] = []
        self._any_known = False

    def match(self, spikes: Sequence[Spike]) -> Integers:
        """A row of (sample, unit column) for each spike that the model knows."""
        named = [(s, _comparable(unit)) for s, unit in spikes] if self._mapped else spikes
        known = [(sample, self._column[unit]) for sample, unit in named if unit in self._column]
        self._any_known |= bool(known)
        # With a map these come all the time, and must not hide the latest real fault.
        reason = None if self._mapped else "spikes of units outside the model"
        self._faults.add("unknown_spikes", reason, len(spikes) - len(known))
        if len(self._first_names) < SPIKES_TO_JUDGE_BY:
            self._first_names += [unit for _, unit in named]
            if len(self._first_names) >= SPIKES_TO_JUDGE_BY and self._starts_wrong():
                raise self._refusal()
        return np.array(known, np.int64).reshape(-1, 2)

    def finish(self) -> None:
        """Refuse a run that had spikes but none of the model's, or was too short to be judged."""
        if self._first_names and (not self._any_known or self._starts_wrong()):
            raise self._refusal()

    def _starts_wrong(self) -> bool:
        if not self._mapped:
            return len(self._unknown()) > MOST_UNKNOWN
        # A map picks some units out of many, and those may not fire until the bird sings.
        return set(map(_electrode, self._first_names)).isdisjoint(map(_electrode, self._column))

    def _unknown(self) -> list[str]:
        return [name for name in self._first_names if name not in self._column]

    def _refusal(self) -> WrongUnits:
        remedy = (
            "Check the electrodes and sorted ids in the unit map, and that the sorter is on."
            if self._mapped
            else "Give a --unit-map with the stream's names, or train on a folder from "
            "`oscine stream record`."
        )
        return WrongUnits(
            f"The stream has units that the model does not know: {some_of(self._unknown())}. "
            f"Expected {some_of(list(self._column))}. {remedy}"
        )


def _electrode(unit: str) -> str:
    return re.sub(r"/\d+$", "", unit)


@lru_cache(maxsize=4096)
def _comparable(name: str) -> str:
    """People type unit maps, so letter case, kinds of space and forms of accent do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def some_of(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - 4} more" if len(distinct) > 4 else ""
    return ", ".join(repr(name[:40]) for name in distinct[:4]) + more
