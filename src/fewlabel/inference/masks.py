"""Predicting a mask."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewlabel.inference.base import Predictor
from fewlabel.inference.restore import restore
from fewlabel.inference.tiles import blend_tiles
from fewlabel.metrics.masks import case_dice


class MaskPredictor(Predictor):
    """A 2D network takes a volume slice by slice."""

    def _predict(self, prepared: NDArray[Any], shape: Sequence[int]) -> NDArray[np.uint8]:
        labels, row = np.empty(shape, np.uint8), 0
        for slab in self.probabilities(prepared, shape):
            labels[row : row + slab.shape[1]] = _most_likely(slab).cpu().numpy()
            row += slab.shape[1]
        return labels

    @torch.inference_mode()
    def probabilities(self, prepared: NDArray[Any], shape: Sequence[int]) -> Iterator[Tensor]:
        """(classes, rows, ...) slabs that together have the size `shape`."""
        tile = self.settings.tile
        multiples = [self.multiple] * len(tile)
        if len(tile) < len(shape):
            tile, multiples = (1, *tile), [1, *multiples]
        image = torch.from_numpy(prepared)
        slabs = blend_tiles(image, self._infer_tile, tile, self.settings.overlap, multiples)
        yield from restore(slabs, image.shape[1], shape)

    def _infer_tile(self, tile: Tensor) -> Tensor:
        size = tile.shape[-len(self.settings.tile) :]
        maps = self.infer(tile.reshape(1, -1, *size))[0]
        return maps[:, *map(slice, size)].reshape(-1, *tile.shape[1:])

    def read(self, outputs: Tensor, mirrored: tuple[int, ...]) -> Tensor:
        outputs[:, 0] -= self.settings.lean
        return outputs.softmax(dim=1).flip(mirrored) if mirrored else outputs.softmax(dim=1)

    def confidence(self, prepared: NDArray[Any]) -> float:
        """Mean Dice of the predicted mask with the probabilities on changed copies of the image.

        Probabilities also show the doubt of a model that is trained to give each copy one answer.
        """
        mask, single = self.predict(prepared, prepared.shape[1:]), self.unmirrored()
        copies = self.changed_copies(prepared)
        return fmean(single._agreement(copy, np.flip(mask, axes).copy()) for copy, axes in copies)

    def _agreement(self, view: NDArray[Any], mask: NDArray[np.uint8]) -> float:
        """Over the classes that the mask has, or that this view would add to it."""
        sums, row = torch.zeros(()), 0
        for slab in self.probabilities(view, mask.shape):
            maps = slab[1:].cpu().flatten(1)
            labels = torch.from_numpy(mask[row : row + slab.shape[1]]).flatten()
            inside = labels == torch.arange(1, len(slab))[:, None]
            parts = maps * inside, maps + inside, inside | (maps > 0.5)
            sums = sums + torch.stack([part.sum(dim=1) for part in parts])
            row += slab.shape[1]
        shared, total, seen = sums
        return case_dice((2 * shared / total)[seen > 0].tolist())


def _most_likely(maps: Tensor) -> Tensor:
    """Several times faster on a CPU than `argmax` over the first axis."""
    best = maps[0].clone()
    labels = torch.zeros_like(best, dtype=torch.uint8)
    for label in range(1, len(maps)):
        torch.maximum(labels, (maps[label] > best).to(torch.uint8) * label, out=labels)
        torch.maximum(best, maps[label], out=best)
    return labels
