"""The default trunk: a small network that ignores when a sound starts, but not how high it is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_CHANNELS = (16, 32, 48, 64)
_REGIONS = 8
# Silent frames added at either end: more than any unit sees, so that it meets every onset whole.
_MARGIN_FRAMES = 32


class _SilentConvolution(nn.Conv2d):
    """A rectified convolution whose bias can only raise its threshold, so silence gives zero.

    Padding then adds nothing to the features, whatever the lengths in a batch.
    """

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__(inputs, outputs, size, padding=size // 2, bias=False)
        nn.init.kaiming_normal_(self.weight, nonlinearity="relu")
        self.threshold = nn.Parameter(torch.full((outputs,), 0.01))

    def forward(self, maps: Tensor) -> Tensor:
        bias = -self.threshold.abs()
        return functional.conv2d(maps, self.weight, bias, padding=self.padding).relu_()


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


class CompactTrunk(nn.Module):
    """Map spectrograms (batch, bands, frames), with silence at 0, to (batch, 512) features.

    Each of 64 channels is summed over time within eight overlapping regions of frequency.
    """

    piece_width = _CHANNELS[-1]
    width = piece_width * _REGIONS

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
        # The layers keep one frame in four. A second pass, two frames later, fills the gaps.
        profile = self._profile(spectrograms, delay=0) + self._profile(spectrograms, delay=2)
        rows = torch.linspace(0, _REGIONS - 1, profile.shape[2], device=profile.device)
        centres = torch.arange(_REGIONS, device=profile.device)
        regions = (1 - (rows[:, None] - centres).abs()).clamp(min=0)
        return (profile @ regions).flatten(1)

    def piece_features(self, pieces: Tensor) -> Tensor:
        """Each channel's mean over a jigsaw piece, which comes with no sign of its height."""
        maps: Tensor = self.layers(pieces[:, None])
        return maps.mean(dim=(2, 3))

    def _profile(self, spectrograms: Tensor, delay: int) -> Tensor:
        padded = functional.pad(spectrograms, (_MARGIN_FRAMES + delay, _MARGIN_FRAMES - delay))
        maps: Tensor = self.layers(padded[:, None])
        return maps.sum(dim=3)
