"""Does tuning bring the distance nearer to the birds, on continua that it was not tuned on?

Each bird's cohort is read from how it divides the motifs, and curves with no boundary are left
out and named. The distance is tuned on a bird's other continua, and predicts the boundary on the
one that was held out. It must beat the untuned distance, the bird's mean boundary, and the middle
of the continuum. `--layers all` has no safeguard for motifs that the birds did not hear.

- `tuned-ABCD-EFGH.apd` and so on are the models of the cohorts.
- `controls.csv` has the tuned distance's error over each control's, with its 95% interval.
- `scores.csv` has each method's mean error in midpoint and in steepness.
- `cohorts.csv` says how far two cohorts' boundaries lie apart, for the birds and their models.
- `predictions.csv` has every held-out curve.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from analysis.clip import Clip
from analysis.per_clip import channel_notes
from analysis.perceptual.apd.distance import APD, Model, as_apd, checksums
from analysis.perceptual.morphs.continua import read_continua
from analysis.perceptual.result import each_source, paths_in
from analysis.perceptual.settings import DEFAULT_TUNING, HoldOut, TuningSettings
from analysis.perceptual.tuning.comparison import (
    COHORT_MODEL,
    METHODS,
    QUANTITIES,
    Prediction,
    compare,
    guesses,
)
from analysis.perceptual.tuning.curves import BirdCurve, bird_curves
from analysis.perceptual.tuning.folds import Tuner
from analysis.perceptual.tuning.judgments import Trials, caveats, fit_all, read_judgments
from analysis.perceptual.tuning.result import TuningStudy
from oscine.errors import OscineError
from oscine.files import PathLike

MAX_CONTINUA = 120  # every pair of 16 motifs; each fold's work grows with the cube of this
_NEW_MOTIFS = "Tuning leaves the distance as it was for motifs that are unlike those it has met."


def training_curves(
    held: BirdCurve, curves: Sequence[BirdCurve], hold_out: HoldOut
) -> list[BirdCurve]:
    """The bird's other curves: all of them, or only those that share no motif with `held`."""
    motifs = {held.continuum.start, held.continuum.end} if hold_out == "motifs" else set()
    return [
        curve
        for curve in curves
        if curve.bird == held.bird
        and curve is not held
        and not motifs & {curve.continuum.start, curve.continuum.end}
    ]


def study_tuning(
    apd: APD,
    curves: Sequence[BirdCurve],
    settings: TuningSettings = DEFAULT_TUNING,
    hold_out: HoldOut = "continuum",
    channel: int = 0,
    checkpoints: Path | None = None,
) -> TuningStudy:
    """Tune a model for each bird and continuum without that continuum, and score it there.

    Parameters
    ----------
    apd
        An untuned distance.
    curves
        From `bird_curves`.
    settings, hold_out, channel, checkpoints
        As for `tune_distance`.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> coarse = MorphSettings(steps=16)
    >>> _ = morph_motifs(motifs, coarse).save("morphs")
    >>> make_listener("morphs", "bird.csv")
    >>> curves = bird_curves(read_judgments("bird.csv"), read_continua("morphs"))
    >>> list(study_tuning(APD(), curves).models)
    ['AB|CD']
    """
    if hold_out not in get_args(HoldOut):
        raise OscineError(f"`hold_out` is 'continuum' or 'motifs', not {hold_out!r}.")
    continua = list(dict.fromkeys(curve.continuum for curve in curves))
    if len(continua) > MAX_CONTINUA:
        raise OscineError(f"{len(continua)} continua are over the limit of {MAX_CONTINUA}.")
    folds = {held: kept for held in curves if (kept := training_curves(held, curves, hold_out))}
    if not folds:
        raise OscineError(
            f"With the {hold_out} held out, no curve is left to tune on. A bird needs boundaries "
            "on several continua: see what it has with `oscine analysis apd fit`."
        )
    tuner = Tuner(apd, continua, settings, channel, checkpoints)
    predictions = []
    for held, tuned in zip(folds, tuner.held_out(folds), strict=True):
        found = tuner.heard[held.continuum.name] | tuned
        predictions += [Prediction.of(held, name, found) for name in METHODS]
        predictions += guesses(held, folds[held])

    cohorts = {
        cohort.name: [curve for curve in curves if curve.cohort == cohort]
        for cohort in dict.fromkeys(curve.cohort for curve in curves)
    }
    models, of_cohorts = {}, []
    for (name, own), (model, found) in zip(cohorts.items(), tuner.whole(cohorts), strict=True):
        models[name] = model
        for continuum, curve in {curve.continuum.name: curve for curve in own}.items():
            of_cohorts.append(Prediction.of(curve, COHORT_MODEL, found, stored_as=continuum))
    study = TuningStudy(
        predictions=predictions,
        comparisons=[compare(predictions, quantity) for quantity in QUANTITIES],
        models=models,
        cohort_predictions=of_cohorts,
        hold_out=hold_out,
        settings=settings,
        arguments={"hold_out": hold_out, "channel": channel},
        checkpoints=checkpoints,
    )
    flat = Counter(each.method for each in predictions if each.problem)
    study.notes = [
        *(
            f"The model of {cohort} has strength 0, so it gives the untuned distances."
            for cohort, strength in study.strengths.items()
            if strength == 0
        ),
        *([_NEW_MOTIFS] if hold_out == "motifs" and settings.layers == "adapter" else []),
        *(f"{count} curves of {name} had no boundary." for name, count in flat.items()),
        *(note for each in study.comparisons for note in each.notes),
    ]
    return study


def tune_distance(
    trials: Trials,
    morphs: PathLike,
    model: Model = None,
    settings: TuningSettings = DEFAULT_TUNING,
    *,
    hold_out: HoldOut = "continuum",
    pool_stages: bool = False,
    channel: int = 0,
    checkpoints: PathLike | None = None,
) -> TuningStudy:
    """Fine-tune a distance on birds' choices, and find how it does on held-out continua.

    Parameters
    ----------
    trials
        Birds' folders or tables, as for `read_judgments`.
    morphs
        The folder of morphs that they heard, or its table. A bad file among them is an error.
    model
        An untuned `APD`, or its file. Without one, the default distance.
    settings
        What is tuned, and how strongly.
    hold_out
        Leave out the tested continuum, or every continuum that shares a motif with it.
    pool_stages
        Join a bird's trials from all stages. Otherwise its last stage with a boundary is used.
    channel
        Which channel to use if a file has several, counted from 0.
    checkpoints
        A folder in which long trainings save every epoch, so that an interrupted call resumes.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> coarse = MorphSettings(steps=16)
    >>> _ = morph_motifs(motifs, coarse).save("morphs")
    >>> make_listener("morphs", "bird.csv")
    >>> tune_distance("bird.csv", "morphs").table("controls")["control"].tolist()
    ['naive APD', 'mean boundary', 'middle']
    """
    apd, judgments = (
        as_apd(model),
        read_judgments(paths := each_source(trials), pool_stages=pool_stages),
    )
    continua, folder = read_continua(morphs), None if checkpoints is None else Path(checkpoints)
    fit_all(judgments)
    study = study_tuning(apd, bird_curves(judgments, continua), settings, hold_out, channel, folder)
    clips = (Clip(path, channel=channel) for each in continua.values() for path in each.paths)
    study.notes[:0] = channel_notes(clips) + caveats(judgments)
    if len({(each.bird, each.continuum) for each in judgments}) < len(judgments):
        study.notes.append("Of a bird's stages on one continuum, the last with a boundary is used.")
    study.arguments = {**study.arguments, "pool_stages": pool_stages}
    study.inputs, study.model_sha256 = [*paths_in(model), morphs, *paths], checksums([model])
    return study


def tune_model(
    trials: Trials,
    morphs: PathLike,
    model: Model,
    out: PathLike,
    settings: TuningSettings = DEFAULT_TUNING,
    *,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """`tune_distance` and `save` in one call, which resumes if repeated. Gives the summary.

    Parameters
    ----------
    trials, morphs, model, settings, **options
        As for `tune_distance`.
    out, overwrite
        The folder for the results, and whether they may replace earlier ones.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> coarse = MorphSettings(steps=16)
    >>> _ = morph_motifs(motifs, coarse).save("morphs")
    >>> make_listener("morphs", "bird.csv")
    >>> tune_model("bird.csv", "morphs", APD.untrained(), "tuned")["models"]["AB|CD"].name
    'tuned-AB-CD.apd'
    """
    TuningStudy.claim(out, overwrite, [morphs, *paths_in(trials)])
    study = tune_distance(trials, morphs, model, settings, checkpoints=out, **options)
    return study._saved_summary(out, overwrite)
