"""An LSTM layer for training on a CPU, over many short windows that each start from rest.

For layers as narrow as the thesis's, torch's own LSTM spends most of its time outside its matrix
products. Here examples lie along the last axis, so that each gate is one unbroken array whatever
the layer's width, and a bin takes one product and one vectorised loop.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stream.compiling import kernel
from stream.lstm_kernel import Floats, tanh_in_place

FEWEST_WINDOWS = 32  # For fewer at a time, torch's own is the quicker.

_kernel = kernel(fastmath=True)
_HALF, _ONE = np.float32(0.5), np.float32(1)


def run_windows(layer: nn.LSTM, inputs: Tensor) -> Tensor:
    """What the one-layer, batch-first `layer` gives for (examples, bins, inputs)."""
    weight, recurrent, input_bias, recurrent_bias = layer.parameters()
    joined = torch.column_stack([weight, recurrent, input_bias + recurrent_bias])
    apply: Any = _Windows.apply  # Not annotated.
    outputs: Tensor = apply(inputs, joined)
    return outputs.transpose(0, 1)


class _Windows(torch.autograd.Function):
    """`weights` act on a column of a bin's inputs, the outputs of the bin before, and a 1."""

    @staticmethod
    def forward(saved: Any, inputs: Tensor, weights: Tensor) -> Tensor:
        (examples, bins, width), size = inputs.shape, len(weights) // 4
        columns = torch.empty(bins + 1, width + size + 1, examples)
        columns[:-1, :width], columns[0, width:-1], columns[:, -1] = inputs.permute(1, 2, 0), 0, 1
        gates, outputs = torch.empty(bins, 4 * size, examples), columns[1:, width:-1]
        cells = np.zeros((bins + 1, size * examples), np.float32)
        flat_gates, flat_outputs = gates.view(bins, 4, -1).numpy(), outputs.view(bins, -1).numpy()
        for step in range(bins):
            torch.mm(weights, columns[step], out=gates[step])
            _advance(flat_gates[step], cells[step], cells[step + 1], flat_outputs[step])
        saved.arrays = weights.detach(), columns, flat_gates, cells
        return outputs.transpose(1, 2).contiguous()

    @staticmethod
    def backward(saved: Any, *by_outputs: Tensor) -> tuple[Tensor | None, Tensor]:
        """Each `by_x` is the derivative of the loss by x."""
        weights, columns, gates, cells = saved.arrays
        bins, examples, size = by_outputs[0].shape
        # The first layer's inputs are data, and need no derivative.
        wanted = weights[:, :-1].T if saved.needs_input_grad[0] else weights[:, -1 - size : -1].T
        by_columns = torch.zeros(bins + 1, len(wanted), examples)
        by_weights, by_gates = torch.zeros_like(weights), torch.empty(4 * size, examples)
        by_cells, flat_by_gates = np.zeros_like(cells[0]), by_gates.view(4, -1).numpy()
        for step in reversed(range(bins)):
            by_output = by_columns[step + 1, -size:].add_(by_outputs[0][step].T).view(-1).numpy()
            _retreat(gates[step], cells[step], cells[step + 1], by_output, by_cells, flat_by_gates)
            by_weights.addmm_(by_gates, columns[step].T)
            torch.mm(wanted, by_gates, out=by_columns[step])
        by_inputs = by_columns[:-1, :-size].permute(2, 0, 1)
        return by_inputs if saved.needs_input_grad[0] else None, by_weights


@_kernel
def _sigmoid_in_place(values: Floats) -> None:
    for i in range(len(values)):
        values[i] *= _HALF
    tanh_in_place(values)
    for i in range(len(values)):
        values[i] = _HALF * (values[i] + _ONE)


@_kernel
def _advance(gates: Floats, before: Floats, cells: Floats, outputs: Floats) -> None:
    """Turn the four rows of `gates` into their activations, and fill `cells` and `outputs`."""
    admit, keep, candidate, emit = gates[0], gates[1], gates[2], gates[3]
    for gate in (admit, keep, emit):
        _sigmoid_in_place(gate)
    tanh_in_place(candidate)
    for i in range(len(cells)):
        cells[i] = outputs[i] = keep[i] * before[i] + admit[i] * candidate[i]
    tanh_in_place(outputs)
    for i in range(len(cells)):
        outputs[i] *= emit[i]


@_kernel
def _retreat(
    gates: Floats,
    before: Floats,
    cells: Floats,
    by_outputs: Floats,
    by_cells: Floats,
    by_gates: Floats,
) -> None:
    """Fill `by_gates`, and carry `by_cells` one bin back. Loops over few arrays vectorise."""
    admit, keep, candidate, emit = gates[0], gates[1], gates[2], gates[3]
    by_admit, by_keep, by_candidate, by_emit = by_gates[0], by_gates[1], by_gates[2], by_gates[3]
    squashed = by_emit
    for i in range(len(cells)):
        squashed[i] = cells[i]
    tanh_in_place(squashed)
    for i in range(len(cells)):
        by_squashed = by_outputs[i] * emit[i]
        by_cells[i] += by_squashed * (_ONE - squashed[i] * squashed[i])
        squashed[i] *= by_squashed * (_ONE - emit[i])
    for i in range(len(cells)):
        admitted = by_cells[i] * admit[i]
        by_admit[i] = admitted * candidate[i] * (_ONE - admit[i])
        by_candidate[i] = admitted * (_ONE - candidate[i] * candidate[i])
    for i in range(len(cells)):
        by_cells[i] *= keep[i]
        by_keep[i] = by_cells[i] * before[i] * (_ONE - keep[i])
