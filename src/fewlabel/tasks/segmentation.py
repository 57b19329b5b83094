"""Segmentation. The places of a target are pixels, and its first class is the background."""

from torch import Tensor

from fewlabel.networks import Segmenter
from fewlabel.tasks.base import Task
from fewlabel.tasks.losses import cross_entropy, one_hot, soft_dice_loss
from fewlabel.transforms import ExtremeDraw
from fewlabel.transforms.geometry import Warp


class Segmentation(Task):
    network = Segmenter
    fewest_marks = 200

    def target(self, labels: Tensor, warp: Warp) -> Tensor:
        return warp.target(one_hot(labels, self.classes))

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        log_probabilities = outputs.log_softmax(dim=1)
        loss = soft_dice_loss(log_probabilities.exp(), target, per_image=self.settings.per_image)
        if self.settings.cross_entropy:
            loss = loss + self.settings.cross_entropy * cross_entropy(log_probabilities, target)
        return loss

    def belief(self, outputs: Tensor, inside: Tensor) -> Tensor:
        return self.probabilities(outputs) * inside

    def move(self, target: Tensor, donors: Tensor | None, draw: ExtremeDraw) -> Tensor:
        return draw.target(target, donors)

    def marks(self, target: Tensor) -> Tensor:
        return target.max(dim=1).indices
