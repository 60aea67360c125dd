"""`oscine analysis apd` and `oscine analysis morph`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from analysis.perceptual import _commands as commands
from oscine.console import print_json, say
from oscine.errors import OscineError
from oscine.files import claim_output, provenance, write_json

apd = App(name="apd", help="Train and use the auditory perceptual distance.")

Model = Annotated[Path | None, Parameter(help="A model from `apd train` or `apd tune`.")]
Folder = Annotated[Path, Parameter(help="The folder for the results.")]
Channel = Annotated[int, Parameter(help="Which channel of each file to use, counted from 0.")]
Seed = Annotated[int | None, Parameter(help="Fixes every random choice. 0 unless given.")]
Overwrite = Annotated[bool, Parameter(help="Replace earlier results.")]
Json = Annotated[bool, Parameter(help="Print one JSON document.")]
SettingsFile = Annotated[Path | None, Parameter(help="A TOML file that changes further settings.")]
Others = Annotated[tuple[Path, ...], Parameter(help="Another model to compare, such as a mel one.")]
ImageNet = Annotated[Path | None, Parameter(help="A file of VGG19's ImageNet weights to compare.")]
Thresholds = Annotated[
    Path | None, Parameter(help="A table of frequency_hz, and threshold_hz or weber_fraction.")
]


@apd.command(sort_key=0)
def scale(*, thresholds: Thresholds = None, json: Json = False) -> None:
    """Show how uniform each frequency scale is for starlings, or for a table of thresholds."""
    from analysis.perceptual.scales import species_scale, uniformity

    rows = uniformity(species_scale(thresholds) if thresholds else None)
    commands.show({"scales": rows}, rows, provenance({}, [thresholds] if thresholds else []), json)


@apd.command(sort_key=1)
def train(
    *songs: Path,
    out: Path,
    network: Literal["compact", "vgg19"] = "compact",
    bands: Literal["star186", "star291"] = "star186",
    scale: Literal["star", "mel", "hz"] | None = None,
    thresholds: Thresholds = None,
    epochs: int | None = None,
    settings: SettingsFile = None,
    seed: Seed = None,
    channel: Channel = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Pre-train a distance on unlabelled song. Run it again to resume after an interruption.

    Parameters
    ----------
    songs
        Sound files, folders, or tables with a `path` column.
    out
        The model file to write.
    network
        The quick default, or the network and schedule of the thesis.
    bands
        186 bands from 850 to 10,000 Hz, or 291 up to 22,050 Hz.
    scale
        How the bands are spaced: star unless given. Use mel for a species with no thresholds.
    epochs
        The most passes over the song.
    """
    from analysis.perceptual.jigsaw import JIGSAW_PRESETS, pretrain
    from analysis.perceptual.scales import Scale, species_scale
    from analysis.perceptual.songs import SongClips
    from analysis.perceptual.spectrograms import SPECTROGRAM_PRESETS

    if scale and thresholds:
        raise OscineError("--thresholds builds the scale, so leave out --scale.")
    if out.is_dir():
        raise OscineError(f"{out} is a folder. Give --out the name of a file.")
    claim_output(out, overwrite)
    spacing = species_scale(thresholds) if thresholds else Scale(name=scale) if scale else None
    view = commands.chosen(SPECTROGRAM_PRESETS[bands], settings, "spectrogram", scale=spacing)
    jigsaw = commands.chosen(JIGSAW_PRESETS[network], settings, "jigsaw", epochs=epochs, seed=seed)
    clips = commands.clips(songs, channel)
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    cuts = SongClips.from_files(clips, view, jigsaw.clip_frames, channel)
    model = pretrain(cuts, jigsaw, checkpoint=checkpoint)
    model.about |= provenance(jigsaw, songs, jigsaw.seed) | {"channel": channel}
    model.save(out)
    checkpoint.unlink()
    if json:
        return print_json({"model": out, "spectrogram": view, **model.about})
    print(f"{out}: {model.about['piece_accuracy']:.1%} of pieces right on held-out recordings")


@apd.command(sort_key=2)
def distance(
    *sounds: Path,
    model: Model = None,
    out: Path | None = None,
    channel: Channel = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Measure the distance between two sounds, or among all the sounds of a folder.

    Parameters
    ----------
    sounds
        Sound files, folders, or tables with `path` and perhaps `onset_s` and `offset_s`.
    out
        A folder for distances.csv. Without it the distances are printed.
    """
    from analysis.perceptual.distance import APD, check_pairwise_size, pairwise
    from oscine.tables import write_rows

    loaded, clips = APD(model), commands.clips(sounds, channel)
    if out is not None:
        claim_output(out, overwrite)
    check_pairwise_size(len(clips))
    matrix, names = pairwise(loaded.embed_clips(clips, channel)), [clip.name for clip in clips]
    made_by = provenance({"channel": channel}, [model or "", *sounds])
    if out is not None:
        rows = ([name, *row] for name, row in zip(names, matrix, strict=True))
        write_rows(out / "distances.csv", ["path", *names], rows)
        write_json(out / "provenance.json", made_by)
    if json:
        print_json({"sounds": names, "distances": matrix, **made_by})
    elif out is not None:
        print(out / "distances.csv")
    elif len(names) == 2:
        print(f"{matrix[0, 1]:.6g}")
    else:
        for name, row in zip(names, matrix, strict=True):
            print(*(f"{value:.6f}" for value in row), name, sep="\t")


@apd.command(sort_key=3)
def shifts(
    *syllables: Path,
    out: Folder,
    model: Model = None,
    compare: Others = (),
    imagenet: ImageNet = None,
    count: int = 60,
    max_shift: int = 15,
    seed: int = 0,
    channel: Channel = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Find what shifts in time and frequency cost, beside pixel error and an untrained network.

    Parameters
    ----------
    syllables
        A table with path, onset_s, offset_s and perhaps label, or a folder of clips.
    count
        How many syllables to draw.
    max_shift
        The largest shift, in frames and in bands.
    seed
        Fixes which syllables are drawn.
    """
    from analysis.perceptual import reports
    from analysis.perceptual.distance import APD
    from analysis.perceptual.panel import contenders, study_shifts

    claim_output(out, overwrite)
    options = {"count": count, "max_shift": max_shift, "seed": seed, "channel": channel}
    panel = contenders(APD(model), compare, imagenet)
    costs = study_shifts(panel, commands.clips(syllables, channel), **options)
    rows = reports.shift_rows(costs)
    made_by = provenance(options, filter(None, [model, *compare, imagenet, *syllables]), seed)
    reports.write_results(out, {"shifts": rows}, reports.shift_section(costs), made_by)
    commands.show(
        {"shifts": rows}, [r for r in rows if r["shift"] in (1, max_shift)], made_by, json
    )


@apd.command(sort_key=4)
def neighbours(
    *syllables: Path,
    model: Model = None,
    compare: Others = (),
    imagenet: ImageNet = None,
    channel: Channel = 0,
    json: Json = False,
) -> None:
    """Score nearest-neighbour accuracy on syllable types, beside the same controls.

    Parameters
    ----------
    syllables
        A table with path, onset_s, offset_s, label and perhaps individual.
    """
    from analysis.perceptual.distance import APD
    from analysis.perceptual.panel import contenders, study_neighbours

    panel = contenders(APD(model), compare, imagenet)
    scores = study_neighbours(panel, commands.clips(syllables, channel), channel)
    rows = [asdict(score) for score in scores]
    inputs = filter(None, [model, *compare, imagenet, *syllables])
    commands.show({"scores": rows}, rows, provenance({"channel": channel}, inputs), json)


@apd.command(sort_key=5)
def listen(
    morphs: Path, *, out: Path, cohort: int = 1, seed: int = 0, overwrite: Overwrite = False
) -> None:
    """Make a simulated listener, for `oscine rig simulate --listener`.

    Parameters
    ----------
    morphs
        The folder that `oscine analysis morph` made.
    out
        The table to write, with each sound's chance of a right peck.
    cohort
        Whose sides the listener has learned.
    seed
        Which individual it is.
    """
    from analysis.perceptual.simulation import MorphSet

    claim_output(out, overwrite)
    MorphSet.read(morphs).write_listener(out, cohort, seed)
    print(out)


@apd.command(sort_key=6)
def fit(*trials: Path, out: Folder, overwrite: Overwrite = False, json: Json = False) -> None:
    """Fit a psychometric curve for each bird and continuum.

    Parameters
    ----------
    trials
        Birds' folders, or tables with bird, continuum, position, and response or p_right.
    """
    from analysis.perceptual import reports
    from analysis.perceptual.judgments import read_judgments

    claim_output(out, overwrite)
    judgments = read_judgments(trials)
    rows, notes = reports.curve_rows(judgments), reports.caveats(judgments)
    made_by = provenance({"confidence": 0.95}, trials) | {"notes": notes}
    reports.write_results(out, {"curves": rows}, reports.curve_section(judgments), made_by)
    shown = ("bird", "continuum", "lower", "upper", "steepness", "midpoint")
    commands.show({"curves": rows}, [{k: row[k] for k in shown} for row in rows], made_by, json)


@apd.command(sort_key=7)
def tune(
    *trials: Path,
    morphs: Path,
    out: Folder,
    model: Model = None,
    hold_out: Literal["continuum", "motifs"] = "continuum",
    layers: Literal["adapter", "all"] | None = None,
    settings: SettingsFile = None,
    seed: Seed = None,
    channel: Channel = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Fine-tune a distance on birds' choices, and report how it does on held-out continua.

    Parameters
    ----------
    trials
        Birds' folders, or tables with bird, continuum, position, and response or p_right.
    morphs
        The folder of morphs that they heard, or its table.
    hold_out
        Leave out the tested continuum, or every continuum that shares a motif with it.
    layers
        Add an adapter to the frozen network (the default), or tune every weight as the thesis
        did, which needs a GPU in practice.
    """
    from analysis.perceptual import reports
    from analysis.perceptual.continua import read_continua
    from analysis.perceptual.distance import APD
    from analysis.perceptual.judgments import bird_curves, read_judgments
    from analysis.perceptual.study import study_tuning
    from analysis.perceptual.tuning import DEFAULT_TUNING

    claim_output(out, overwrite)
    tuning = commands.chosen(DEFAULT_TUNING, settings, "tuning", layers=layers, seed=seed)
    loaded, judgments = APD(model), read_judgments(trials)
    curves = bird_curves(judgments, read_continua(morphs))
    study = study_tuning(loaded, curves, tuning, hold_out, channel)
    notes = reports.caveats(judgments) + study.notes
    options = {"hold_out": hold_out, "channel": channel, **dict(tuning)}
    made_by = provenance(options, [model or "", morphs, *trials], tuning.seed) | {"notes": notes}
    files = study.save_models(out, made_by)
    tables = {
        "scores": reports.score_rows(study),
        "cohorts": reports.cohort_rows(study),
    }
    details = {"predictions": reports.prediction_rows(study)}
    reports.write_results(out, tables | details, reports.tuning_section(study, notes), made_by)
    commands.show(tables | {"models": files}, tables["scores"], made_by, json)


def morph(
    *motifs: Path,
    out: Folder,
    songs: tuple[Path, ...] = (),
    steps: int | None = None,
    epochs: int | None = None,
    settings: SettingsFile = None,
    seed: Seed = None,
    channel: Channel = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Make morph continua between motifs, and an experiment file for each cohort.

    Parameters
    ----------
    motifs
        Sound files, a folder, or a table with path, onset_s and offset_s. They become A, B, C...
        Eight give the thesis's 24 continua and three cohorts.
    songs
        More song of the species, from which the autoencoder learns what lies between motifs.
    steps
        Morphs in each continuum: 128 unless given.
    epochs
        How long the autoencoder trains: 80 unless given.
    """
    from analysis.perceptual import reports
    from analysis.perceptual.continua import pairs_for
    from analysis.perceptual.experiments import refuse_morphs_in_use
    from analysis.perceptual.morphs import MorphSettings, train_morpher, write_morphs

    refuse_morphs_in_use(claim_output(out, overwrite))
    view = commands.chosen(MorphSettings().spectrogram, settings, "spectrogram")
    start = MorphSettings(spectrogram=view)
    chosen = commands.chosen(start, settings, "morph", steps=steps, epochs=epochs, seed=seed)
    clips, others = commands.clips(motifs, channel), commands.clips(songs, channel) if songs else []
    pairs = pairs_for(len(clips))
    morpher = train_morpher([clip.read(channel) for clip in clips], chosen, others, channel)
    experiments = write_morphs(morpher, out)
    rows = [
        {"motif": name, "source": clip.name, "error_db": error}
        for name, clip, error in zip(morpher.names, clips, morpher.motif_errors_db(), strict=True)
    ]
    made_by = provenance({"channel": channel, **dict(chosen)}, [*motifs, *songs], chosen.seed)
    reports.write_results(
        out, {"sources": rows}, reports.morph_section(morpher, *pairs[0]), made_by
    )
    continua = [first + last for first, last in pairs]
    result = {"motifs": rows, "continua": continua, "experiments": experiments}
    commands.show(result, rows, made_by, json)
    say(f"{len(pairs)} continua. Experiments: {', '.join(map(str, experiments))}")
