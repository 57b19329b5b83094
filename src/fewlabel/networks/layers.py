"""Layers for either number of dimensions."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Layers:
    """Makes layers for one network's dimensions and kind of normalisation."""

    dimensions: int
    norm: str

    def conv(
        self, inputs: int, outputs: int, kernel: int, *, bias: bool = False
    ) -> nn.Conv2d | nn.Conv3d:
        conv = nn.Conv2d if self.dimensions == 2 else nn.Conv3d
        return conv(inputs, outputs, kernel, padding=kernel // 2, bias=bias)

    def unit(self, inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
        """Convolution, normalisation, ReLU."""
        conv = self.conv(inputs, outputs, kernel)
        return nn.Sequential(conv, self.normalizer(outputs), nn.ReLU(inplace=True))

    def block(self, inputs: int, outputs: int) -> nn.Sequential:
        return nn.Sequential(self.unit(inputs, outputs), self.unit(outputs, outputs))

    def pool(self) -> nn.Module:
        return nn.MaxPool2d(2) if self.dimensions == 2 else nn.MaxPool3d(2)

    def normalizer(self, channels: int) -> nn.Module:
        if self.norm == "group":
            return nn.GroupNorm(math.gcd(channels, 8), channels)
        return nn.BatchNorm2d(channels) if self.dimensions == 2 else nn.BatchNorm3d(channels)


class Dropout(nn.Dropout):
    """On a CPU, each random number decides eight values. Drawing them is what takes the time."""

    def forward(self, maps: Tensor) -> Tensor:
        dropped = round(self.p * 256)
        if not (self.training and maps.is_cpu and 0 < dropped < 256):
            return super().forward(maps)
        words = torch.randint(-(2**63), 2**63 - 1, (math.ceil(maps.numel() / 8),))
        kept = words.view(torch.uint8)[: maps.numel()].ge_(dropped)
        gains = kept.to(maps.dtype).mul_(256 / (256 - dropped))
        return maps * gains.view(len(maps), *maps.shape[2:], -1).movedim(-1, 1)


def enlarge(maps: Tensor, size: Sequence[int]) -> Tensor:
    if tuple(maps.shape[2:]) == tuple(size):
        return maps
    return F.interpolate(maps, size=size, mode="bilinear" if maps.ndim == 4 else "trilinear")


def channels_last(dimensions: int) -> torch.memory_format:
    return torch.channels_last if dimensions == 2 else torch.channels_last_3d


@contextmanager
def frozen_statistics(network: nn.Module) -> Iterator[None]:
    """Let BatchNorm use each batch's own statistics without adding them to its running ones."""
    norms = [
        layer
        for layer in network.modules()
        if isinstance(layer, nn.modules.batchnorm._BatchNorm) and layer.track_running_stats
    ]
    for norm in norms:
        norm.track_running_stats = False
    try:
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True
