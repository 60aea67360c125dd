"""Criteria, the hub and reports all use these definitions, from `protocols.measures`.

They use answered normal trials that have a correct side, and go counts as right. A measure that the
trials cannot give is NaN. For probes, the hub and the report widen the intervals and tests to allow
for trials that share a sound or a day.

- **Accuracy** is the share correct. It has Wilson's 95% interval, and an exact two-sided binomial
  test against 0.5.
- **The test against chance** is Fisher's exact two-sided test of the answers against the side asked
  for, which a side bias cannot pass.
- **Balanced accuracy** is the mean of the accuracies on the two sides.
- **Side bias** is the share of right answers, averaged over left and right stimuli, so 0.5 is even.
  A bird is called biased at 70% to one side, if that is more than two standard errors from even.
- **d' and c** come from the rates of hits and false alarms, with half a trial added to each cell.
- **Scaled accuracy** is (accuracy - 0.5) / (baseline - 0.5). In both accuracies the sides that were
  asked for weigh the same, so a bias cannot raise them. Its interval joins the two Wilson intervals
  by Fieller's rule, and needs a baseline clearly above chance.
- **The baseline** of some probes is the normal trials of the same visit and days, from the first of
  those probes to the last. If these are fewer than 100, the nearest others are added.
- **The share ignored** is the trials with no response, among all that ran to their end.

With three choices, chance is a third, and there is no side bias or d'. The test against chance then
compares the count correct with its mean and variance over every order of the same answers.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

CHANCE = 0.5
SIDE_BIAS_THRESHOLD = 0.7
MIN_BASELINE_TRIALS = 100
_NORMAL = NormalDist()
LEFT, RIGHT, CENTRE, NO_PORT = range(4)
# The port that was asked for and the one chosen, for each field of `Counts` in order.
_CELLS = {
    "left_correct": (LEFT, LEFT),
    "left_wrong": (LEFT, RIGHT),
    "right_correct": (RIGHT, RIGHT),
    "right_wrong": (RIGHT, LEFT),
    "left_to_centre": (LEFT, CENTRE),
    "right_to_centre": (RIGHT, CENTRE),
    "centre_correct": (CENTRE, CENTRE),
    "centre_to_left": (CENTRE, LEFT),
    "centre_to_right": (CENTRE, RIGHT),
}


def share(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def interval(successes: float, trials: float, level: float = 0.95) -> tuple[float, float]:
    """Wilson's score interval for a proportion."""
    if trials == 0:
        return math.nan, math.nan
    z = _NORMAL.inv_cdf((1 + level) / 2)
    centre = (successes + z**2 / 2) / (trials + z**2)
    half = z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    observed = successes / trials
    # Rounding must not push the estimate out of its own interval at 0 or 1.
    return min(max(centre - half, 0.0), observed), max(min(centre + half, 1.0), observed)


@lru_cache(maxsize=1024)
def p_against_chance(successes: int, trials: int) -> float:
    """The exact two-sided binomial test against one half."""
    if trials == 0:
        return math.nan
    steps = np.arange(1, min(successes, trials - successes) + 1)
    log_ways = np.concatenate([[0.0], np.cumsum(np.log((trials - steps + 1) / steps))])
    return min(1.0, 2 * float(np.exp(log_ways - trials * math.log(2)).sum()))


def scaled_accuracy(accuracy: float, baseline: float, chance: float = CHANCE) -> float:
    """0 at chance and 1 at the baseline's accuracy. NaN if the baseline is not above chance."""
    return (accuracy - chance) / (baseline - chance) if baseline > chance else math.nan


@dataclass(frozen=True, slots=True)
class Counts:
    """Answered trials, by the port that was asked for. Go counts as right, no-go as left.

    Measures of left against right are NaN once the centre has been asked for or chosen.
    """

    left_correct: int = 0
    left_wrong: int = 0
    """Answered on the right."""
    right_correct: int = 0
    right_wrong: int = 0
    left_to_centre: int = 0
    right_to_centre: int = 0
    centre_correct: int = 0
    centre_to_left: int = 0
    centre_to_right: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(getattr(self, name) + getattr(other, name) for name in _CELLS))

    @property
    def left_trials(self) -> int:
        return self.left_correct + self.left_wrong + self.left_to_centre

    @property
    def right_trials(self) -> int:
        return self.right_correct + self.right_wrong + self.right_to_centre

    @property
    def centre_trials(self) -> int:
        return self.centre_correct + self.centre_to_left + self.centre_to_right

    @property
    def trials(self) -> int:
        return self.left_trials + self.right_trials + self.centre_trials

    @property
    def correct(self) -> int:
        return self.left_correct + self.right_correct + self.centre_correct

    @property
    def choices(self) -> int:
        return 3 if self.centre_trials or self.left_to_centre or self.right_to_centre else 2

    @property
    def chance(self) -> float:
        return 1 / self.choices

    @property
    def table(self) -> NDArray[np.intp]:
        """A row for each port asked for and a column for each chosen: left, right, centre."""
        table = np.zeros((3, 3), np.intp)
        for name, cell in _CELLS.items():
            table[cell] = getattr(self, name)
        return table[: self.choices, : self.choices]

    @property
    def accuracy(self) -> float:
        return share(self.correct, self.trials)

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        return interval(self.correct, self.trials)

    @property
    def p_chance(self) -> float:
        return self.p_shuffled

    @property
    def p_shuffled(self) -> float:
        """The two-sided test against the same answers in any order, which no bias can pass.

        For two choices it is Fisher's. For three, the count correct is taken to be normal, with
        the exact mean and variance over all orders.
        """
        if self.choices == 2:
            return self.p_fisher
        asked, chosen, trials = self.table.sum(1) * 1.0, self.table.sum(0) * 1.0, self.trials
        if np.count_nonzero(asked) < 2:
            return math.nan
        mean = float(asked @ chosen) / trials
        cubes = float((asked * chosen) @ (asked + chosen)) / trials
        variance = (trials * mean + mean**2 - cubes) / (trials - 1)
        excess = abs(self.correct - mean) - 0.5
        return 2 * _NORMAL.cdf(-excess / math.sqrt(variance)) if excess > 0 else 1.0

    @property
    def p_fisher(self) -> float:
        """Fisher's exact two-sided test of whether answers depend on the side that is asked for.

        A biased bird beats one half without listening if its side is asked for more often. It
        does not pass this test.
        """
        if not self._has_two_sides:
            return math.nan
        went_right = self.right_correct + self.left_wrong
        fewest = max(0, went_right - self.left_trials)
        hits = np.arange(fewest, min(went_right, self.right_trials), dtype=float)
        more_ways = (self.right_trials - hits) * (went_right - hits)
        fewer_ways = (hits + 1) * (self.left_trials - went_right + hits + 1)
        log_ways = np.concatenate([[0.0], np.cumsum(np.log(more_ways / fewer_ways))])
        ways = np.exp(log_ways - log_ways.max())
        as_rare = log_ways <= log_ways[self.right_correct - fewest] + 1e-7
        return float(ways[as_rare].sum() / ways.sum())

    @property
    def left_accuracy(self) -> float:
        return share(self.left_correct, self.left_trials)

    @property
    def right_accuracy(self) -> float:
        return share(self.right_correct, self.right_trials)

    @property
    def balanced_accuracy(self) -> float:
        """The accuracy if all ports were asked for equally, which no bias can raise."""
        return sum(share(*port) for port in self._by_port) / self.choices

    @property
    def balanced_interval(self) -> tuple[float, float]:
        """Its 95% interval, from the Wilson intervals of the ports."""
        errors = [[end - share(*port) for end in interval(*port)] for port in self._by_port]
        below, above = (math.hypot(*side) / self.choices for side in zip(*errors, strict=True))
        return self.balanced_accuracy - below, self.balanced_accuracy + above

    @property
    def even_accuracy(self) -> float:
        """The balanced accuracy over those ports that were asked for, even if that is one."""
        shares = [correct / trials for correct, trials in self._by_port if trials]
        return share(sum(shares), len(shares))

    @property
    def even_trials(self) -> float:
        """How many trials `even_accuracy` is worth: all of them, if the ports had equal numbers."""
        ports = [(correct / trials, trials) for correct, trials in self._by_port if trials]
        if not ports:
            return 0.0
        worth = len(ports) ** 2 / sum(1 / trials for _, trials in ports)
        variance = sum(each * (1 - each) / trials for each, trials in ports) / len(ports) ** 2
        mean = self.even_accuracy
        return min(worth, mean * (1 - mean) / variance) if variance else worth

    @property
    def even_interval(self) -> tuple[float, float]:
        return interval(self.even_accuracy * self.even_trials, self.even_trials)

    @property
    def right_share(self) -> float:
        """The plain share of answers that went right."""
        return share(self.right_correct + self.left_wrong + self.centre_to_right, self.trials)

    @property
    def side_bias(self) -> float:
        """The share of answers that would go right if both sides were asked for equally."""
        bias = (self.right_accuracy + 1 - self.left_accuracy) / 2
        return bias if self._has_two_sides else math.nan

    @property
    def is_side_biased(self) -> bool:
        """At least 70% to one side, and further from even than two standard errors."""
        if not self._has_two_sides:
            return False
        lean = abs(self.side_bias - CHANCE)
        largest_error = math.sqrt(1 / self.left_trials + 1 / self.right_trials) / 4
        return CHANCE + lean >= SIDE_BIAS_THRESHOLD and lean > 2 * largest_error

    @property
    def d_prime(self) -> float:
        hits, false_alarms = self._z_scores()
        return hits - false_alarms

    @property
    def response_criterion(self) -> float:
        """Signal detection's c. It is negative for a bird that favours right (or go)."""
        return -sum(self._z_scores()) / 2

    @property
    def _has_two_sides(self) -> bool:
        return bool(self.left_trials and self.right_trials) and self.choices == 2

    @property
    def _by_port(self) -> list[tuple[int, int]]:
        """The correct answers and the trials of each."""
        return [
            (self.left_correct, self.left_trials),
            (self.right_correct, self.right_trials),
            (self.centre_correct, self.centre_trials),
        ][: self.choices]

    def _z_scores(self) -> tuple[float, float]:
        if not self._has_two_sides:
            return math.nan, math.nan
        # Half a trial in each cell (the log-linear rule) keeps a perfect score finite.
        hits = (self.right_correct + 0.5) / (self.right_trials + 1)
        false_alarms = (self.left_wrong + 0.5) / (self.left_trials + 1)
        return _NORMAL.inv_cdf(hits), _NORMAL.inv_cdf(false_alarms)


def performance(
    kind: ArrayLike, answer: ArrayLike, response: ArrayLike, *, of_kind: str = "normal"
) -> Counts:
    """Count the trials of one kind, given the columns of those names in the records.

    Ignored trials, and those with no correct answer, are left out.
    """
    chosen = np.asarray(kind, dtype=object) == of_kind
    asked, went = (ports_of(np.asarray(each, dtype=object)[chosen]) for each in (answer, response))
    return counts_of(asked, went)


def counts_of(asked: NDArray[np.intp], went: NDArray[np.intp]) -> Counts:
    """From the ports that `ports_of` gives."""
    table = np.bincount(4 * asked + went, minlength=16).reshape(4, 4)
    return Counts(*(int(table[cell]) for cell in _CELLS.values()))


def ignored_share(outcome: ArrayLike, trials: ArrayLike = 1) -> float:
    """Of the trials that ran to their end, the share with no response.

    Each outcome stands for so many `trials`.
    """
    outcomes = np.asarray(outcome, dtype=object)
    ignored, answered = (
        int(np.sum((outcomes == each) * trials)) for each in ("no_response", "answered")
    )
    return share(ignored, ignored + answered)


def scaled_interval(probes: Counts, baseline: Counts) -> tuple[float, float]:
    """The 95% interval of the `scaled_accuracy` of two even accuracies, with the doubt of both."""
    chance = baseline.chance
    if not (probes.trials and baseline.even_interval[0] > chance):
        return math.nan, math.nan
    top, bottom = probes.even_accuracy - chance, baseline.even_accuracy - chance
    limits = []
    for sign, end in zip((-1, 1), probes.even_interval, strict=True):
        # The limit r solves (top - r bottom)^2 = top_error^2 + (r bottom_error)^2.
        top_error = end - probes.even_accuracy
        smaller_baseline = sign * (end - chance) > 0
        bottom_error = baseline.even_interval[not smaller_baseline] - baseline.even_accuracy
        square = bottom**2 - bottom_error**2
        if square <= 0:
            return math.nan, math.nan
        spread = math.sqrt((top * bottom_error) ** 2 + top_error**2 * square)
        limits.append((top * bottom + sign * spread) / square)
    return limits[0], limits[1]


def same_period(
    probes: ArrayLike, scored: ArrayLike, day: ArrayLike, visit: ArrayLike
) -> NDArray[np.intp]:
    """The rows of the baseline trials by which to scale some probes.

    `probes` and `scored` are row numbers, in order of time, of those probes and of all answered
    normal trials. `day` and `visit` are the columns of those names.
    """
    probes, rows = np.asarray(probes, np.intp), np.asarray(scored, np.intp)
    if not probes.size:
        return probes
    for column in map(np.asarray, (visit, day)):
        wanted = set(column[probes].tolist())
        rows = rows[np.fromiter(map(wanted.__contains__, column[rows].tolist()), bool)]
    distance = np.maximum(probes[0] - rows, rows - probes[-1])
    count = max(int(np.sum(distance < 0)), MIN_BASELINE_TRIALS)
    return np.sort(rows[np.argsort(distance, kind="stable")[:count]])


def ports_of(words: np.ndarray) -> NDArray[np.intp]:
    """`LEFT`, `RIGHT`, `CENTRE` or `NO_PORT` for each answer or response, unless it is one."""
    if words.dtype.kind == "i":
        return words
    return np.select([*sides(words), words == "centre"], [LEFT, RIGHT, CENTRE], NO_PORT)


def sides(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which answers or responses count as left, and which as right."""
    return (words == "left") | (words == "nogo"), (words == "right") | (words == "go")
