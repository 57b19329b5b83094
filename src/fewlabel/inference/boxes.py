"""Predicting boxes: the peaks of the centre maps, with the sizes that lie under them."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from fewlabel.inference.base import Predictor
from fewlabel.inference.tiles import blend_tiles
from fewlabel.io.boxes import SCORE, likely
from fewlabel.limits import MAX_BOXES
from fewlabel.networks.heads import BOX_CHANNELS, BOX_STRIDE

LOWEST_SCORE = 0.05  # Average precision also counts the unlikely boxes.
SAME_OBJECT = 0.5  # Intersection over union.


@dataclass(frozen=True)
class BoxPredictor(Predictor):
    output = "maps"

    def __post_init__(self) -> None:
        # Or else the first image would seem to take a second, and validation plan for that.
        import_module("torchvision.ops")

    @torch.inference_mode()
    def _predict(self, prepared: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
        """Rows as in `fewlabel.io.boxes`, the most likely first."""
        boxes = decode(self._maps(prepared)).cpu().numpy()
        factors = np.tile(np.divide(shape, prepared.shape[1:]), 2)
        boxes[:, :4] = (boxes[:, :4] * factors).clip(0, np.tile(shape, 2))
        return boxes[(boxes[:, 2:4] > boxes[:, :2]).all(axis=1)]

    def _maps(self, prepared: NDArray[Any]) -> Tensor:
        """With each cell's pixels folded into channels, the image and its maps share one grid."""
        padding = [(0, 0), *((0, -side % BOX_STRIDE) for side in prepared.shape[1:])]
        cells = F.pixel_unshuffle(torch.from_numpy(np.pad(prepared, padding, "edge")), BOX_STRIDE)

        def infer(tile: Tensor) -> Tensor:
            maps = self.infer(F.pixel_shuffle(tile, BOX_STRIDE)[None])
            return maps[0, :, : tile.shape[1], : tile.shape[2]]

        sizes = *self.settings.tile, self.settings.overlap, self.multiple
        *tile, overlap, multiple = (size // BOX_STRIDE for size in sizes)
        slabs = blend_tiles(cells, infer, tile, overlap, [multiple] * 2)
        return torch.cat([slab.clone() for slab in slabs], dim=1)

    def read(self, outputs: Tensor, mirrored: tuple[int, ...]) -> Tensor:
        outputs = outputs.flip(mirrored) if mirrored else outputs
        logits, down, right, sizes = outputs.split(
            [outputs.shape[1] - BOX_CHANNELS, 1, 1, 2], dim=1
        )
        ways = [-way if axis in mirrored else way for axis, way in ((2, down), (3, right))]
        return torch.cat([logits.sigmoid(), *ways, sizes], dim=1)

    def confidence(self, prepared: NDArray[Any]) -> float:
        """The share of all the boxes' scores that falls to likely boxes."""
        boxes = self.predict(prepared, prepared.shape[1:])
        return float((likely(boxes)[:, SCORE].sum() + 1) / (boxes[:, SCORE].sum() + 1))


def decode(maps: Tensor) -> Tensor:
    """From (classes + 4, rows, columns), to boxes in pixels."""
    from torchvision.ops import batched_nms

    heat, values = maps[:-BOX_CHANNELS], maps[-BOX_CHANNELS:]
    peaks = (heat == F.max_pool2d(heat, 3, 1, 1)) & (heat >= LOWEST_SCORE)
    scores, best = heat[peaks].topk(min(int(peaks.sum()), MAX_BOXES))
    labels, rows, columns = peaks.nonzero()[best].T
    way, size = values[:, rows, columns].T.chunk(2, dim=1)
    centres, reach = torch.stack([rows, columns], dim=1) + 0.5 + way, size.clamp_max(10).exp() / 2
    corners = BOX_STRIDE * torch.cat([centres - reach, centres + reach], dim=1)
    # The heat of a large object is flat on top, and can have several peaks.
    kept = batched_nms(corners, scores, labels, SAME_OBJECT)
    return torch.cat([corners, labels[:, None], scores[:, None]], dim=1)[kept]
