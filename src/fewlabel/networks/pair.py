"""A student network and its averaged teacher."""

import copy
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from fewlabel.devices import autocast
from fewlabel.networks.committee import Committee
from fewlabel.networks.layers import frozen_statistics


class Pair(nn.Module):
    """Takes any network as the student, and starts the teacher as a copy of it."""

    def __init__(self, student: nn.Module, *, precision: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.student = student.train()
        self.teacher = copy.deepcopy(student).eval().requires_grad_(False)
        self.precision = precision

    def train(self, mode: bool = True) -> "Pair":
        """The teacher stays in evaluation mode."""
        self.student.train(mode)
        return self

    def study(self, images: Tensor, *, own_statistics: bool = False) -> Tensor:
        """The student's outputs. `own_statistics` keeps the images out of BatchNorm's memory."""
        statistics = frozen_statistics(self.student) if own_statistics else nullcontext()
        with statistics, autocast(images.device, self.precision):
            return self.student(images).float()

    @torch.no_grad()
    def teach(self, images: Tensor, *, by_student: bool = False, dealt: bool = False) -> Tensor:
        """Outputs that carry no gradient: the teacher's, or those of the student as its own.

        In a committee, `dealt` gives each image only to the member that will study it.
        """
        if by_student:
            return self.study(images, own_statistics=True)
        with autocast(images.device, self.precision):
            if dealt and isinstance(self.teacher, Committee):
                return self.teacher.dealt(images).float()
            return self.teacher(images).float()

    @torch.no_grad()
    def update_teacher(self, decay: float | Tensor) -> None:
        """Move the teacher's weights and float buffers toward the student's by 1 - decay."""
        teacher, student = (weights + statistics for weights, statistics in self._tensors)
        if isinstance(decay, Tensor) and not decay.is_cpu:  # Reading it would wait for the device.
            gaps = torch._foreach_sub(student, teacher)
            torch._foreach_mul_(gaps, 1 - decay)
            torch._foreach_add_(teacher, gaps)
        else:
            torch._foreach_lerp_(teacher, student, 1 - float(decay))

    @torch.no_grad()
    def repair_buffers(self, healthy: Tensor) -> None:
        """Unless they and the step are `healthy`, give the student the teacher's statistics.

        A forward pass writes them before anyone can know that its loss will not be finite.
        """
        (_, teacher), (_, student) = self._tensors
        if student:
            healthy = healthy & torch.cat([own.flatten() for own in student]).isfinite().all()
            for own, kept in zip(student, teacher, strict=True):
                torch.where(healthy, own, kept, out=own)

    @cached_property
    def _tensors(self) -> list[tuple[list[Tensor], list[Tensor]]]:
        """The teacher's weights and statistics, then the student's. Finding them takes a while."""
        return [
            ([*network.parameters()], [b for b in network.buffers() if b.is_floating_point()])
            for network in (self.teacher, self.student)
        ]

    def _apply(self, *arguments: Any, **options: Any) -> Any:
        """Moving to a device replaces the tensors."""
        vars(self).pop("_tensors", None)
        return super()._apply(*arguments, **options)  # type: ignore[no-untyped-call]
