"""How far a run has come, by its steps or by the wall clock."""

import math
import time

from fewlabel.config import Budget

# If reading the data leaves less of the budget than this, the run overruns rather than not learn.
LEAST_TRAINING_SHARE = 0.25
MOST_PAUSED_SHARE = 0.06


class Clock:
    """`started` is when the command began. `spent` is what earlier commands used of the budget."""

    def __init__(
        self, budget: Budget, started: float, *, progress: float = 0.0, spent: float = 0.0
    ) -> None:
        self.steps = budget.steps
        self.seconds = 60 * budget.minutes if budget.minutes else math.inf
        self.origin = started - spent
        self.progress = progress
        self.reserve = 0.0
        self._rested = 0.0
        self._last = time.monotonic()
        least = self._last + LEAST_TRAINING_SHARE * self.seconds * (1 - progress)
        self.overruns = budget.minutes is not None and least > self.origin + self.seconds
        self.deadline = least if self.overruns else self.origin + self.seconds

    @property
    def spent(self) -> float:
        return time.monotonic() - self.origin

    @property
    def may_pause(self) -> bool:
        return self.steps is not None or self.progress == 1 or time.monotonic() >= self._rested

    def pause(self, seconds: float, closing: float) -> None:
        """Record a review. The end of the run keeps time for one more, and for `closing`."""
        self.reserve = seconds + closing
        self._rested = time.monotonic() + seconds / MOST_PAUSED_SHARE

    def advance(self, step: int) -> float:
        """Spread what is left of the schedule over the time that is left before `reserve`."""
        now = time.monotonic()
        if self.steps:
            self.progress = step / self.steps
        else:
            left = max(self.deadline - self.reserve - self._last, 1e-9)
            share = (now - self._last) / left
            self.progress = 1.0 if share >= 1 else self.progress + (1 - self.progress) * share
        self._last = now
        return self.progress
