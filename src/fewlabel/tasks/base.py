"""What a method may ask of a task."""

from typing import Protocol

from torch import Tensor

from fewlabel.transforms import ExtremeDraw, MildDraw


class Task(Protocol):
    def target(self, labels: Tensor, draw: MildDraw) -> Tensor:
        """The training target for labels whose images went through `draw`."""

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """How far a network's outputs are from a target, true or predicted."""

    def belief(self, outputs: Tensor, inside: Tensor, temperature: float) -> Tensor:
        """A teacher's outputs as a target. `inside` is 0 on the padding of small images."""

    def move(self, target: Tensor, donors: Tensor, draw: ExtremeDraw) -> Tensor:
        """The target for images that went through `draw`."""
