"""Extreme Consistency (Fotedar, Tajbakhsh, Ananth and Ding, 2020)."""

from dataclasses import replace

from fewlabel.data.batch import Batch
from fewlabel.methods.base import Lesson, Method
from fewlabel.tasks.pieces import main_piece


class ExtremeConsistency(Method):
    """The student, on Te of an image, must match Te of the teacher's answer on the clean one."""

    def lessons(self, labeled: Batch, unlabeled: Batch) -> list[Lesson]:
        settings = self.config.consistency
        if not settings.on_labeled:
            # The true labels stand in for a teacher's pass that only mixing would need.
            return [self.lesson(self.taught(unlabeled), donors=labeled)]
        labeled = self.taught(labeled)
        if not settings.on_unlabeled:
            return [self.lesson(labeled, donors=labeled.rolled())]
        unlabeled = self.taught(unlabeled)
        return [self.lesson(labeled, donors=unlabeled), self.lesson(unlabeled, donors=labeled)]

    def taught(self, batch: Batch) -> Batch:
        """The batch with the teacher's prediction as its labels."""
        settings = self.config.consistency
        if not settings.exclusive:
            return batch  # The teacher is asked later, about the distorted images.
        belief = self.belief(batch.images, batch.inside, settings.temperature)
        return batch._replace(labels=main_piece(belief) if settings.one_piece else belief)

    def lesson(self, batch: Batch, donors: Batch) -> Lesson:
        settings, draw = self.config.consistency, self.extreme.draw(batch.images)
        if settings.exclusive:
            target = self.task.move(batch.labels, donors.labels, draw)
        else:
            own = replace(draw, distortion=self.extreme.draw(batch.images).distortion)
            inside = own.target(batch.inside, donors.inside)
            target = self.belief(
                own.image(batch.images, donors.images), inside, settings.temperature
            )
        return self.agreeing(draw.image(batch.images, donors.images), target)
