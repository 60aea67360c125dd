"""What to train and how: the presets."""

from typing import Literal

from pydantic import Field, PositiveInt

from oscine.settings import Settings

Preset = Literal["default", "thesis"]

WEAK_BELOW = 0.4

_MEMBERS = 2
_LEAST_MEMBER_CELLS = 48


class Recipe(Settings):
    """With `window_bins`, an example is one window and its last frame.

    Without, it is a run of `run_bins` with a frame for each. If `annealed`, the learning rate falls
    to zero over `epochs`. With `patience`, training stops after that many epochs without gain.
    """

    kind: Literal["lstm", "feedforward", "ridge"] = "lstm"
    layers: tuple[PositiveInt, ...] = (96, 96)
    window_bins: int | None = Field(default=None, ge=2)
    run_bins: int = Field(default=96, ge=16)
    batch: PositiveInt = 12
    epochs: PositiveInt = 16
    patience: PositiveInt | None = None
    learning_rate: float = Field(default=0.025, gt=0)
    annealed: bool = True
    weight_decay: float = Field(default=0.1, ge=0)
    l2: float = Field(default=0, ge=0)
    dropout: float = Field(default=0, ge=0, lt=1)
    inputs_only: bool = False  # Change only the weights from the units to the first layer.
    evenly: bool = False  # Draw runs from all sounds alike, and not mostly from full song.
    hedged: bool = False  # Aim at frames that are a little softer, and blurred across bands.
    # Changes to the input of runs, each drawn anew for every run.
    unit_dropout: float = Field(default=0.1, ge=0, lt=0.5)
    bin_dropout: float = Field(default=0.05, ge=0, lt=1)
    gain_spread: float = Field(default=0.1, ge=0)
    remix: float = Field(default=0.9, ge=0, le=1)

    def suited_to(self, explained: float) -> "Recipe":
        """For spikes from which a linear decoder explains this share of the song's variance.

        Where they say little, a network fills in the rest from what it knows of the training songs.
        That misleads it on any other song, so it is held back from the start, and not asked for
        detail that the spikes cannot give.
        """
        is_weak = explained < WEAK_BELOW and not self.window_bins
        return self._cautious().changed(hedged=True) if is_weak else self

    def finishing(self) -> "Recipe":
        """For the last of the training, which evens out any leaning towards full song."""
        share = 4 if self.evenly else 2
        return self._cautious().changed(
            epochs=-(-self.epochs // share), learning_rate=self.learning_rate / share
        )

    def _cautious(self) -> "Recipe":
        return self.changed(
            evenly=True, dropout=max(self.dropout, 0.15), bin_dropout=max(self.bin_dropout, 0.08)
        )

    def members(self) -> list[tuple[int, ...]]:
        """The layers of each network that is trained. The model is their mean.

        Wide layers are shared out between two networks. Those cost less than one of twice the
        width, learn on a core each, and partly cancel what each has learnt by chance.
        """
        is_wide = not self.window_bins and min(self.layers) >= _MEMBERS * _LEAST_MEMBER_CELLS
        count = _MEMBERS if is_wide else 1
        return [tuple((cells + n) // count for cells in self.layers) for n in range(count)]


DEFAULT = Recipe()
THESIS = Recipe(
    layers=(30, 20),
    window_bins=10,
    batch=256,
    epochs=100,
    patience=5,
    learning_rate=0.012,
    annealed=False,
    weight_decay=0,
    l2=0.001,
    dropout=0.2,
)
# The authors' batch size, with Keras's default rate: the same model, many times slower.
AUTHORS = THESIS.changed(batch=10, learning_rate=0.001)
FEEDFORWARD = THESIS.changed(kind="feedforward", learning_rate=0.001)
RIDGE = THESIS.changed(kind="ridge")
# A study fits these dozens of times. A falling rate reaches their errors in a fifth of the epochs.
QUICK_THESIS = THESIS.changed(batch=128, epochs=6, learning_rate=0.03, annealed=True)
QUICK_FEEDFORWARD = FEEDFORWARD.changed(epochs=4, learning_rate=0.002, annealed=True)

PRESETS: dict[Preset, Recipe] = {"default": DEFAULT, "thesis": THESIS}
