"""Cutting random patches from cached cases."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from fewlabel.data.batch import Batch
from fewlabel.data.cache import Item, crop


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
        order = rng.permutation(len(self.pools))
        pools = [self.pools[order[i % len(order)]] for i in range(self.count)]
        patches = [self._cut(pool[int(rng.integers(len(pool)))], rng) for pool in pools]
        images, inside, labels = (
            torch.from_numpy(np.stack(part)).to(device, non_blocking=device.type == "cuda")
            for part in zip(*patches, strict=True)
        )
        return Batch(to_unit_range(images), inside.float(), labels)

    def without(self, digests: Collection[str]) -> Self:
        """Pools that are left empty are dropped."""
        pools = [[item for item in pool if item.digest not in digests] for pool in self.pools]
        return replace(self, pools=[pool for pool in pools if pool])

    def _cut(self, item: Item, rng: np.random.Generator) -> tuple[NDArray[Any], ...]:
        shape = item.image.shape[1:]
        extra = [round(side * (self.margin - 1) / 2) for side in self.patch]
        size = tuple(side + 2 * more for side, more in zip(self.patch, extra, strict=True))
        thin = (1,) * (len(shape) - len(size))
        corner = self._corner(item, np.array((*thin, *self.patch)), rng)
        corner[len(thin) :] -= extra
        image = crop(item.image.open(), corner, (*thin, *size), mode="edge")
        inside = crop(np.broadcast_to(np.uint8(1), shape), corner, (*thin, *size))
        labels = item.labels.cut(corner, size) if self.labeled and item.labels else np.empty(0, "B")
        return image.reshape(-1, *size), inside.reshape(1, *size), labels

    def _corner(self, item: Item, patch: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        slack = np.array(item.image.shape[1:]) - patch
        low, high = np.minimum(slack, 0), np.maximum(slack, 0)
        labels = item.labels if self.labeled else None
        # A random patch of a sparsely drawn volume would mostly hold nothing to learn from.
        aimed = labels and (labels.undrawn > 0.5 or rng.random() < self.foreground)
        if labels and aimed and (anchor := labels.anchor(rng)) is not None:
            return np.clip(anchor - rng.integers(patch // 4, patch - patch // 4), low, high)
        # Overshooting and clipping lets the edges of an image be seen about as often as the rest.
        return np.clip(rng.integers(low - patch // 4, high + patch // 4 + 1), low, high)


def strata(items: Sequence[Item]) -> list[list[Item]]:
    """Labelled items in pools, so that a rare class of images is seen as often as the others."""
    pools = defaultdict(list)
    for item in items:
        pools[item.labels.stratum if item.labels else 0].append(item)
    return list(pools.values())


def to_unit_range(images: torch.Tensor) -> torch.Tensor:
    """Prepared images are bytes or 15-bit integers."""
    return images.float() / torch.iinfo(images.dtype).max
