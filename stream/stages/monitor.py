"""Is this the activity that the model was trained on? If not, the decoder must not be heard.

The check shares nothing with the decoder. Training groups windows of 25 ms into a few states, such
as rest and the parts of the song, with a rate for each unit in each. The monitor follows the state
as a hidden Markov model, and so knows what to expect of each unit from what the others do. Long
pauses and long bouts are then both familiar, and so is dozing, in which all units slow down.

Cumulative sums (Page's test) gather evidence of three things: that a unit is dead, that it fires
too fast, and that two units have changed places. A wrong probe or a scrambled map shows as all
three. A rate between half and twice the training's is no evidence. Each unit's evidence is scaled
down by how bursty it is and by how little training saw of it. It counts only beyond the most that
the training recording itself gives, as it is and with drift added. Once all units together
keep firing over twice as fast as they ever did for half a second, every spike is evidence.

Sound stops when more than one unit in 50 is a suspect, when one unit's excess of spikes is that of
so many average units, or when no unit fires at all. Fewer suspects are only named. Sound returns
when the evidence has been outweighed and has stayed so for half a second. Each silence that
follows soon after another doubles that wait, up to 16 s.

Units that fire alike at rest cannot be told apart until the bird sings, and those that fire alike
in song never can. Nor can a unit be missed before it would have fired about 30 spikes.

A silence holds for the speaker, the saved sound and the published frames alike. With few units,
most swaps are never seen. The [figures](../figures.md#decoding) say how long each fault takes to
find. A model from release 0.1.0 is not checked, and keeps its fixed thresholds, until you train
or adapt it again.
"""

from collections import deque
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from oscine.errors import OscineError
from stream.model import Activity
from stream.names import name_list
from stream.spans import Mask
from stream.stages.kernels import compiled_for
from stream.stages.kernels import monitor as kernel
from stream.stages.kernels.monitor import DEAD, FAST, MISPLACED, Constants, Floats, State

WINDOW_S = 0.025
MEMORY_S = 4.0
CALM_S = 0.5
UNITS_TO_A_SUSPECT = 50
SILENCES_KEPT = 100
NOT_CHECKED = (
    "The input is not checked, since this model has no record of its training's activity. "
    "Train or adapt it again to get one."
)
# The least evidence that is called ordinary. A pair has more, since there are so many pairs.
ORDINARY = {DEAD: 6.5, FAST: 7.5, MISPLACED: 9.0}

_MOST_STATES, _WINDOWS_TO_A_STATE = 61, 50
_DOZING_GAINS = (0.5, 0.25, 0.1)  # Of the resting rates.
_MOST_WINDOWS = 20_000  # Of a longer recording, only so many are learnt from.
_LEAST_RATE_HZ = 0.5
_LARGEST_COUNT = 15  # A larger one says no more about the state.
_SHAPE = 8.0  # Of the negative binomial counts, which allow for drift and bursts.
_STRAY_SHARE = 0.02  # Of counts that have nothing to do with the state.
_WINDOWS_TO_A_BURST = 16
# Training is rehearsed as it was, and with rates so many times higher or lower in so many ways.
_REHEARSED_DRIFT, _REHEARSALS = 1.6, 4
# With so few spikes of a unit, or so brief a recording, evidence counts for half.
_FEW_SPIKES, _BRIEF_S = 60, 20
_MOST_DISCOUNT = 3  # Any more, and even a scrambled map would pass.
_MOST_PAIRS_NAMED = 3
_FADING = (1 - kernel.LASTING_KEPT) * kernel.LASTING_KEPT ** np.arange(100)
_CHANCE_COUNT = 0.25  # What chance may add to the lasting count of a few slow units.


class Verdict(NamedTuple):
    """The units under suspicion, the worst first."""

    no_spikes: bool
    dead: list[str]
    too_fast: list[str]
    swapped: list[tuple[str, str]]
    out_of_step: list[str]

    @property
    def units(self) -> list[str]:
        paired = [unit for pair in self.swapped for unit in pair]
        return [*paired, *self.too_fast, *self.dead, *self.out_of_step]

    @property
    def reason(self) -> str:
        """In words. It is empty if nothing is amiss."""
        if self.no_spikes:
            return "no unit is firing"
        parts = [f"{name_list(pair)} look swapped" for pair in self.swapped]
        for units, what in (
            (self.too_fast, "firing far more than in training"),
            (self.dead, "firing little or not at all"),
            (self.out_of_step, "firing as other units should, as with a wrong probe or map"),
        ):
            if units:
                parts.append(f"{what}: {name_list(units)}")
        return "; ".join(parts)

    def report(self) -> dict[str, Any]:
        return {"reason": self.reason, "units": self.units}


class Silence(NamedTuple):
    """A stretch of unfamiliar input, in bins since the monitor began, and its cause."""

    start: int
    stop: int | None
    verdict: Verdict


class Monitor:
    """Compares counts with a model's `activity`. The answer does not depend on their chunking.

    Units that are known to be `lost` are left out of the comparison.
    """

    def __init__(
        self, activity: Activity, units: Sequence[str], bin_s: float, lost: Collection[str] = ()
    ) -> None:
        self._units, self._bin_s = units, bin_s
        present = np.array([unit not in lost for unit in units])
        self._constants = _constants(activity, present, bin_s)
        self._no_rows = np.empty((0, len(units)), np.float32)
        self.reset()
        examples = self._constants, self._state, self._no_rows, self._no_rows
        self._watch = compiled_for(kernel.watch_bins, *examples)
        self._is_familiar = compiled_for(kernel.is_familiar, self._constants, self._state)

    def reset(self) -> None:
        self._state = _fresh_state(self._constants)
        self.familiar, self._bins = True, 0
        self.silences: deque[Silence] = deque(maxlen=SILENCES_KEPT)
        self.n_silences = self._bins_of_ended_silences = 0

    @property
    def silent_bins(self) -> int:
        """How many of all the bins so far were unfamiliar."""
        under_way = 0 if self.familiar else self._bins - self.silences[-1].start
        return self._bins_of_ended_silences + under_way

    def process(self, counts: Floats) -> Mask:
        """Take (bins, units), and tell for each bin whether the input is familiar."""
        familiar = np.ones(len(counts), bool)
        for rows in self.unfamiliar_rows(counts):
            familiar[rows] = False
        return familiar

    def unfamiliar_rows(self, counts: Floats) -> list[slice]:
        """`process` for the live path, where the answer is nearly always none."""
        bins = np.ascontiguousarray(counts, np.float32)
        if bins.shape[1:] != (len(self._units),):
            raise OscineError(f"The monitor takes (bins, {len(self._units)}), not {bins.shape}.")
        found, start, taken = [], 0, 0
        while (row := self._watch(self._constants, self._state, bins[taken:], self._no_rows)) >= 0:
            taken += row + 1
            if not self.familiar:
                found.append(slice(start, taken - 1))
            start = taken - 1
            self._note(self._is_familiar(self._constants, self._state), self._bins + start)
        self._bins += len(bins)
        return found if self.familiar else [*found, slice(start, None)]

    def _note(self, familiar: bool, bin_number: int) -> None:
        was_familiar, self.familiar = self.familiar, familiar
        if not (familiar or was_familiar):
            # A second's evidence tells the cause better than the first sign of it did.
            if (verdict := self.verdict()).reason:
                self.silences[-1] = self.silences[-1]._replace(verdict=verdict)
        elif familiar:
            self.silences[-1] = self.silences[-1]._replace(stop=bin_number)
            self._bins_of_ended_silences += bin_number - self.silences[-1].start
        else:
            self.silences.append(Silence(bin_number, None, self.verdict()))
            self.n_silences += 1

    def report(self) -> dict[str, Any]:
        """The verdict now, and the latest silences. Times count the bins taken, without gaps."""
        return {
            "familiar": self.familiar,
            **self.verdict().report(),
            "silenced_s": self.silent_bins * self._bin_s,
            "silences": [
                {
                    "start_s": start * self._bin_s,
                    "stop_s": (stop or self._bins) * self._bin_s,
                    **verdict.report(),
                }
                for start, stop, verdict in self.silences
            ],
        }

    def in_words(self) -> str:
        """What was found in a whole recording. It is empty if nothing was."""
        if not self.silences:
            reason = self.verdict().reason
            return f"Some units differ from training, but too few to stop for: {reason}." * bool(
                reason
            )
        start, _, verdict = max(self.silences, key=lambda s: (s.stop or self._bins) - s.start)
        return (
            f"{self.silent_bins * self._bin_s:.1f} s of {self._bins * self._bin_s:.1f} s are "
            "silent, because the activity was unlike that of training. The longest stretch starts "
            f"at {start * self._bin_s:.1f} s ({verdict.reason}). Check the recording, or run "
            "`oscine stream adapt`. To decode it anyway, add --no-check (check=False in Python)."
        )

    def verdict(self) -> Verdict:
        """How things stand after the last bin."""
        state, names = self._state, self._units
        no_spikes = bool(state.tally[kernel.EMPTY_WINDOWS] >= self._constants.most_empty_windows)
        silent = bool(state.tally[kernel.SILENT])
        beyond = state.evidence / self._constants.ordinary - 1
        # Many slight doubts can add up to a silence, and then they are all named.
        least = 1e-3 if silent else kernel.CONVINCING
        dead, fast, misplaced = beyond >= least
        swapped, astray = self._misplaced(least, dead | fast) if misplaced.any() else ([], [])
        paired = {unit for pair in swapped for unit in pair}
        worst = [u for u in np.argsort(-beyond.max(axis=0), kind="stable") if u not in paired]
        return Verdict(
            no_spikes=no_spikes,
            dead=[names[u] for u in worst if dead[u]],
            too_fast=[names[u] for u in worst if fast[u] and not dead[u]],
            swapped=[(names[u], names[v]) for u, v in swapped],
            out_of_step=[names[u] for u in astray if u not in paired],
        )

    def _misplaced(self, least: float, wrong_rate: Mask) -> tuple[list[tuple[int, int]], list[int]]:
        """The pairs that look swapped, and all the misplaced units whose rates are right.

        A misplaced unit resembles many blameless ones, so the fewest that explain all are blamed.
        """
        ordinary = self._constants.ordinary[MISPLACED]
        pairs = self._state.pairs
        beyond = np.maximum(pairs, pairs.T) / np.minimum.outer(ordinary, ordinary) - 1
        beyond *= beyond >= least
        unexplained, blamed = beyond.sum(axis=1), list[int]()
        while unexplained.max() > least / 2:
            blamed.append(int(unexplained.argmax()))
            unexplained -= beyond[blamed[-1]]
            unexplained[blamed[-1]] = 0
        astray = [u for u in blamed if not wrong_rate[u]]
        if max(len(blamed), wrong_rate.sum()) > 2 * _MOST_PAIRS_NAMED:
            return [], astray
        gained = self._state.recent[0] - self._state.recent[1]
        swapped: list[tuple[int, int]] = []
        for u in blamed:
            fits = beyond[u] * (1 + np.isin(np.arange(len(gained)), blamed))
            # What one of a swapped pair has gained in rate, the other has lost.
            fits *= (abs(gained + gained[u]) < abs(gained - gained[u]) / 2) | ~(
                wrong_rate | wrong_rate[u]
            )
            if fits.any() and {u, v := int(fits.argmax())}.isdisjoint(np.ravel(swapped)):
                swapped.append((min(u, v), max(u, v)))
        return swapped, astray


def learn_activity(counts: Floats, singing: Mask, bin_s: float) -> Activity:
    """What is familiar, from the (bins, units) of a training recording and its song."""
    window_bins, n_units = _window_bins(bin_s), counts.shape[1]
    windows = _summed(counts, window_bins)
    least = _LEAST_RATE_HZ * window_bins * bin_s
    rest = window_bins * counts.mean(axis=0, where=(~singing | singing.all())[:, None])
    rates, transitions = _with_dozing(*_find_states(windows, least), rest, least)
    lasting = np.convolve(windows.sum(axis=1), _FADING)
    activity = Activity(
        rates=rates,
        transitions=transitions,
        dispersion=np.ones(n_units, np.float32),
        ordinary=np.full((len(ORDINARY), n_units), 1e6, np.float32),
        longest_empty=np.full(1, len(windows), np.float32),
        busiest=np.full(1, lasting.max() + _CHANCE_COUNT, np.float32),
    )
    counts = counts[: _MOST_WINDOWS * window_bins]
    expected = _rehearse(activity, counts, bin_s)[1]
    errors = _summed(windows[: len(expected)] - expected, _WINDOWS_TO_A_BURST)
    dispersion = (errors**2).sum(axis=0) / (expected.sum(axis=0) + 1)
    activity = activity._replace(dispersion=np.maximum(dispersion, 1))
    ways = np.random.default_rng(0).choice([-1, 1], (_REHEARSALS // 2, n_units, 1))
    gains = [1, *np.float32(_REHEARSED_DRIFT) ** np.vstack([ways, -ways]).astype(np.float32)]
    drifted = (activity._replace(rates=rates * gain) for gain in gains)
    peaks = np.max([_rehearse(each, counts, bin_s)[0].peaks for each in drifted], axis=0)
    with_spikes = np.flatnonzero(windows.any(axis=1))
    # A rehearsal on what was learnt from cannot show how much a short recording has left out.
    unknown = (1 + _FEW_SPIKES / (windows.sum(axis=0) + 10)) * (
        1 + (_BRIEF_S / (len(counts) * bin_s + 1)) ** 2
    )
    return activity._replace(
        dispersion=activity.dispersion * np.minimum(unknown, _MOST_DISCOUNT),
        ordinary=np.maximum(peaks, np.array([*ORDINARY.values()], np.float32)[:, None]),
        longest_empty=np.full(1, np.diff(with_spikes).max(initial=1), np.float32),
    )


def _window_bins(bin_s: float) -> int:
    return max(round(WINDOW_S / bin_s), 1)


def _summed(rows: Floats, size: int) -> Floats:
    whole = rows[: len(rows) // size * size]
    return np.asarray(whole.reshape(-1, size, rows.shape[1]).sum(axis=1), np.float32)


def _find_states(windows: Floats, least: float) -> tuple[Floats, Floats]:
    """A mixture of Poisson counts, by expectation and maximisation, and its transitions."""
    sample = windows[:: len(windows) // _MOST_WINDOWS + 1].astype(np.float64)
    n_states = min(max(len(sample) // _WINDOWS_TO_A_STATE, 2), _MOST_STATES)
    mean, random = sample.mean(axis=0), np.random.default_rng(0)
    # States start apart in their total, which keeps rest from song, and at random within that.
    ranks = np.argsort(np.argsort(sample.sum(axis=1) + random.random(len(sample))))
    shares = np.eye(n_states)[ranks * n_states // len(sample)]

    def shares_of(rows: Any) -> Any:
        fit = rows @ np.log(rates).T - rates.sum(axis=1) + np.log(sizes)
        odds = np.exp((fit - fit.max(axis=1, keepdims=True)).clip(-50))
        return odds / odds.sum(axis=1, keepdims=True)

    for _ in range(30):
        # Each state is given two average windows, so that a rare one claims nothing extreme.
        sizes = shares.sum(axis=0) + 2
        rates = np.maximum((shares.T @ sample + 2 * mean) / sizes[:, None], least)
        shares = shares_of(sample)
    shares = shares_of(windows)
    moves = shares[:-1].T @ shares[1:] + 1 / n_states
    moves = 0.95 * moves / moves.sum(axis=1, keepdims=True) + 0.05 / n_states
    return np.ascontiguousarray(rates.T, np.float32), moves.astype(np.float32)


def _with_dozing(
    rates: Floats, transitions: Floats, rest: Floats, least: float
) -> tuple[Floats, Floats]:
    """Add states that a recording of song seldom has. They are hard to enter, and slow to leave."""
    dozing = np.maximum(np.outer(rest, _DOZING_GAINS), least)
    moves = np.pad(transitions, (0, len(_DOZING_GAINS)), constant_values=1e-4)
    moves[len(transitions) :] += 0.1 / len(moves)
    moves[len(transitions) :, len(transitions) :] += np.eye(len(_DOZING_GAINS))
    return np.hstack([rates, dozing], dtype=np.float32), moves / moves.sum(axis=1, keepdims=True)


def _rehearse(activity: Activity, counts: Floats, bin_s: float) -> tuple[State, Floats]:
    """The monitor's state after these counts, and what it expected of each window."""
    constants = _constants(activity, np.ones(counts.shape[1], bool), bin_s)
    # It must never fall silent, or it would stop before the end.
    constants = constants._replace(enough_suspects=np.inf, most_empty_windows=len(counts) + 1)
    state = _fresh_state(constants)
    expected = np.empty((len(counts) // constants.window_bins, counts.shape[1]), np.float32)
    kernel.watch_bins(constants, state, np.ascontiguousarray(counts, "f"), expected)
    return state, expected


def _constants(activity: Activity, present: Mask, bin_s: float) -> Constants:
    window_bins, rates = _window_bins(bin_s), activity.rates
    window_s = window_bins * bin_s
    share = (rates / (rates + _SHAPE)).astype(np.float64)[:, None]
    odds = share ** np.arange(_LARGEST_COUNT + 1)[:, None] * (1 - share) ** _SHAPE
    odds = odds / odds.mean(axis=2, keepdims=True) + _STRAY_SHARE
    usual = np.linalg.matrix_power(activity.transitions, 256)[0]
    # Even a bird that dozes lightly must have been 15 spikes short.
    dozing = rates[present, -len(_DOZING_GAINS) + 1].sum()
    empty = 15 / dozing, 1 / window_s, 2 * activity.longest_empty[0]
    return Constants(
        window_bins=window_bins,
        rates=np.ascontiguousarray(rates),
        odds=odds.astype(np.float32),
        transitions=activity.transitions,
        trust=(present / activity.dispersion).astype(np.float32),
        ordinary=activity.ordinary,
        kept=1 - window_s / MEMORY_S,
        usual_count=float((rates @ usual).mean()),
        runaway_count=kernel.DRIFT * float(activity.busiest[0]),
        enough_suspects=float(present.sum() // UNITS_TO_A_SUSPECT + 1),
        most_empty_windows=round(float(max(empty))),
        calm_windows=round(CALM_S / window_s),
    )


def _fresh_state(constants: Constants) -> State:
    n_units, n_states = constants.rates.shape
    return State(
        counts=np.zeros(n_units, np.float32),
        belief=np.full((2, n_states), 1 / n_states),
        lasting=np.zeros(1),
        recent=np.zeros((2, n_units)),
        expected=np.zeros((2, n_units), np.float32),
        pairs=np.zeros((n_units, n_units), np.float32),
        best_pairs=np.zeros(n_units, np.int32),
        evidence=np.zeros((len(ORDINARY), n_units), np.float32),
        peaks=np.zeros((len(ORDINARY), n_units), np.float32),
        doubt=np.zeros(n_units, np.float32),
        tally=np.zeros(kernel.BINS_IN_WINDOW + 1, np.int64),
    )
