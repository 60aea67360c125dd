"""The jobs on one model: making it, adapting it and scoring it."""

from pathlib import Path

from oscine.files import PathLike
from stream.evaluation.motifs import mark_motifs_like
from stream.evaluation.settings import ScoreSettings
from stream.evaluation.summary import score_model
from stream.model import Model
from stream.origin import origin
from stream.settings import DetectorSettings
from stream.training.dataset import channel_notes, load_session
from stream.training.inputs import Inputs, as_inputs
from stream.training.result import Scoring, Training
from stream.training.settings import AdaptSettings, TrainSettings


def train(recording: Inputs | PathLike, settings: TrainSettings | None = None) -> Training:
    """Fit a decoder to spikes and song, and score it on a tenth of the song that is held out.

    Parameters
    ----------
    recording
        `Inputs`, or the path of a folder from `oscine stream record`.
    settings
        The preset, the lead and so on.

    Examples
    --------
    >>> brief = TrainSettings(layers=[8], epochs=1, keep_poor=True)
    >>> result = train(simulate_recording("day", units=2), brief)
    >>> result.model.settings.layers, 0 < result.scores["rmse"] < 1
    ((8,), True)
    """
    from stream.training.train import train as fit  # It loads torch.

    inputs, settings = as_inputs(recording), TrainSettings.model_validate(settings or {})
    return _training(fit(inputs, options=settings).model, inputs, settings)


def adapt(
    model: Model | PathLike, recording: Inputs | PathLike, settings: AdaptSettings | None = None
) -> Training:
    """Carry a model over to another day's units, from as few as ten motifs.

    Parameters
    ----------
    model
        The earlier model, or its file. Units are matched by name.
    recording
        `Inputs`, or the path of a folder from `oscine stream record`.
    settings
        The seed, and whether a poor model is kept.

    Examples
    --------
    >>> today = simulate_recording("today", units=2)
    >>> result = adapt(Model.untrained(["1", "7"]), today, AdaptSettings(keep_poor=True))
    >>> result.provenance["units"]
    {'kept': ['1'], 'new': ['0'], 'lost': ['7']}
    """
    from stream.training.adapt import adapt as fit  # It loads torch.

    inputs, settings = as_inputs(recording), AdaptSettings.model_validate(settings or {})
    adapted = fit(model, inputs, seed=settings.seed, keep_poor=settings.keep_poor)
    return _training(adapted.model, inputs, settings)


def score(
    model: Model | PathLike, recording: Inputs | PathLike, settings: ScoreSettings | None = None
) -> Scoring:
    """Score a model on a recording, without training.

    Parameters
    ----------
    model
        The model, or its file.
    recording
        `Inputs`, or the path of a folder from `oscine stream record`.
    settings
        How to find motifs. Without any, whole bouts are scored.

    Examples
    --------
    >>> result = score(Model.untrained(["0", "1"]), simulate_recording("day", units=2))
    >>> result.scores["count"], result.scores["explained_variance"] < 0
    (4, True)
    """
    inputs, settings = as_inputs(recording), ScoreSettings.model_validate(settings or {})
    loaded = model if isinstance(model, Model) else Model.load(model)
    trained = loaded.settings
    session = load_session(inputs, trained.mel, trained.lead_bins, trained.detector)
    if settings.example_s:
        session = mark_motifs_like(session, settings.example_s, settings.match)
    scores = score_model(loaded, session)
    # No other recording gives the very same rates in song, whatever its files are called.
    now, then = (
        {unit: singing for unit, (_, singing) in rates_hz.items()}
        for rates_hz in (session.rates_hz(), trained.rates_hz)
    )
    scores["trained_on_this_recording"] = now == then
    used = settings.model_dump(include=set(ScoreSettings.model_fields))
    return Scoring(
        model=loaded,
        scores=scores,
        made_by=origin(model, [inputs, used], inputs.paths()),
        settings=settings,
        inputs=inputs.paths(),
        notes=channel_notes(inputs),
    )


def _training(model: Model, inputs: Inputs, settings: AdaptSettings) -> Training:
    made_by = model.provenance
    return Training(
        model=model,
        scores=made_by["held_out"],
        made_by=made_by,
        settings=settings,
        inputs=[Path(source["path"]) for source in made_by["inputs"]],
        notes=channel_notes(inputs) + DetectorSettings(**model.settings.detector or {}).notes(),
    )
