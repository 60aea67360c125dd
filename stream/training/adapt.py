"""`adapt`: carrying yesterday's model over to today's units, from a few motifs.

It keeps the weights of units whose names it knows, drops the lost units, and starts new ones at
zero. Only the input weights change. The output layer is free while they learn, so that it takes
up what is peculiar to these few renditions, and is then put back. Raw voltage gets new
thresholds. The model's level is kept, unless the song is over 6 dB louder or softer.
"""

import numpy as np

from oscine.errors import OscineError
from oscine.files import PathLike, provenance
from stream.model import Model, Weights
from stream.settings import DetectorSettings
from stream.stages.mel import MelSettings
from stream.training.dataset import load_session
from stream.training.inputs import Inputs, as_inputs
from stream.training.recipe import PRESETS
from stream.training.session import Session
from stream.training.settings import AdaptSettings
from stream.training.train import Trained, train_on

# A few motifs give a rough level. Only a change beyond this means another microphone gain.
SAME_LEVEL_DB = 6


def adapt(
    model: Model | PathLike,
    spikes: PathLike | Inputs,
    song: PathLike | None = None,
    motifs: PathLike | None = None,
    seed: int = 0,
    keep_poor: bool = False,
) -> Trained:
    """Units are matched by name: the lost are dropped, and the new start with no say."""
    AdaptSettings(seed=seed)  # Refuses a bad seed before any work.
    old = model if isinstance(model, Model) else Model.load(model)
    inputs, settings = as_inputs(spikes, song, motifs), old.settings
    # Raw voltage is detected in the same way, but with thresholds from today's noise.
    detector = DetectorSettings(**settings.detector or {}).uncalibrated().model_dump()
    session = load_session(inputs, settings.mel, settings.lead_bins, detector)
    trained = adapt_to(old, session, seed, keep_poor)
    paths = inputs.paths() if isinstance(model, Model) else [model, *inputs.paths()]
    trained.model.provenance.update(provenance(inputs, paths, seed))
    return trained


def adapt_to(old: Model, session: Session, seed: int = 0, keep_poor: bool = False) -> Trained:
    """Only the input weights change: a few motifs cannot improve what it knows of the song."""
    before, today = old.settings, session.settings
    if (before.detector is None) != (today.detector is None):
        raise OscineError(
            "One of the model and the recording has sorted units, and the other threshold "
            "crossings. Record as for the model, or start afresh with `oscine stream train`."
        )
    recipe = PRESETS["thesis" if before.window_bins else "default"].changed(
        layers=before.layers, window_bins=before.window_bins
    )
    recipe = recipe.changed(epochs=15, learning_rate=0.007, weight_decay=0, inputs_only=True)

    def level(fitted: MelSettings) -> MelSettings:
        same = abs(fitted.reference_db - before.mel.reference_db) <= SAME_LEVEL_DB
        return before.mel if same else fitted

    trained = train_on(session, recipe, seed, _rewired(old, today.units), level, keep_poor)
    trained.model.provenance["units"] = {
        "kept": [name for name in today.units if name in before.units],
        "new": [name for name in today.units if name not in before.units],
        "lost": [name for name in before.units if name not in today.units],
    }
    return trained


def _rewired(old: Model, units: tuple[str, ...]) -> Weights:
    columns = dict(zip(old.settings.units, old.layer(0).input.T, strict=True))
    nothing = np.zeros(len(old.layer(0).bias), np.float32)
    rewired = np.column_stack([columns.get(name, nothing) for name in units])
    return old.weights | {"lstm0.input": rewired}
