"""Adversarial adaptation of the predicted masks (Dong et al., 2018)."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.config import Config
from fewlabel.data.batch import Batch
from fewlabel.methods.base import Lesson, Method
from fewlabel.networks.layers import Layers
from fewlabel.networks.pair import Pair
from fewlabel.tasks import Task
from fewlabel.transforms.mixing import one_each

WIDTHS = (16, 32, 64)


class Discriminator(nn.Module):
    """A small residual network. Its logit is high for masks that look drawn by a person."""

    def __init__(self, classes: int, dimensions: int) -> None:
        super().__init__()
        # BatchNorm would let it tell a batch of true masks by the batch's statistics.
        layers = Layers(dimensions, "group")
        self.entries = nn.ModuleList(
            nn.Sequential(layers.unit(inputs, outputs), layers.pool())
            for inputs, outputs in zip((classes, *WIDTHS), WIDTHS, strict=False)
        )
        self.residuals = nn.ModuleList(layers.block(width, width) for width in WIDTHS)
        self.head = nn.Linear(WIDTHS[-1], 1)

    def forward(self, maps: Tensor) -> Tensor:
        for entry, residual in zip(self.entries, self.residuals, strict=True):
            maps = entry(maps)
            maps = maps + residual(maps)
        return self.head(maps.flatten(2).mean(dim=2))


class Dong(Method):
    """No teacher: the student is rewarded for masks that the discriminator takes for true ones."""

    tasks = ("segmentation",)
    settings: ClassVar[dict[str, dict[str, Any]]] = {"consistency": {"weight": 1e-3}}

    def __init__(self, pair: Pair, task: Task, config: Config) -> None:
        super().__init__(pair, task, config)
        self.discriminator = Discriminator(task.classes, len(config.sampling.patch))

    def lessons(self, labeled: Batch, unlabeled: Batch) -> list[Lesson]:
        # Predictions get the true masks' undrawn borders, which would else give those away.
        drawn = labeled.labels.sum(dim=1, keepdim=True)
        inside = torch.cat([drawn, unlabeled.inside * one_each(drawn, unlabeled.images)])

        def loss(outputs: Tensor) -> Tensor:
            predicted = self.task.belief(outputs, inside)
            return self.fooling(predicted) + self.telling(labeled.labels, predicted.detach())

        return [Lesson(torch.cat([labeled.images, unlabeled.images]), loss)]

    def fooling(self, predicted: Tensor) -> Tensor:
        """Moves the student alone."""
        fixed = {name: p.detach() for name, p in self.discriminator.named_parameters()}
        return F.softplus(-torch.func.functional_call(self.discriminator, fixed, predicted)).mean()

    def telling(self, true: Tensor, predicted: Tensor) -> Tensor:
        """Moves the discriminator alone. Adam makes its steps independent of lambda."""
        real, fake = self.discriminator(true), self.discriminator(predicted)
        return F.softplus(-real).mean() + F.softplus(fake).mean()
