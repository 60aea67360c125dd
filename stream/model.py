"""A decoder's model file: its weights, and all that is needed to run them.

It is a safetensors file of kind `decoder`, version 2. Its header holds the units, the mel settings
and level, the lead, the layers, the window, the detector's settings, and each unit's rate in and
outside bouts. It also records the Oscine version, options, seed, inputs and held-out error of the
training.

The weights are the arrays `lstmN.input`, `lstmN.recurrent` and `lstmN.bias`, with the gates in
torch's order, and `head.weight` and `head.bias`. They take raw counts, and the output is clipped to
the range 0 to 1. The arrays `activity.*` hold what the input is checked against. Version 1 lacks
them, and still opens.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.files.model_file import load_model, save_model
from oscine.settings import Settings, parse_settings
from stream.settings import DEFAULT_LEAD_BINS, MAX_LEAD_BINS
from stream.stages.mel import MelSettings

Weights = dict[str, NDArray[np.float32]]

KIND = "decoder"
VERSION = 2  # Version 1 had no `activity`, and its detector's thresholds were fixed.


class ModelSettings(Settings):
    """The frame for a bin is centred `lead_bins` bins after that bin's end.

    With `window_bins` the LSTM sees only that many bins for each frame; without, it carries its
    state on. `detector` holds the threshold detector's settings, if the units are its channels.
    `rates_hz` has each unit's rate in training, outside bouts and in them.
    """

    units: tuple[str, ...] = Field(min_length=1)
    mel: MelSettings = MelSettings()
    lead_bins: int = Field(default=DEFAULT_LEAD_BINS, ge=-MAX_LEAD_BINS, le=MAX_LEAD_BINS)
    layers: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = Field(default=(30, 20), min_length=1)
    window_bins: int | None = Field(default=None, ge=2, le=1000)
    detector: dict[str, Any] | None = None
    rates_hz: dict[str, tuple[float, float]] = Field(default_factory=dict)

    @field_validator("units")
    @classmethod
    def _named_once(cls, units: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(units)) < len(units):
            raise ValueError("two units have the same name")
        return units

    @property
    def bin_s(self) -> float:
        return self.mel.bin_s

    @property
    def lead_s(self) -> float:
        return self.lead_bins * self.bin_s

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Gates are stacked in torch's order: input, forget, candidate, output."""
        shapes: dict[str, tuple[int, ...]] = {}
        for layer, cells in enumerate(self.layers):
            inputs = self.layers[layer - 1] if layer else len(self.units)
            shapes[f"lstm{layer}.input"] = (4 * cells, inputs)
            shapes[f"lstm{layer}.recurrent"] = (4 * cells, cells)
            shapes[f"lstm{layer}.bias"] = (4 * cells,)
        bands = self.mel.bands
        return shapes | {"head.weight": (bands, self.layers[-1]), "head.bias": (bands,)}


class LayerWeights(NamedTuple):
    input: NDArray[np.float32]
    recurrent: NDArray[np.float32]
    bias: NDArray[np.float32]


class Activity(NamedTuple):
    """How the units fired in training. `stream.stages.monitor` learns it, and checks by it."""

    rates: NDArray[np.float32]  # (units, states): the mean count in a window.
    transitions: NDArray[np.float32]  # (from, to): the chance of each state in the next window.
    dispersion: NDArray[np.float32]  # Each unit's variance, over that of Poisson counts.
    ordinary: NDArray[np.float32]  # (3, units): the evidence of a fault that counts for nothing.
    longest_empty: NDArray[np.float32]  # One number: the most windows on end without a spike.
    busiest: NDArray[np.float32]  # One number: the highest lasting count of all units in a window.

    def fits(self, units: int) -> bool:
        states = len(self.transitions)
        shapes = [(units, states), (states, states), (units,), (3, units), (1,), (1,)]
        return [part.shape for part in self] == shapes and all(
            part.dtype == np.float32 and np.isfinite(part).all() and (part > 0).all()
            for part in self
        )


_ACTIVITY_KEYS = [f"activity.{name}" for name in Activity._fields]


@dataclass(frozen=True)
class Model:
    """A decoder's weights, and all that is needed to run them.

    Attributes
    ----------
    settings
        The units, the mel scale, the lead in bins and the layers.
    weights
        Arrays by name. They take raw counts: any scaling used in training is folded into them.
    provenance
        How it was trained, and its scores on held-out song.
    activity
        How the units fired in training. Without it, a model's input is not checked.

    Examples
    --------
    >>> Model.untrained(["a", "b"]).save("trial.model")
    >>> Model.load("trial.model").settings.units
    ('a', 'b')
    """

    settings: ModelSettings
    weights: Weights
    provenance: dict[str, Any] = field(default_factory=dict)
    activity: Activity | None = None

    def __post_init__(self) -> None:
        if self.activity and not self.activity.fits(len(self.settings.units)):
            raise OscineError("The model's record of activity does not fit it. Train it again.")
        shapes = {name: weight.shape for name, weight in self.weights.items()}
        if shapes != self.settings.weight_shapes():
            raise OscineError("The model's weights do not fit its settings. Train it again.")
        if not all(w.dtype == np.float32 and np.isfinite(w).all() for w in self.weights.values()):
            raise OscineError("The model's weights are not finite 32-bit numbers. Train it again.")

    def layer(self, layer: int) -> LayerWeights:
        return LayerWeights(*(self.weights[f"lstm{layer}.{part}"] for part in LayerWeights._fields))

    def save(self, path: PathLike) -> None:
        """Write the model file, in the place of any file of that name."""
        details = {"settings": self.settings, "provenance": self.provenance}
        arrays = self.weights | dict(zip(_ACTIVITY_KEYS, self.activity or (), strict=False))
        save_model(path, kind=KIND, version=VERSION, arrays=arrays, settings=details)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a model file."""
        weights, details = load_model(path, kind=KIND, version=VERSION, oldest=1)
        settings = parse_settings(details.get("settings", {}), ModelSettings, path)
        activity = None
        if weights.keys() >= set(_ACTIVITY_KEYS):
            activity = Activity(*map(weights.pop, _ACTIVITY_KEYS))
        return cls(settings, weights, details.get("provenance", {}), activity)

    @staticmethod
    def untrained(units: Sequence[str]) -> "Model":
        """A model of these units with random weights, to try a set-up."""
        return random_model(ModelSettings(units=tuple(units)))


def random_model(settings: ModelSettings, seed: int = 0) -> Model:
    """An untrained model whose frames spread over 0..1, for timing and for trying a set-up."""
    generator = np.random.default_rng(seed)
    weights = {
        name: generator.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)
        for name, shape in settings.weight_shapes().items()
    }
    weights["head.bias"] += 0.4
    return Model(settings, weights)
