"""Distances between probabilities and a target, in which each place has the target's weight."""

import torch
from torch import Tensor


def one_hot(labels: Tensor, classes: int) -> Tensor:
    """From (images, *places) class numbers. A number that is no class gets no weight."""
    numbers = torch.arange(classes, device=labels.device).reshape(-1, *[1] * (labels.ndim - 1))
    return (labels[:, None] == numbers).float()


def soft_dice_loss(probabilities: Tensor, target: Tensor, *, per_image: bool = False) -> Tensor:
    """One minus Dice, averaged over the foreground classes.

    The denominator has squares, so that two equal maps cost nothing however soft they are.
    """
    found = (probabilities[:, 1:] * target.sum(dim=1, keepdim=True)).flatten(2)
    wanted = target[:, 1:].flatten(2)
    over = (2,) if per_image else (0, 2)
    overlap = (found * wanted).sum(over)
    total = (found * found).sum(over) + (wanted * wanted).sum(over)
    return 1 - ((2 * overlap + 1) / (total + 1)).mean()


def cross_entropy(log_probabilities: Tensor, target: Tensor) -> Tensor:
    return -(log_probabilities * target).sum() / target.sum().clamp_min(1)


def squared_error(probabilities: Tensor, target: Tensor) -> Tensor:
    """The mean over places and classes."""
    weight = target.detach().sum(dim=1, keepdim=True)
    return (probabilities * weight - target).square().mean(dim=1).sum() / weight.sum().clamp_min(1)
