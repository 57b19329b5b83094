"""Extreme Consistency (Fotedar, Tajbakhsh, Ananth and Ding, 2020)."""

from torch import Tensor

from fewlabel.data.batch import Batch
from fewlabel.methods.base import Method
from fewlabel.transforms import Extreme


class ExtremeConsistency(Method):
    """The student, on Te of an image, must match Te of the teacher's answer on the clean one."""

    uses_unlabeled = True

    def term(self, labeled: Batch, unlabeled: Batch) -> Tensor:
        unlabeled = self.taught(unlabeled)
        if not self.config.consistency.on_labeled:
            # The true masks stand in for a teacher's pass that only mixing would need.
            return self.disagreement(unlabeled, donors=labeled)
        labeled = self.taught(labeled)
        on_labeled = self.disagreement(labeled, donors=unlabeled)
        return on_labeled + self.disagreement(unlabeled, donors=labeled)

    def taught(self, batch: Batch) -> Batch:
        """The batch with the teacher's prediction as its labels."""
        outputs = self.pair.teach(batch.images)
        belief = self.task.belief(outputs, batch.inside, self.config.consistency.temperature)
        return batch._replace(labels=belief)

    def disagreement(self, batch: Batch, donors: Batch) -> Tensor:
        draw = Extreme(self.config.extreme).draw(batch.images)
        distorted = draw.image(batch.images, donors.images)
        outputs = self.pair.study(distorted, own_statistics=self.config.consistency.own_statistics)
        return self.task.loss(outputs, self.task.move(batch.labels, donors.labels, draw))
