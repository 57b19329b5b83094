"""The training loop. It knows neither the task nor the method."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.console import progress_bar, say
from fewlabel.data.sampling import Sampler
from fewlabel.devices import seed_device
from fewlabel.errors import FewlabelError, Interrupted
from fewlabel.files import write_text
from fewlabel.training.checkpoint import deferred_signals, load_checkpoint, save_checkpoint
from fewlabel.training.clock import Clock
from fewlabel.training.health import Round
from fewlabel.training.learner import Learner
from fewlabel.training.review import Reviewer
from fewlabel.training.run import CHECKPOINT_FILE, METRICS_FILE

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
    learner: Learner
    reviewer: Reviewer
    labeled: Sampler
    unlabeled: Sampler
    folder: Path
    on_round: Callable[[Round], None] = lambda _: None
    step: int = 0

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
        # Each step has its own seed, so a resumed run needs no generator state to repeat itself.
        rng = np.random.default_rng([self.learner.config.seed, self.step])
        device = self.learner.weight.device
        seed_device(device, int(rng.integers(2**63)))
        consistent = self.learner.schedule(self.step, progress, retreated=self.reviewer.retreated)
        labeled = self.labeled.batch(rng, device)
        unlabeled = self.unlabeled.batch(rng, device) if consistent else None
        self.step += 1
        return self.learner.step(labeled, unlabeled)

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
        lines = [json.dumps(one) + "\n" for one in self.reviewer.rounds]
        write_text(self.folder / METRICS_FILE, "".join(lines))

    def _remark(self) -> str:
        scores = [one["val_dice"] for one in self.reviewer.rounds if one["val_dice"] is not None]
        return f"step {self.step}" + (f"  validation Dice {scores[-1]:.3f}" if scores else "")

    def _save(self, clock: Clock) -> None:
        state: dict[str, Any] = {
            "step": self.step,
            "progress": clock.progress,
            "spent": clock.spent,
        }
        state |= {"learner": self.learner.state_dict(), "reviewer": self.reviewer.state_dict()}
        save_checkpoint(self.folder / CHECKPOINT_FILE, state)

    def _restore(self, started: float) -> Clock:
        budget, path = self.learner.config.budget, self.folder / CHECKPOINT_FILE
        started -= CLOSING_SECONDS
        if not path.exists():
            return Clock(budget, started)
        state = load_checkpoint(path)
        self.learner.load_state_dict(state["learner"])
        self.reviewer.load_state_dict(state["reviewer"])
        self.step = state["step"]
        say(f"Resuming at step {self.step}, {state['progress']:.0%} of the way.")
        return Clock(budget, started, progress=state["progress"], spent=state["spent"])
