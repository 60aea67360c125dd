import pytest
import torch

from stream.training.window_lstm import run_windows


@pytest.mark.parametrize(("shape", "size"), [((37, 10, 6), 5), ((1, 2, 1), 1), ((4, 3, 2), 30)])
@pytest.mark.parametrize("is_data", [True, False])
def test_outputs_and_gradients_equal_torchs_own(shape, size, is_data):
    torch.manual_seed(0)
    layer = torch.nn.LSTM(shape[2], size, batch_first=True)
    inputs = (3 * torch.randn(shape)).requires_grad_(not is_data)
    varied = [*layer.parameters()] if is_data else [inputs, *layer.parameters()]
    direction = torch.randn(*shape[:2], size)
    ours, theirs = (
        [outputs, *torch.autograd.grad(outputs, varied, direction)]
        for outputs in (run_windows(layer, inputs), layer(inputs)[0])
    )
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-4)
