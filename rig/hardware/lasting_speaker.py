"""A speaker that can be closed after its JACK server has died.

PortAudio 19.6 then waits ten minutes for the server in any attempt to close the stream, and aborts
the process when it is asked to look for devices. Neither can be called off, so that PortAudio is
abandoned, and a fresh copy of the library takes its place. With ALSA none of this is needed.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from oscine.speaker import Speaker, portaudio

# Freeing an abandoned stream would leave its library with a pointer to nothing.
_abandoned: list[object] = []


class LastingSpeaker(Speaker):
    def close(self) -> None:
        if self in _abandoned:
            return
        if self._lost_its_jack_server():
            _abandoned.extend([self, portaudio()._lib])
            _load_fresh_portaudio()
        else:
            super().close()

    def _lost_its_jack_server(self) -> bool:
        stream, sounddevice = self._stream, portaudio()
        if stream.closed or stream.stopped or stream.active or self._failure:
            return False
        host = sounddevice.query_hostapis(sounddevice.query_devices(stream.device)["hostapi"])
        return sys.platform == "linux" and "JACK" in host["name"]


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
