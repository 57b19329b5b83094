"""Targets and losses for segmentation.

A target is shaped (images, classes, *spatial), background first. Its sum over the classes is
the pixel's weight: 1 as a rule, and 0 where the pixel is undrawn or lies outside the image.
"""

import torch
from torch import Tensor

from fewlabel.config import LossSettings
from fewlabel.transforms import ExtremeDraw, MildDraw


def one_hot(labels: Tensor, classes: int) -> Tensor:
    """From (images, *spatial) class numbers. A number that is no class gets no weight."""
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


class Segmentation:
    def __init__(self, classes: int, settings: LossSettings | None = None) -> None:
        self.classes = classes
        self.settings = settings or LossSettings()

    def target(self, labels: Tensor, draw: MildDraw) -> Tensor:
        return draw.target(one_hot(labels, self.classes))

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        log_probabilities = outputs.log_softmax(dim=1)
        loss = soft_dice_loss(log_probabilities.exp(), target, per_image=self.settings.per_image)
        if self.settings.cross_entropy:
            entropy = -(log_probabilities * target).sum() / target.sum().clamp_min(1)
            loss = loss + self.settings.cross_entropy * entropy
        return loss

    def belief(self, outputs: Tensor, inside: Tensor, temperature: float) -> Tensor:
        return (outputs / temperature).softmax(dim=1) * inside

    def move(self, target: Tensor, donors: Tensor, draw: ExtremeDraw) -> Tensor:
        return draw.target(target, donors)
