"""A small network that ignores when a sound starts, but not how high it is.

It has four convolutions, and differs from VGG19 by design. It blurs before it subsamples, it keeps
eight coarse regions of frequency, silence excites no unit, and nothing is resized. Like VGG19 it
pools over time, so attack, rhythm and order count for little.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_CHANNELS = (16, 32, 48, 64)
_REGIONS = 8


class _SilentConvolution(nn.Conv2d):
    """A rectified convolution whose bias can only raise its threshold, so silence gives zero.

    Padding then adds nothing to the features, whatever the lengths in a batch.
    """

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__(inputs, outputs, size, padding=size // 2, bias=False)
        nn.init.kaiming_normal_(self.weight, nonlinearity="relu")
        self.threshold = nn.Parameter(torch.full((outputs,), 0.01))

    def forward(self, maps: Tensor) -> Tensor:
        return self._rectified(maps, self.padding, 1)

    def widened(self, maps: Tensor, spacing: int) -> Tensor:
        """With taps `spacing` frames apart, at every frame where one of them meets the maps."""
        reach = self.kernel_size[0] - 1
        return self._rectified(maps, (reach // 2, reach * spacing), (1, spacing))

    def _rectified(self, maps: Tensor, padding: Any, dilation: Any) -> Tensor:
        return functional.conv2d(
            maps, self.weight, -self.threshold.abs(), 1, padding, dilation
        ).relu_()


class _SmoothHalving(nn.Module):
    """Blur with a Hann window, then keep every second band and frame (an axis of one tap stays).

    Plain striding or max-pooling would alias, and a shift of one frame would change the features.
    """

    window: Tensor

    def __init__(self, channels: int, band_taps: int, frame_taps: int) -> None:
        super().__init__()
        taps = (band_taps, frame_taps)
        bands, frames = (torch.hann_window(count + 1)[1:] for count in taps)
        window = torch.outer(bands / bands.sum(), frames / frames.sum())
        self.register_buffer("window", window.repeat(channels, 1, 1, 1), persistent=False)
        self.stride = [min(count, 2) for count in taps]
        self.padding = [count // 2 for count in taps]

    def forward(self, maps: Tensor) -> Tensor:
        return functional.conv2d(
            maps, self.window, None, self.stride, self.padding, groups=len(self.window)
        )

    def widened(self, maps: Tensor, frame_step: int) -> Tensor:
        """At every `frame_step`th frame, counted from the first, whose window meets the maps."""
        before, after = 2 * self.padding[1] - self.padding[1] % frame_step, 2 * self.padding[1]
        stride, padding = (self.stride[0], frame_step), (self.padding[0], before)
        maps = functional.pad(maps, (0, after - before)) if after > before else maps
        return functional.conv2d(maps, self.window, None, stride, padding, groups=len(self.window))


class CompactTrunk(nn.Module):
    """Map spectrograms (batch, bands, frames), with silence at 0, to (batch, 512) features.

    Each of 64 channels is summed over time within eight overlapping regions of frequency.
    """

    piece_width = _CHANNELS[-1]
    width = piece_width * _REGIONS
    shapes = ((piece_width, _REGIONS),)

    def __init__(self) -> None:
        super().__init__()
        first, second, third, fourth = _CHANNELS
        self.layers = nn.Sequential(
            _SmoothHalving(1, band_taps=5, frame_taps=11),
            _SilentConvolution(1, first, 5),
            _SmoothHalving(first, band_taps=5, frame_taps=7),
            _SilentConvolution(first, second, 3),
            _SmoothHalving(second, band_taps=5, frame_taps=1),
            _SilentConvolution(second, third, 3),
            _SilentConvolution(third, fourth, 3),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, spectrograms: Tensor) -> Tensor:
        # In training the layers keep one frame in four. Here the second halving skips none, which
        # fills the gaps, and each layer runs on into the silence as far as it sees the sound.
        maps = spectrograms[:, None]
        for layer, step in zip(self.layers, (2, 1, 1, 2, 1, 2, 2), strict=True):
            maps = layer.widened(maps, step)
        profile = maps.sum(dim=3)
        rows = torch.linspace(0, _REGIONS - 1, profile.shape[2], device=profile.device)
        centres = torch.arange(_REGIONS, device=profile.device)
        regions = (1 - (rows[:, None] - centres).abs()).clamp(min=0)
        return (profile @ regions).flatten(1)

    def piece_features(self, pieces: Tensor) -> Tensor:
        """Each channel's mean over a jigsaw piece, which comes with no sign of its height."""
        maps: Tensor = self.layers(pieces[:, None])
        return maps.mean(dim=(2, 3))
