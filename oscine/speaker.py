"""One PortAudio output stream, kept open, that asks its owner for each block of sound."""

import atexit
import os
import sys
import time
from collections.abc import Callable
from typing import Any, Self

from oscine.audio import Samples
from oscine.errors import OscineError

# A device that is unplugged often stops asking for sound without reporting anything.
STALL_LIMIT_S = 2.0
# Some ALSA set-ups report stream times of zero, or from another clock.
_LONGEST_BELIEVABLE_LATENCY_S = 1.0

# Freeing an abandoned stream would leave its library with a pointer to nothing.
_abandoned: list[object] = []


class SpeakerError(OscineError):
    """The sound device could not be opened, or has stopped."""


class RestartNeeded(SpeakerError):
    """PortAudio cannot be used again by this process."""


def portaudio() -> Any:
    """The sounddevice module. Importing it starts PortAudio, so that waits until it is needed."""
    try:
        import sounddevice
    except OSError as error:
        raise SpeakerError(
            "PortAudio is not installed. On Debian, run: sudo apt install libportaudio2"
        ) from error
    return sounddevice


def rescan_devices() -> None:
    """Find devices that came or went. PortAudio looks only when it starts; close streams first."""
    if _abandoned:
        raise RestartNeeded("The JACK server has died. Start it, and then this program, again.")
    sounddevice = portaudio()
    sounddevice._terminate()
    sounddevice._initialize()


class Speaker:
    """Plays mono sound on the first two channels of a device, or each of `channels` by itself.

    `fill(block, onset_s)` runs in the audio thread. It writes into `block`, which starts silent
    and will be heard at `onset_s` by `time.perf_counter`. That clock is fine on every system, and
    on Linux it is `time.monotonic` itself. `underruns` is counted up before the
    `fill` that follows a drop-out. `rate` defaults to the device's own. The audio thread takes the
    real-time `priority` if the user's limit (`ulimit -r`) allows it. If the system then refuses
    all the same, `priority_refused` says why. With `channels`, a block has a column for each.

    `latency` is how much sound to keep in hand: seconds, "low" for PortAudio's own choice (8 ms on
    ALSA, however small the block), or "block" for a single block.
    """

    def __init__(
        self,
        fill: Callable[[Samples, float], None],
        *,
        device: str | int | None = None,
        rate: int | None = None,
        block_frames: int = 0,
        latency: str | float = "low",
        priority: int = 0,
        channels: int | None = None,
    ) -> None:
        sounddevice = portaudio()
        self.underruns = 0
        self.priority_refused: OSError | None = None
        self._priority = priority if priority and priority <= _highest_priority() else 0
        self._fill = fill
        self._is_mono = channels is None
        self._abort = sounddevice.CallbackAbort
        self._failure: Exception | None = None
        self._last_block_s = time.perf_counter()
        try:
            found = sounddevice.query_devices(device, "output")
            self._stream = sounddevice.OutputStream(
                device=found["index"],
                samplerate=rate,
                channels=channels or min(2, found["max_output_channels"]),
                dtype="float32",
                blocksize=block_frames,
                latency=_latency_to_ask(found, latency, block_frames, rate),
                callback=self._play_block,
            )
        except (ValueError, sounddevice.PortAudioError) as error:
            names = [d["name"] for d in sounddevice.query_devices() if d["max_output_channels"]]
            raise SpeakerError(
                f"Cannot open the sound device '{'default' if device is None else device}': "
                f"{error}. Output devices found: {', '.join(names) or 'none'}."
            ) from error
        self.name: str = found["name"]
        self._host_number = found["hostapi"]
        self.rate: int = round(self._stream.samplerate)
        self.latency_s: float = self._stream.latency

    @property
    def full_name(self) -> str:
        """A `device` that finds this one again. Windows lists each name under several host APIs."""
        return f"{self.name}, {portaudio().query_hostapis(self._host_number)['name']}"

    def start(self) -> None:
        """Begin calling `fill`. Until then the owner can use `rate` to get ready."""
        self._last_block_s = time.perf_counter()
        try:
            self._stream.start()
        except portaudio().PortAudioError as error:
            self.close()
            raise SpeakerError(f"Cannot start the sound device '{self.name}': {error}.") from error

    def check(self) -> None:
        """Raise `SpeakerError` if a started stream no longer plays."""
        if self._failure is not None:
            raise SpeakerError(f"Playback failed: {self._failure!r}") from self._failure
        if time.perf_counter() - self._last_block_s > STALL_LIMIT_S or self._stream.closed:
            raise SpeakerError(f"The sound device '{self.name}' has stopped. Is it connected?")

    def close(self) -> None:
        """Close the stream, or abandon it if its JACK server has died.

        PortAudio 19.6 would then wait ten minutes for the server, and abort the process when next
        asked to look for devices. So it is left alone from then on, also at exit.
        """
        if self in _abandoned:
            return
        if self._lost_its_jack_server():
            _abandoned.append(self)
            atexit.unregister(portaudio()._exit_handler)
        else:
            self._stream.close()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _lost_its_jack_server(self) -> bool:
        stream, sounddevice = self._stream, portaudio()
        if stream.closed or stream.stopped or stream.active or self._failure:
            return False
        host = sounddevice.query_hostapis(sounddevice.query_devices(stream.device)["hostapi"])
        return sys.platform == "linux" and "JACK" in host["name"]

    def _take_priority(self) -> None:
        priority, self._priority = self._priority, 0
        try:
            if os.sched_getparam(0).sched_priority == 0:  # A sound server may have set its own.
                os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
        except OSError as error:
            self.priority_refused = error

    def _play_block(self, output: Samples, frames: int, times: Any, status: Any) -> None:
        if self._priority:
            self._take_priority()
        self._last_block_s = time.perf_counter()
        self.underruns += status.output_underflow
        # The stream's clock differs by host API, so only a difference of its times is usable.
        ahead_s = times.outputBufferDacTime - times.currentTime
        if not 0 < ahead_s < _LONGEST_BELIEVABLE_LATENCY_S:
            ahead_s = self.latency_s
        output.fill(0)
        try:
            self._fill(output[:, 0] if self._is_mono else output, self._last_block_s + ahead_s)
        except Exception as error:
            # Nothing can catch an error in this thread, so `check` raises it in the owner's.
            output.fill(0)
            self._failure = error
            raise self._abort from error
        if self._is_mono:
            output[:, 1:] = output[:, :1]


def _latency_to_ask(
    device: dict[str, Any], latency: str | float, block_frames: int, rate: int | None
) -> str | float:
    """ALSA's shared device (dmix), the default for USB cards, is known by its fixed period.

    With only one period in hand it can fall into dropping out at every period, for good.
    """
    if latency not in ("low", "block"):
        return latency
    period_s: float = device["default_low_output_latency"]
    is_alsa = portaudio().query_hostapis(device["hostapi"])["name"] == "ALSA"
    if is_alsa and period_s == device["default_high_output_latency"]:
        return 2 * period_s
    return "low" if latency == "low" else block_frames / (rate or device["default_samplerate"])


def _highest_priority() -> float:
    if sys.platform != "linux":
        return 0
    import resource

    limit = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
    return float("inf") if limit == resource.RLIM_INFINITY else limit
