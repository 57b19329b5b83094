"""What a method may ask of a task.

A target is shaped (images, classes, *places). Its sum over the classes is the place's weight in
a loss: 1 as a rule, and 0 where nothing was drawn or the place lies outside the image.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor

from fewlabel.config import LossSettings
from fewlabel.networks import Network
from fewlabel.transforms import ExtremeDraw
from fewlabel.transforms.geometry import Warp


class Task(ABC):
    """Fewer than `fewest_marks` of a class on the probed patches are too few to miss later."""

    network: ClassVar[type[Network]]
    fewest_marks: ClassVar[int]

    def __init__(self, classes: int, settings: LossSettings | None = None) -> None:
        self.classes = classes
        self.settings = settings or LossSettings()

    @abstractmethod
    def target(self, labels: Tensor, warp: Warp) -> Tensor:
        """The target for a batch's labels, whose images went through `warp`."""

    @abstractmethod
    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """How far a network's outputs are from a true target."""

    def disagreement(self, outputs: Tensor, target: Tensor) -> Tensor:
        """How far they are from a predicted one."""
        return self.loss(outputs, target)

    def probabilities(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=1)

    @abstractmethod
    def belief(self, outputs: Tensor, inside: Tensor) -> Tensor:
        """Outputs as a target. `inside` is 0 on the padding of small images."""

    @abstractmethod
    def move(self, target: Tensor, donors: Tensor | None, draw: ExtremeDraw) -> Tensor:
        """The target for images that went through `draw`."""

    @abstractmethod
    def marks(self, target: Tensor) -> Tensor:
        """What is at each place: 0 for nothing, or one of the classes to be found, from 1."""
