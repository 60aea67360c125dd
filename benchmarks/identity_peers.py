"""Plain forms and peers of the call analysis, for its benchmarks and its tests."""

from unittest import mock

import numpy as np


def direct_adft(sound, rate, basis_hz, frame=1024, hop=256):
    """The adaptive DFT as its formula reads, computing only the frames that are shown."""
    phase = 2 * np.pi * np.cumsum(basis_hz) / rate
    instants = [0]
    while instants[-1] < len(sound):
        instants.append(instants[-1] + round(rate / basis_hz[instants[-1]]))
    instants = np.array(instants[:-1])
    frequencies_hz = np.fft.rfftfreq(frame, 1 / rate)
    columns = []
    for wanted in range(0, len(sound) + 1, hop):
        centre = instants[np.argmin(np.abs(instants - wanted))]
        half, previous = 0, None
        while half != previous:
            lowest_hz = basis_hz[max(centre - half, 0) : centre + half + 1].min()
            half, previous = round(1.5 * rate / lowest_hz), half
        window, at = np.blackman(2 * half + 1), np.arange(centre - half, centre + half + 1)
        inside = (at >= 0) & (at < len(sound))
        angles = np.outer(frequencies_hz / basis_hz[centre], phase[at[inside]] - phase[centre])
        sums = np.exp(-1j * angles) @ (window[inside] * sound[at[inside]])
        columns.append(2 * np.abs(sums) / window.sum())
    return np.array(columns).T


def metric_learn_lmnn(**parameters):
    """metric-learn's LMNN, without its input check, which scikit-learn 1.8 broke."""
    from metric_learn import LMNN

    peer = LMNN(**parameters)
    peer._prepare_inputs = mock.Mock(side_effect=lambda points, labels, **_: (points, labels))
    return peer
