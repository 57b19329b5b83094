"""Flip, rotation, scale and shift as one matrix and one resampling."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.config import GeometryName, GeometrySettings
from fewlabel.transforms.draws import spread, uniform


@dataclass(frozen=True)
class Warp:
    """For each output pixel, where to read the input, in `grid_sample`'s coordinates."""

    grid: Tensor

    @classmethod
    def from_matrix(cls, matrix: Tensor, source: Sequence[int], size: Sequence[int]) -> Self:
        """`matrix` is (images, d, d + 1) and maps output to input pixels, about their centres."""
        # grid_sample counts from -1 to 1 along each axis, and lists the axes last to first.
        rows = torch.stack([matrix[:, i] * 2 / side for i, side in enumerate(source)][::-1], dim=2)
        grid = rows[:, -1].reshape(len(matrix), *[1] * len(size), -1)
        for axis, side in enumerate(size):
            offsets = torch.arange(side, device=matrix.device) - (side - 1) / 2
            steps = offsets[:, None] * rows[:, axis, None]
            along = [side if other == axis else 1 for other in range(len(size))]
            grid = grid + steps.reshape(len(matrix), *along, -1)
        return cls(grid)

    def image(self, images: Tensor) -> Tensor:
        return F.grid_sample(images, self.grid, padding_mode="border", align_corners=False)

    def target(self, maps: Tensor) -> Tensor:
        """Pixels from outside get zero in every class, which takes them out of the losses."""
        return F.grid_sample(maps, self.grid, padding_mode="zeros", align_corners=False)


def draw_warp(
    images: Tensor,
    settings: GeometrySettings,
    *,
    size: Sequence[int] | None = None,
    active: Mapping[GeometryName, Tensor] | None = None,
) -> Warp:
    """Draw a warp per image. `active` says which images get which part; by default all get all."""
    dimensions = images.ndim - 2

    def gated(name: GeometryName, values: Tensor) -> Tensor:
        if active is None:
            return values
        return values * spread(active[name], values) if name in active else values * 0

    turn = math.radians(settings.rotation)
    angles = gated("rotation", uniform(images, -turn, turn, math.comb(dimensions, 2)))
    zoom = 1 + gated("scale", uniform(images, *settings.scale, 1) - 1)
    shift = gated("shift", uniform(images, -settings.shift, settings.shift, dimensions))
    if settings.exact:
        # Quarter turns and whole pixels need no interpolation, which would blur fine structures.
        exact = uniform(images, 0, 1, 1) < settings.exact
        angles = torch.where(exact, (angles / (math.pi / 2)).round() * (math.pi / 2), angles)
        zoom, shift = torch.where(exact, 1, zoom), torch.where(exact, shift.round(), shift)
    coins = gated("flip", uniform(images, 0, 1, dimensions)) > 0.5
    flipped = torch.stack([coins[:, i] & (i in settings.flips) for i in range(dimensions)], dim=1)
    linear = _rotation(angles, dimensions) * ((1 - 2 * flipped.float()) / zoom)[:, None]
    matrix = torch.cat([linear, shift[:, :, None]], dim=2)
    return Warp.from_matrix(matrix, images.shape[2:], size or images.shape[2:])


def _rotation(angles: Tensor, dimensions: int) -> Tensor:
    """Compose one turn in each plane of two axes."""
    identity = torch.eye(dimensions, device=angles.device).expand(len(angles), -1, -1)
    rows = list(identity.unbind(dim=1))
    for plane, (a, b) in enumerate(combinations(range(dimensions), 2)):
        cos, sin = angles[:, plane, None].cos(), angles[:, plane, None].sin()
        rows[a], rows[b] = cos * rows[a] - sin * rows[b], sin * rows[a] + cos * rows[b]
    return torch.stack(rows, dim=1)
