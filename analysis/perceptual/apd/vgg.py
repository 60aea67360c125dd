"""The convolutional trunk of VGG19 (Simonyan & Zisserman 2014), pooled to 512 features."""

import pickle
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from oscine.errors import OscineError

_STAGES = ((64, 2), (128, 2), (256, 4), (512, 4), (512, 4))  # channels, convolutions
_IMAGE_SIZE = (224, 224)
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_SD = (0.229, 0.224, 0.225)


class VGG19(nn.Module):
    """Map grey images (batch, rows, columns) with values in 0..1 to (batch, 512) features.

    Every image is resized to 224 x 224 and copied to three channels. The layers are named as in
    the published ImageNet weights, and start from random values.
    """

    width = piece_width = 512
    shapes = ((width,),)

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 3
        for channels, convolutions in _STAGES:
            for _ in range(convolutions):
                convolution = nn.Conv2d(inputs, channels, 3, padding=1)
                # With torch's default start the signal dies out within sixteen layers.
                nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
                convolution.bias = nn.Parameter(torch.zeros(channels))
                layers += [convolution, nn.ReLU(inplace=True)]
                inputs = channels
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers)

    def forward(self, images: Tensor) -> Tensor:
        grey = nn.functional.interpolate(images[:, None], _IMAGE_SIZE, mode="bilinear")
        mean = grey.new_tensor(_IMAGENET_MEAN)[:, None, None]
        sd = grey.new_tensor(_IMAGENET_SD)[:, None, None]
        colour = ((grey - mean) / sd).contiguous(memory_format=torch.channels_last)
        maps: Tensor = self.features(colour)
        return maps.mean(dim=(2, 3))

    def piece_features(self, pieces: Tensor) -> Tensor:
        """Features of jigsaw pieces, which this network treats as it does whole images."""
        return self.forward(pieces)


def load_vgg19(weights: Path) -> VGG19:
    """Build the trunk from a `.safetensors` or `.pth` file in torchvision's or timm's layout.

    Classifier layers in the file are ignored. The network is returned in evaluation mode.
    """
    stored = _read_tensors(weights)
    network = VGG19()
    for name, wanted in network.state_dict().items():
        if getattr(stored.get(name), "shape", None) != wanted.shape:
            raise OscineError(
                f"{weights} is not a VGG19: it has no tensor {name} of shape "
                f"{tuple(wanted.shape)}. Give the weights of the variant without batch "
                "normalisation, as torchvision or timm publish them."
            )
    network.load_state_dict(stored, strict=False)
    return network.eval()


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (
        OSError,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
        SafetensorError,
        pickle.UnpicklingError,
    ) as error:
        raise OscineError(
            f"Cannot read network weights from {path} ({type(error).__name__}). "
            "Give a complete .safetensors or .pth file that holds tensors only."
        ) from error
