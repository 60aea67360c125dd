"""What to train and how: the presets.

The `default` preset is larger than the thesis's network, and has a lower error. It has two LSTM
layers of 96 cells, made of two networks of half that width whose outputs are averaged. It carries
its state on from bin to bin, and learns from runs of 96 bins that are drawn mostly from song.
Remixing, dropped units and bins, and random gains guard it against overfitting. It trains for 16
epochs at a falling learning rate, and then for up to 8 more on everything. An epoch takes at most
150 batches, so its time stops growing at about twenty minutes of song. If the spikes say little
about the song, it aims at a smoother and slightly softer spectrogram, since fine detail would only
be remembered from the training songs.

The `thesis` preset is the network of the thesis's Figure 1.1A. It has layers of 30 and 20 cells, a
dropout of 0.2, and an L2 penalty of 0.001 on each LSTM's input weights. The loss is in log10 power,
for which that penalty was sized. Each frame is predicted from the last 10 bins. It learns from all
the windows of song and half as many of the rest, and stops when the held-out tenth has not improved
for 5 epochs.

The thesis states no batch size or learning rate. The preset uses 256 and 0.012, which is far
quicker than the authors' batches of 10, for a little more error. `AUTHORS` has their values. The
thesis names both Adam and RMSprop, and Oscine has no RMSprop.
"""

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
