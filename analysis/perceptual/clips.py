"""The sounds that a command works on: files, folders, or stretches named in a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from analysis.perceptual.spectrograms import Spectrogram, SpectrogramSettings, spectrogram
from oscine.audio import Sound, find_sounds, is_sound_file, read_sound, sound_info
from oscine.errors import OscineError
from oscine.tables import read_table


@dataclass(frozen=True)
class Clip:
    """A sound file, or the stretch of it from `onset_s` to `offset_s`."""

    path: Path
    onset_s: float = 0.0
    offset_s: float | None = None
    label: str = ""
    individual: str = ""

    @property
    def name(self) -> str:
        return str(self.path) if self.offset_s is None else f"{self.path}@{self.onset_s:g}"

    def read(self, channel: int = 0) -> Sound:
        if self.offset_s is None:
            return read_sound(self.path, channel)
        rate = sound_info(self.path).rate
        start, stop = round(self.onset_s * rate), round(self.offset_s * rate)
        return read_sound(self.path, channel, start=start, stop=stop)

    def spectrogram(self, settings: SpectrogramSettings, channel: int = 0) -> Spectrogram:
        sound = self.read(channel)
        with self.named_in_errors():
            return spectrogram(sound.samples, sound.rate, settings)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except OscineError as error:
            raise OscineError(f"{self.name}: {error}") from error


def find_clips(inputs: Sequence[Path]) -> list[Clip]:
    """The clips of sound files, folders of them, and tables, in the order given.

    A table has `path`, and may have `onset_s` with `offset_s`, `label` and `individual`. Without
    that last column, a file's folder stands for its individual.
    """
    clips = []
    for source in inputs:
        if not source.exists():
            raise OscineError(f"There is no file or folder {source}.")
        if source.is_dir() or is_sound_file(source):
            paths = find_sounds(source) if source.is_dir() else [source]
            clips += [Clip(path, individual=path.parent.name) for path in paths]
        else:
            clips += _clips_of_table(source)
    if not clips:
        named = ", ".join(map(str, inputs)) or "the command"
        raise OscineError(f"There are no sounds in {named}. Give sound files, a folder or a table.")
    return clips


def _clips_of_table(source: Path) -> list[Clip]:
    table = read_table(source, required=["path"])
    paths = table.paths("path")
    labels = table.text("label") if "label" in table.columns else [""] * len(paths)
    folders = [path.parent.name for path in paths]
    individuals = table.names("individual") if "individual" in table.columns else folders
    spans: list[tuple[float, float | None]] = [(0.0, None)] * len(paths)
    if "onset_s" in table.columns or "offset_s" in table.columns:
        times = (table.numbers(name).tolist() for name in ("onset_s", "offset_s"))
        spans = list(zip(*times, strict=True))
    return [
        Clip(path, *span, label, individual)
        for path, span, label, individual in zip(paths, spans, labels, individuals, strict=True)
    ]
