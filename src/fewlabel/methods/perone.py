"""Self-ensembling for domain adaptation (Perone et al., 2019)."""

from dataclasses import replace
from typing import Any, ClassVar

import torch

from fewlabel.config import ExtremeSettings
from fewlabel.data.batch import Batch
from fewlabel.methods.base import Lesson, Method
from fewlabel.tasks.losses import squared_error
from fewlabel.transforms import Extreme
from fewlabel.transforms.draws import spread, uniform
from fewlabel.transforms.intensity import moments

BEND, BEND_CHANCE, KNOTS = 1.3, 0.3, 8
OFFSET = 0.1


class Perone(Method):
    """A mean teacher with GroupNorm, under slight changes of the unlabelled images."""

    settings: ClassVar[dict[str, dict[str, Any]]] = {"network": {"norm": "group"}}

    def lessons(self, labeled: Batch, unlabeled: Batch) -> list[Lesson]:
        images, sides = unlabeled.images, unlabeled.images.shape[2:]
        slight = ExtremeSettings(
            rotation=4.6, scale=(0.98, 1.02), shift=0.03 * min(sides), flips=(), geometry_count=4,
            intensity=(), mix_chance=0,
        )  # fmt: skip
        draw = Extreme(slight).draw(images)
        knots = torch.randn(len(images), len(sides), *[KNOTS] * len(sides), device=images.device)
        bends = spread(uniform(images, 0, 1) < BEND_CHANCE, knots)
        draw = replace(draw, warp=draw.warp.bent(BEND * knots * bends))
        offset = moments(images)[1] * spread(uniform(images, -OFFSET, OFFSET), images)
        target = self.task.move(self.belief(images, unlabeled.inside), None, draw)
        views = draw.image(images) + offset
        return [Lesson(views, lambda out: squared_error(self.task.probabilities(out), target))]
