"""One sound that an analysis works on, which reads itself."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from oscine.audio import Samples, Sound, SoundInfo, read_chosen, sound_info
from oscine.errors import OscineError
from oscine.files import readable

END_SLACK_S = 0.01  # Annotation programs round the end of a file.


@dataclass(frozen=True, eq=False)
class _InMemory:
    samples: Samples
    rate: int
    name: str

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.samples)} samples at {self.rate} Hz>"


@dataclass(frozen=True, slots=True)
class Clip:
    """One channel of a sound file, a stretch of it, or samples in memory.

    A file is not opened until the clip is read or measured.

    Parameters
    ----------
    source : str or Path
        The sound file. For samples in memory, use `Clip.from_samples`.
    onset_s, offset_s : float, optional
        The stretch, in seconds from the start of the file. By default, all of it.
    channel : int, optional
        Counted from 0. By default the one that the analysis is told to use, or else the first.
    is_final : bool, optional
        No analysis may widen the stretch to its whole file. `stretches` sets this.

    Examples
    --------
    >>> import numpy as np
    >>> clip = Clip.from_samples(np.zeros(8000), 16_000)
    >>> clip.duration_s, clip.rate
    (0.5, 16000)
    >>> clip.read().samples.shape
    (8000,)
    >>> Clip("song.wav", 1.5, 2.0).name
    'song.wav@1.5'
    """

    source: Path | _InMemory
    onset_s: float = 0.0
    offset_s: float | None = None
    channel: int | None = None
    is_final: bool = field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.source, Path | _InMemory):  # The cache watches only a `Path`.
            object.__setattr__(self, "source", Path(self.source))

    @classmethod
    def from_samples(cls, samples: ArrayLike, rate: int, name: str = "the clip") -> "Clip":
        """A clip of `samples`, shape (n,), at `rate` Hz. Full scale is 1, or that of int16/32."""
        values = np.asarray(samples)
        if values.ndim != 1:
            raise OscineError(
                f"{name} has shape {values.shape}. Give each sound as one channel, shape (n,)."
            )
        if not (rate > 0 and float(rate).is_integer()):
            raise OscineError(f"The rate of {name} must be a whole number of Hz, not {rate}.")
        if values.dtype in (np.int16, np.int32):
            values = values / -float(np.iinfo(values.dtype).min)
        if values.dtype.kind != "f":
            raise OscineError(f"{name} holds {values.dtype}. Give floats, with full scale at 1.")
        return cls(_InMemory(values.astype(np.float32, copy=False), int(rate), name))

    @property
    def path(self) -> Path | None:
        """The file, or None for samples in memory."""
        return self.source if isinstance(self.source, Path) else None

    @property
    def is_stretch(self) -> bool:
        return self.offset_s is not None or self.onset_s != 0

    @property
    def name(self) -> str:
        """The path, with `@` and the onset after it for a stretch."""
        whole = readable(str(self.source)) if isinstance(self.source, Path) else self.source.name
        return f"{whole}@{self.onset_s:.10g}" if self.is_stretch else whole

    @property
    def full_name(self) -> str:
        """`name` with the whole path, for tables that are read from another folder."""
        return str(Path(self.name).absolute()) if self.path else self.name

    @property
    def rate(self) -> int:
        """Samples a second."""
        return self._whole().rate

    @property
    def duration_s(self) -> float:
        """Seconds. That of a stretch is known without opening its file."""
        return self.info().duration_s if self.offset_s is None else self.offset_s - self.onset_s

    def info(self) -> SoundInfo:
        """The clip's `frames` and `rate`, and its file's `channels`, from the header alone."""
        whole = self._whole()
        start, stop = self._frames(whole)
        return whole._replace(frames=stop - start)

    def read(self, longest_s: float | None = None) -> Sound:
        """The `samples` (float32, shape (n,), full scale at 1), with their `rate` in Hz.

        A clip that lasts over `longest_s` is refused from its header, before it is decoded.
        """
        frames = partial(self._frames_to_read, longest_s=longest_s)
        if isinstance(self.source, Path):
            return read_chosen(self.source, self.channel or 0, frames)
        samples = self.source.samples[slice(*frames(self._whole()))]
        if not np.isfinite(samples).all():
            raise OscineError(f"{self.name} holds samples that are NaN or infinite.")
        return Sound(samples.copy(), self.source.rate)  # Nothing may change the user's array.

    def stretches(self, intervals_s: ArrayLike) -> list["Clip"]:
        """A clip for each onset and offset, shape (n, 2), in seconds from this clip's start.

        Intervals of equal length give equally many samples.
        """
        if not len(times_s := np.asarray(intervals_s, float).reshape(-1, 2)):
            return []
        whole = self._whole()
        (first, last), rate = self._frames(whole), whole.rate
        onsets_s, offsets_s = times_s.T
        length_s = (last - first) / rate
        fits = (onsets_s >= 0) & (onsets_s <= offsets_s) & (offsets_s <= length_s + END_SLACK_S)
        if not fits.all():
            raise OscineError(no_such_stretch(self.name, length_s, *times_s[fits.argmin()]))
        starts = first + np.round(onsets_s * rate).astype(int)
        stops = (starts + np.round((offsets_s - onsets_s) * rate).astype(int).clip(1)).clip(0, last)
        spans = zip(starts.tolist(), stops.tolist(), strict=True)
        if isinstance(source := self.source, Path):
            return [Clip(source, a / rate, b / rate, self.channel, True) for a, b in spans]
        # Views, so that a worker is sent its stretch and not the whole recording.
        return [
            Clip(_InMemory(source.samples[start:stop], rate, f"{source.name}@{start / rate:.10g}"))
            for start, stop in spans
        ]

    def _whole(self) -> SoundInfo:
        if isinstance(self.source, Path):
            return sound_info(self.source)
        return SoundInfo(len(self.source.samples), self.source.rate, 1)

    def _frames_to_read(self, whole: SoundInfo, longest_s: float | None) -> tuple[int, int]:
        start, stop = self._frames(whole)
        if longest_s is not None and (length_s := (stop - start) / whole.rate) > longest_s:
            raise OscineError(
                f"{self.name} lasts {length_s:.1f} s, and this job takes at most {longest_s:g} s. "
                "Cut it into clips, as with `oscine analysis segment`."
            )
        return start, stop

    def _frames(self, whole: SoundInfo) -> tuple[int, int]:
        offset_s = whole.duration_s if self.offset_s is None else self.offset_s
        if 0 <= self.onset_s < offset_s <= whole.duration_s + END_SLACK_S:
            start, stop = round(self.onset_s * whole.rate), round(offset_s * whole.rate)
            if start < (stop := min(stop, whole.frames)):
                return start, stop
        name = self.path or self.name
        raise OscineError(no_such_stretch(name, whole.duration_s, self.onset_s, offset_s))


def no_such_stretch(name: Path | str, length_s: float, onset_s: float, offset_s: float) -> str:
    return f"{name} lasts {length_s:.3f} s, and has no stretch from {onset_s:g} to {offset_s:g} s."
