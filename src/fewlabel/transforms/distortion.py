"""A few intensity operations for each image, chosen at random."""

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.config import IntensityName
from fewlabel.transforms.draws import choose, spread, uniform
from fewlabel.transforms.intensity import OPERATIONS


@dataclass(frozen=True)
class Distortion:
    """`chosen` is (images, operations), in the order of `amounts`."""

    amounts: dict[IntensityName, Tensor]
    chosen: Tensor

    def image(self, images: Tensor) -> Tensor:
        # Every operation runs on the whole batch, so that shapes never depend on the draw.
        for index, (name, amount) in enumerate(self.amounts.items()):
            changed = OPERATIONS[name].apply(images, amount)
            images = torch.lerp(images, changed, spread(self.chosen[:, index], images).float())
        return images


def draw_distortion(
    images: Tensor, among: Collection[IntensityName], count: int, chance: float = 1.0
) -> Distortion:
    """An image gets `count` distinct operations with the given chance, and otherwise none."""
    names = [name for name in OPERATIONS if name in among]
    chosen = choose(images, count, len(names)) & (uniform(images, 0, 1, 1) < chance)
    return Distortion({name: OPERATIONS[name].draw(images) for name in names}, chosen)
