"""How to train a decoder, and how to adapt one."""

from pydantic import NonNegativeInt, PositiveInt

from oscine.settings import JobSettings
from stream.settings import DetectorSettings, MelScale
from stream.training.recipe import PRESETS, Preset, Recipe


class AdaptSettings(JobSettings):
    """How to carry a model over to another day. All else is taken from the model.

    Examples
    --------
    >>> AdaptSettings(seed=3).keep_poor
    False
    """

    seed: NonNegativeInt = 0
    """Fixes the random choices, so that a run can be repeated."""
    keep_poor: bool = False
    """Keep even a model that does not predict the song."""


class TrainSettings(AdaptSettings):
    """How to train a decoder.

    Examples
    --------
    >>> TrainSettings(preset="thesis", mel={"high_hz": 10_000}).recipe().layers
    (30, 20)
    """

    preset: Preset = "default"
    """`thesis` is the published LSTM; `default` is more accurate."""
    lead_bins: int | None = None
    """How far ahead to predict, in bins of 4.3 ms, from -100 to 100. By default it is found from
    the training song. 5 bins make up for the vocoder's delay."""
    epochs: PositiveInt | None = None
    """Train for this many epochs instead of the preset's number."""
    layers: tuple[PositiveInt, ...] | None = None
    """The cells in each LSTM layer, instead of the preset's."""
    mel: MelScale = MelScale()
    """The mel frames to predict."""
    detector: DetectorSettings | None = None
    """How to find threshold crossings, if the recording is of raw voltage."""

    def recipe(self) -> Recipe:
        """The preset, with `epochs` and `layers` in the place of its own."""
        preset = PRESETS[self.preset]
        return preset.changed(
            epochs=self.epochs or preset.epochs, layers=self.layers or preset.layers
        )
