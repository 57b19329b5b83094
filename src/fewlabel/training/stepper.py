"""Drawing a step's batches and learning from them, on every rank."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel.config import Config
from fewlabel.data.sampling import Sampler
from fewlabel.devices import keep_freed_memory, seed_device
from fewlabel.errors import FewlabelError
from fewlabel.model import Card
from fewlabel.tasks import TASKS
from fewlabel.training.checkpoint import deferred_signals, load_checkpoint
from fewlabel.training.learner import Learner
from fewlabel.training.ranks import Ranks


@dataclass(frozen=True)
class Job:
    """What a rank needs to take part in a run."""

    config: Config
    card: Card
    labeled: Sampler
    unlabeled: Sampler
    checkpoint: Path


class Moment(NamedTuple):
    """Where a run stands, as the first rank has it."""

    step: int
    progress: float
    retreated: bool


class Stepper:
    """`resumed` is the rest of the checkpoint that the learner was restored from, if any."""

    def __init__(self, job: Job, network: nn.Module, device: torch.device, ranks: Ranks) -> None:
        keep_freed_memory()
        self.job, self.device, self.ranks = job, device, ranks
        self.unlabeled = job.unlabeled
        seed_device(torch.device("cpu"), job.config.seed)
        task = TASKS[job.card.task](len(job.card.labels.classes), job.config.loss)
        self.learner = Learner(network, task, job.config, device)
        self.resumed = load_checkpoint(job.checkpoint) if job.checkpoint.exists() else {}
        if self.resumed:
            self.learner.load_state_dict(self.resumed.pop("learner"))
        if ranks.count > 1:
            if not ranks.own:
                ranks.share(job)
            self.learner.distribute()

    def set_aside(self, digests: frozenset[str]) -> None:
        self.unlabeled = self.job.unlabeled.without(digests)

    def step(self, moment: Moment) -> dict[str, Tensor]:
        # Each step has its own seed, so a resumed run needs no generator state to repeat itself.
        rng = np.random.default_rng([self.job.config.seed, moment.step, self.ranks.own])
        seed_device(self.device, int(rng.integers(2**63)))
        samplers = [self.job.labeled]
        retreated = moment.retreated or not self.unlabeled.pools
        if self.learner.schedule(moment.step, moment.progress, retreated=retreated):
            samplers.append(self.unlabeled)
        return self.learner.step(*[sampler.batch(rng, self.device) for sampler in samplers])


def follow(ranks: Ranks, device: torch.device) -> BaseException | None:
    """Take the first rank's jobs and steps. Returns what stopped it, if it did not finish."""
    # The first rank gets the signals too, and ends the run between two steps.
    with deferred_signals():
        message = ranks.share()
        while isinstance(message, Job):
            if not Path(message.labeled.pools[0][0].image.path).exists():
                raise FewlabelError("--out must be on a file system that all machines share.")
            stepper = Stepper(message, message.card.create_network(), device, ranks)
            while isinstance(message := ranks.share(), Moment | frozenset):
                if isinstance(message, Moment):
                    stepper.step(message)
                else:
                    stepper.set_aside(message)
    return message
