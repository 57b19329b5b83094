"""Classification. A target is (images, classes), and only mixing changes it."""

from torch import Tensor

from fewlabel.networks import Classifier
from fewlabel.tasks.base import Task
from fewlabel.tasks.losses import cross_entropy, one_hot, squared_error
from fewlabel.transforms import ExtremeDraw
from fewlabel.transforms.geometry import Warp


class Classification(Task):
    network = Classifier
    fewest_marks = 10

    def target(self, labels: Tensor, warp: Warp) -> Tensor:
        return one_hot(labels, self.classes)

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(outputs.log_softmax(dim=1), target)

    def disagreement(self, outputs: Tensor, target: Tensor) -> Tensor:
        # Summed over the classes, so that lambda means the same for any number of them.
        return self.classes * squared_error(self.probabilities(outputs), target)

    def belief(self, outputs: Tensor, inside: Tensor) -> Tensor:
        return self.probabilities(outputs)

    def move(self, target: Tensor, donors: Tensor | None, draw: ExtremeDraw) -> Tensor:
        return target if donors is None else draw.mix.blend(target, donors)

    def marks(self, target: Tensor) -> Tensor:
        return 1 + target.argmax(dim=1)
