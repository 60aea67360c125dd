"""`train`: from a recording to a model, and its error on song that it had not learnt from.

About a tenth of the song is held out and scored. It is made of whole bouts, so with few bouts it is
more than a tenth. The error is that of motifs if they are given, and otherwise that of whole bouts.
The scores have 95% intervals if two or more bouts were held out. The default preset then trains
briefly on everything, so the printed error is that of the model just before. The `thesis` preset
uses that tenth to decide when to stop.

A model that explains under 5% of the held-out variance is refused, also by `adapt`. A lone bout of
under 10 s is too little to judge by, so its model is saved and said to be unchecked. Held-out
songs that are copies of ones trained on, as in a playback experiment, are counted and reported.

A seed fixes the result on a given machine. The default preset trains on two cores, or on a GPU if
there is one, which has not been tested. Oscine does not sort spikes as the thesis does, but takes a
sorter's output or threshold crossings.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from oscine.errors import OscineError
from oscine.files import PathLike, provenance
from stream.evaluation.summary import LEAST_EXPLAINED, Scores, score_rows
from stream.model import Model, Weights
from stream.settings import DEFAULT_LEAD_BINS
from stream.sources.raw import is_raw
from stream.spans import Mask, mask_of
from stream.stages.mel import MelSettings
from stream.stages.monitor import learn_activity
from stream.training.dataset import at_lead, load_session
from stream.training.fitting.examples import Data
from stream.training.fitting.learner import Fitted, fit_network, predict
from stream.training.fitting.networks import Network, averaged
from stream.training.inputs import Inputs, as_inputs
from stream.training.lead import error_against_lead
from stream.training.recipe import RIDGE, Recipe
from stream.training.session import Session
from stream.training.settings import TrainSettings
from stream.training.splits import away_from, held_out_tenth

OTHER_PER_SONG_WINDOW = 0.5
# The last tenth of a lone bout shorter than this is one sound, perhaps never sung before.
SHORTEST_LONE_BOUT_S = 10


class Trained(NamedTuple):
    model: Model
    held_out: Scores


def train(
    spikes: PathLike | Inputs,
    song: PathLike | None = None,
    motifs: PathLike | None = None,
    options: TrainSettings | None = None,
) -> Trained:
    """Fit a decoder. Pass `Inputs` in place of the paths to name channels and sync pulses."""
    options = options or TrainSettings()
    inputs = as_inputs(spikes, song, motifs)
    if options.detector and not is_raw(inputs.spikes):
        raise OscineError(
            f"{inputs.spikes} holds spikes and no raw voltage, so detector settings would change "
            "nothing. Remove them, or give them to `oscine stream record --detector`."
        )
    detector = options.detector.model_dump() if options.detector else None
    given = options.lead_bins
    mel, recipe = MelSettings(**dict(options.mel)), options.recipe()
    session = load_session(inputs, mel, DEFAULT_LEAD_BINS if given is None else given, detector)
    _, training = _split(session, options.seed)
    curve, search = error_against_lead(session, training, recipe.window_bins), None
    if given is None:
        session, search = at_lead(session, curve.lead_bins), curve.summary()
    recipe = recipe.suited_to(curve.explained.max())
    trained = train_on(session, recipe, options.seed, keep_poor=options.keep_poor)
    made_by = provenance([options, inputs], inputs.paths(), options.seed)
    trained.model.provenance.update(made_by, lead_search=search)
    return trained


def train_on(
    session: Session,
    recipe: Recipe,
    seed: int = 0,
    start: Weights | None = None,
    level: Callable[[MelSettings], MelSettings] = lambda fitted: fitted,
    keep_poor: bool = False,
) -> Trained:
    """Train on about nine tenths of the song, and score on the bouts that are left.

    A recipe that stops early does so by that tenth. Any other is scored on it blind, and then
    briefly trained on with it, so that no song goes to waste.
    """
    held_out, training = _split(session, seed)
    mel = level(session.mel_from(training))
    stops_early = recipe.patience is not None
    data = Data(session.counts, session.targets(mel), training, held_out & stops_early)
    if recipe.window_bins:
        data = _mostly_song(data, session, seed)
    fitted = _fit_lstm(data, recipe, seed, [start] if start else [])

    def scores_of(network: Network) -> Scores:
        decoded = np.zeros_like(data.targets)
        decoded[held_out] = predict(network, data.inputs, held_out)
        return score_rows(session, mel, decoded, held_out, training)

    scores = scores_of(fitted.network)
    scores["used_for_early_stopping"] = stops_early
    song_s = np.ptp(session.song_spans) * mel.bin_s
    scores["too_little_song"] = len(session.song_spans) == 1 and bool(song_s < SHORTEST_LONE_BOUT_S)
    is_poor = not scores["explained_variance"] >= LEAST_EXPLAINED
    if is_poor and not keep_poor and not scores["too_little_song"]:
        song = training & mask_of(session.song_spans, len(training))
        linear = fit_network(data._replace(training=song, validation=song & False), RIDGE).network
        raise OscineError(_why_poor(scores, scores_of(linear), adapting=start is not None))
    if not stops_early:
        everything = data._replace(training=np.ones_like(training))
        fitted = _fit_lstm(everything, recipe.finishing(), seed + 1, fitted.members)
    settings = session.settings.changed(
        mel=mel, layers=recipe.layers, window_bins=recipe.window_bins, rates_hz=session.rates_hz()
    )
    record = {"recipe": recipe, "session": session.summary, "held_out": scores}
    singing = mask_of(session.bouts, len(session.counts))
    activity = learn_activity(session.counts, singing, settings.bin_s)
    return Trained(Model(settings, averaged(fitted.members), record, activity), scores)


def _split(session: Session, seed: int) -> tuple[Mask, Mask]:
    """The rows that are held out, and those that are trained on."""
    held_out = held_out_tenth(session, seed)
    return held_out, away_from(held_out, session.guard_rows)


def _why_poor(scores: Scores, ridge: Scores, adapting: bool) -> str:
    """Ridge regression cannot be undertrained, so it tells a poor fit from poor spikes."""
    if ridge["explained_variance"] >= LEAST_EXPLAINED:
        cause = (
            f"Ridge regression explains {ridge['explained_variance']:.0%}, so the spikes seem to "
            "carry the song and the network is undertrained. "
        )
        cause += "Train a new model." if adapting else "Raise `epochs`, or train on more song."
    else:
        cause = (
            "Ridge regression fails too. Check that the spikes and the song are of one session "
            "and on one clock, or train on more song."
        )
    return (
        f"The model does not predict the held-out song: it explains "
        f"{max(scores['explained_variance'], 0):.0%} of its variance, and needs "
        f"{LEAST_EXPLAINED:.0%}. {cause} To keep it anyway, add `keep_poor=True`."
    )


def _mostly_song(data: Data, session: Session, seed: int) -> Data:
    """Windows are drawn evenly, and silence would leave the song too little say against L2."""
    song = mask_of(session.song_spans, len(data.inputs))
    chance = OTHER_PER_SONG_WINDOW * song.sum() / max((~song).sum(), 1)
    kept = song | (np.random.default_rng(seed).random(len(song)) < chance)
    return data._replace(training=data.training & kept, validation=data.validation & kept)


def _fit_lstm(data: Data, recipe: Recipe, seed: int, starts: Sequence[Weights]) -> Fitted:
    if recipe.kind != "lstm":
        raise OscineError(f"Only an LSTM can be saved as a model, not a {recipe.kind} recipe.")
    return fit_network(data, recipe, seed, starts, "Training")
