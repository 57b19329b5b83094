"""From inspected data to a finished run folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
import torch

from fewlabel.config import Config
from fewlabel.data.corpus import Corpus
from fewlabel.data.labels import Scheme
from fewlabel.data.sampling import Sampler, strata
from fewlabel.devices import seed_device
from fewlabel.errors import FewlabelError
from fewlabel.metrics import METRICS
from fewlabel.model import WEIGHTS_FILE, Card, Model, read_card
from fewlabel.networks import Committee, Network, members_of
from fewlabel.planning.committee import Pace
from fewlabel.training.health import Round
from fewlabel.training.loop import Loop
from fewlabel.training.ranks import Ranks
from fewlabel.training.rehearsal import rehearse
from fewlabel.training.result import Result
from fewlabel.training.review import Reviewer, score_items
from fewlabel.training.run import CHECKPOINT_FILE, TENSORBOARD_FOLDER
from fewlabel.training.stepper import Job, Stepper

GRACE_SHARE = 0.03  # Of a time budget: how far the last scoring may run over it.


class Trainer:
    """Making one loads the starting weights, which can fail. Nothing is written until `fit`.

    A `blank` one loads none: it is for a resumed run, or only for its `pace`.
    """

    def __init__(
        self, config: Config, corpus: Corpus, scheme: Scheme, device: torch.device, *, blank: bool
    ) -> None:
        self.config, self.corpus, self.device = config, corpus, device
        # A local path says nothing about the model, and may say something about its owner.
        network = config.network.model_copy(update={"weights": "none"})
        self.card = Card(
            task=config.task,
            input=config.input,
            network=network,
            inference=config.inference,
            labels=scheme,
        )
        self.network = self._starting_network(blank)
        if any(side % self.network.multiple for side in config.sampling.patch):
            raise FewlabelError(
                f"Setting sampling.patch: this network needs multiples of {self.network.multiple}."
            )

    def _starting_network(self, blank: bool) -> Network | Committee:
        config = self.config
        with torch.random.fork_rng(devices=[]):
            seed_device(torch.device("cpu"), config.seed)
            fresh = self.card.model_copy(update={"network": config.network})
            network = fresh.create_network(pretrained=not blank and not config.start_from)
        if config.start_from and not blank:
            earlier = Path(config.start_from)
            weights = safetensors.torch.load_file(earlier / WEIGHTS_FILE)
            if read_card(earlier).labels.names != self.card.labels.names:
                heads = [member.head for member in members_of(network)]
                for name, layer in network.named_modules():
                    if layer in heads:
                        weights |= layer.state_dict(prefix=f"{name}.")
            network.load_state_dict(weights)
        return network

    def pace(self, scratch: Path) -> Pace:
        """This spoils the network's weights."""
        # Compiling would take longer than the steps that are timed.
        eager = self.config.optimizer.model_copy(update={"compile": False, "cuda_graph": False})
        job = self._job(self.config.model_copy(update={"optimizer": eager}), scratch)
        with self._on_device():
            return rehearse(Stepper(job, self.network, self.device, Ranks()))

    def fit(
        self, folder: Path, started: float, ranks: Ranks, *, tensorboard: bool = False
    ) -> tuple[Model, Result]:
        with self._on_device(), _logger(folder, tensorboard) as log:
            stepper = Stepper(self._job(self.config, folder), self.network, self.device, ranks)
            learner = stepper.learner
            reviewer = Reviewer(learner.method, self.corpus, self.card.labels.sought)
            loop = Loop(stepper, reviewer, folder, log)
            clock = loop.run(started)
        shipped = reviewer.ship()
        assert isinstance(learner.pair.teacher, Network | Committee)
        model = Model(self.card, learner.pair.teacher, self.device)
        model.save(folder)
        val, deadline = self.corpus.items["val"], clock.deadline + GRACE_SHARE * clock.seconds
        outcomes = score_items(model.predictor, METRICS[self.config.task], val, deadline)
        return model, Result(
            steps=loop.step,
            seconds=round(clock.spent, 1),
            shipped_step=shipped["step"],
            collapsed=bool(reviewer.rounds[-1]["drained"]),
            retreated=reviewer.retreated,
            set_aside=len(reviewer.strangers or ()),
            too_short=learner.method.uses_unlabeled
            and not any(r["lambda"] for r in reviewer.rounds),
            warnings=shipped["warnings"],
            cases=[val[number].name for number in outcomes],
            numbers=list(outcomes),
            patients=[self.corpus.groups[self.corpus.cases["val"][number]] for number in outcomes],
            outcomes=list(outcomes.values()),
        )

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        """The caller's current device and random state are put back afterwards."""
        others = [] if self.device.type == "cpu" else [self.device]
        with (
            torch.accelerator.device_index(self.device.index if others else None),
            torch.random.fork_rng(others, device_type=self.device.type if others else "cuda"),
        ):
            yield

    def _job(self, config: Config, folder: Path) -> Job:
        return Job(config, self.card, *self._samplers(), folder.absolute() / CHECKPOINT_FILE)

    def _samplers(self) -> tuple[Sampler, Sampler]:
        """Labelled images join the pool where they are partly drawn, or if it would be empty."""
        items, settings = self.corpus.items, self.config.sampling
        partly = [item for item in items["labeled"] if item.labels and item.labels.undrawn]
        pools = [pool for pool in (items["target"], items["unlabeled"] + partly) if pool]
        patch, margin, foreground = settings.patch, settings.margin, settings.foreground
        members = self.config.network.members
        labeled, unlabeled = members * settings.labeled, members * settings.unlabeled
        return (
            Sampler(strata(items["labeled"]), patch, labeled, True, margin, foreground),
            Sampler(pools or [items["labeled"]], patch, unlabeled, False),
        )


@contextmanager
def _logger(folder: Path, enabled: bool) -> Iterator[Callable[[Round], None]]:
    if not enabled:
        yield lambda _: None
        return
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder / TENSORBOARD_FOLDER)) as writer:

        def log(facts: Round) -> None:
            for name, value in facts.items():
                if isinstance(value, float):
                    writer.add_scalar(name, value, facts["step"])

        yield log
