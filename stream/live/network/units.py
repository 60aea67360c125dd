"""Which of a model's units each live spike belongs to. Units are matched by name, never by
position.

A model of threshold crossings needs the same channel names at the same rate, and ignores other
channels. A model of spikes from `record` needs the same electrodes and sorted ids. Such a unit is
named `Electrode 1/2`, or `Electrode 1` if it is unsorted. A model of an offline sorting needs a
unit map. Letter case does not count in the map's electrodes, and spikes outside the map are left
out and counted.

A stream does not list its units, so they are checked as spikes come. The run ends in an error, and
its sound file is removed, in these cases:

- There is no map, and more than 10 of the first 200 spikes are of unknown units.
- There is a map, and none of the first 200 spikes is from an electrode in it.
- By the end of the run, no spike was of any of the model's units.

A last test finds a mistyped row for a unit that fires 5 times a second or more. It looks for a unit
that has not fired, though its rates in training would have given 50 spikes, while some name outside
the model has had a quarter as many. In the first 10 s of data this ends the run, and the sound file
is kept. Later the unit is only named in the view, and counted under `missing_units`.
"""

import difflib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.tables import read_table
from stream.live.faults import Faults
from stream.live.network.open_ephys import Spike, unit_name
from stream.names import bare_label, name_list
from stream.stages.binner import Integers

LOST = "lost"
# A stream never lists its units, so it is judged by its first spikes.
SPIKES_TO_JUDGE_BY = 200
MOST_UNKNOWN = 10
# A unit that has missed this many spikes is not just quiet. If some name outside the model has had
# this share of them, the unit may be coming under that name.
MOST_MISSING_SPIKES, STRAY_SHARE = 50, 0.25
# Or it has died, or the bird is dozing. That must not end an experiment which has got under way.
STARTING_S = 10
_MOST_NAMES = 4096

_comparable = lru_cache(maxsize=_MOST_NAMES)(bare_label)


class WrongUnits(OscineError):
    """The stream's units are not the model's, so nothing decoded from it means anything."""


def read_unit_map(path: PathLike, model_units: Sequence[str]) -> dict[str, str]:
    """The model's unit for each live name.

    The table must cover the model's units exactly. The electrode `lost` marks a unit that is gone.
    """
    table = read_table(path, required=["unit", "electrode", "sorted_id"])
    # A table that has been through pandas may spell cluster 12 as 12.0.
    units = [u if u in model_units else u.removesuffix(".0") for u in table.text("unit")]
    rows = [row for row, name in enumerate(table.text("electrode")) if _comparable(name) != LOST]
    if not rows:
        raise OscineError(f"{path} leaves no unit to decode from. Give each its electrode.")
    present = table.select(rows)
    names = map(unit_name, present.text("electrode"), map(int, present.integers("sorted_id")))
    unit_of: dict[str, str] = {}
    for name, unit in zip(names, (units[row] for row in rows), strict=True):
        if (earlier := unit_of.setdefault(_comparable(name), unit)) != unit:
            raise OscineError(f"{path} gives {name} to both unit {earlier} and unit {unit}.")
    if unknown := [unit for unit in units if unit not in model_units]:
        raise OscineError(
            f"{path} names units that the model does not know: {name_list(unknown)}. "
            f"Its units are {name_list(model_units)}."
        )
    if missing := [unit for unit in model_units if unit not in units]:
        raise OscineError(
            f"{path} has no row for the model's units {name_list(missing)}. Add them."
        )
    return unit_of


class UnitMatcher:
    """Matches spikes to units by name, and refuses a stream whose units are other ones."""

    def __init__(
        self, units: Sequence[str], unit_map: Mapping[str, str] | None, faults: Faults
    ) -> None:
        self._column = {
            name: units.index(unit) for name, unit in (unit_map or {u: u for u in units}).items()
        }
        self._units, self._strays = units, Counter[str]()
        self._mapped = unit_map is not None
        self._faults = faults
        self._first_names: list[str] = []
        self._any_known = False
        self._missed: set[str] = set()

    def match(self, spikes: Sequence[Spike]) -> Integers:
        """A row of (sample, unit column) for each spike that the model knows."""
        named = [(s, _comparable(unit)) for s, unit in spikes] if self._mapped else spikes
        # Flat, since NumPy reads a list of numbers several times faster than one of pairs.
        known: list[int] = []
        for sample, unit in named:
            if (column := self._column.get(unit)) is not None:
                known += sample, column
        self._any_known |= bool(known)
        if len(known) < 2 * len(named):
            self._count_strays([unit for _, unit in named if unit not in self._column])
        if len(self._first_names) < SPIKES_TO_JUDGE_BY:
            self._first_names += [unit for _, unit in named]
            if len(self._first_names) >= SPIKES_TO_JUDGE_BY and self._starts_wrong():
                raise self._refusal()
        return np.array(known, np.int64).reshape(-1, 2)

    def finish(self) -> None:
        """Refuse a run that had spikes but none of the model's, or was too short to be judged."""
        if self._first_names and (not self._any_known or self._starts_wrong()):
            raise self._refusal()

    def check_silent(self, missing_spikes: Mapping[str, float], decoded_s: float) -> None:
        """Refuse to start without a unit that may be coming under another name. Later, count it."""
        for name, column in self._column.items() if missing_spikes and self._strays else ():
            unit = self._units[column]
            missing = missing_spikes.get(unit, 0)
            if missing < MOST_MISSING_SPIKES or unit in self._missed:
                continue
            if strays := [stray for stray, n in self._strays.items() if n >= STRAY_SHARE * missing]:
                if decoded_s <= STARTING_S:
                    raise self._misnamed(unit, name, missing, strays)
                self._missed.add(unit)
                reason = f"unit {unit} has not fired as {name!r}: it is gone, or has another name"
                self._faults.add("missing_units", reason)

    def _count_strays(self, names: list[str]) -> None:
        # With a map these come all the time, and must not hide the latest real fault.
        reason = None if self._mapped else "spikes of units outside the model"
        self._faults.add("unknown_spikes", reason, len(names))
        if len(self._strays) >= _MOST_NAMES:
            names = [name for name in names if name in self._strays]
        self._strays.update(names)

    def _misnamed(self, unit: str, name: str, missing: float, strays: list[str]) -> OscineError:
        remedy = (
            f"Correct its row of the unit map or, if it is gone, give it the electrode '{LOST}'."
            if self._mapped
            else "Restore the sorter's settings, give a `unit_map`, or run `oscine stream adapt`."
        )
        closest = difflib.get_close_matches(name[:40], [stray[:40] for stray in strays], 4, 0)
        return OscineError(
            f"Unit {unit} has not fired as {name!r}, where its rates in training would have given "
            f"{missing:.0f} spikes. The stream has others that are left out, such as "
            f"{name_list(closest)}. {remedy}"
        )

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
            else "Give a `unit_map` with the stream's names, or train on a folder from "
            "`oscine stream record`."
        )
        return WrongUnits(
            f"The stream has units that the model does not know: {name_list(self._unknown())}. "
            f"Expected {name_list(list(self._column))}. {remedy}"
        )


def _electrode(unit: str) -> str:
    return re.sub(r"/\d+$", "", unit)
