"""What a training step consumes."""

from typing import NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    images: Tensor  # (images, channels, *spatial), in [0, 1]
    inside: Tensor  # (images, 1, *spatial): 0 on the padding around a small image, else 1
    labels: Tensor  # In the task's own form. Empty for unlabelled images.

    def rolled(self) -> "Batch":
        """The same images, each in another's place."""
        return Batch(*(part.roll(1, 0) for part in self))
