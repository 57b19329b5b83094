"""Detection by centre maps, after Objects as Points (Zhou et al., 2019).

The places of a target are the detector's cells. Its first channel fills the classes' heat up to
the cell's weight. A true target goes on with the weight of the cell's box, and that box's four
values.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.networks import Detector
from fewlabel.networks.heads import BOX_CHANNELS, BOX_STRIDE
from fewlabel.tasks.base import Task
from fewlabel.tasks.losses import soft_dice_loss
from fewlabel.transforms import ExtremeDraw
from fewlabel.transforms.geometry import Warp

SPREAD = 1 / 9  # The deviation of an object's heat, as a share of its size.
NARROWEST = 0.5  # In cells.
MARKED_HEAT = 0.2


class Detection(Task):
    network = Detector
    fewest_marks = 20

    def target(self, labels: Tensor, warp: Warp) -> Tensor:
        """`labels` is (images, boxes, 5): top, left, bottom, right, and the class or -1."""
        first, last, classes = labels[..., :2], labels[..., 2:4], labels[..., 4]
        centres, sizes = (
            part / BOX_STRIDE for part in warp.boxes((first + last) / 2, last - first)
        )
        weight = warp.coarser(BOX_STRIDE).target(labels.new_ones(len(labels), 1, *warp.source))
        rows, columns = (torch.arange(n, device=labels.device) for n in weight.shape[2:])
        cells = torch.stack(torch.meshgrid(rows, columns, indexing="ij"))
        bumps = _bumps(centres, sizes, rows, columns) * (classes >= 0)[..., None, None]
        places = classes.long().clamp_min(0)[..., None, None].expand_as(bumps)
        heat = bumps.new_zeros(len(labels), self.classes, *bumps.shape[2:])
        heat = heat.scatter_reduce(1, places, bumps, "amax")
        # All cells near a centre learn its box, and a small object weighs as much as a large one.
        shares = bumps / bumps.sum(dim=(2, 3), keepdim=True).clamp_min(1)
        share, owner = shares.max(dim=1, keepdim=True)
        values = torch.cat([centres, sizes.clamp_min(0.25).log()], dim=2).mT
        values = values.gather(2, owner.flatten(2).expand(-1, BOX_CHANNELS, -1))
        way, size = values.unflatten(2, cells.shape[1:]).chunk(2, dim=1)
        return torch.cat([_filled(heat) * weight, share * weight, way - (cells + 0.5), size], dim=1)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        logits, boxes = outputs.split([self.classes, BOX_CHANNELS], dim=1)
        maps, share, wanted = target.split([1 + self.classes, 1, BOX_CHANNELS], dim=1)
        weight = maps.sum(dim=1, keepdim=True)
        heat, found = maps[:, 1:] / weight.clamp_min(1e-6), logits.sigmoid()
        peaks = (heat > 0.999) * weight
        missed = peaks * (1 - found).square() * F.softplus(-logits)
        invented = weight * (1 - heat) ** 4 * found.square() * F.softplus(logits)
        focal = (missed + invented).sum() / peaks.sum().clamp_min(1)
        way, size = (boxes - wanted).abs().chunk(2, dim=1)
        errors = way / wanted[:, 2:].exp() * 2 + size
        return focal + (errors * share).sum() / share.sum().clamp_min(1)

    def disagreement(self, outputs: Tensor, target: Tensor) -> Tensor:
        return soft_dice_loss(self.probabilities(outputs), target)

    def probabilities(self, outputs: Tensor) -> Tensor:
        return _filled(outputs[:, : self.classes].sigmoid())

    def belief(self, outputs: Tensor, inside: Tensor) -> Tensor:
        return self.probabilities(outputs) * F.avg_pool2d(inside, BOX_STRIDE)

    def move(self, target: Tensor, donors: Tensor | None, draw: ExtremeDraw) -> Tensor:
        donors = None if donors is None else donors[:, : 1 + self.classes]
        return draw.coarser(BOX_STRIDE).target(target, donors)

    def marks(self, target: Tensor) -> Tensor:
        heat, label = target[:, 1 : 1 + self.classes].max(dim=1)
        return (label + 1) * (heat > MARKED_HEAT)


def _filled(heat: Tensor) -> Tensor:
    return torch.cat([1 - heat.sum(dim=1, keepdim=True), heat], dim=1)


def _bumps(centres: Tensor, sizes: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """(images, boxes, rows, columns): a Gaussian that is 1 on the cell of each box's centre."""
    peak, deviation = centres.floor()[..., None], (sizes * SPREAD).clamp_min(NARROWEST)[..., None]
    down, across = (
        (-0.5 * ((cells - peak[:, :, axis]) / deviation[:, :, axis]).square()).clamp_min(-20).exp()
        for axis, cells in enumerate((rows, columns))
    )
    return down[..., None] * across[..., None, :]
