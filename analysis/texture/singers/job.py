"""The whole study of singers."""

import tempfile
from pathlib import Path
from typing import Any

from analysis.corpus import Sounds, inputs_named, read_corpus
from analysis.per_clip import channel_notes
from analysis.recognition.own import OwnFeatures
from analysis.segmented import is_segmented
from analysis.texture.singers import clustering
from analysis.texture.singers.compare import compare_features
from analysis.texture.singers.convergence import study_convergence
from analysis.texture.singers.features import measure_sample
from analysis.texture.singers.result import SingerStudy
from analysis.texture.singers.sampling import Sample, sample_of, sample_pieces
from analysis.texture.singers.settings import SingerSettings
from oscine.errors import MissingFile
from oscine.files import PathLike


def compare_singers(
    corpus: Sounds, settings: SingerSettings | None = None, *, features: Any = None
) -> SingerStudy:
    """Cluster and classify singers by texture, and find the stable length of their song.

    Parameters
    ----------
    corpus : Segments, their folder, or anything else that `read_corpus` takes
        Of segments, clips and syllables are studied, and so is convergence. Anything
        else is one set of "sounds". Each sound needs its `individual`.
    settings : SingerSettings, optional
    features : array of shape (sounds, features) or DataFrame, optional
        Your own, to test beside texture, as the setting `features` gives them from a file.

    Returns
    -------
    SingerStudy

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> singers = [Singer(seed) for seed in (0, 1)]
    >>> songs = [each.sing(bouts=1, pause_s=0.05).samples for each in singers for _ in range(2)]
    >>> corpus = Corpus.from_arrays(songs, 32_000, individual=list("aabb"))
    >>> quick = SingerSettings(folds=2, max_epochs=1, clustering=False)
    >>> compare_singers(corpus, quick).summary()["chance"]
    {'sounds': 0.5}
    """
    settings = settings or SingerSettings()
    if settings.vgg_weights is not None and not settings.vgg_weights.is_file():
        raise MissingFile(f"There is no file of VGG19 weights {settings.vgg_weights}.")
    study = SingerStudy(settings=settings)
    for sample in _draw(corpus, study, features):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            _compare(sample, study, Path(scratch))
    if settings.vgg_weights is None:
        study.notes.append("The VGG19 baseline is left out: name its weights with `vgg_weights`.")
    return study


def study_singers(
    source: Sounds,
    out: PathLike,
    settings: SingerSettings | None = None,
    *,
    overwrite: bool = False,
) -> SingerStudy:
    """`compare_singers`, and then `SingerStudy.save`.

    Parameters
    ----------
    source, settings
        As for `compare_singers`.
    out : str or Path
        The folder for the report and its tables.
    overwrite : bool
        Replace the study that was saved there.

    Returns
    -------
    SingerStudy

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> singers = [Singer(seed) for seed in (0, 1)]
    >>> songs = [each.sing(bouts=1, pause_s=0.05).samples for each in singers for _ in range(2)]
    >>> corpus = Corpus.from_arrays(songs, 32_000, individual=list("aabb"))
    >>> quick = SingerSettings(folds=2, max_epochs=1, clustering=False)
    >>> study_singers(corpus, "singers", quick).table_names
    ['scores', 'controls', 'confusions', 'predictions']
    """
    SingerStudy.claim(out, overwrite, inputs_named(source))
    study = compare_singers(source, settings)
    study.save(out, overwrite)
    return study


def _draw(source: Sounds, study: SingerStudy, features: Any) -> list[Sample]:
    """Also finds the convergence, so that the long table of syllables is freed before measuring."""
    settings, is_cut = study.settings, is_segmented(source)
    clips = read_corpus(source, kind="clips", channel=settings.channel)
    study.inputs = [*(inputs_named(source) or clips.inputs), *settings.files]
    own = OwnFeatures.read(settings, features, clips)
    study.notes += own.recorded.notes if own else []
    if not is_cut:
        study.notes.append(
            "Each file is taken as one sound. For syllables, clips and the stable length, give "
            "the folder that `oscine analysis segment` writes."
        )
        sounds = clips.with_margins(kept=False)
        return [sample_of("sounds", sounds, range(len(clips)), settings, own)]
    syllables = read_corpus(source, kind="syllables", channel=settings.channel)
    samples, notes = sample_pieces(clips, syllables, settings, own)
    study.notes += notes
    if settings.convergence_bouts:
        bouts = read_corpus(source, kind="bouts")
        found = study_convergence(bouts, syllables, settings)
        study.convergence, study.stable_length_by_singer_s, study.failed = found
    return samples


def _compare(sample: Sample, study: SingerStudy, scratch: Path) -> None:
    """The features' files in `scratch` are closed when this returns, so they can be deleted."""
    measured, kind = measure_sample(sample, study.settings, scratch), sample.kind
    study.comparisons[kind] = compare_features(measured, study.settings)
    study.sounds[kind], study.grouped_by[kind] = measured.sample.corpus, sample.grouped_by
    study.failed += measured.failed
    study.notes += [note for note in channel_notes(study.sounds[kind]) if note not in study.notes]
    design = measured.sample.design
    if unscored := sorted(set(design.individuals[~design.scored])):
        study.notes.append(
            f"No accuracy counts the {kind} of {', '.join(unscored)}: they are from one day, or "
            "from files that hold one each. Give a second day in a column 'day'."
        )
    if study.settings.clustering and (count := len(measured.entries)) < clustering.FEWEST_SOUNDS:
        study.notes.append(f"{count} {kind} are too few for UMAP, and are not clustered.")
