"""Raw voltage in any of the formats: finding the recording that a path means, and its streams."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from oscine.errors import MissingFile, OscineError
from oscine.files import PathLike
from stream.names import bare_label, name_list
from stream.sources import intan, open_ephys, spikeglx
from stream.sources.signals import Stream

# An Open Ephys session holds Record Node N/experimentN/recordingN.
_DEPTHS = ("", "*/", "*/*/", "*/*/*/")
_HEADERS = (open_ephys.STRUCTURE, "*.meta", "*.[rR][hH][dDsS]")


class _Found(NamedTuple):
    path: Path
    streams_of: Callable[[Path], list[Stream]]


def is_raw(path: PathLike) -> bool:
    """Kilosort's files may lie inside a recording, and are then what is meant."""
    return not Path(path, "spike_times.npy").exists() and bool(_recordings_at(Path(path)))


def is_part_of_raw(path: Path) -> bool:
    """Whether this is a recording's file, or a folder that itself holds one."""
    return bool(_recordings_of([path, *path.glob("*")]))


class RawRecording:
    """The streams of one recording, of which `electrodes` is the one that is decoded.

    That is the one named `stream`, or else the fastest with electrodes. A path that leads to the
    file or folder of one stream names that stream.
    """

    def __init__(self, path: PathLike, stream: str | None = None) -> None:
        self.path = Path(path)
        found = _recordings_at(self.path)
        if not found:
            raise MissingFile(f"There is no Open Ephys, SpikeGLX or Intan recording in {path}.")
        if len(found) > 1:
            places = name_list(
                [str(each.path).removesuffix(open_ephys.STRUCTURE) for each in found]
            )
            raise OscineError(
                f"{path} holds {len(found)} recordings: {places}. Give the folder or a file of one."
            )
        self.streams = found[0].streams_of(found[0].path)
        self.electrodes = self.stream(stream, "stream") if stream else self._likeliest()

    def stream(self, name: str, argument: str) -> Stream:
        return self._only([stream for stream in self.streams if stream.name == name], argument)

    def channel(self, typed: str) -> tuple[Stream, str]:
        """Find CHANNEL or STREAM/CHANNEL in any letter case, among the electrodes' stream first."""
        found = [
            (stream, name)
            for stream in self.streams
            for name in stream.channels
            if bare_label(typed) in (bare_label(name), bare_label(f"{stream.name}/{name}"))
        ]
        found = [pair for pair in found if pair[0] is self.electrodes] or found
        if not found:
            raise OscineError(f"{self.path} has no channel '{typed}'. {self.microphone_choices()}")
        if len({stream.name for stream, _ in found}) > 1:
            names = name_list([f"{stream.name}/{name}" for stream, name in found])
            raise OscineError(f"{self.path} has {names}. Give one of those as `microphone`.")
        return next((pair for pair in found if pair[1] == typed), found[0])

    def microphone_choices(self) -> str:
        inputs = [
            name
            for stream in self.streams
            for name in stream.channels
            if stream.auxiliary or name not in stream.neural
        ]
        if inputs:
            return f"Its analogue inputs are {name_list(inputs)}."
        return f"It has only electrodes: {name_list(self.electrodes.channels)}."

    def voltage_channels(self, microphone: str | None) -> tuple[str, ...]:
        """The electrodes. A microphone among them would give the decoder the song itself."""
        heard = self.channel(microphone) if microphone else None
        neural = tuple(name for name in self.electrodes.neural if (self.electrodes, name) != heard)
        if not neural:
            raise OscineError(f"{self.electrodes.path} has no electrodes. Choose another `stream`.")
        return neural

    def _likeliest(self) -> Stream:
        given = self.path.resolve()
        meant = {given, given.with_suffix(".bin") if given.is_file() else given}
        streams = [stream for stream in self.streams if stream.neural] or self.streams
        named = [s for s in streams if meant & {s.path.resolve(), *s.path.resolve().parents}]
        streams = named or streams
        streams = [stream for stream in streams if not stream.auxiliary] or streams
        # Clocks of one nominal rate differ a little, and so must count as equally fast.
        fastest = max(stream.rate for stream in streams)
        return self._only([stream for stream in streams if stream.rate > 0.9 * fastest], "stream")

    def _only(self, chosen: list[Stream], argument: str) -> Stream:
        if len(chosen) != 1:
            names = name_list([stream.name for stream in self.streams])
            raise OscineError(f"{self.path} has the streams {names}. Choose one with `{argument}`.")
        return chosen[0]


def _recordings_at(path: Path) -> list[_Found]:
    if path.is_file():
        found = _Found(path, intan.streams_of)
        return [found] if intan.is_traditional(path) else _recordings_of([path])
    below = (file for depth in _DEPTHS for name in _HEADERS for file in path.glob(depth + name))
    return _recordings_of(path.glob("*")) or _recordings_of(below)


def _recordings_of(files: Iterable[Path]) -> list[_Found]:
    found = {
        _Found(recording, reader.streams_of)
        for file in files
        if not file.name.startswith(".") and file.is_file()  # macOS leaves ._ files in a copy.
        for reader in (open_ephys, spikeglx, intan)
        if (recording := reader.recording_of(file))
    }
    return sorted(found, key=lambda each: each.path)
