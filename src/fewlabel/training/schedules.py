"""Values that change over a run. `progress` goes from 0 to 1, by steps or by the clock."""

import math

from fewlabel.config import ConsistencySettings, OptimizerSettings, TeacherSettings

DECAY_SHARE = 0.6  # The end of a run over which the trapezoid falls.


def consistency_weight(settings: ConsistencySettings, step: int, progress: float) -> float:
    """The paper's lambda: nothing, then a Gaussian ramp."""
    start, end = settings.ramp
    if settings.earliest_step:
        # An unready teacher does harm. The ramp waits for it, in a short run for ever.
        progress = min(progress, start + (end - start) * (step / settings.earliest_step - 1))
    if progress < start or step < settings.earliest_step:
        return 0.0
    if progress >= end:
        return settings.weight
    return settings.weight * math.exp(-5 * ((end - progress) / (end - start)) ** 2)


def learning_rate(settings: OptimizerSettings, progress: float) -> float:
    rate = settings.rate
    if progress < settings.warmup:
        rate *= max(progress / settings.warmup, 0.01)
    if settings.schedule == "cosine":
        rate *= (1 + math.cos(math.pi * progress)) / 2
    elif settings.schedule == "trapezoid":
        rate *= min((1 - progress) / DECAY_SHARE, 1)
    return rate


def teacher_decay(settings: TeacherSettings, step: int, progress: float) -> float:
    """The teacher remembers no more steps than have passed, nor more than `horizon` of the run."""
    expected_steps = step / progress if progress else 1
    memory = min(step + 1, max(settings.horizon * expected_steps, 1))
    return min(settings.decay, 1 - 1 / memory)
