"""Supervised training, to which every other method adds one term."""

from typing import ClassVar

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
        """The supervised loss and, given unlabelled images, the method's own term."""
        draw = self.mild.draw(labeled.images, size=self.config.sampling.patch)
        images, truth = draw.image(labeled.images), self.task.target(labeled.labels, draw)
        losses = {"supervised": self.task.loss(self.pair.study(images), truth)}
        if unlabeled is not None:
            augmented = Batch(images, draw.target(labeled.inside), truth)
            losses["consistency"] = self.term(augmented, unlabeled)
        return losses

    def term(self, labeled: Batch, unlabeled: Batch) -> Tensor:
        """What lambda multiplies. `labeled` has been through Tb, and its labels are a target."""
        raise NotImplementedError
