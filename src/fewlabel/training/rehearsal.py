"""Taking a few steps that are thrown away, to learn what one costs on this machine."""

import time
from statistics import median

import torch
from torch import Tensor

from fewlabel.planning.committee import Pace
from fewlabel.training.stepper import Moment, Stepper

MOST_STEPS, MOST_SECONDS = 9, 2.0
_LATE = 10**6  # A step at which every term of the loss is in use.


def rehearse(stepper: Stepper) -> Pace:
    """The first step is slow, and is only weighed."""
    held: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        held[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        _timed_step(stepper, 0)
    seconds: list[float] = []
    while len(seconds) < MOST_STEPS and sum(seconds) < MOST_SECONDS:
        seconds.append(_timed_step(stepper, len(seconds) + 1))
    return Pace(median(seconds), sum(held.values()))


def _timed_step(stepper: Stepper, number: int) -> float:
    began = time.perf_counter()
    losses = stepper.step(Moment(_LATE + number, progress=0.9, retreated=False))
    losses["skipped"].item()  # Waits for the device.
    return time.perf_counter() - began
