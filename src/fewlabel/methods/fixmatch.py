"""FixMatch (Sohn et al., 2020), for each pixel or each image."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from fewlabel.config import ExtremeSettings, MildSettings
from fewlabel.data.batch import Batch
from fewlabel.methods.base import Lesson, Method
from fewlabel.transforms import Extreme, Mild

_JITTER = MildSettings(
    rotation=0, scale=(1, 1), shift=0, flips=(), hue=0.25, saturation=0.5, lighting=0.4,
    shuffle_channels=False, intensity=("blur",),
)  # fmt: skip
_BOX = ExtremeSettings(intensity=(), geometry=(), mix_chance=0.5, mix_size=(0.15, 0.65))


class FixMatch(Method):
    """A strong view must get the weak view's class, wherever the weak view is sure of it."""

    tasks = ("segmentation", "classification")
    settings: ClassVar[dict[str, dict[str, Any]]] = {"consistency": {"teacher": "student"}}

    def lessons(self, labeled: Batch, unlabeled: Batch) -> list[Lesson]:
        return [self.strong(*self.weak(unlabeled))]

    def weak(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The weak views, and as their target the sure classes with a last channel of validity."""
        warp = self.mild.draw(batch.images).warp
        images = warp.image(batch.images)
        belief = self.belief(images, warp.target(batch.inside))
        best = belief.amax(dim=1, keepdim=True)
        sure = (belief == best) & (best >= self.config.consistency.threshold) & (best > 0)
        return images, torch.cat([sure.float(), belief.sum(dim=1, keepdim=True)], dim=1)

    def strong(self, images: Tensor, target: Tensor) -> Lesson:
        box = Extreme(_BOX).draw(images)
        jittered = Mild(_JITTER).draw(images).image(images)
        target = self.task.move(target, target.roll(1, 0), box)

        def loss(outputs: Tensor) -> Tensor:
            entropy = -(outputs.log_softmax(dim=1) * target[:, :-1]).sum()
            return entropy / target[:, -1].sum().clamp_min(1)

        return Lesson(box.image(jittered, jittered.roll(1, 0)), loss)
