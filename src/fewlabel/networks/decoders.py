"""Decoders take an encoder's features and give one map of `width` channels at the finest stride."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.networks.layers import Layers, enlarge


class UNetDecoder(nn.Module):
    """The paper's: enlarge, join the skip connection, convolve twice."""

    def __init__(self, channels: list[int], widths: list[int], layers: Layers) -> None:
        super().__init__()
        below = [*widths[1:-1], channels[-1]]
        self.blocks = nn.ModuleList(
            layers.block(channels[level] + below[level], widths[level])
            for level in reversed(range(len(channels) - 1))
        )
        self.width = widths[0] if self.blocks else channels[0]

    def forward(self, features: list[Tensor]) -> Tensor:
        maps = features[-1]
        for block, skip in zip(self.blocks, features[-2::-1], strict=True):
            maps = block(torch.cat([enlarge(maps, skip.shape[2:]), skip], dim=1))
        return maps


class NestedDecoder(nn.Module):
    """UNet++ (Zhou et al., 2018): each node sees all earlier ones of its level, and one below."""

    def __init__(self, channels: list[int], widths: list[int], layers: Layers) -> None:
        super().__init__()

        def node(level: int, column: int) -> nn.Module:
            below = widths[level + 1] if column else channels[level + 1]
            return layers.block(channels[level] + column * widths[level] + below, widths[level])

        depth = len(channels) - 1
        self.columns = nn.ModuleList(
            nn.ModuleList(node(level, column) for level in range(depth - column))
            for column in range(depth)
        )
        self.width = widths[0] if depth else channels[0]

    def forward(self, features: list[Tensor]) -> Tensor:
        levels = [[maps] for maps in features]
        for column in self.columns:
            for level, block in enumerate(column.children()):
                below = enlarge(levels[level + 1][-1], features[level].shape[2:])
                levels[level].append(block(torch.cat([*levels[level], below], dim=1)))
        return levels[0][-1]


class LightDecoder(nn.Module):
    """Adds skip connections and convolves once, for about a quarter of the arithmetic."""

    def __init__(self, channels: list[int], widths: list[int], layers: Layers) -> None:
        super().__init__()

        def project(inputs: int, outputs: int) -> nn.Module:
            return nn.Identity() if inputs == outputs else layers.conv(inputs, outputs, 1)

        levels = range(len(channels) - 2, -1, -1)
        self.bottom = layers.unit(channels[-1], widths[-1], kernel=1)
        self.narrowers = nn.ModuleList(project(widths[i + 1], widths[i]) for i in levels)
        self.skips = nn.ModuleList(project(channels[i], widths[i]) for i in levels)
        self.units = nn.ModuleList(layers.unit(widths[i], widths[i]) for i in levels)
        self.width = widths[0]

    def forward(self, features: list[Tensor]) -> Tensor:
        maps = self.bottom(features[-1])
        stages = zip(self.narrowers, self.skips, self.units, features[-2::-1], strict=True)
        for narrow, project, unit, skip in stages:
            maps, size = narrow(maps), skip.shape[2:]
            # Repeating pixels is cheaper, and one convolution smooths a factor of two.
            doubled = size[0] == 2 * maps.shape[2]
            maps = F.interpolate(maps, size=size) if doubled else enlarge(maps, size)
            maps = unit(maps.add_(project(skip)))
        return maps


DECODERS: dict[str, type[UNetDecoder | NestedDecoder | LightDecoder]] = {
    "unet": UNetDecoder,
    "unet++": NestedDecoder,
    "light": LightDecoder,
}
