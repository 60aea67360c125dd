"""Ratings of pairs and AXB choices, read into one form: to this listener, X is nearer this sound.

A table of ratings has `first`, `second`, and `dissimilarity` or `similarity`, on any scale.
Repeats are averaged. Two ratings that share a sound make a triplet if they differ by over a tenth
of that listener's scale, as in the measure of Tian, Lattner & Saitis (2025). A sound with very many
such pairs keeps a random few hundred.

A table of choices has `a`, `x`, `b` and `choice`, as in the AXB task of Zandberg et al. (2024).
The choice is `a` or `b` (or `left` for A and `right` for B). Rows with `none` or nothing there are
passed over.

Either may have `study`, which is otherwise the table's name, and `bird` (or `listener`). A listener
is one bird in one study, and ratings are compared only within a listener. Studies are held out
together if they play the same file, or have the same name in a `group` column.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from oscine.errors import OscineError
from oscine.files import sha256_of
from oscine.tables import MissingColumn, Table, read_table

Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]
Mask = NDArray[np.bool_]

MAX_TRIPLETS, MAX_SOUNDS = 100_000, 5000
_MOST_FOR_A_SOUND = 300
_MARGIN = 0.1
_RATED, _CHOSEN = ("first", "second"), ("a", "x", "b")
_ALIASES = {"bird": ["listener", "subject", "individual"], "choice": ["response"]}
_SIDES = {"a": 1, "left": 1, "b": -1, "right": -1, "none": 0, "": 0}
_LAYOUTS = (
    "Ratings need the columns first, second, and dissimilarity or similarity. Choices need a, x, b "
    "and choice. Trials on morphs need `morphs`, the folder of those morphs."
)


class Listener(NamedTuple):
    study: str
    bird: str


@dataclass(frozen=True)
class Triplets:
    """The arrays have a row for each triplet. `x`, `near` and `far` count into `sounds`."""

    sounds: list[Path]
    listeners: list[Listener]
    x: Numbers
    near: Numbers
    far: Numbers
    side: Numbers
    """1 if `near` was played as A, -1 if as B, and 0 for ratings."""
    listener: Numbers
    group: Numbers
    weight: Floats
    """How many trials gave this answer. All the ratings against one sound weigh as one trial."""

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Mask) -> "Triplets":
        sounds, listeners, *arrays = vars(self).values()
        return Triplets(sounds, listeners, *(each[rows] for each in arrays))

    def touching(self, sounds: Numbers) -> Mask:
        """Which triplets have any of these sounds, in any place."""
        return np.asarray(np.isin([self.x, self.near, self.far], sounds).any(axis=0))

    def cases(self) -> tuple[Numbers, Numbers]:
        """A case is one X for one listener. Gives a row of each case, and each row's case."""
        keys = self.listener * len(self.sounds) + self.x
        return np.unique(keys, return_index=True, return_inverse=True)[1:]

    def agreement(self, margins: Floats) -> Floats:
        """For each case, the share of its triplets with a positive margin. A tie counts half."""
        cases, hits = self.cases()[1], (1 + np.sign(margins)) / 2
        return np.asarray(np.bincount(cases, self.weight * hits) / np.bincount(cases, self.weight))

    def margins(self, distances: NDArray[np.floating]) -> Floats:
        """How much further from X `far` is than `near`, by the distances among `sounds`."""
        return np.asarray(distances[self.x, self.far] - distances[self.x, self.near], float)


class _Row(NamedTuple):
    listener: int
    sounds: tuple[int, ...]
    answer: float


def read_triplets(paths: Sequence[Path], seed: int = 0) -> Triplets:
    """From tables of ratings or of choices. Copies of one file count as one sound."""
    tables = [_read(path) for path in paths]
    sounds, numbers = _numbered_sounds(tables)
    listeners: dict[Listener, int] = {}
    rated: list[_Row] = []
    chosen: list[_Row] = []
    links = set()
    for table in tables:
        columns = _columns_of(table)
        heard = zip(*([numbers[path] for path in table.paths(c)] for c in columns), strict=True)
        studies = _names(table, "study", table.path.stem)
        whose = map(Listener, studies, _names(table, "bird", ""))
        answers = _ratings(table) if columns == _RATED else _sides(table)
        for who, own, answer, group in zip(
            whose, heard, answers, _names(table, "group", ""), strict=True
        ):
            row = _Row(listeners.setdefault(who, len(listeners)), own, answer)
            (rated if columns == _RATED else chosen).append(row)
            links |= {(who.study, each) for each in (*own, *([group] if group else []))}
    found = [*_of_ratings(rated, np.random.default_rng(seed)), *_of_choices(chosen)]
    if not found:
        raise OscineError(
            "These tables never say that a sound is nearer to one sound than to another. Give "
            "answered choices, or ratings of pairs that share a sound."
        )
    if len(found) > MAX_TRIPLETS:
        raise OscineError(f"{len(found)} triplets are over the limit of {MAX_TRIPLETS}.")
    *whole, weight = np.array(found).T
    x, near, far, side, listener = np.array(whole, np.intp)
    group = _groups(links, [each.study for each in listeners])[listener]
    return Triplets(sounds, list(listeners), x, near, far, side, listener, group, weight)


def _read(path: Path) -> Table:
    for columns in () if path.is_dir() else (_RATED, (*_CHOSEN, "choice")):
        try:
            return read_table(path, required=columns, aliases=_ALIASES)
        except MissingColumn:
            continue
    raise OscineError(f"{path} holds neither ratings nor choices among triplets. {_LAYOUTS}")


def _columns_of(table: Table) -> tuple[str, ...]:
    return _RATED if all(name in table for name in _RATED) else _CHOSEN


def _names(table: Table, column: str, default: str) -> list[str]:
    return table.names(column) if column in table else [default] * len(table)


def _numbered_sounds(tables: Sequence[Table]) -> tuple[list[Path], dict[Path, int]]:
    """Each different sound, and the number of every path. A missing file fails when it is read."""
    paths = dict.fromkeys(p for t in tables for name in _columns_of(t) for p in t.paths(name))
    if len(paths) > MAX_SOUNDS:
        raise OscineError(f"{len(paths)} sounds are over the limit of {MAX_SOUNDS}.")
    firsts: dict[object, tuple[int, Path]] = {}
    numbers = {
        path: firsts.setdefault(sha256_of(path) if path.is_file() else path, (len(firsts), path))[0]
        for path in paths
    }
    return [path for _, path in firsts.values()], numbers


def _ratings(table: Table) -> Floats:
    """Larger for sounds that are less alike."""
    if ("dissimilarity" in table) == ("similarity" in table):
        raise OscineError(f"{table.path} needs one column: dissimilarity or similarity.")
    return -table.numbers("similarity") if "similarity" in table else table.numbers("dissimilarity")


def _sides(table: Table) -> Floats:
    words = [cell.casefold() for cell in table.text("choice", allow_empty=True)]
    for row, word in enumerate(words):
        if word not in _SIDES:
            raise table.error(row, "choice", f"'{word}' is not a, b or none.")
    return np.array([_SIDES[word] for word in words], float)


def _of_choices(rows: Sequence[_Row]) -> Iterator[tuple[float, ...]]:
    counts: dict[tuple[float, ...], int] = defaultdict(int)
    for listener, (a, x, b), side in rows:
        if side and a != b:
            counts[x, *((a, b) if side > 0 else (b, a)), side, listener] += 1
    return ((*triplet, count) for triplet, count in counts.items())


def _of_ratings(rows: Sequence[_Row], random: np.random.Generator) -> Iterator[tuple[float, ...]]:
    against: dict[tuple[int, int], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for listener, (first, second), rating in rows:
        if first != second:
            against[listener, first][second].append(rating)
            against[listener, second][first].append(rating)
    means = {key: np.array([sum(r) / len(r) for r in own.values()]) for key, own in against.items()}
    ends: dict[int, list[float]] = defaultdict(list)
    for (listener, _), ratings in means.items():
        ends[listener] += [min(ratings.min(), 0), ratings.max()]  # A sound is at 0 from itself.
    margins = {listener: _MARGIN * np.ptp(own) for listener, own in ends.items()}
    most = min(_MOST_FOR_A_SOUND, max(1, MAX_TRIPLETS // 2 // max(len(means), 1)))
    for (listener, x), ratings in means.items():
        others, count = np.array(list(against[listener, x])), len(ratings)
        # Each pair is met in both orders, and kept in one.
        drawn = random.choice(count**2, min(count**2, 2 * most), replace=False)
        near, far = np.divmod(np.sort(drawn), count)
        clear = ratings[far] - ratings[near] > margins[listener]
        for pair in zip(others[near[clear]], others[far[clear]], strict=True):
            yield x, *pair, 0, listener, 1 / clear.sum()


def _groups(links: set[tuple[str, int | str]], studies: Sequence[str]) -> Numbers:
    """A number for each of `studies`, shared by those that are linked through a sound or a name."""
    nodes: dict[object, int] = {(name,): at for at, name in enumerate(dict.fromkeys(studies))}
    edges = np.array([(nodes[study,], nodes.setdefault(to, len(nodes))) for study, to in links])
    graph = scipy.sparse.coo_array((np.ones(len(edges)), edges.T), shape=(len(nodes),) * 2)
    groups = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    return np.asarray(groups[[nodes[name,] for name in studies]], np.intp)
