"""Raw voltage for given spike times: a stand-in for an electrode array in tests and rehearsals."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from stream.sources import Spikes

NOISE_UV, COMMON_NOISE_UV, HUM_UV, ARTEFACT_UV = 10.0, 15.0, 100.0, 1500.0
HUM_HZ = 50
ARTEFACT_EVERY_S = 1.7
WAVEFORM_S = 0.0013


class SimulatedArray:
    """One channel for each unit and a dead one, with offsets, noise, hum and movement artefacts."""

    def __init__(
        self, spikes: Spikes, seed: int = 0, noise_at: Callable[[float], float] = lambda time_s: 1.0
    ) -> None:
        """`noise_at` gives how many times the usual noise there is at each time."""
        self._spikes, self._noise_at = spikes, noise_at
        self.channels = tuple(f"CH{number + 1}" for number in range(len(spikes.names) + 1))
        self._random = np.random.default_rng(seed)
        self._heights_uv = self._random.uniform(90, 200, len(self.channels))
        self._offsets_uv = self._random.normal(0, 500, len(self.channels)).astype(np.float32)
        self._pickup = self._random.uniform(0.8, 1.2, len(self.channels)).astype(np.float32)
        time_ms = np.arange(round(WAVEFORM_S * spikes.rate)) / spikes.rate * 1e3
        trough, rebound = ((time_ms - 0.2) / 0.12) ** 2, ((time_ms - 0.6) / 0.25) ** 2
        self._waveform = 0.3 * np.exp(-rebound) - np.exp(-trough)

    def voltage(self, start: int, stop: int) -> NDArray[np.float32]:
        """Microvolts, (samples, channels), from sample `start` up to sample `stop`."""
        shape, times = (stop - start, len(self.channels)), self._noise_at(start / self._spikes.rate)
        voltage = self._random.standard_normal(shape, np.float32) * np.float32(times * NOISE_UV)
        voltage += self._common(start, stop, times)[:, None] * self._pickup + self._offsets_uv
        spikes, length = self._spikes, len(self._waveform)
        near = slice(*np.searchsorted(spikes.samples, [start - length, stop]))
        rows = spikes.samples[near, None] - start + np.arange(length)
        columns = np.broadcast_to(spikes.units[near, None], rows.shape)
        inside = (rows >= 0) & (rows < len(voltage))
        waves = (self._heights_uv[columns] * self._waveform).astype(np.float32)
        np.add.at(voltage, (rows[inside], columns[inside]), waves[inside])
        voltage[:, -1] = 0
        return voltage

    def _common(self, start: int, stop: int, noise_times: float) -> NDArray[np.float32]:
        time_s = np.arange(start, stop) / self._spikes.rate
        since_artefact_s = (time_s + ARTEFACT_EVERY_S / 2) % ARTEFACT_EVERY_S
        common = self._random.normal(0, noise_times * COMMON_NOISE_UV, len(time_s))
        common += HUM_UV * np.sin(2 * np.pi * HUM_HZ * time_s)
        return np.asarray(common - ARTEFACT_UV * (since_artefact_s < 0.001), np.float32)
