"""The numba kernel behind `Detector`. Each loop runs across channels, so that it vectorises."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream.stages.kernels import kernel

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

LARGEST_UV = np.float32(1e6)
EPOCH_SAMPLES = 2048
# Song raises the background too. A quick fall lets each bout start from the same thresholds.
FALLS_FASTER = 4

# Without "nnan", so that a NaN in the input can still be seen.
_kernel = kernel(fastmath={"contract"})

_STEPS_PER_UV = np.float32(128)
# Keeps a silent channel's filter away from denormal numbers, which are very slow.
_TRICKLE = np.float32(1e-12)
_MOST_GUESSES = 6  # Then the search halves its range, which is sure to end.
_INT32_LIMIT = np.int32(2**31 - 1)


class Constants(NamedTuple):
    coefficients: Floats  # Gain, a1 and a2 of the high-pass, then of the low-pass.
    downward: Floats  # For each channel, 1 if it crosses downwards and otherwise 0.
    upward: Floats
    referenced: Floats  # 1 if the common signal is subtracted from it.
    shared: bool  # Whether there are enough channels to reference and to spot artefacts.
    dead_samples: int
    blank_before: int
    blank_after: int
    # Thresholds follow the noise. Each array ends with an entry for the common signal.
    rise: float  # The share of a rise that is followed in one epoch, or 0 for none.
    widths: Floats  # Each threshold, in units of the noise's median size.
    lowest: Floats  # The bounds of that size.
    highest: Floats
    misjudged: Floats  # Its true size over the assumed, by the epoch's samples under the assumed.


class State(NamedTuple):
    history: Floats  # (6, channels): the last two inputs, high-passed and band-passed values.
    last_beyond: Integers
    last_artefact: Integers  # One number.
    keys: NDArray[np.int32]
    thresholds: Floats  # These three end with an entry for the common signal.
    noise: Floats  # The median size of the voltage.
    under_noise: NDArray[np.int32]  # How many of this epoch's samples were smaller.
    is_beyond: NDArray[np.uint8]  # For each channel at this sample, padded to whole eights.
    seen: Integers  # One number: how many samples have come.
    traces: Floats  # The last rows of referenced voltage, with the common signal as a last column.


@_kernel
def _band_pass(voltage: Floats, history: Floats, coefficients: Floats, out: Floats) -> None:
    """One sample of every channel. A value that cannot be voltage is replaced by the last one."""
    high, a1, a2, low, b1, b2 = coefficients
    x1, x2, y1, y2, z1, z2 = history[0], history[1], history[2], history[3], history[4], history[5]
    for c in range(len(voltage)):
        before = x1[c]
        x = voltage[c] if abs(voltage[c]) < LARGEST_UV else before
        out[c] = high * ((x - before) - (before - x2[c])) + _TRICKLE
        x1[c], x2[c] = x, before
    for c in range(len(voltage)):
        y = out[c] - a1 * y1[c] - a2 * y2[c]
        out[c] = low * (y + y1[c] + y1[c] + y2[c])
        y1[c], y2[c] = y, y1[c]
    for c in range(len(voltage)):
        z = out[c] - b1 * z1[c] - b2 * z2[c]
        z1[c], z2[c], out[c] = z, z1[c], z


@_kernel
def _median(values: Floats, keys: NDArray[np.int32]) -> np.float32:
    """The median to 1/128 uV. Searching by counting beats selection, as it has no branches."""
    lowest, highest, total = _INT32_LIMIT, np.int32(-_INT32_LIMIT), np.int64(0)
    for c in range(len(keys)):
        key = np.int32(values[c] * _STEPS_PER_UV)
        keys[c], lowest, highest = key, min(lowest, key), max(highest, key)
        total += key
    half, guess, tries = len(keys) // 2, total / len(keys), 0
    # About how far apart the middle values of normal noise lie.
    spacing = 0.4 * (float(highest) - float(lowest)) / len(keys)
    while lowest < highest:
        aimed = tries < _MOST_GUESSES and lowest <= guess < highest
        pivot = np.int32(math.floor(guess)) if aimed else np.int32((lowest + highest) >> 1)
        count = np.int32(0)
        for c in range(len(keys)):
            count = np.int32(count + np.int32(keys[c] <= pivot))
        if count == half:
            return np.float32(_middle_around(keys, pivot)) / _STEPS_PER_UV
        lowest = np.int32(pivot + 1) if count < half else lowest
        highest = highest if count < half else pivot
        guess, tries = pivot + (half - count) * spacing, tries + 1
    return np.float32(lowest) / _STEPS_PER_UV


@_kernel
def _middle_around(keys: NDArray[np.int32], pivot: np.int32) -> float:
    """The median of keys, given a pivot with exactly half of them, rounded down, at or below it."""
    bottom = np.int32(-_INT32_LIMIT)
    below, above = bottom, _INT32_LIMIT
    for c in range(len(keys)):
        key = keys[c]
        below = max(below, key if key <= pivot else bottom)
        above = min(above, _INT32_LIMIT if key <= pivot else key)
    return float(above) if len(keys) % 2 else (float(below) + float(above)) / 2


@_kernel
def _reference(values: Floats, common: np.float32, referenced: Floats, state: State) -> np.int32:
    """Subtract the common signal; count the channels then past their threshold, either way."""
    thresholds, noise, under_noise = state.thresholds, state.noise, state.under_noise
    count, is_beyond = np.int32(0), state.is_beyond
    for c in range(len(referenced)):
        value = values[c] - common * referenced[c]
        values[c] = value
        is_beyond[c] = beyond = abs(value) > thresholds[c]
        count = np.int32(count + np.int32(beyond))
    for c in range(len(noise)):
        under_noise[c] += np.int32(abs(values[c]) < noise[c])
    return count


@_kernel
def _follow_noise(constants: Constants, state: State) -> None:
    """At an epoch's end, move each threshold towards the noise that the epoch had."""
    noise, thresholds = state.noise, state.thresholds
    # At first there is nothing to go by but the epochs so far, of which the last is the surest.
    starting = 2 / (state.seen[0] / EPOCH_SAMPLES + 1)
    for c in range(len(noise)):
        ratio = constants.misjudged[state.under_noise[c]]
        state.under_noise[c] = 0
        # A stretch of zeros tells nothing of the noise that will follow it.
        if ratio > 0:
            share = max(constants.rise * (1 if ratio > 1 else FALLS_FASTER), starting)
            followed = noise[c] * ratio ** min(share, 1)
            noise[c] = min(max(followed, constants.lowest[c]), constants.highest[c])
            thresholds[c] = constants.widths[c] * noise[c]
    thresholds[-1] = max(constants.widths[-1] * noise[-1], _median(thresholds, state.keys))


@_kernel
def find_crossings(
    constants: Constants,
    state: State,
    voltage: Floats,
    first_sample: int,
    found: Integers,
    n_found: int,
) -> int:
    """Add rows of (sample, channel) to the first `n_found` of `found`; give their new number."""
    last_beyond = state.last_beyond
    downward, upward, n_channels = constants.downward, constants.upward, len(state.keys)
    eights = state.is_beyond.view(np.uint64)  # Few channels are beyond at once, so skip by eights.
    for row in range(len(voltage)):
        if constants.rise and state.seen[0] and state.seen[0] % EPOCH_SAMPLES == 0:
            _follow_noise(constants, state)
        state.seen[0] += 1
        sample, values = first_sample + row, state.traces[row % len(state.traces)]
        _band_pass(voltage[row], state.history, constants.coefficients, values)
        values[-1] = common = _median(values, state.keys) if constants.shared else np.float32(0)
        beyond = _reference(values, common, constants.referenced, state)
        if constants.shared and (2 * beyond > n_channels or abs(common) > state.thresholds[-1]):
            state.last_artefact[0] = sample
            while n_found > 0 and found[n_found - 1, 0] >= sample - constants.blank_before:
                n_found -= 1
        if beyond == 0:
            continue
        blanked = sample <= state.last_artefact[0] + constants.blank_after
        for eight in range(len(eights)):
            if eights[eight] == 0:
                continue
            for c in range(8 * eight, 8 * eight + 8):
                if state.is_beyond[c] and (upward[c] if values[c] > 0 else downward[c]):
                    if not blanked and sample - last_beyond[c] > constants.dead_samples:
                        found[n_found, 0], found[n_found, 1] = sample, c
                        n_found += 1
                    last_beyond[c] = sample
    return n_found
