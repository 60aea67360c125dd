"""How these jobs read a corpus, and send its clips through a network in batches."""

import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from analysis.clip import Clip
from analysis.corpus import RECORDING_COLUMNS, Corpus, Sounds, read_corpus
from analysis.perceptual.result import each_source, paths_in
from analysis.perceptual.settings import SpectrogramSettings
from analysis.perceptual.spectrograms import MAX_SOUND_S, Image, spectrogram_in_band
from oscine.audio import is_sound_file
from oscine.errors import OscineError, refuse_if_all_failed
from oscine.parallel import parallel_map
from oscine.parallel.cache import Arrays

Images = dict[SpectrogramSettings, list[Image]]
Work = Callable[[Images], Mapping[str, Any]]

_IMAGES_A_BATCH = 48


def read_clips(sounds: Sounds, channel: int, kind: str = "syllables") -> Corpus:
    """`read_corpus`, where a table must say whose each clip is, and from where, or never."""
    sources = each_source(sounds)
    parts = [_checked(source, kind) for source in sources]
    corpus = read_corpus(parts[0] if len(parts) == 1 else parts, kind=kind, channel=channel)[:]
    corpus.listed_in = list(dict.fromkeys([*paths_in(sources), *corpus.listed_in]))
    return corpus


def _checked(source: Any, kind: str) -> Any:
    if isinstance(source, Clip) or any(map(is_sound_file, paths_in(source))):
        return source
    corpus = read_corpus(source, kind=kind)
    is_one_table = len(corpus.listed_in) <= 1 and not corpus.source.is_dir()
    for name in ("individual", *RECORDING_COLUMNS):
        if is_one_table and any(corpus.columns.get(name, ())):
            corpus.column(name)
    return corpus


def individuals_of(corpus: Corpus) -> list[str]:
    """Where the corpus names none, a file's folder stands for its individual."""
    pairs = zip(corpus.columns.get("individual", [""] * len(corpus)), corpus, strict=True)
    return [name or (clip.path.parent.name if clip.path else "") for name, clip in pairs]


def names_of(corpus: Corpus) -> list[str]:
    """Whole paths. Samples in memory may all have one name, so they go by their row."""
    return [c.name if c.path else name for c, name in zip(corpus, corpus.names, strict=True)]


def image_of(clip: Clip, settings: SpectrogramSettings) -> Image:
    """The values of the clip's spectrogram. An error names the clip."""
    try:
        return spectrogram_in_band(*clip.read(MAX_SOUND_S)[:2], settings).values
    except OscineError as error:
        raise error if clip.name in str(error) else OscineError(f"{clip.name}: {error}") from None


def map_images(
    work: Work, corpus: Corpus, views: Collection[SpectrogramSettings], images_each: int = 1
) -> tuple[list[int], list[Arrays], list[str]]:
    """`map_clips` for work on a batch of spectrograms, which are made in each of the `views`.

    Gives the rows that finished, each batch's results, and a message for each other row.
    """
    task = partial(_on_readable, work=work, views=list(dict.fromkeys(views)))
    batches = in_batches(corpus.clips, images_each)
    parts = parallel_map(task, batches, description="Embedding", thread_safe=True)
    problems = [problem for part in parts for problem in part.pop("problems").tolist()]
    refuse_if_all_failed(failed := list(filter(None, problems)), len(corpus))
    rows = [row for row, problem in enumerate(problems) if not problem]
    return rows, list(filter(None, parts)), failed


def _on_readable(clips: list[Clip], work: Work, views: list[SpectrogramSettings]) -> dict[str, Any]:
    found, problems = [], [""] * len(clips)
    for row, clip in enumerate(clips):
        try:
            found.append([image_of(clip, view) for view in views])
        except OscineError as error:
            problems[row] = str(error)
    images = {view: [each[at] for each in found] for at, view in enumerate(views)}
    return {"problems": problems, **(work(images) if found else {})}


def in_batches(clips: Sequence[Clip], images_each: int = 1) -> list[list[Clip]]:
    """Runs of clips that go through a network together.

    A batch ends where a clip's own name says so, and not after a count, so a clip that is added
    or removed leaves the others cached.
    """
    batches: list[list[Clip]] = [[]]
    for clip in clips:
        batches[-1].append(clip)
        if zlib.crc32(clip.name.encode(errors="replace")) % _IMAGES_A_BATCH < images_each:
            batches.append([])
    return [batch for batch in batches if batch]
