"""Flip, rotation, scale and shift as one matrix and one resampling."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.config import GeometryName, GeometrySettings
from fewlabel.transforms.draws import spread, uniform
from fewlabel.transforms.volumes import VolumeLookup


@dataclass(frozen=True)
class Warp:
    """For each output pixel, where to read the input, in `grid_sample`'s coordinates.

    `matrix` is (images, d, d + 1) and maps output to input pixels, about their centres.
    """

    grid: Tensor
    matrix: Tensor
    source: tuple[int, ...]

    @classmethod
    def from_matrix(cls, matrix: Tensor, source: Sequence[int], size: Sequence[int]) -> Self:
        # grid_sample counts from -1 to 1 along each axis, and lists the axes last to first.
        rows = torch.stack([matrix[:, i] * 2 / side for i, side in enumerate(source)][::-1], dim=2)
        # Each coordinate is stored as a plane of its own, on which arithmetic is vectorised.
        grid = rows[:, -1].reshape(len(matrix), -1, *[1] * len(size))
        for axis, side in enumerate(size):
            offsets = torch.arange(side, device=matrix.device) - (side - 1) / 2
            steps = rows[:, axis, :, None] * offsets
            along = [side if other == axis else 1 for other in range(len(size))]
            grid = grid + steps.reshape(len(matrix), -1, *along)
        return cls(grid.movedim(1, -1), matrix, tuple(source))

    @classmethod
    def identity(cls, images: Tensor) -> Self:
        size = images.shape[2:]
        matrix = torch.eye(len(size), len(size) + 1, device=images.device)
        return cls.from_matrix(matrix.expand(len(images), -1, -1), size, size)

    def image(self, images: Tensor) -> Tensor:
        if images.ndim == 5:
            return self._volumes(images)
        return F.grid_sample(images, self.grid, padding_mode="border", align_corners=False)

    def target(self, maps: Tensor) -> Tensor:
        """Pixels from outside get zero in every class, which takes them out of the losses."""
        if maps.ndim == 5:
            return self._volumes(maps) * self._volumes.inside
        return F.grid_sample(maps, self.grid, padding_mode="zeros", align_corners=False)

    @cached_property
    def _volumes(self) -> VolumeLookup:
        return VolumeLookup(self.grid, self.source)

    def boxes(self, centres: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """Move 2D boxes, shaped (images, boxes, 2) in pixels from the corner, rows first.

        A turned box is the one around its inscribed ellipse. That around its corners would be
        up to twice the object's area.
        """
        (a, b, down), (c, d, right) = (row.unbind(1) for row in self.matrix[..., None].unbind(1))
        a, b, c, d = (entry / (a * d - b * c) for entry in (d, -b, -c, a))
        y = centres[..., 0] - self.source[0] / 2 - down
        x = centres[..., 1] - self.source[1] / 2 - right
        height, width = sizes.unbind(dim=2)
        rows, columns = self.grid.shape[1:3]
        return (
            torch.stack([a * y + b * x + rows / 2, c * y + d * x + columns / 2], dim=2),
            torch.stack([(a * height).hypot(b * width), (c * height).hypot(d * width)], dim=2),
        )

    def coarser(self, stride: int) -> Self:
        """The same 2D warp for maps that have one value per `stride` pixels."""
        return replace(self, grid=F.avg_pool2d(self.grid.movedim(3, 1), stride).movedim(1, 3))

    def bent(self, knots: Tensor) -> Self:
        """Add a smooth displacement, given in pixels at (images, d, *few) places."""
        mode = "bicubic" if knots.ndim == 4 else "trilinear"
        field = F.interpolate(knots, self.grid.shape[1:-1], mode=mode, align_corners=True)
        steps = [field[:, axis] * 2 / side for axis, side in enumerate(self.source)]
        return replace(self, grid=self.grid + torch.stack(steps[::-1], dim=-1))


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
