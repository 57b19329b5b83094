"""UniMatch V2 (Yang et al., 2025)."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

import torch
from torch import Tensor

from fewlabel.data.batch import Batch
from fewlabel.methods.base import Lesson
from fewlabel.methods.fixmatch import FixMatch
from fewlabel.networks import members_of
from fewlabel.transforms.draws import spread, uniform


class UniMatch(FixMatch):
    """FixMatch with an averaged teacher, and two strong views that share no encoder channel."""

    settings: ClassVar[dict[str, dict[str, Any]]] = {"teacher": {"decay": 0.996}}

    def lessons(self, labeled: Batch, unlabeled: Batch) -> list[Lesson]:
        images, target = self.weak(unlabeled)
        first, second = self.strong(images, target), self.strong(images, target)

        def loss(outputs: Tensor) -> Tensor:
            one, other = outputs.chunk(2)
            return (first.loss(one) + second.loss(other)) / 2

        return [Lesson(torch.cat([first.views, second.views]), loss)]

    def study_views(self, batches: list[Tensor], *, own_statistics: bool) -> Sequence[Tensor]:
        members = members_of(self.pair.student)
        pairs = len(batches[-1]) // 2 // len(members)

        def split(_: object, __: object, features: list[Tensor]) -> list[Tensor]:
            return [split_channels(maps, pairs) for maps in features]

        with ExitStack() as hooks:
            for member in members:
                hooks.enter_context(member.encoder.register_forward_hook(split))
            return super().study_views(batches, own_statistics=own_statistics)


def split_channels(maps: Tensor, pairs: int) -> Tensor:
    """Share out each channel between the last `pairs` images and the `pairs` before them.

    Half of the pairs keep all of their channels.
    """
    mask = 2.0 * (uniform(maps[:pairs], 0, 1, maps.shape[1]) < 0.5)
    mask = torch.where(uniform(mask, 0, 1, 1) < 0.5, 1, mask)
    gains = torch.cat([mask.new_ones(len(maps) - 2 * pairs, maps.shape[1]), mask, 2 - mask])
    return maps * spread(gains, maps).to(maps.dtype)
