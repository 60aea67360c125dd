"""From recordings to a distance, and from sounds to the distances among them.

A sound may last up to 120 s, and its sample rate must be at least twice the top of the band.
`distance` takes up to 10,000 sounds, and prints the distances of up to 1,000. `neighbours` takes
up to 5,000 syllables of one bird. The torch loss does not check a sound's band.

The default distance hears time more and more coarsely after a sound's onset. Once two whistles
are a quarter apart in pitch, their distance grows only slowly.
"""

from functools import partial
from pathlib import Path
from typing import Any

from analysis.clip import Clip
from analysis.corpus import Corpus, Sounds
from analysis.per_clip import channel_notes, map_clips
from analysis.perceptual import figures
from analysis.perceptual.apd.distance import (
    APD,
    Model,
    Vectors,
    as_apd,
    check_pairwise_size,
    checksums,
    pairwise,
)
from analysis.perceptual.apd.pretraining import PIECES, pretrain
from analysis.perceptual.apd.training_clips import SongClips
from analysis.perceptual.clips import names_of, read_clips
from analysis.perceptual.evidence import Estimate
from analysis.perceptual.result import RECORD, FileResult, PerceptualResult, paths_in
from analysis.perceptual.settings import (
    DEFAULT_SPECTROGRAM,
    JigsawSettings,
    SpectrogramSettings,
)
from analysis.perceptual.spectrograms import sound_in_band
from oscine.errors import OscineError
from oscine.files import PathLike, provenance
from oscine.files.outputs import MODEL_MARK
from oscine.results import Finding, Plot, Result, Rows
from oscine.tables import write_matrix

MAX_SHOWN = 1000
_CHANCE, _LITTLE_LEARNED = 1 / PIECES, 0.4
_LOSSES = ("training_loss", "validation_loss")


class Pretraining(FileResult):
    """A distance, from `train_distance`. `save` writes one model file.

    For a network, the table and the plot, "losses", have the mean losses of each epoch.

    Attributes
    ----------
    model : APD
        A network's `about["piece_accuracy"]` is the share of held-out pieces that it placed.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> result = train_distance(songs, JigsawSettings(clip_frames=16, epochs=2))
    >>> result.table().shape
    (2, 2)
    """

    MARK = MODEL_MARK

    model: APD
    checkpoint: Path | None = None

    def _write_files(self, file: Path) -> None:
        self.model.save(file)
        if self.checkpoint:
            self.checkpoint.unlink(missing_ok=True)

    def summary(self) -> dict[str, Any]:
        about = {"spectrogram": self.model.settings, **self.model.about}
        return {"model": self.saved, **about, **Result.summary(self)}

    @property
    def _is_network(self) -> bool:
        return self.model.embedder.network != "hearing"

    @property
    def finding(self) -> Finding | None:
        """Whether a network learned the jigsaw."""
        if not self._is_network:
            return None
        limits = self.model.about["piece_accuracy_interval"] or ()
        return jigsaw_finding(Estimate(self.model.about["piece_accuracy"], *limits))

    def _text(self) -> str:
        if self._is_network:
            return ""
        view = self.model.settings
        return (
            f"This distance hears {view.low_hz:g} to {view.high_hz:g} Hz on the {view.scale.name} "
            "scale. It needs no training, so the sounds were only checked against that band."
        )

    def _tables(self) -> dict[str, Any]:
        if not self._is_network:
            return {}
        return {"losses": lambda: {name: self.model.about[name] for name in _LOSSES}}

    def _plots(self) -> dict[str, Plot]:
        return {name: figures.losses_plot(make()) for name, make in self._tables().items()}


def jigsaw_finding(accuracy: Estimate) -> Finding:
    figure = (
        f"it put {accuracy.text('.1%')} of the pieces of held-out recordings in their places, "
        f"where chance is {_CHANCE:.0%}."
    )
    if accuracy.low > _CHANCE:
        return Finding("yes", f"The network learned the jigsaw: {figure}")
    if accuracy.high < _LITTLE_LEARNED:
        return Finding("no", f"The network did not learn the jigsaw: {figure} Train for longer.")
    advice = "A tenth of the recordings are held out, so give 30 or more to settle it."
    return Finding("undecided", f"The network may have learned the jigsaw: {figure} {advice}")


def train_distance(
    songs: Sounds,
    settings: JigsawSettings | None = None,
    spectrogram: SpectrogramSettings = DEFAULT_SPECTROGRAM,
    *,
    channel: int = 0,
    checkpoint: Path | None = None,
) -> Pretraining:
    """Make a distance for a band and a scale, or pre-train a network on unlabelled song.

    The default distance learns nothing from the songs, and only checks that it can hear them.
    Weighting its features by their spread in a corpus was tried, and did not help.

    Parameters
    ----------
    songs
        Anything that `read_corpus` takes. A network needs at least three recordings.
    settings
        A network and its schedule, to train in place of the default distance.
    spectrogram
        How the model sees sound.
    channel
        Which channel to use if a file has several, counted from 0.
    checkpoint
        A file for the state after each epoch, from which an interrupted call resumes.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> result = train_distance(songs, spectrogram=SpectrogramSettings(scale="mel", bands=128))
    >>> APD(result.save("finch.apd")).settings.bands
    128
    """
    corpus = read_clips(songs, channel, "bouts")
    if settings is None:
        model, failed, checkpoint = APD.default(spectrogram), _unheard(corpus, spectrogram), None
    else:
        cuts = SongClips.from_corpus(corpus, spectrogram, settings.clip_frames)
        model, failed = pretrain(cuts, settings, checkpoint=checkpoint), list(cuts.failed)
    chosen = settings or spectrogram
    model.about |= provenance(chosen, corpus.inputs, settings.seed if settings else None)
    model.about["channel"] = channel
    return Pretraining(
        model=model,
        checkpoint=checkpoint,
        settings=chosen,
        inputs=corpus.inputs,
        notes=channel_notes(corpus),
        failed=failed,
    )


def _unheard(corpus: Corpus, settings: SpectrogramSettings) -> list[str]:
    """A message for each clip that cannot be read, or that lies outside the band."""
    check = partial(_check_clip, settings=settings)
    return map_clips(check, corpus, description="Checking the band", thread_safe=True).failed


def _check_clip(clip: Clip, settings: SpectrogramSettings) -> dict[str, int]:
    return {"samples": len(sound_in_band(*clip.read()[:2], settings))}


def train_for(
    out: PathLike,
    overwrite: bool,
    songs: Sounds,
    settings: JigsawSettings | None,
    spectrogram: SpectrogramSettings,
    channel: int,
) -> Pretraining:
    """`train_distance` once `out` is claimed, with the checkpoint beside that file."""
    corpus, checkpoint = read_clips(songs, channel, "bouts"), Path(f"{Path(out)}.checkpoint")
    Pretraining.claim(out, overwrite, corpus.inputs)
    return train_distance(corpus, settings, spectrogram, channel=channel, checkpoint=checkpoint)


def train_model(
    songs: Sounds,
    out: PathLike,
    spectrogram: SpectrogramSettings = DEFAULT_SPECTROGRAM,
    jigsaw: JigsawSettings | None = None,
    *,
    channel: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """`train_distance` and `save` in one call, which resumes if repeated. Gives the summary.

    Parameters
    ----------
    songs, spectrogram, channel
        As for `train_distance`.
    jigsaw
        Its `settings`.
    out, overwrite
        The model file, and whether it may replace an earlier model.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> train_model(songs, "finch.apd")["model"].name
    'finch.apd'
    """
    result = train_for(out, overwrite, songs, jigsaw, spectrogram, channel)
    return result._saved_summary(out, overwrite)


class Distances(PerceptualResult):
    """The distances among sounds, from `compare_sounds`. Its table and plot are "distances".

    Attributes
    ----------
    names : list of str
        The sounds that could be read, in the order given.
    vectors : array, shape (sounds, features)
        A unit vector for each.
    distances : array, shape (sounds, sounds)
        From 0 to 1, or up to 2 for a tuned model.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> compare_sounds(songs).table().columns.tolist()
    ['path', 'clip 0', 'clip 1', 'clip 2']
    """

    FILES = ("distances.csv", RECORD)

    names: list[str]
    vectors: Vectors
    distances: Vectors

    def summary(self) -> dict[str, Any]:
        shown = self.distances if len(self.names) <= MAX_SHOWN else None
        return {"sounds": self.names, "distances": shown, **self._record()}

    def _text(self) -> str:
        if self.saved or len(self.names) > MAX_SHOWN:
            return f"Distances among {len(self.names)} sounds."
        if len(self.names) == 2 and not self.failed:
            return f"{self.distances[0, 1]:.6g}"
        rows = zip(self.names, self.distances.tolist(), strict=True)
        return "\n".join("".join(f"{value:.6f}\t" for value in row) + name for name, row in rows)

    def _closing_line(self, saved: Path | None) -> str:
        return str(saved / self.FILES[0]) if saved else ""

    def _tables(self) -> dict[str, Any]:
        rows = ([name, *row] for name, row in zip(self.names, self.distances, strict=True))
        return {"distances": lambda: Rows(["path", *self.names], rows)}

    def _plots(self) -> dict[str, Plot]:
        return {"distances": figures.distances_plot(self.distances)}

    def _write_files(self, folder: Path) -> None:
        write_matrix(folder / self.FILES[0], "path", self.names, self.distances)


def compare_sounds(
    sounds: Sounds, model: Model = None, *, channel: int = 0, to_print: bool = False
) -> Distances:
    """Measure the distance between every pair of sounds.

    Parameters
    ----------
    sounds
        Up to 10,000 clips, as anything that `read_corpus` takes.
    model
        An `APD`, or its file. Without one, the default distance.
    channel
        Which channel to use if a file has several, counted from 0.
    to_print
        Refuse at once more than the 1,000 sounds whose distances `print` and `summary` show.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> compare_sounds(songs).distances.shape
    (3, 3)
    """
    apd, corpus = as_apd(model), read_clips(sounds, channel)
    check_pairwise_size(len(corpus))
    if to_print and len(corpus) > MAX_SHOWN:
        raise OscineError(f"{len(corpus)} sounds are over the {MAX_SHOWN} shown. Add `out`.")
    rows, vectors, failed = apd.embed_corpus(corpus)
    if failed and len(rows) < 2:  # Its 0 from itself would pass for the distance that was wanted.
        raise OscineError("\n".join(["Only one sound is left to compare.", *failed]))
    return Distances(
        names=names_of(corpus[rows]),
        vectors=vectors,
        distances=pairwise(vectors),
        arguments={"channel": channel},
        model_sha256=checksums([model]),
        inputs=[*paths_in(model), *corpus.inputs],
        notes=channel_notes(corpus),
        failed=failed,
    )


def measure_distances(
    sounds: Sounds,
    model: Model = None,
    out: PathLike | None = None,
    *,
    channel: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """`compare_sounds` and `save` in one call. Gives the summary.

    Its `distances` has a row for each sound that was given, so here a bad file is an error.

    Parameters
    ----------
    sounds, model, channel
        As for `compare_sounds`.
    out, overwrite
        The folder for the results, and whether they may replace earlier ones.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> measure_distances(songs, out="distances")["distances"].shape
    (3, 3)
    """
    Distances.claim(out, overwrite, paths_in(sounds))
    result = compare_sounds(sounds, model, channel=channel, to_print=out is None)
    if result.failed:
        raise OscineError("\n".join(result.failed))
    return result._saved_summary(out, overwrite)
