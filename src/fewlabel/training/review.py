"""Looking at the teacher from time to time, and choosing the one to ship."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from fewlabel.console import say
from fewlabel.data.cache import Item
from fewlabel.data.corpus import Corpus
from fewlabel.data.sampling import Sampler, strata
from fewlabel.devices import pick_precision
from fewlabel.inference import PREDICTORS, Predictor
from fewlabel.methods import Method
from fewlabel.metrics import METRICS, Metric, Outcome
from fewlabel.training import health
from fewlabel.training.clock import Clock
from fewlabel.training.health import Round
from fewlabel.training.screening import find_strangers

MOST_WATCHED = 32
PROBE_BATCHES = 4
# Shares of a time budget: for all rounds together, and for the last scoring of every case.
WATCHING_SHARE, FINAL_SHARE = 0.03, 0.15
SCREENING_SHARE = 0.05


def score_items(
    predictor: Predictor,
    metric: Metric,
    items: Sequence[Item],
    deadline: float = math.inf,
    most: int | None = None,
) -> dict[int, Outcome]:
    """By the items' numbers: whole images at their own size, for as many as time allows."""
    outcomes = {}
    # Names often sort by class or site, so the first few would be no fair sample.
    for number in np.random.default_rng(0).permutation(len(items))[:most].tolist():
        item = items[number]
        assert item.labels
        found = predictor.predict(item.image.open(), item.shape)
        outcomes[number] = metric.outcome(found, item.labels.truth())
        if time.monotonic() > deadline:
            break
    return dict(sorted(outcomes.items()))


class Reviewer:
    """Keeps a record of each round, and a copy of the best healthy teacher so far."""

    def __init__(self, method: Method, corpus: Corpus, names: list[str]) -> None:
        self.pair, self.task, self.config = method.pair, method.task, method.config
        self.method = method
        self.names, config, device = names, self.config, next(method.parameters()).device
        self.metric = METRICS[config.task]
        self.predictor = PREDICTORS[config.task](
            self.pair.teacher, config.inference, pick_precision(device)
        )
        self.items, self.val = corpus.items, corpus.items["val"]
        self.strangers: list[str] | None = None  # Digests, once the pool has been screened.
        self._cut_probes()
        self.rounds: list[Round] = []
        self.best: int | None = None
        self.best_weights: dict[str, Tensor] = {}
        self.watched = 0

    def _cut_probes(self) -> None:
        items, sampling, rng = self.items, self.config.sampling, np.random.default_rng(0)
        strangers, device = set(self.strangers or ()), next(self.method.parameters()).device
        kept = [item for item in items["unlabeled"] if item.digest not in strangers]
        pool = items["target"] or kept or items["labeled"]
        self.labeled, self.pool = [
            [sampler.batch(rng, device) for _ in range(PROBE_BATCHES)]
            for sampler in (
                Sampler(
                    strata(items["labeled"]), sampling.patch, sampling.labeled, True, foreground=1
                ),
                Sampler([pool], sampling.patch, sampling.labeled, False),
            )
        ]

    @property
    def retreated(self) -> bool:
        """Whether consistency has been given up. A draining teacher would only teach its fault."""
        drained = any(one["drained"] and one["lambda"] for one in self.rounds)
        return self.config.consistency.retreat and drained

    def review(self, facts: Round, clock: Clock) -> Round:
        if self.strangers is None and facts["lambda"] and self.config.consistency.screen:
            self._screen(clock)
        began = time.monotonic()
        now = facts | health.measure(self.pair, self.task, self.labeled, self.pool, len(self.names))
        now["set_aside"] = len(self.strangers or ())
        same_probes = [one for one in self.rounds if one["set_aside"] == now["set_aside"]]
        now["drained"] = health.drained(now, same_probes, self.task.fewest_marks)
        now["warnings"] = health.warnings_of(now, self.names)
        probed = time.monotonic()
        now["val_score"] = self._validate(clock) if self.val else None
        each = (time.monotonic() - probed) / max(self.watched, 1)
        scoring = min(each * len(self.val), FINAL_SHARE * clock.seconds)
        clock.pause(time.monotonic() - began, scoring)
        for warning in now["warnings"]:
            if not self.rounds or warning not in self.rounds[-1]["warnings"]:
                say(f"Warning: {warning}")
        self.rounds.append(now)
        if self._improves(now):
            self.best = len(self.rounds) - 1
            self.best_weights = {
                k: v.to("cpu", copy=True) for k, v in self.pair.teacher.state_dict().items()
            }
        return now

    def _screen(self, clock: Clock) -> None:
        """Once, in the first round of consistency: by then the teacher knows the labels."""
        deadline = time.monotonic() + SCREENING_SHARE * clock.seconds
        labeled, pool = self.items["labeled"], self.items["unlabeled"]
        found = find_strangers(self.method, labeled, pool, deadline)
        # A copy of a target image shares its digest, and must not take it along.
        needed = {item.digest for item in self.items["target"] + labeled}
        self.strangers = [item.digest for item in found if item.digest not in needed]
        self._cut_probes()

    def _validate(self, clock: Clock) -> float:
        """The first round settles how many cases every round can afford."""
        allowance = WATCHING_SHARE * clock.seconds / self.config.validation.rounds
        deadline = math.inf if self.watched else time.monotonic() + allowance
        most = self.watched or MOST_WATCHED
        outcomes = score_items(self.predictor, self.metric, self.val, deadline, most)
        self.watched = len(outcomes)
        return self.metric.score(list(outcomes.values()))

    def _improves(self, now: Round) -> bool:
        if now["drained"]:
            return False
        if self.best is None or not self.val:
            return True
        return now["val_score"] >= self.rounds[self.best]["val_score"]

    def ship(self) -> Round:
        """Leave the chosen weights in the teacher, and return their round.

        The last teacher is kept unless it has collapsed, or an earlier one is clearly better.
        """
        last = self.rounds[-1]
        if self.best is None:
            return last
        best = self.rounds[self.best]
        behind = (
            self.val and last["val_score"] < best["val_score"] - self.config.validation.tolerance
        )
        if not (last["drained"] or behind):
            return last
        self.pair.teacher.load_state_dict(self.best_weights)
        return best

    def state_dict(self) -> dict[str, Any]:
        names = "rounds", "best", "best_weights", "watched", "strangers"
        return {name: getattr(self, name) for name in names}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in self.state_dict()})
        self._cut_probes()
