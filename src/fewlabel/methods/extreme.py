"""Extreme Consistency (Fotedar, Tajbakhsh, Ananth and Ding, 2020)."""

from fewlabel.data.batch import Batch
from fewlabel.methods.base import Method
from fewlabel.transforms import Extreme


class ExtremeConsistency(Method):
    """The student, on Te of an image, must match Te of the teacher's answer on the clean one."""

    uses_unlabeled = True

    def lessons(self, labeled: Batch, unlabeled: Batch) -> list[Batch]:
        unlabeled = self.taught(unlabeled)
        if not self.config.consistency.on_labeled:
            # The true masks stand in for a teacher's pass that only mixing would need.
            return [self.distorted(unlabeled, donors=labeled)]
        labeled = self.taught(labeled)
        return [
            self.distorted(labeled, donors=unlabeled),
            self.distorted(unlabeled, donors=labeled),
        ]

    def taught(self, batch: Batch) -> Batch:
        """The batch with the teacher's prediction as its labels."""
        outputs, temperature = self.pair.teach(batch.images), self.config.consistency.temperature
        return batch._replace(labels=self.task.belief(outputs, batch.inside, temperature))

    def distorted(self, batch: Batch, donors: Batch) -> Batch:
        draw = Extreme(self.config.extreme).draw(batch.images)
        target = self.task.move(batch.labels, donors.labels, draw)
        return batch._replace(images=draw.image(batch.images, donors.images), labels=target)
