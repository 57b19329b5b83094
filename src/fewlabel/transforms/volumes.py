"""Trilinear sampling as two bilinear lookups, in a volume whose slices are laid end to end.

On a CPU, PyTorch's 2D `grid_sample` is vectorised and its 3D one is not.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


class VolumeLookup:
    """`grid` is as for `grid_sample`. `inside` fades to 0 where that would pad with zeros."""

    def __init__(self, grid: Tensor, source: Sequence[int]) -> None:
        depth, height, width = source
        places = [
            (axis + 1) * (side / 2) - 0.5
            for axis, side in zip(grid.unbind(dim=-1), (width, height, depth), strict=True)
        ]
        x, y, z = kept = [p.clamp(0, n - 1) for p, n in zip(places, source[::-1], strict=True)]
        across, down, deep = (
            (1 - (place - near).abs()).clamp_min(0)
            for place, near in zip(places, kept, strict=True)
        )
        lower = z.floor()
        self.inside, self.share = (across * down * deep)[:, None], (z - lower)[:, None]
        rows = (lower * height + y + 0.5) * (2 / (depth * height)) - 1
        columns = (x + 0.5) * (2 / width) - 1
        self.grids = [
            torch.stack([columns, own], dim=1).flatten(2, 3).movedim(1, -1)
            for own in (rows, rows + 2 / depth)
        ]

    def __call__(self, volumes: Tensor) -> Tensor:
        """Beyond the volume, its border is repeated."""
        lower, upper = (
            F.grid_sample(volumes.flatten(2, 3), grid, padding_mode="border", align_corners=False)
            for grid in self.grids
        )
        sides = self.share.shape[2:4]
        return lower.unflatten(2, sides).lerp(upper.unflatten(2, sides), self.share)
