"""The training loop. It knows neither the task nor the method."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fewlabel.console import progress_bar, say
from fewlabel.errors import FewlabelError, Interrupted
from fewlabel.files import write_text
from fewlabel.training.checkpoint import deferred_signals, save_checkpoint
from fewlabel.training.clock import Clock
from fewlabel.training.health import Round
from fewlabel.training.learner import Learner
from fewlabel.training.review import Reviewer
from fewlabel.training.run import METRICS_FILE
from fewlabel.training.stepper import Moment, Stepper

SECONDS_BETWEEN_CHECKPOINTS = 60.0
CLOSING_SECONDS = 1.5  # For saving the model and leaving the interpreter.


class LossMeans:
    """Sums of the losses since the last round, kept on the device."""

    def __init__(self) -> None:
        self.sums: dict[str, Tensor | float] = defaultdict(float)
        self.counts: dict[str, int] = defaultdict(int)

    def add(self, values: dict[str, Tensor]) -> None:
        for name, value in values.items():
            self.sums[name] += value.nan_to_num(0, 0, 0)
            self.counts[name] += 1

    def take(self) -> dict[str, float]:
        taken = {name: float(total) / self.counts[name] for name, total in self.sums.items()}
        self.sums.clear()
        self.counts.clear()
        return taken


@dataclass
class Loop:
    stepper: Stepper
    reviewer: Reviewer
    folder: Path
    on_round: Callable[[Round], None] = lambda _: None
    step: int = 0

    @property
    def learner(self) -> Learner:
        return self.stepper.learner

    def run(self, started: float) -> Clock:
        """Train to the end of the budget, from the folder's checkpoint if it has one."""
        clock = self._restore(started)
        if clock.overruns and not self.step:
            say("Getting ready took most of the budget, so this run will overrun it.")
        rounds, means = self.learner.config.validation.rounds, LossMeans()
        saved = time.monotonic()
        with deferred_signals() as signals, progress_bar("Training", clock.progress) as show:
            while clock.progress < 1 or not self.reviewer.rounds:
                means.add(self._step(clock.progress))
                due = math.floor(clock.advance(self.step) * rounds) > self._rounds_done(rounds)
                if due and clock.may_pause:
                    self._review(means.take(), clock)
                show(clock.progress, self._remark())
                if signals or time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                    self._save(clock)
                    saved = time.monotonic()
                if signals:
                    raise Interrupted(signals[0])
            self._save(clock)
        return clock

    def _step(self, progress: float) -> dict[str, Tensor]:
        moment = self.stepper.ranks.share(Moment(self.step, progress, self.reviewer.retreated))
        self.step += 1
        return self.stepper.step(moment)

    def _rounds_done(self, rounds: int) -> int:
        past = self.reviewer.rounds
        return math.floor(past[-1]["progress"] * rounds) if past else 0

    def _review(self, losses: dict[str, float], clock: Clock) -> None:
        if losses["skipped"] == 1 and self.learner.pair.precision != torch.float16:
            raise FewlabelError(
                f"The loss has not been finite for a whole round, up to step {self.step}. "
                "Start again with a lower optimizer.rate."
            )
        facts = {"step": self.step, "progress": clock.progress, "seconds": round(clock.spent, 2)}
        facts |= losses | {"lambda": float(self.learner.weight)}
        self.on_round(self.reviewer.review(facts, clock))
        self._share_strangers()
        lines = [json.dumps(one) + "\n" for one in self.reviewer.rounds]
        write_text(self.folder / METRICS_FILE, "".join(lines))

    def _share_strangers(self) -> None:
        if self.reviewer.strangers:
            self.stepper.set_aside(self.stepper.ranks.share(frozenset(self.reviewer.strangers)))

    def _remark(self) -> str:
        last = self.reviewer.rounds[-1]["val_score"] if self.reviewer.rounds else None
        score = "" if last is None else f"  validation {self.reviewer.metric.name} {last:.3f}"
        return f"step {self.step}{score}"

    def _save(self, clock: Clock) -> None:
        state: dict[str, Any] = {
            "step": self.step,
            "progress": clock.progress,
            "spent": clock.spent,
        }
        state |= {"learner": self.learner.state_dict(), "reviewer": self.reviewer.state_dict()}
        save_checkpoint(self.stepper.job.checkpoint, state)

    def _restore(self, started: float) -> Clock:
        budget, state = self.learner.config.budget, self.stepper.resumed
        started -= CLOSING_SECONDS
        if not state:
            return Clock(budget, started)
        self.reviewer.load_state_dict(state["reviewer"])
        self._share_strangers()
        self.step = state["step"]
        say(f"Resuming at step {self.step}, {state['progress']:.0%} of the way.")
        return Clock(budget, started, progress=state["progress"], spent=state["spent"])
