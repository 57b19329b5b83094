"""Supervised training, to which every other method adds one term."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, get_args

import torch
from torch import Tensor, nn

from fewlabel.config import Config
from fewlabel.data.batch import Batch
from fewlabel.networks.pair import Pair
from fewlabel.options import TaskName
from fewlabel.tasks import Task
from fewlabel.transforms import Extreme, Mild


class Lesson(NamedTuple):
    """Images for the student, and the loss of its outputs on them."""

    views: Tensor
    loss: Callable[[Tensor], Tensor]


class Method(nn.Module):
    """`settings` are part of what the method is, so they win over those of a preset."""

    uses_unlabeled: ClassVar[bool] = True
    tasks: ClassVar[tuple[TaskName, ...]] = get_args(TaskName)
    settings: ClassVar[dict[str, dict[str, Any]]] = {}

    def __init__(self, pair: Pair, task: Task, config: Config) -> None:
        super().__init__()
        self.pair, self.task, self.config = pair, task, config
        self.mild, self.extreme = Mild(config.mild), Extreme(config.extreme)

    def forward(self, labeled: Batch, unlabeled: Batch | None) -> dict[str, Tensor]:
        """The supervised loss and, given unlabelled images, the term that lambda multiplies."""
        labeled = self.augmented(labeled)
        lessons = [] if unlabeled is None else self.lessons(labeled, unlabeled)
        first, *outputs = self.study([labeled.images, *(lesson.views for lesson in lessons)])
        losses = {"supervised": self.task.loss(first, labeled.labels)}
        if terms := [lesson.loss(one) for lesson, one in zip(lessons, outputs, strict=True)]:
            losses["consistency"] = torch.stack(terms).sum()
        return losses

    def lessons(self, labeled: Batch, unlabeled: Batch) -> list[Lesson]:
        """`labeled` has been through Tb, and its labels are targets."""
        raise NotImplementedError

    def augmented(self, batch: Batch) -> Batch:
        draw = self.mild.draw(batch.images, size=self.config.sampling.patch)
        images, target = draw.image(batch.images), self.task.target(batch.labels, draw.warp)
        if self.config.extreme.as_augmentation:
            harsh = self.extreme.draw(images)
            images = harsh.image(images, images.roll(1, 0))
            target = self.task.move(target, target.roll(1, 0), harsh)
        return Batch(images, draw.target(batch.inside), target)

    def study(self, batches: list[Tensor]) -> Sequence[Tensor]:
        """The student's outputs on the labelled images, and then on each lesson's views."""
        labeled, *views = batches
        if not views:
            return [self.pair.study(labeled)]
        if self.config.consistency.own_statistics:
            return [self.pair.study(labeled), *self.study_views(views, own_statistics=True)]
        # In one batch, BatchNorm treats all images alike, as the teacher will.
        return self.study_views(batches, own_statistics=False)

    def study_views(self, batches: list[Tensor], *, own_statistics: bool) -> Sequence[Tensor]:
        """One pass over batches that end with the lessons' views."""
        outputs = self.pair.study(torch.cat(batches), own_statistics=own_statistics)
        return outputs.split([len(one) for one in batches])

    def belief(self, images: Tensor, inside: Tensor, temperature: float = 1.0) -> Tensor:
        """The teacher's prediction, as a target."""
        by_student = self.config.consistency.teacher == "student"
        outputs = self.pair.teach(images, by_student=by_student, dealt=True)
        return self.task.belief(outputs / temperature, inside)

    def agreeing(self, views: Tensor, target: Tensor) -> Lesson:
        return Lesson(views, partial(self.task.disagreement, target=target))

    def chosen(self, labeled: Batch, unlabeled: Batch) -> list[Batch]:
        """The batches on which the settings ask for consistency."""
        settings = self.config.consistency
        return [labeled] * settings.on_labeled + [unlabeled] * settings.on_unlabeled


class Supervised(Method):
    uses_unlabeled = False
