"""Cross-dataset mixing: a square or cube of one batch shown in place of another's."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.transforms.draws import spread, uniform


@dataclass(frozen=True)
class Mix:
    inside: Tensor

    def paste(self, batch: Tensor, donors: Tensor) -> Tensor:
        """Images and targets are pasted alike. Donors are reused when there are too few."""
        return torch.lerp(batch, one_each(donors, batch), self.inside.to(batch.dtype))

    def blend(self, batch: Tensor, donors: Tensor) -> Tensor:
        """Mix targets that have no place, shaped (images, classes), by the pasted area."""
        share = self.inside.flatten(1).float().mean(dim=1, keepdim=True)
        return torch.lerp(batch, one_each(donors, batch), share)


def one_each(donors: Tensor, batch: Tensor) -> Tensor:
    """As many donors as the batch has images."""
    return donors[torch.arange(len(batch), device=batch.device) % len(donors)]


def draw_mix(images: Tensor, chance: float, size: tuple[float, float]) -> Mix:
    """`size` is the range of the square's side, as a share of the image's shortest side."""
    shape = images.shape[2:]
    side = (uniform(images, *size, 1) * min(shape)).round()
    inside = spread(uniform(images, 0, 1) < chance, images)
    for axis, length in enumerate(shape):
        start = (uniform(images, 0, 1, 1) * (length - side + 1)).floor()
        position = torch.arange(length, device=images.device)
        along = [length if other == axis else 1 for other in range(len(shape))]
        inside = inside & ((position >= start) & (position < start + side)).reshape(-1, 1, *along)
    return Mix(inside)
