"""A mean teacher under noise (Cui et al., 2019)."""

import torch
from torch import Tensor

from fewlabel.data.batch import Batch
from fewlabel.methods.base import Lesson, Method
from fewlabel.transforms.intensity import moments

ADDED, MULTIPLIED = 0.05, 0.01


class Cui(Method):
    """Teacher and student each see the image under noise of their own. Nothing moves."""

    def lessons(self, labeled: Batch, unlabeled: Batch) -> list[Lesson]:
        return [
            self.agreeing(_noisy(batch.images), self.belief(_noisy(batch.images), batch.inside))
            for batch in self.chosen(labeled, unlabeled)
        ]


def _noisy(images: Tensor) -> Tensor:
    mean, deviation = moments(images)
    centred = images - mean + ADDED * deviation * torch.randn_like(images)
    return mean + centred * (1 + MULTIPLIED * torch.randn_like(images))
