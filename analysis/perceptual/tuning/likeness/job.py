"""Does tuning on ratings or choices bring the distance nearer to listeners, on held-out sounds?

Each fifth of the sounds, or of the groups of studies, is scored by a distance that was tuned on
triplets with none of its sounds. That distance has two controls to beat. One is the untuned
distance. The other hears no sound: it knows only how often each listener chose each side, and each
sound, in the triplets that were used for tuning.
"""

from functools import partial
from typing import Any

import numpy as np

from analysis.clip import Clip
from analysis.per_clip import channel_notes
from analysis.perceptual.apd.distance import APD, Model, as_apd, checksums
from analysis.perceptual.apd.embedder import Embedder
from analysis.perceptual.clips import read_clips
from analysis.perceptual.result import each_source, paths_in
from analysis.perceptual.settings import DEFAULT_TUNING, TuningSettings
from analysis.perceptual.tuning.judgments import Trials
from analysis.perceptual.tuning.learning import refuse_tuned
from analysis.perceptual.tuning.likeness.gains import GainFit, splits
from analysis.perceptual.tuning.likeness.result import DEAF, TUNED, UNTUNED, LikenessStudy
from analysis.perceptual.tuning.likeness.triplets import Floats, Mask, Triplets, read_triplets
from oscine.errors import OscineError
from oscine.parallel import parallel_map

_LEFT_UNTUNED = "Held-out sounds showed no clear gain, so the saved model is the untuned one."


def tune_on_likeness(
    tables: Trials,
    model: Model = None,
    settings: TuningSettings = DEFAULT_TUNING,
    *,
    channel: int = 0,
) -> LikenessStudy:
    """Tune a distance on ratings of pairs or on AXB choices, and score it on held-out sounds.

    Parameters
    ----------
    tables
        Of ratings, with `first`, `second`, and `dissimilarity` or `similarity`; or of choices,
        with `a`, `x`, `b` and `choice`. The sounds are paths, which start at the table's folder.
        `study`, `bird` and `group` are optional. At most 5,000 sounds and 100,000 triplets.
    model
        An untuned `APD`, or its file. Without one, the default distance.
    settings
        Only `seed` counts here. It deals the sounds into folds.
    channel
        Which channel to use if a file has several, counted from 0.

    Examples
    --------
    >>> from oscine.audio import write_sound
    >>> from oscine.synthetic import Singer
    >>> from oscine.tables import write_rows
    >>> for n in range(5):
    ...     write_sound(f"{n}.wav", Singer(n, syllable_count=1).motif(), 32_000)
    >>> rows = [(f"{a}.wav", f"{b}.wav", a - b) for a in range(5) for b in range(a)]
    >>> write_rows("ratings.csv", ["first", "second", "dissimilarity"], rows)
    >>> tune_on_likeness("ratings.csv").table()["method"].tolist()
    ['tuned APD', 'untuned APD', 'deaf guess']
    """
    if settings.layers == "all":
        raise OscineError("Only trials on morphs can tune all layers. Leave out `layers`.")
    if not (paths := paths_in(tables)) or len(paths) < len(each_source(tables)):
        raise OscineError("Name at least one table of ratings or of choices.")
    refuse_tuned(apd := as_apd(model))
    triplets = read_triplets(paths, settings.seed)
    corpus = read_clips([Clip(path) for path in triplets.sounds], channel)
    rows, found, failed = apd.embed_corpus(corpus)
    triplets = triplets[~triplets.touching(np.setdiff1d(range(len(corpus)), rows))]
    if not len(triplets):
        raise OscineError("\n".join(["No triplet has three sounds that can be used.", *failed]))
    vectors = np.ones((len(corpus), found.shape[1]), np.float32)  # Those that failed go unused.
    vectors[rows] = found

    fit = GainFit(vectors, apd.embedder.trunk.shapes, triplets)
    agreements, terms, penalty = held_out_agreements(fit, triplets, settings.seed)
    weights = apd.embedder.weights()
    weights["log_gains"] = weights.get("log_gains", 0) + fit.log_gains(terms).astype(np.float32)
    tuned = Embedder.of(apd.embedder.network, apd.settings, weights)
    studies = sorted({each.study for each in triplets.listeners})
    return LikenessStudy(
        triplets=triplets,
        agreements=agreements,
        model=APD.of(tuned, {**apd.about, "tuning": {"studies": studies, "penalty": penalty}}),
        settings=settings,
        arguments={"channel": channel},
        model_sha256=checksums([model]),
        inputs=[*paths_in(model), *paths, *corpus.inputs],
        notes=channel_notes(corpus) + [_LEFT_UNTUNED] * (penalty is None),
        failed=failed,
    )


def held_out_agreements(
    fit: GainFit, triplets: Triplets, seed: int
) -> tuple[dict[str, Floats], Floats, float | None]:
    """Each method's agreement in each case; and the terms and penalty from all the triplets."""
    folds = list(splits(triplets, seed))
    work = partial(_tuned_on, fit=fit, triplets=triplets, seed=seed)
    every = np.ones(len(triplets), bool)
    *tunings, whole = parallel_map(
        work, [*(kept for kept, _ in folds), every], description="Tuning folds", cached=False
    )
    tuned, deaf = np.zeros((2, len(triplets)))
    for (kept, tested), tuning in zip(folds, tunings, strict=True):
        tuned[tested] = fit.margins(tuning["terms"], triplets[tested])
        deaf[tested] = _deaf_margins(triplets[kept], triplets[tested])
    margins = {TUNED: tuned, UNTUNED: fit.margins(fit.untuned, triplets), DEAF: deaf}
    agreements = {name: triplets.agreement(each) for name, each in margins.items()}
    return agreements, whole["terms"], float(whole["penalty"]) or None


def _tuned_on(kept: Mask, fit: GainFit, triplets: Triplets, seed: int) -> dict[str, Any]:
    terms, penalty = fit.validated(triplets[kept], seed)
    return {"terms": terms, "penalty": penalty or 0.0}


def _deaf_margins(known: Triplets, tested: Triplets) -> Floats:
    """Log odds from how often this listener chose each of the two sounds, and each side."""
    listeners, sounds = len(known.listeners), len(known.sounds)
    by_sound, by_side = np.ones((2, listeners, sounds)), np.ones((2, listeners, 3))
    for won, (sound, side) in enumerate([(known.far, -known.side), (known.near, known.side)]):
        np.add.at(by_sound[won], (known.listener, sound), known.weight)
        np.add.at(by_side[won], (known.listener, side), known.weight)
    liking, leaning = (np.log(each[1] / each[0]) for each in (by_sound, by_side))
    who = tested.listener
    return np.asarray(
        (liking[who, tested.near] - liking[who, tested.far]) / 2 + leaning[who, tested.side]
    )
