"""A few intensity operations for each image, chosen at random."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.config import IntensityName
from fewlabel.transforms.draws import uniform
from fewlabel.transforms.intensity import OPERATIONS


@dataclass(frozen=True)
class Distortion:
    """Each operation has as many seats as any other, so that shapes never depend on the draw.

    `seated` is (operations, seats) image numbers, in the order of `amounts`. An empty seat has
    the number of a spare image after the last.
    """

    amounts: dict[IntensityName, Tensor]
    seated: Tensor

    def image(self, images: Tensor) -> Tensor:
        if not self.amounts:
            return images
        images = torch.cat([images, images[:1]])
        for (name, amount), numbers in zip(self.amounts.items(), self.seated, strict=True):
            changed = OPERATIONS[name].apply(images.index_select(0, numbers), amount)
            images.index_copy_(0, numbers, changed)
        return images[:-1]


def draw_distortion(
    images: Tensor, among: Collection[IntensityName], count: int, chance: float = 1.0
) -> Distortion:
    """An image gets `count` distinct operations with the given chance, and otherwise none.

    The operations are shuffled and dealt out like cards, `count` to each image in turn.
    """
    names, spare = [name for name in OPERATIONS if name in among], len(images)
    if not (count := min(count, len(names))):
        return Distortion({}, images.new_empty(0))
    seats = math.ceil(spare * count / len(names))
    deck = torch.rand(len(names), device=images.device).argsort()
    cards = deck[:, None] + len(names) * torch.arange(seats, device=images.device)
    numbers = cards // count
    playing = (uniform(images, 0, 1) < chance)[numbers.clamp_max(spare - 1)] & (numbers < spare)
    amounts = {name: OPERATIONS[name].draw(images[:seats]) for name in names}
    return Distortion(amounts, torch.where(playing, numbers, spare))
