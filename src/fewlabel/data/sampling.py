"""Cutting random patches from cached cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fewlabel.data.batch import Batch
from fewlabel.data.cache import Item
from fewlabel.limits import IGNORED


@dataclass(frozen=True)
class Sampler:
    """Draws batches of one shape. A 2D patch of a volume comes from one of its slices.

    `patch` stays inside the image where it can. What is cut is `margin` times as large, so
    that a rotation or zoom has real pixels to bring in. `foreground` is the share of patches
    placed on a structure, with every class of the case equally likely.
    """

    pools: Sequence[Sequence[Item]]
    patch: tuple[int, ...]
    count: int
    labeled: bool
    margin: float = 1.0
    foreground: float = 0.0

    def batch(self, rng: np.random.Generator, device: torch.device) -> Batch:
        """Each pool gives an equal share of the patches, however small it is."""
        first = int(rng.integers(len(self.pools)))
        pools = [self.pools[(first + i) % len(self.pools)] for i in range(self.count)]
        patches = [self._cut(pool[int(rng.integers(len(pool)))], rng) for pool in pools]
        images, inside, labels = (
            torch.from_numpy(np.stack(part)).to(device, non_blocking=device.type == "cuda")
            for part in zip(*patches, strict=True)
        )
        return Batch(to_unit_range(images), inside.float(), labels)

    def _cut(self, item: Item, rng: np.random.Generator) -> tuple[NDArray[Any], ...]:
        shape = item.image.shape[1:]
        extra = [round(side * (self.margin - 1) / 2) for side in self.patch]
        size = tuple(side + 2 * more for side, more in zip(self.patch, extra, strict=True))
        thin = (1,) * (len(shape) - len(size))
        corner = self._corner(item, np.array((*thin, *self.patch)), rng)
        corner[len(thin) :] -= extra
        window, padding = _window(corner, (*thin, *size), shape)
        image = item.image.open()[:, *window]
        inside = _pad(np.ones((1, *image.shape[1:]), np.uint8), padding, constant_values=0)
        labels = np.empty(0, np.uint8)
        if self.labeled and item.labels:
            labels = _pad(item.labels.open()[window], padding, constant_values=IGNORED).reshape(
                size
            )
        return (
            _pad(image, padding, mode="edge").reshape(-1, *size),
            inside.reshape(1, *size),
            labels,
        )

    def _corner(self, item: Item, patch: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        shape = item.image.shape[1:]
        slack = np.array(shape) - patch
        low, high = np.minimum(slack, 0), np.maximum(slack, 0)
        # A random patch of a sparsely drawn volume would mostly hold nothing to learn from.
        if self.labeled and item.anchors and (item.undrawn > 0.5 or rng.random() < self.foreground):
            anchor = np.unravel_index(rng.choice(item.anchors.open().ravel()), shape)
            return np.clip(
                np.array(anchor) - rng.integers(patch // 4, patch - patch // 4), low, high
            )
        # Overshooting and clipping lets the edges of an image be seen about as often as the rest.
        return np.clip(rng.integers(low - patch // 4, high + patch // 4 + 1), low, high)


def to_unit_range(images: torch.Tensor) -> torch.Tensor:
    """Prepared images are bytes or 15-bit integers."""
    return images.float() / torch.iinfo(images.dtype).max


def _window(
    corner: NDArray[Any], size: Sequence[int], shape: Sequence[int]
) -> tuple[tuple[slice, ...], list[tuple[int, int]]]:
    """The part of a box that lies in the image, and how much of it lies before and after."""
    ends = [(int(a), int(a) + side, n) for a, side, n in zip(corner, size, shape, strict=True)]
    window = tuple(slice(max(start, 0), min(stop, n)) for start, stop, n in ends)
    return window, [(max(-start, 0), max(stop - n, 0)) for start, stop, n in ends]


def _pad(array: NDArray[Any], padding: list[tuple[int, int]], **how: Any) -> NDArray[Any]:
    if not any(map(any, padding)):
        return array
    return np.pad(array, [(0, 0)] * (array.ndim - len(padding)) + padding, **how)
