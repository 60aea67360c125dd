"""The hashes that tell whether a stored row or document is still as it was written."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, product
from typing import Any

from oscine.files import readable

Spelling = Callable[[Any], Any]
Habit = tuple[tuple[int, Spelling], ...]
"""The columns, by their places, whose values were hashed in another form than the stored one."""


def _real(value: Any) -> float | None:
    return None if math.isnan(value) else float(value) + 0.0  # SQLite has no NaN and no -0.


AS_STORED: dict[str, Spelling] = {
    "text": lambda value: readable(str(value)),
    "integer": int, "flag": int, "real": _real, "time": _real,
}  # fmt: skip


def as_stored(row: Mapping[str, Any], columns: Mapping[str, str]) -> list[Any]:
    """A row's values as SQLite will give them back."""
    return [
        None if (value := row[name]) is None else AS_STORED[kind](value)
        for name, kind in columns.items()
    ]


def row_id(values: list[Any], seq: int | None) -> str:
    """It stays unique when a restored backup reuses trial numbers.

    Two events can be alike in everything else, so theirs takes in `seq`. Two trials cannot.
    """
    return id_of_text(repr((values, seq)))


def id_of_text(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class RowCheck:
    """Checks the rows of one table, in their order.

    Release 0.1.0 hashed values before SQLite had made True into 1, 2 into 2.0 and NaN into NULL.
    So each form that is stored as the same value is tried, first those that fitted earlier rows.
    """

    def __init__(self, columns: Mapping[str, str], numbered: bool) -> None:
        self._kinds, self._numbered = list(columns.values()), numbered
        self._flags = tuple((at, _truth) for at, kind in enumerate(self._kinds) if kind == "flag")
        self._reals = [at for at, kind in enumerate(self._kinds) if kind in ("real", "time")]
        of_a_box = tuple((at, _truth) for at, name in enumerate(columns) if name == "correct")
        of_an_import = tuple((at, _nan) for at in self._reals)
        self._habits: list[Habit] = [(), self._flags + of_a_box, of_an_import]
        self._last_seq = 0

    @property
    def habit(self) -> Habit:
        """The form that fitted last."""
        return self._habits[0]

    def fits(self, seq: int, stored_id: str, values: Sequence[Any]) -> bool:
        if self._numbered:
            return self._event_fits(seq, stored_id, values)
        if row_id(_spelled(values, self._habits[0]), None) == stored_id:
            return True
        for habit in chain(self._habits[1:], self._all_habits(values)):
            if row_id(_spelled(values, habit), None) == stored_id:
                self._habits = [habit, *(each for each in self._habits if each != habit)]
                return True
        return False

    def _event_fits(self, seq: int, stored_id: str, values: Sequence[Any]) -> bool:
        """In a hub's copy, and in records restored from one, an event stands later than it did in
        its box. The hub's own events lie between, and their ids are random."""
        if self._is_among((self._last_seq + 1, seq), stored_id, values):
            return True
        if _is_the_hubs(values[-1]):
            return True
        return self._is_among(range(seq - 1, 0, -1), stored_id, values)

    def _is_among(self, seqs: Sequence[int], stored_id: str, values: Sequence[Any]) -> bool:
        for habit in self._all_habits(values):
            spelled = _spelled(values, habit)
            for seq in seqs:
                if row_id(spelled, seq) == stored_id:
                    self._last_seq = seq
                    return True
        return False

    def _all_habits(self, values: Sequence[Any]) -> Iterator[Habit]:
        choices = [
            [(), *(((at, form),) for form in _FORMS if form(values[at]) is not values[at])]
            for at in self._reals
        ]
        for parts in product(dict.fromkeys([(), self._flags]), *choices):
            yield sum(parts, ())


def _is_the_hubs(details: Any) -> bool:
    return isinstance(details, str) and details.startswith('{"at": "hub"')


def _spelled(values: Sequence[Any], habit: Habit) -> list[Any]:
    spelled = list(values)
    for at, form in habit:
        spelled[at] = form(spelled[at])
    return spelled


class _NumPyFloat(float):
    def __repr__(self) -> str:
        return f"np.float64({float(self)!r})"


def _truth(value: Any) -> Any:
    return bool(value) if value in (0, 1) else value


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _nan(value: Any) -> Any:
    return math.nan if value is None else value


def _minus_zero(value: Any) -> Any:
    return -0.0 if value == 0 else value


def _numpy(value: Any) -> Any:
    return _NumPyFloat(_nan(value)) if isinstance(value, float | None) else value


_FORMS = (_numpy, _truth, _whole, _nan, _minus_zero)


# Not `stamp`, which only spares hashing a sound again.
_RELEASED_FIELDS = (
    "name", "label", "answer", "sha256", "columns", "weight", "feed_s", "timeout_s", "continuum",
    "position", "ends", "set_name", "index",
)  # fmt: skip


def document_fits(name: str, text: object, checksum: str | None) -> bool:
    """Release 0.1.0 kept no `checksum`, so its documents are held to the hashes that name them."""
    if not isinstance(text, str):
        return False
    if checksum is not None:
        return text_hash(text) == checksum
    return text_hash(text) == name or _released_fingerprint(text) == name


def _released_fingerprint(design: str) -> str | None:
    """Worked out from the stored text, since today's `Design` may have gained settings."""
    from pydantic_core import to_json

    try:
        stored = json.loads(design)
        stimuli = [
            [each[field] for field in _RELEASED_FIELDS]
            for name, members in stored["sets"].items()
            for each in members
            if each["set_name"] == name and "stamp" in each
        ]
        settings = stored["experiment"] if stored["version"] == 1 else None
        return hashlib.sha256(to_json([settings, stimuli])).hexdigest()
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
