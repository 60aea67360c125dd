"""`oscine analysis apd` and `oscine analysis morph`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from analysis import perceptual
from analysis.perceptual.settings import (
    DEFAULT_SPECTROGRAM,
    DEFAULT_TUNING,
    JIGSAW_PRESETS,
    SPECTROGRAM_PRESETS,
    HoldOut,
    JigsawSettings,
    ListenerSettings,
    MorphSettings,
    ShiftSettings,
    Trunk,
    TuningSettings,
    from_file,
    typed_in,
)
from oscine.cli.options import Channel, Json, Overwrite, SettingsFile, options_from_settings
from oscine.errors import OscineError

Model = Annotated[
    Path | None, Parameter(help="A model from `apd train` or `apd tune`, in place of the default.")
]
Folder = Annotated[Path, Parameter(help="The folder for the results.")]
Others = Annotated[tuple[Path, ...], Parameter(help="Another model to compare, such as a mel one.")]
ImageNet = Annotated[Path | None, Parameter(help="A file of VGG19's ImageNet weights to compare.")]
PoolStages = Annotated[bool, Parameter(help="Join a bird's trials from all stages.")]
Thresholds = Annotated[
    Path | None, Parameter(help="A table of frequency_hz, and threshold_hz or weber_fraction.")
]


def scale(*, thresholds: Thresholds = None, json: Json = False) -> int:
    """Show how uniform each frequency scale is for starlings, or for a table of thresholds."""
    return perceptual.compare_scales(thresholds).finish_command(None, False, json)


@options_from_settings(without={"network"})
def train(
    *songs: Path,
    out: Path,
    bands: Literal["star186", "star291"] = "star186",
    scale: Literal["star", "mel", "hz"] | None = None,
    thresholds: Thresholds = None,
    network: Trunk | None = None,
    options: JigsawSettings,
    settings: SettingsFile = None,
    channel: Channel = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Make a distance for another band or scale, or pre-train one of the thesis's networks.

    Parameters
    ----------
    songs
        Sound files, folders, tables with a `path` column, or the folder that `segment` wrote.
    out
        The model file to write.
    bands
        186 bands from 850 to 10,000 Hz, or 291 up to 22,050 Hz.
    scale
        How the bands are spaced: star unless given. Use mel for a species with no thresholds.
    network
        hearing, the default, needs no training. compact and vgg19 learn the thesis's jigsaw, and
        the options that follow are for them. Run the command again to resume their training.
    """
    from analysis.perceptual.apd.job import train_for

    if scale and thresholds:
        raise OscineError("`thresholds` builds the scale, so leave out `scale`.")
    view = from_file(SPECTROGRAM_PRESETS[bands], settings, "spectrogram")
    if scale or thresholds:
        view = view.changed(scale=scale or perceptual.species_scale(thresholds))
    typed = {key.strip().lower() for key in typed_in(settings, "jigsaw")}
    if network is None and "network" in typed:
        network = from_file(JigsawSettings(), settings, "jigsaw").network
    jigsaw = None
    if network is not None and network != "hearing":
        jigsaw = from_file(JIGSAW_PRESETS[network], settings, "jigsaw", options)
        jigsaw = jigsaw.changed(network=network)
    result = train_for(out, overwrite, songs, jigsaw, view, channel)
    if jigsaw is None and (unused := (typed | options.model_fields_set) - {"network"}):
        result.notes.append(
            f"Not used: {', '.join(sorted(unused))}. To train a network, add --network compact."
        )
    return result.finish_command(out, overwrite, json)


def distance(
    *sounds: Path,
    model: Model = None,
    out: Path | None = None,
    channel: Channel = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Measure the distance between two sounds, or among all the sounds of a folder.

    Parameters
    ----------
    sounds
        Sound files, folders, or tables with `path` and perhaps `onset_s` and `offset_s`.
    out
        A folder for distances.csv. Without it the distances are printed.
    """
    perceptual.Distances.claim(out, overwrite, sounds)
    result = perceptual.compare_sounds(sounds, model, channel=channel, to_print=out is None)
    return result.finish_command(out, overwrite, json)


@options_from_settings()
def shifts(
    *syllables: Path,
    out: Folder,
    model: Model = None,
    compare: Others = (),
    imagenet: ImageNet = None,
    options: ShiftSettings,
    channel: Channel = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Find what shifts in time and frequency cost, beside pixel error and an untrained network.

    Parameters
    ----------
    syllables
        A table with path, onset_s, offset_s and perhaps label, or a folder of clips.
    """
    perceptual.Shifts.claim(out, overwrite, syllables)
    return perceptual.study_shifts(
        syllables, model, options, compare=compare, imagenet=imagenet, channel=channel
    ).finish_command(out, overwrite, json)


def neighbours(
    *syllables: Path,
    model: Model = None,
    compare: Others = (),
    imagenet: ImageNet = None,
    channel: Channel = 0,
    json: Json = False,
) -> int:
    """Score nearest-neighbour accuracy on syllable types, beside the same controls.

    Parameters
    ----------
    syllables
        A table with path, onset_s, offset_s, label and perhaps individual.
    """
    return perceptual.study_neighbours(
        syllables, model, compare=compare, imagenet=imagenet, channel=channel
    ).finish_command(None, False, json)


@options_from_settings()
def morph(
    *motifs: Path,
    out: Folder,
    songs: tuple[Path, ...] = (),
    model: Path | None = None,
    options: MorphSettings,
    settings: SettingsFile = None,
    channel: Channel = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Make and check morph continua between motifs, with an experiment file for each cohort.

    Parameters
    ----------
    motifs
        Sound files, a folder, or a table with path, onset_s and offset_s. They become A, B, C...
        Eight give the thesis's 24 continua and three cohorts.
    songs
        For the autoencoder: more song of the species, to learn what lies between motifs.
    model
        With `--spacing apd`: a model from `apd train` or `apd tune`, in place of the default.
    """
    view = from_file(DEFAULT_SPECTROGRAM, settings, "spectrogram")
    chosen = from_file(MorphSettings(spectrogram=view), settings, "morph", options)
    perceptual.Morphs.claim(out, overwrite, [*motifs, *songs])
    result = perceptual.morph_motifs(
        motifs, chosen, songs=songs, model=model, channel=channel, checkpoints=out
    )
    return result.finish_command(out, overwrite, json)


@options_from_settings()
def listen(
    morphs: Path, *, out: Path, options: ListenerSettings, overwrite: Overwrite = False
) -> int:
    """Make a simulated listener, for `oscine rig simulate --listener`.

    Parameters
    ----------
    morphs
        The folder that `oscine analysis morph` made.
    out
        The table to write, with each sound's chance of a right peck.
    """
    perceptual.Listening.claim(out, overwrite, [morphs / "morphs.csv", morphs / "motifs.csv"])
    return perceptual.simulate_listener(morphs, options).finish_command(out, overwrite, False)


def fit(
    *trials: Path,
    out: Folder,
    pool_stages: PoolStages = False,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Fit a psychometric curve for each bird, continuum and stage.

    Parameters
    ----------
    trials
        Birds' folders, or tables with bird, continuum, position, and response or p_right.
    """
    perceptual.Curves.claim(out, overwrite, trials)
    return perceptual.study_curves(trials, pool_stages=pool_stages).finish_command(
        out, overwrite, json
    )


# Tuning all layers has many settings, which the file holds.
@options_from_settings(without=set(TuningSettings.model_fields) - {"layers", "seed"})
def tune(
    *trials: Path,
    out: Folder,
    morphs: Path | None = None,
    model: Model = None,
    hold_out: HoldOut = "continuum",
    pool_stages: PoolStages = False,
    options: TuningSettings,
    settings: SettingsFile = None,
    channel: Channel = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Tune a distance on listeners' judgments, and report how it does on those held out.

    Parameters
    ----------
    trials
        Tables of ratings (first, second, dissimilarity) or of AXB choices (a, x, b, choice). With
        --morphs, birds' folders, or tables with continuum, position, and response or p_right.
    morphs
        The folder of morphs that the birds heard, or its table.
    hold_out
        For morphs: leave out the tested continuum, or all that share a motif with it.
    """
    chosen = from_file(DEFAULT_TUNING, settings, "tuning", options)
    view = from_file(DEFAULT_SPECTROGRAM, settings, "spectrogram")
    result_type = perceptual.LikenessStudy if morphs is None else perceptual.TuningStudy
    result_type.claim(out, overwrite, [*trials] if morphs is None else [morphs, *trials])
    untuned = model or perceptual.APD.default(view)
    if morphs is None:
        study = perceptual.tune_on_likeness(trials, untuned, chosen, channel=channel)
        return study.finish_command(out, overwrite, json)
    return perceptual.tune_distance(
        trials,
        morphs,
        untuned,
        chosen,
        hold_out=hold_out,
        pool_stages=pool_stages,
        channel=channel,
        checkpoints=out,
    ).finish_command(out, overwrite, json)


apd = App(name="apd", help="Use and tune the auditory perceptual distance.")
for place, command in enumerate([scale, train, distance, shifts, neighbours, listen, fit, tune]):
    apd.command(command, sort_key=place)
