"""Running a network over a whole prepared image. Validation and `predict` both use this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.config import InferenceSettings
from fewlabel.data.sampling import to_unit_range
from fewlabel.devices import autocast
from fewlabel.inference.restore import restore
from fewlabel.inference.tiles import blend_tiles


@dataclass(frozen=True)
class Predictor:
    """`network` must be in evaluation mode. A 2D network takes a volume slice by slice."""

    network: nn.Module
    settings: InferenceSettings
    precision: torch.dtype = torch.float32

    def labels(self, prepared: NDArray[Any], shape: Sequence[int]) -> NDArray[np.uint8]:
        """The most likely class of each pixel, at the size `shape`."""
        labels, row = np.empty(shape, np.uint8), 0
        for slab in self.probabilities(prepared, shape):
            labels[row : row + slab.shape[1]] = _most_likely(slab).cpu().numpy()
            row += slab.shape[1]
        return labels

    @torch.inference_mode()
    def probabilities(self, prepared: NDArray[Any], shape: Sequence[int]) -> Iterator[Tensor]:
        """(classes, rows, ...) slabs that together have the size `shape`."""
        tile = self.settings.tile
        multiples = [self._multiple] * len(tile)
        if len(tile) < len(shape):
            tile, multiples = (1, *tile), [1, *multiples]
        image = torch.from_numpy(prepared)
        slabs = blend_tiles(image, self._infer, tile, self.settings.overlap, multiples)
        yield from restore(slabs, image.shape[1], shape)

    @property
    def _multiple(self) -> int:
        return getattr(self.network, "multiple", 1)

    def _infer(self, tile: Tensor) -> Tensor:
        device = next(self.network.parameters()).device
        size = tile.shape[-len(self.settings.tile) :]
        images = to_unit_range(tile.to(device)).reshape(1, -1, *size)
        padding = [amount for side in reversed(size) for amount in (0, -side % self._multiple)]
        images = F.pad(images, padding, mode="replicate")
        with autocast(device, self.precision):
            total = average_views(self.network, images, self.settings)
        unpadded = (slice(None), *(slice(side) for side in size))
        return total[0][unpadded].reshape(-1, *tile.shape[1:])


def average_views(network: nn.Module, images: Tensor, settings: InferenceSettings) -> Tensor:
    """Probabilities over the image and its mirrorings, with the background's logit lowered."""

    def view(*axes: int) -> Tensor:
        logits = network(images.flip(axes) if axes else images).float()
        logits[:, 0] -= settings.lean
        return logits.softmax(dim=1).flip(axes) if axes else logits.softmax(dim=1)

    total = view()
    for axis in settings.flips:
        total += view(axis + 2)
    return total.div_(1 + len(settings.flips))


def _most_likely(maps: Tensor) -> Tensor:
    """Several times faster on a CPU than `argmax` over the first axis."""
    best = maps[0].clone()
    labels = torch.zeros_like(best, dtype=torch.uint8)
    for label in range(1, len(maps)):
        torch.maximum(labels, (maps[label] > best).to(torch.uint8) * label, out=labels)
        torch.maximum(best, maps[label], out=best)
    return labels
