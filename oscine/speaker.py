"""One PortAudio output stream, kept open, that asks its owner for each block of sound."""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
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
    sounddevice = portaudio()
    sounddevice._terminate()
    sounddevice._initialize()


class Speaker:
    """Plays mono sound on the first two channels of a device.

    `fill(block, onset_s)` runs in the audio thread. It writes into `block`, which starts silent
    and will be heard at `onset_s` on the monotonic clock. `underruns` is counted up before the
    `fill` that follows a drop-out. `rate` defaults to the device's own.
    """

    def __init__(
        self,
        fill: Callable[[Samples, float], None],
        *,
        device: str | int | None = None,
        rate: int | None = None,
        block_frames: int = 0,
        latency: str | float = "low",
    ) -> None:
        sounddevice = portaudio()
        self.underruns = 0
        self._fill = fill
        self._abort = sounddevice.CallbackAbort
        self._failure: Exception | None = None
        self._last_block_s = time.monotonic()
        try:
            found = sounddevice.query_devices(device, "output")
            self._stream = sounddevice.OutputStream(
                device=found["index"],
                samplerate=rate,
                channels=min(2, found["max_output_channels"]),
                dtype="float32",
                blocksize=block_frames,
                latency=latency,
                callback=self._play_block,
            )
        except (ValueError, sounddevice.PortAudioError) as error:
            names = [d["name"] for d in sounddevice.query_devices() if d["max_output_channels"]]
            raise SpeakerError(
                f"Cannot open the sound device '{'default' if device is None else device}': "
                f"{error}. Output devices found: {', '.join(names) or 'none'}."
            ) from error
        self.name: str = found["name"]
        self.rate: int = round(self._stream.samplerate)
        self.latency_s: float = self._stream.latency

    def start(self) -> None:
        """Begin calling `fill`. Until then the owner can use `rate` to get ready."""
        self._last_block_s = time.monotonic()
        try:
            self._stream.start()
        except portaudio().PortAudioError as error:
            self.close()
            raise SpeakerError(f"Cannot start the sound device '{self.name}': {error}.") from error

    def check(self) -> None:
        """Raise `SpeakerError` if a started stream no longer plays."""
        if self._failure is not None:
            raise SpeakerError(f"Playback failed: {self._failure!r}") from self._failure
        if time.monotonic() - self._last_block_s > STALL_LIMIT_S or self._stream.closed:
            raise SpeakerError(f"The sound device '{self.name}' has stopped. Is it connected?")

    def close(self) -> None:
        """Close the stream, or abandon it if its JACK server has died.

        PortAudio 19.6 would then wait ten minutes for the server, and abort the process when next
        asked to look for devices. So a fresh copy of the library takes its place.
        """
        if self in _abandoned:
            return
        if self._lost_its_jack_server():
            _abandoned.extend([self, portaudio()._lib])
            _load_fresh_portaudio()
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

    def _play_block(self, output: Samples, frames: int, times: Any, status: Any) -> None:
        self._last_block_s = time.monotonic()
        self.underruns += status.output_underflow
        # The stream's clock differs by host API, so only a difference of its times is usable.
        ahead_s = times.outputBufferDacTime - times.currentTime
        if not 0 < ahead_s < _LONGEST_BELIEVABLE_LATENCY_S:
            ahead_s = self.latency_s
        output.fill(0)
        try:
            self._fill(output[:, 0], self._last_block_s + ahead_s)
        except Exception as error:
            # Nothing can catch an error in this thread, so `check` raises it in the owner's.
            output.fill(0)
            self._failure = error
            raise self._abort from error
        output[:, 1:] = output[:, :1]


def _load_fresh_portaudio() -> None:
    sounddevice = portaudio()
    memory_map = Path("/proc/self/maps").read_text().splitlines()
    mapped = (line.split(maxsplit=5)[-1] for line in memory_map)
    library = next(path for path in mapped if "libportaudio" in path and Path(path).exists())
    # The loader shares a file that is loaded already, but not a copy of it.
    with tempfile.TemporaryDirectory() as folder:
        sounddevice._lib = sounddevice._ffi.dlopen(shutil.copy(library, folder))
    sounddevice._initialized = 0
    sounddevice._initialize()
