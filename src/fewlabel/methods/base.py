"""Supervised training, to which every other method adds one term."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from fewlabel.config import Config
from fewlabel.data.batch import Batch
from fewlabel.networks.pair import Pair
from fewlabel.tasks.base import Task
from fewlabel.transforms import Mild


class Method:
    uses_unlabeled: ClassVar[bool] = False

    def __init__(self, pair: Pair, task: Task, config: Config) -> None:
        self.pair, self.task, self.config = pair, task, config
        self.mild = Mild(config.mild)

    def losses(self, labeled: Batch, unlabeled: Batch | None) -> dict[str, Tensor]:
        """The supervised loss and, given unlabelled images, the term that lambda multiplies."""
        draw = self.mild.draw(labeled.images, size=self.config.sampling.patch)
        truth = self.task.target(labeled.labels, draw)
        labeled = Batch(draw.image(labeled.images), draw.target(labeled.inside), truth)
        lessons = [] if unlabeled is None else self.lessons(labeled, unlabeled)
        outputs = self._study(labeled, lessons)
        supervised, *terms = map(self.task.loss, outputs, [b.labels for b in (labeled, *lessons)])
        return {"supervised": supervised} | (
            {"consistency": torch.stack(terms).sum()} if terms else {}
        )

    def lessons(self, labeled: Batch, unlabeled: Batch) -> list[Batch]:
        """More images for the student, each with its target. `labeled` has been through Tb."""
        raise NotImplementedError

    def _study(self, labeled: Batch, lessons: list[Batch]) -> Sequence[Tensor]:
        if self.config.consistency.own_statistics:
            first = self.pair.study(labeled.images)
            return [first, *(self.pair.study(one.images, own_statistics=True) for one in lessons)]
        # In one batch, BatchNorm treats all images alike, as the teacher will.
        images = [one.images for one in (labeled, *lessons)]
        return self.pair.study(torch.cat(images)).split([len(part) for part in images])
