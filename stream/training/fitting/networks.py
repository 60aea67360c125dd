"""The networks in torch: for training, and as the reference that the numba kernel is held to."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stream.model import Model, Weights
from stream.stages.mel import Frames

State = list[tuple[Tensor, Tensor]]

_DRAWS = 2**16
_LONGEST_FIRST_MEMORY_BINS = 12


class Network(nn.Module):
    """Maps (examples, bins, units) to unclipped frames: all of them, or a window's last.

    Inputs are shifted by `centre` and divided by `spread`; outputs are multiplied by `gain`.
    Dropout draws from `random`, so that networks can learn side by side and still be repeatable.
    """

    centre: Tensor
    spread: Tensor
    head: nn.Linear

    def __init__(self, units: int, window_bins: int | None, dropout: float, gain: float) -> None:
        super().__init__()
        self.window_bins, self.dropout, self.gain = window_bins, dropout, gain
        self.random = np.random.default_rng(0)
        self.register_buffer("centre", torch.zeros(units))
        self.register_buffer("spread", torch.ones(units))

    def penalised(self) -> list[Tensor]:
        """The weights that the L2 penalty acts on."""
        raise NotImplementedError

    def _dropped(self, signal: Tensor) -> Tensor:
        if not (self.training and self.dropout):
            return signal
        kept = self.random.integers(_DRAWS, size=signal.shape, dtype=np.uint16) >= round(
            self.dropout * _DRAWS
        )
        return signal * torch.as_tensor(kept / np.float32(1 - self.dropout), device=signal.device)


class LSTMNetwork(Network):
    def __init__(
        self,
        units: int,
        bands: int,
        layers: Sequence[int],
        window_bins: int | None = None,
        dropout: float = 0,
        gain: float = 1,
    ) -> None:
        super().__init__(units, window_bins, dropout, gain)
        sizes = zip([units, *layers], layers, strict=False)
        self.layers = nn.ModuleList(nn.LSTM(*size, batch_first=True) for size in sizes)
        self.head = nn.Linear(layers[-1], bands)
        for layer, cells in zip(self.layers, layers, strict=True):
            # The cells start with memories of many lengths, and the slower admit less at a time.
            keep = torch.linspace(0, math.log(_LONGEST_FIRST_MEMORY_BINS), cells)
            layer.get_parameter("bias_ih_l0").data[: 2 * cells] = torch.cat([-keep / 2, keep])

    def forward(self, counts: Tensor) -> Tensor:
        signal = (counts - self.centre) / self.spread
        for layer in self.layers:
            signal = layer(signal)[0]
            if self.window_bins and layer is self.layers[-1]:
                signal = signal[:, -1:]
            signal = self._dropped(signal)
        frames: Tensor = self.head(signal)
        return frames * self.gain

    def run(self, counts: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """Frames in 0..1, as `Decoder` gives them, and the state to go on from."""
        signal, new_state = (counts - self.centre) / self.spread, []
        for number, layer in enumerate(self.layers):
            signal, memory = layer(signal, state[number] if state else None)
            new_state.append(memory)
        frames = self.head(signal[:, -1:] if self.window_bins else signal) * self.gain
        return frames.clamp(0, 1), new_state

    def penalised(self) -> list[Tensor]:
        return [layer.get_parameter("weight_ih_l0") for layer in self.layers]

    def export(self) -> Weights:
        """Weights for a model file, with the scaling of inputs and outputs folded in."""
        tensors = {"head.weight": self.head.weight * self.gain}
        tensors["head.bias"] = self.head.bias * self.gain
        for number, layer in enumerate(self.layers):
            weight, recurrent, input_bias, recurrent_bias = (p.data for p in layer.parameters())
            bias = input_bias + recurrent_bias
            if number == 0:
                weight = weight / self.spread
                bias = bias - weight @ self.centre
            tensors[f"lstm{number}.input"], tensors[f"lstm{number}.bias"] = weight, bias
            tensors[f"lstm{number}.recurrent"] = recurrent
        return {name: np.array(tensor.detach().cpu().numpy()) for name, tensor in tensors.items()}

    @torch.no_grad()
    def adopt(self, weights: Weights) -> None:
        """The inverse of `export`, under this network's own scaling."""
        given = {name: torch.tensor(array) for name, array in weights.items()}
        self.head.weight.copy_(given["head.weight"] / self.gain)
        self.head.bias.copy_(given["head.bias"] / self.gain)
        for number, layer in enumerate(self.layers):
            weight, bias = given[f"lstm{number}.input"], given[f"lstm{number}.bias"]
            if number == 0:
                weight, bias = weight * self.spread, bias + weight @ self.centre
            values = weight, given[f"lstm{number}.recurrent"], bias, torch.zeros_like(bias)
            for parameter, value in zip(layer.parameters(), values, strict=True):
                parameter.copy_(value)


class FeedForward(Network):
    """The thesis's control: one layer of ReLU units, half as many as the window has inputs."""

    def __init__(
        self, units: int, bands: int, window_bins: int, dropout: float, gain: float
    ) -> None:
        super().__init__(units, window_bins, dropout, gain)
        inputs = units * window_bins
        self.hidden, self.head = nn.Linear(inputs, inputs // 2), nn.Linear(inputs // 2, bands)

    def forward(self, counts: Tensor) -> Tensor:
        window = ((counts - self.centre) / self.spread).flatten(1)
        frames: Tensor = self.head(self._dropped(self.hidden(window).relu()))
        return frames[:, None] * self.gain

    def penalised(self) -> list[Tensor]:
        return [self.hidden.weight]


def averaged(members: Sequence[Weights]) -> Weights:
    """One wider LSTM whose frames, before clipping, are the mean of those of several."""
    weights = {
        "head.weight": np.hstack([each["head.weight"] for each in members]) / len(members),
        "head.bias": np.mean([each["head.bias"] for each in members], axis=0),
    }
    for name in members[0].keys() - weights.keys():
        gates = zip(*(np.split(each[name], 4) for each in members), strict=True)
        # All members read the same units, but each reads only its own cells.
        is_shared = name == "lstm0.input" or name.endswith("bias")
        weights[name] = np.concatenate(
            [np.concatenate(gate) if is_shared else _on_diagonal(gate) for gate in gates]
        )
    return weights


def _on_diagonal(blocks: Sequence[Frames]) -> Frames:
    return np.asarray(torch.block_diag(*map(torch.tensor, blocks)).numpy())  # type: ignore[no-untyped-call]


def network_from(model: Model) -> LSTMNetwork:
    """A model file's network, ready to run. A windowed one takes one window for each frame."""
    settings = model.settings
    units, bands = len(settings.units), settings.mel.bands
    network = LSTMNetwork(units, bands, settings.layers, settings.window_bins)
    network.adopt(model.weights)
    return network.eval()
