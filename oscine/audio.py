"""Sound files. Empty, cut-off and non-finite files are refused; channels are never averaged.

WAV (also RF64 and W64), FLAC, AIFF, Ogg and MP3 are read at their own rate and bit depth. Hidden
files such as `.DS_Store` and `._song.wav` are passed over. A file name in Latin-1, as old archives
have, is shown with its proper letters. Only a box refuses such a name.
"""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike, NDArray

from oscine.errors import MissingFile, OscineError
from oscine.files import PathLike, atomic_path, readable, visible_entries, watching_room
from oscine.files.interrupts import uninterrupted

Samples = NDArray[np.float32]

SOUND_SUFFIXES = frozenset({".aif", ".aiff", ".flac", ".mp3", ".ogg", ".rf64", ".w64", ".wav"})
MAX_WHOLE_FRAMES = 2**30  # 4 GB as float32; longer files are read with `read_blocks`.

# libsndfile reads what is left of a cut-off file, and mentions the loss only in its log.
_SIZE_IN_LOG = re.compile(r"^\s*(?:data|SSND|Riff size|riff)\s*: (\d+) \(should be (\d+)\)", re.M)
# Programs that write to a pipe cannot know the size, and put about 2 or 4 GB.
_UNKNOWN_SIZES = (range(0x7FFF0000, 0x80000100), range(0xFFFF0000, 0x100000000))


class Sound(NamedTuple):
    """One channel of a file, or a column for each of two, with full scale at 1.

    `channels` is how many the file has.
    """

    samples: Samples
    rate: int
    channels: int = 1

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate


class SoundInfo(NamedTuple):
    frames: int
    rate: int
    channels: int

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate


def sound_info(path: PathLike) -> SoundInfo:
    with _open(path) as file:
        return SoundInfo(file.frames, file.samplerate, file.channels)


def read_sound(
    path: PathLike, channel: int = 0, *, start: int = 0, stop: int | None = None
) -> Sound:
    """Read one channel (the first is 0), whole or from frame `start` up to frame `stop`."""
    return read_chosen(path, channel, lambda _: (start, stop))


def read_chosen(
    path: PathLike, channel: int, choose: Callable[[SoundInfo], tuple[int, int | None]]
) -> Sound:
    """`read_sound` with a `start` and `stop` that depend on the header. It opens the file once."""
    with _open(path, channel) as file:
        start, stop = choose(SoundInfo(file.frames, file.samplerate, file.channels))
        frames = min(file.frames, file.frames if stop is None else stop) - start
        if start < 0 or frames <= 0:
            raise OscineError(
                f"{path} lasts {file.frames / file.samplerate:.3f} s, and holds nothing of the "
                f"stretch that starts at {start / file.samplerate:.3f} s."
            )
        if frames > MAX_WHOLE_FRAMES:
            raise OscineError(f"{path} is too long to read whole (over 2^30 samples). Split it.")
        file.seek(start)
        blocks = list(_blocks(file, path, channel, frames, block_frames=2**20))
        return Sound(np.concatenate(blocks), file.samplerate, file.channels)


def read_blocks(path: PathLike, channel: int = 0, block_frames: int = 2**20) -> Iterator[Samples]:
    """Read one channel piece by piece, in constant memory."""
    with _open(path, channel) as file:
        yield from _blocks(file, path, channel, file.frames, block_frames)


def resample(samples: ArrayLike, rate: float, new_rate: float) -> Samples:
    """The same sound at another rate, with its pitch, length and timing kept."""
    single = np.ascontiguousarray(samples, dtype=np.float32)
    if rate == new_rate:
        return single
    return np.asarray(soxr.resample(single, rate, new_rate, quality="HQ"))


def write_sound(
    path: PathLike,
    samples: ArrayLike,
    rate: int,
    subtype: str | None = None,
    *,
    comment: str = "",
    durable: bool = True,
) -> None:
    """Write a file whole or not at all. The default is 24 bits, and clipping is refused.

    `comment` goes into the file's tags. Many small files are written much sooner if not `durable`.
    """
    values = np.asarray(samples)
    if not np.isfinite(values).all():
        raise OscineError(f"Cannot write {path}: the sound holds NaN or infinity.")
    peak = float(np.abs(values).max(initial=0))
    if peak > 1 and subtype not in ("FLOAT", "DOUBLE"):
        raise OscineError(f"Cannot write {path}: the sound would clip (its peak is {peak:.3g}).")
    if Path(path).suffix.lower() not in (".wav", ".flac", ".aiff"):
        raise OscineError(f"Cannot write {path}: end the name in .wav, .flac or .aiff.")
    # In memory, since libsndfile waits for the disk on closing a file.
    content, channels = io.BytesIO(), values.shape[1] if values.ndim > 1 else 1
    kind = Path(path).suffix[1:]
    with (
        uninterrupted(),  # libsndfile calls back into Python, where Ctrl-C would only lose bytes.
        soundfile.SoundFile(content, "w", rate, channels, subtype or "PCM_24", format=kind) as file,
    ):
        if comment:
            file.comment = readable(comment)
        file.write(values)
    with atomic_path(path, durable) as temporary:
        temporary.write_bytes(content.getbuffer())


@contextmanager
def sound_writer(path: Path, rate: int, comment: str) -> Iterator[Any]:
    """An open 24-bit mono file, for a sound that is too long to hold."""
    with (
        watching_room(path),
        soundfile.SoundFile(_system_name(path), "w", rate, 1, "PCM_24") as file,
    ):
        file.comment = readable(comment)
        yield file


def _system_name(path: PathLike) -> str | bytes:
    """The form in which soundfile takes any name, also one that is not UTF-8."""
    return os.fspath(path) if os.name == "nt" else os.fsencode(path)


def is_sound_file(path: Path) -> bool:
    return path.suffix.lower() in SOUND_SUFFIXES and not path.name.startswith(".")


def find_sounds(folder: PathLike) -> list[Path]:
    """Every sound file under `folder`, in order of name. Hidden files are passed over."""
    if not Path(folder).is_dir():
        raise MissingFile(f"There is no folder {folder}.")
    found = []
    for entry in visible_entries(Path(folder)):
        if entry.is_dir():
            found += find_sounds(entry)
        elif is_sound_file(entry):
            found.append(entry)
    return found


@contextmanager
def _open(path: PathLike, channel: int = 0) -> Iterator[Any]:
    if not Path(path).is_file():
        raise MissingFile(f"There is no sound file {path}.")
    try:
        with soundfile.SoundFile(_system_name(path)) as file:
            _check_header(file, path, channel)
            yield file
    except soundfile.LibsndfileError as error:
        raise OscineError(
            f"{path} is damaged, cut off or not a sound file: {error.error_string}"
        ) from error


def _check_header(file: Any, path: PathLike, channel: int) -> None:
    if file.frames == 0:
        raise OscineError(f"{path} is empty: it holds no samples.")
    for sizes in _SIZE_IN_LOG.findall(file.extra_info):
        promised, present = map(int, sizes)
        # One byte short is a writer that left out the padding of an odd-sized chunk.
        if promised > present + 1 and not any(promised in span for span in _UNKNOWN_SIZES):
            raise OscineError(
                f"{path} is cut off: it holds {present} of {promised} bytes. Copy it again."
            )
    if not 0 <= channel < file.channels:
        raise OscineError(
            f"{path} has no channel {channel}: it has {file.channels}, counted from 0."
        )


def _read_channel(file: Any, channel: int, frames: int) -> Any:
    if file.subtype == "PCM_16":  # NumPy scales these several times sooner, to the same values.
        return file.read(frames, "int16", always_2d=True)[:, channel] * np.float32(2**-15)
    return file.read(frames, "float32", always_2d=True)[:, channel]


def _blocks(
    file: Any, path: PathLike, channel: int, frames: int, block_frames: int
) -> Iterator[Samples]:
    while frames > 0:
        block = _read_channel(file, channel, min(frames, block_frames))
        if len(block) == 0:
            raise OscineError(f"{path} is cut off: {frames} samples are missing. Copy it again.")
        if not np.isfinite(block).all():
            raise OscineError(f"{path} holds samples that are NaN or infinite.")
        frames -= len(block)
        yield np.ascontiguousarray(block)
