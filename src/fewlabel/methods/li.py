"""Transformation-consistent self-ensembling (Li et al., 2019)."""

import torch
from torch import Tensor

from fewlabel.config import ExtremeSettings
from fewlabel.data.batch import Batch
from fewlabel.methods.base import Lesson, Method
from fewlabel.tasks.losses import squared_error
from fewlabel.transforms import Extreme

NOISE = 0.01


class Li(Method):
    """No teacher: the student must commute with the square's symmetries. Both passes learn."""

    def lessons(self, labeled: Batch, unlabeled: Batch) -> list[Lesson]:
        return [self.lesson(batch) for batch in self.chosen(labeled, unlabeled)]

    def lesson(self, batch: Batch) -> Lesson:
        flips = self.config.mild.flips
        # Two quarter turns mirror both of their axes, which the classes may not allow.
        turn = 180 if len(flips) == batch.images.ndim - 2 else 0
        symmetry = ExtremeSettings(
            rotation=turn, flips=flips, exact=1, geometry=("rotation", "flip"), geometry_count=2,
            intensity=(), mix_chance=0,
        )  # fmt: skip
        draw = Extreme(symmetry).draw(batch.images)
        views = torch.cat([batch.images, draw.image(batch.images)])

        def loss(outputs: Tensor) -> Tensor:
            plain, moved = outputs.chunk(2)
            target = self.task.move(self.task.belief(plain, batch.inside), None, draw)
            return squared_error(self.task.probabilities(moved), target)

        return Lesson(views + NOISE * torch.randn_like(views), loss)
