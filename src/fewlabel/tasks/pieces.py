"""Reducing each class of a predicted 2D target to its main piece, in tensors of fixed shape."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

CELLS = 32  # Along the longer side. Pieces are told apart on a grid this coarse.


def main_piece(target: Tensor) -> Tensor:
    """What is not joined to a class's heaviest spot becomes background."""
    stride = math.ceil(max(target.shape[2:]) / CELLS)
    coarse = F.avg_pool2d(target[:, 1:], stride, ceil_mode=True)
    present = (coarse > 0.5).float()
    weight = (F.avg_pool2d(coarse, 7, 1, 3) * present).flatten(2)
    reached = torch.zeros_like(weight).scatter(2, weight.argmax(dim=2, keepdim=True), 1)
    reached = reached.reshape(coarse.shape)
    for _ in range(CELLS):
        reached = F.max_pool2d(reached, 3, 1, 1) * present
    # A class that fills no cell has no main piece, and is left as it is.
    kept = F.max_pool2d(reached, 3, 1, 1) + 1 - reached.amax(dim=(2, 3), keepdim=True)
    kept = F.interpolate(kept, scale_factor=stride)[..., : target.shape[2], : target.shape[3]]
    classes = target[:, 1:] * kept
    return torch.cat([(target.sum(dim=1) - classes.sum(dim=1))[:, None], classes], dim=1)
