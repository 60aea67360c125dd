"""The numba kernel behind `Monitor`. Evidence is a log likelihood ratio, in nats."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream.stages.kernels import kernel

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

_kernel = kernel(fastmath=True)

DEAD, FAST, MISPLACED = range(3)  # The rows of the evidence.
# The entries of the tally.
SILENT, WRONG_RATES, IN_A_ROW, SINCE_CHANGE, CALM_WINDOWS, EMPTY_WINDOWS, BINS_IN_WINDOW = range(7)

# A unit's rate may be this many times higher or lower than in training without counting at all.
DRIFT = 2.0
# What a dead unit, and one that is too fast, are taken to fire, against the end of that range.
DEAD_SHARE, FAST_TIMES = 0.02, 3.0
# The share of the lasting count that outlasts a window. It remembers about half a second.
LASTING_KEPT = 0.95
# Differences of log rate below this say nothing about which of two units is which.
ALIKE = np.float32(0.2)
# No one window may add more, so that no burst and no brief artefact can decide.
LARGEST_STEP, LARGEST_PAIR_STEP = 1.5, np.float32(3)
# Evidence that is this share beyond the ordinary makes a unit a suspect.
CONVINCING = 0.8
# No more than so many times the ordinary is kept, so that a silence ends soon after its cause.
_MOST_KEPT = np.float32(2.4)
# A gain starts at 1 with the weight of so many spikes.
_PRIOR_SPIKES = 4.0
# A silence that comes back within so many times the first wait doubles the wait, so many times.
_SOON, _MOST_RELAPSES = 30, 5
_STEPS_PER_NAT = np.float32(1024)  # Only a maximum of whole numbers vectorises.
_ZERO = np.float32(0)


class Constants(NamedTuple):
    window_bins: int
    rates: Floats  # (units, states): the spikes expected in a window.
    odds: Floats  # (units, counts, states): how likely a count is in each state, up to a factor.
    transitions: Floats  # (from, to)
    trust: Floats  # For each unit, 1 over its dispersion, or 0 if it is known to be lost.
    ordinary: Floats  # (3, units): the evidence that healthy input may reach.
    kept: float  # The share of evidence and of recent sums that outlasts a window.
    usual_count: float  # The spikes of an average unit in an average window.
    runaway_count: float  # A lasting count beyond this is explained by no state.
    enough_suspects: float
    most_empty_windows: int
    calm_windows: int  # How long input must be familiar before there is sound again.


class State(NamedTuple):
    counts: Floats  # The window so far.
    belief: Doubles  # (2, states): the probability of each state, and scratch space.
    lasting: Doubles  # One number: the fading mean of the count of all units together.
    recent: Doubles  # (2, units): fading sums of the spikes seen and of those expected.
    expected: Floats  # (2, units): in this window, and the log of that with the unit's gain.
    pairs: Floats  # (units, units): the evidence that two units have changed places, upper half.
    best_pairs: NDArray[np.int32]  # Scratch space.
    evidence: Floats  # (3, units)
    peaks: Floats  # (3, units): the most that there has been.
    doubt: Floats  # For each unit, from 0 to 1 for a suspect.
    tally: NDArray[np.int64]


@_kernel
def _has_a_say(constants: Constants, state: State, u: int) -> bool:
    """Units that are falling silent have none, or half the array dying would pass for dozing."""
    failing = state.evidence[DEAD, u] > constants.ordinary[DEAD, u] / 3
    return bool(constants.trust[u] > 0 and state.doubt[u] < 1 and not failing)


@_kernel
def _expect(constants: Constants, state: State) -> None:
    """Update the belief in each state, and expect each unit's count from the other units'."""
    belief, ahead = state.belief[0], state.belief[1]
    n_states, largest = len(belief), constants.odds.shape[1] - 1
    for k in range(n_states):
        ahead[k] = 0
    for j in range(n_states):
        for k in range(n_states):
            ahead[k] += belief[j] * constants.transitions[j, k]
    for u in range(len(state.counts)):
        if _has_a_say(constants, state, u):
            odds, total = constants.odds[u, round(min(state.counts[u], largest))], 0.0
            for k in range(n_states):
                ahead[k] = ahead[k] * odds[k] + 1e-200
                total += ahead[k]
            scale = 1 / total
            for k in range(n_states):
                ahead[k] *= scale
    for k in range(n_states):
        belief[k] = ahead[k]
    for u in range(len(state.counts)):
        odds, rates = constants.odds[u, round(min(state.counts[u], largest))], constants.rates[u]
        had_a_say, total, mean = _has_a_say(constants, state, u), 0.0, 0.0
        for k in range(n_states):
            weight = belief[k] / odds[k] if had_a_say else belief[k]
            total += weight
            mean += weight * rates[k]
        state.expected[0, u] = mean / total


@_kernel
def _fading(constants: Constants, state: State) -> float:
    """The share of the recent sums that is kept. Those of a fault must not outlast it for long."""
    return constants.kept ** (5 if state.tally[SILENT] else 1)


@_kernel
def _arousal(state: State) -> float:
    """The recent gain of the units that still fire. When a bird dozes, they all slow down."""
    seen, awaited = state.recent[0], state.recent[1]
    weighted = total = _PRIOR_SPIKES
    for u in range(len(seen)):
        weighted += seen[u] * min(seen[u] / (awaited[u] + 1), DRIFT)
        total += seen[u]
    return float(weighted / total)


@_kernel
def _has_run_away(constants: Constants, state: State) -> bool:
    """The liveliest state could explain any one such window, but it never lasted so long."""
    count = min(state.counts.sum(), 2 * constants.runaway_count)  # So no brief artefact decides.
    state.lasting[0] = LASTING_KEPT * state.lasting[0] + (1 - LASTING_KEPT) * count + 1e-30
    return bool(state.lasting[0] > constants.runaway_count)


@_kernel
def _weigh_rates(constants: Constants, state: State, arousal: float) -> None:
    """Add the evidence that each unit is dead, and that it is too fast."""
    seen, awaited, fading = state.recent[0], state.recent[1], _fading(constants, state)
    allowed_gain = 0.0 if _has_run_away(constants, state) else DRIFT
    for u in range(len(seen)):
        count, expected = state.counts[u], state.expected[0, u]
        gain = (seen[u] + _PRIOR_SPIKES) / (awaited[u] + _PRIOR_SPIKES)
        state.expected[1, u] = math.log(expected * min(max(gain, 1 / DRIFT), DRIFT))
        seen[u] = seen[u] * fading + count + 1e-30
        awaited[u] = awaited[u] * fading + expected
        dead = count * math.log(DEAD_SHARE) + (1 - DEAD_SHARE) * expected * arousal / DRIFT
        fast = count * math.log(FAST_TIMES) - (FAST_TIMES - 1) * expected * allowed_gain
        for kind, step in ((DEAD, dead), (FAST, fast)):
            # A unit that fires only in song must stay dead through the pauses.
            holds = kind == DEAD and state.evidence[kind, u] > constants.ordinary[kind, u]
            before = state.evidence[kind, u] * (1.0 if holds else constants.kept)
            after = before + min(step * constants.trust[u], LARGEST_STEP)
            most = constants.ordinary[kind, u] * _MOST_KEPT
            state.evidence[kind, u] = min(after, most) if after > 1e-6 else 0.0


@_kernel
def _weigh_pairs(constants: Constants, state: State, kept: np.float32, scale: np.float32) -> None:
    """Add, for each pair, how much better its counts fit with the two units' places changed."""
    n_units, best_pairs = len(state.counts), state.best_pairs
    for u in range(n_units):
        best_pairs[u] = 0
    for u in range(n_units):
        # Half the table is enough. Each row starts at a whole SIMD register.
        first = u // 16 * 16
        row, best, own_best = state.pairs[u, first:], best_pairs[first:], np.int32(0)
        counts, logs, trust = (
            state.counts[first:],
            state.expected[1, first:],
            constants.trust[first:],
        )
        ordinary, dead_from = (
            constants.ordinary[MISPLACED, first:],
            constants.ordinary[DEAD, first:],
        )
        dead, own = state.evidence[DEAD, first:], u - first
        count, log, own_trust, own_ordinary = counts[own], logs[own], trust[own], ordinary[own]
        alive = dead[own] < dead_from[own]
        for v in range(len(row)):
            apart = logs[v] - log
            apart -= min(max(apart, -ALIKE), ALIKE)
            step = (count - counts[v]) * apart * min(own_trust, trust[v]) * scale
            after = row[v] * kept + min(max(step, -LARGEST_PAIR_STEP), LARGEST_PAIR_STEP)
            most = max(own_ordinary, ordinary[v]) * _MOST_KEPT
            row[v] = after = min(after, most) if after > np.float32(1e-6) else _ZERO
            # A dead unit resembles every slow one, which is nothing against the slow one.
            whole, none = np.int32(after * _STEPS_PER_NAT), np.int32(0)
            own_best = max(own_best, whole if dead[v] < dead_from[v] else none)
            best[v] = max(best[v], whole if alive else none)
        best[own] = max(best[own], own_best)
    for u in range(n_units):
        state.evidence[MISPLACED, u] = best_pairs[u] / _STEPS_PER_NAT


@_kernel
def _judge(constants: Constants, state: State) -> None:
    """Count the suspects, and fall silent or end the silence."""
    tally, suspects, wrong_rates = state.tally, 0.0, 0.0
    for u in range(len(state.counts)):
        weight = doubt = 0.0
        for kind in range(3):
            evidence = state.evidence[kind, u]
            state.peaks[kind, u] = max(state.peaks[kind, u], evidence)
            share = min((evidence / constants.ordinary[kind, u] - 1) / CONVINCING, 1.0)
            if kind == MISPLACED:
                wrong_rates += max(weight, doubt)
                share *= abs(share)  # Among so many pairs, slight doubts are common.
            doubt = max(doubt, share)
            if kind == FAST and share == 1:
                # One wild unit can swamp the decoder, so it counts by its excess of spikes.
                excess = (state.recent[0, u] - state.recent[1, u]) * (1 - _fading(constants, state))
                weight = excess / constants.usual_count
        state.doubt[u] = doubt
        suspects += max(weight, doubt)
    tally[WRONG_RATES] = wrong_rates >= constants.enough_suspects
    tally[SINCE_CHANGE] += 1
    if tally[SILENT]:
        calm = suspects < constants.enough_suspects - 0.5
        tally[CALM_WINDOWS] = tally[CALM_WINDOWS] + 1 if calm else 0
        if tally[CALM_WINDOWS] >= constants.calm_windows << (tally[IN_A_ROW] - 1):
            tally[SILENT] = tally[SINCE_CHANGE] = 0
    elif suspects >= constants.enough_suspects:
        soon = tally[SINCE_CHANGE] < _SOON * constants.calm_windows
        tally[IN_A_ROW] = min(tally[IN_A_ROW], _MOST_RELAPSES) + 1 if soon else 1
        tally[SILENT], tally[CALM_WINDOWS], tally[SINCE_CHANGE] = 1, 0, 0


@_kernel
def _share_of_pairs_kept(constants: Constants, state: State) -> float:
    if not state.tally[SILENT]:
        return constants.kept
    # Wrong rates leave much chance evidence among the pairs, which must not outlast them.
    if state.tally[WRONG_RATES]:
        return constants.kept**8
    # Otherwise it fades only in song, or every bout would start with nonsense after a pause.
    singing = state.expected[0].mean() > constants.usual_count
    return constants.kept**2 if singing else 1.0


@_kernel
def _close_window(constants: Constants, state: State) -> None:
    tally = state.tally
    tally[EMPTY_WINDOWS] = 0 if state.counts.sum() > 0 else tally[EMPTY_WINDOWS] + 1
    if tally[EMPTY_WINDOWS] >= constants.most_empty_windows:
        # No input at all is a fault of its own, which says nothing against any one unit.
        for u in range(len(state.counts)):
            state.evidence[DEAD, u] = 0
    else:
        _expect(constants, state)
        arousal = _arousal(state)
        _weigh_rates(constants, state, min(arousal, 1.0))
        kept = _share_of_pairs_kept(constants, state)
        _weigh_pairs(constants, state, np.float32(kept), np.float32(1 / max(arousal, 1.0)))
    _judge(constants, state)


@_kernel
def is_familiar(constants: Constants, state: State) -> bool:
    tally = state.tally
    return bool(not tally[SILENT] and tally[EMPTY_WINDOWS] < constants.most_empty_windows)


@_kernel
def watch_bins(constants: Constants, state: State, counts: Floats, expected: Floats) -> int:
    """Take bins until one starts or ends a silence or settles its cause. Give its row, or -1.

    `expected` gets a row for each window that closes, as far as it has rows.
    """
    tally, window, n_windows = state.tally, state.counts, 0
    was_familiar = is_familiar(constants, state)
    for row in range(len(counts)):
        for u in range(len(window)):
            window[u] += max(counts[row, u], _ZERO)
        tally[BINS_IN_WINDOW] += 1
        if tally[BINS_IN_WINDOW] == constants.window_bins:
            _close_window(constants, state)
            for u in range(len(window)):
                window[u] = 0
                if n_windows < len(expected):
                    expected[n_windows, u] = state.expected[0, u]
            tally[BINS_IN_WINDOW], n_windows = 0, n_windows + 1
            settled = tally[SILENT] and tally[SINCE_CHANGE] == 2 * constants.calm_windows
            if settled or is_familiar(constants, state) != was_familiar:
                return row
    return -1
