"""A recorded onset is PortAudio's estimate, which can be several milliseconds off.

`oscine rig selftest DIR --loopback DEVICE` measures the difference on an input that hears the
speaker. Use a microphone or a line-level cable, and never an amplifier's speaker terminals.

Seven sweeps are played, and their median delay is added to all onsets, offsets and TTL marks. It
includes any delay that the input does not report, and 2.9 ms for each metre of air. Calibrating
again without a loopback keeps the measured delay, unless `[speaker]` has changed.
"""

import time
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError
from oscine.speaker import SpeakerError, portaudio
from rig.hardware.clock import Clock
from rig.hardware.sound.base import Clip, Ended, Failed, Player, Samples

SWEEP_S = 0.1
LONGEST_LATENCY_S = 0.4
# Chance alone correlates about 0.05 with the sweep; a cable gives 1, and a small room 0.3 or more.
WEAKEST_MATCH = 0.2


class Recorder:
    """Records the first channel of an input while it is open, with the time of each block."""

    def __init__(self, device: str, rate: int, block_frames: int) -> None:
        sounddevice = portaudio()
        self.rate = rate
        self._block_frames = block_frames
        self._blocks: list[tuple[float, NDArray[np.float32]]] = []
        try:
            self._stream = sounddevice.InputStream(
                rate, block_frames, device, channels=1, dtype="float32", callback=self._keep
            )
            self._stream.start()
        except (sounddevice.PortAudioError, ValueError) as error:
            raise OscineError(
                f"Cannot record from '{device}': {error}. List devices with: python -m sounddevice"
            ) from error

    def _keep(self, block: NDArray[np.float32], _frames: int, times: Any, _status: Any) -> None:
        known = times.inputBufferAdcTime and times.currentTime
        age_s = times.currentTime - times.inputBufferAdcTime if known else self._stream.latency
        self._blocks.append((time.monotonic() - age_s, block[:, 0].copy()))

    def take(self) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """The samples recorded since the last call, and the monotonic time of each."""
        blocks, self._blocks = self._blocks, []
        if not blocks:
            raise OscineError("The input delivers no sound. Check that it is still plugged in.")
        starts_s, samples = zip(*blocks, strict=True)
        times_s = np.add.outer(starts_s, np.arange(self._block_frames) / self.rate)
        return np.concatenate(samples), times_s.ravel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.close()


def locate(sound: Samples, recording: Samples) -> tuple[int, float]:
    """Where a sound starts in a recording, and their correlation there, ignoring its sign."""
    if len(recording) < len(sound):
        return 0, 0.0
    size = len(recording)
    spectrum = np.fft.rfft(recording) * np.fft.rfft(sound, size).conj()
    products = np.abs(np.fft.irfft(spectrum, size)[: size - len(sound) + 1])
    start = int(products.argmax())
    norms = float(np.linalg.norm(sound) * np.linalg.norm(recording[start : start + len(sound)]))
    return start, float(products[start]) / norms if norms else 0.0


def play_through(player: Player, clock: Clock, clip: Clip, attempts: int = 5) -> Ended:
    """Play a clip and wait for its end, starting again after a drop-out."""
    player.play(clip)
    while True:
        clock.wait([player])
        for report in player.read():
            if isinstance(report, Ended):
                return report
            if isinstance(report, Failed):
                if attempts == 1 or player.fault:
                    raise SpeakerError(report.reason)
                return play_through(player, clock, clip, attempts - 1)


def sweep(rate: int) -> Samples:
    """A rising tone whose correlation with itself has one sharp peak."""
    low_hz, high_hz = 500, min(10_000, 0.4 * rate)
    time_s = np.arange(round(SWEEP_S * rate)) / rate
    cycles = low_hz * time_s + (high_hz - low_hz) * time_s**2 / (2 * SWEEP_S)
    return np.asarray(np.sin(2 * np.pi * cycles) * np.hanning(len(time_s)))


def measure_delays(
    player: Player, clock: Clock, recorder: Recorder, clip: Clip, repeats: int = 7
) -> list[float]:
    """For each playing of `clip`, how long after its reported onset it was recorded."""
    delays_s: list[float] = []
    for _ in range(2 * repeats):
        ended = play_through(player, clock, clip)
        clock.wait([], ended.offset_s + LONGEST_LATENCY_S)
        samples, times_s = recorder.take()
        near = times_s > ended.onset_s - LONGEST_LATENCY_S
        start, match = locate(clip.samples, samples[near])
        if match >= WEAKEST_MATCH:
            delays_s.append(float(times_s[near][start] - ended.onset_s))
        if len(delays_s) == repeats:
            return delays_s
    raise OscineError(
        "The test sound was not heard on the input. Check the cable, or move the microphone "
        "closer to the speaker."
    )
