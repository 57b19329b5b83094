"""`train` from start to end: check, plan, fit, compare with the control, report."""

import math
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from fewlabel.config import Budget, Config, parse_config
from fewlabel.console import say
from fewlabel.data.survey import Survey
from fewlabel.errors import DataError, FewlabelError, Interrupted, require
from fewlabel.files import write_text
from fewlabel.model import Model
from fewlabel.options import TRUTH_OPTIONS, Folders
from fewlabel.planning import Plan, committee
from fewlabel.planning.planner import DEFAULT_MINUTES
from fewlabel.reports.page import render_report
from fewlabel.reports.text import describe_data
from fewlabel.reports.verdict import Verdict
from fewlabel.training.inspection import Inspection, inspect_data
from fewlabel.training.ranks import Ranks, joined
from fewlabel.training.result import Result
from fewlabel.training.run import (
    CONTROL_FOLDER,
    REPORT_FILE,
    RESULT_FILE,
    Run,
    open_run,
    read_rounds,
)
from fewlabel.training.stepper import follow
from fewlabel.training.trainer import Trainer

READING_SHARE = 0.3  # Of a time budget, after which no more unlabelled images are read.


@dataclass(frozen=True, kw_only=True)
class Order:
    """One call of `train`. `started` is when it began, on the monotonic clock."""

    data: Folders | Survey
    out: Path
    settings: dict[str, Any]
    device: torch.device
    started: float
    overwrite: bool = False
    control: bool = False
    tensorboard: bool = False
    ranks: Ranks = field(default_factory=Ranks)

    @property
    def share(self) -> float:
        """Each run's part of the time, and of what reading the data took. A control gets half."""
        return 0.5 if self.control else 1.0


def train_together(order: Order) -> Model:
    """Under `torchrun`, the first rank does all that a lone process would."""
    with joined(order.device) as ranks:
        if ranks.own:
            if stopped := follow(ranks, order.device):
                raise stopped
            return Model.load(order.out, str(order.device))
        try:
            model = train_run(replace(order, ranks=ranks))
        except Interrupted as stop:
            ranks.share(stop)
            raise
        except (FewlabelError, OSError):
            ranks.share(FewlabelError("The first process stopped the run, and says why."))
            raise
        ranks.share(None)
        return model


def train_run(order: Order) -> Model:
    if order.tensorboard:
        require("tensorboard", "tensorboard")
    earlier = parse_config(order.settings).start_from
    if earlier and Path(earlier).resolve() == order.out.resolve():
        raise FewlabelError("--start-from and --out are the same run. Choose another --out.")
    request = {"settings": order.settings, "control": order.control}
    with open_run(order.out, request, overwrite=order.overwrite) as run:
        inspection = _inspect(order, run)
        assert inspection.plan
        config = inspection.plan.config
        waited = (time.monotonic() - order.started) * order.share
        model, result = _fit(order, run, inspection, inspection.plan, waited)
        if order.control:
            result = result.beside(_control(order, inspection, waited))
        deadline = order.started + 1.03 * 60 * (config.budget.minutes or math.inf)
        _finish(order.out, model, result, inspection, deadline)
    return model


def _inspect(order: Order, run: Run) -> Inspection:
    budget = parse_config({"budget": {"minutes": DEFAULT_MINUTES}} | order.settings).budget
    deadline = order.started + READING_SHARE * 60 * (budget.minutes or math.inf)
    inspection = inspect_data(
        order.data, order.settings, order.device,
        plan=run.stored_plan, cache=run.cache, deadline=deadline,
    )  # fmt: skip
    if inspection.problems:
        raise DataError(inspection.problems)
    if order.overwrite and run.has_other_data(inspection.corpus.fingerprint):
        run.stored = None
        return _inspect(order, run)
    assert inspection.plan
    kind = TRUTH_OPTIONS[order.data.task]
    if order.control and not inspection.corpus.cases["val"]:
        raise FewlabelError(
            f"--control needs validation {kind} to compare on. Pass --val-images and --val-{kind}, "
            "or hold some out with --val-fraction."
        )
    if order.control and inspection.plan.config.method == "supervised":
        raise FewlabelError(
            "--control compares a method with supervised training. Choose another --method."
        )
    if run.stored is None and committee.is_open(inspection.plan.config, order.settings):
        inspection = replace(inspection, plan=_with_members(order, run, inspection))
    if isinstance(order.data, Folders):  # A study would print nearly the same plan for each trial.
        say(describe_data(inspection))
    return inspection


def _with_members(order: Order, run: Run, inspection: Inspection) -> Plan:
    """The one choice that `check` cannot make, since it takes the data and some timed steps."""
    plan, corpus = inspection.plan, inspection.corpus
    assert plan and inspection.scheme and plan.config.budget.minutes
    trainer = Trainer(plan.config, corpus, inspection.scheme, order.device, blank=True)
    pace = trainer.pace(run.cache)
    left = plan.config.budget.minutes - (time.monotonic() - order.started) / 60
    return committee.plan_members(plan, corpus.items["labeled"], pace, max(left, 0) * order.share)


def _fit(
    order: Order, run: Run, inspection: Inspection, plan: Plan, waited: float
) -> tuple[Model, Result]:
    assert inspection.scheme
    started, corpus = time.monotonic() - waited, inspection.corpus
    config = _with_share(plan.config, order.share)
    trainer = Trainer(config, corpus, inspection.scheme, order.device, blank=run.stored is not None)
    run.begin(plan, corpus.split(), corpus.fingerprint)
    budget = (
        f"{config.budget.steps} steps" if config.budget.steps else f"{config.budget.minutes:g} min"
    )
    say(f"Training with the method '{config.method}' on {order.device} for {budget}.")
    return trainer.fit(run.folder, started, order.ranks, tensorboard=order.tensorboard)


def _with_share(config: Config, share: float) -> Config:
    if not config.budget.minutes:
        return config
    return config.model_copy(update={"budget": Budget(minutes=config.budget.minutes * share)})


def _control(order: Order, inspection: Inspection, waited: float) -> Result:
    assert inspection.plan
    plan = Plan(inspection.plan.config.model_copy(update={"method": "supervised"}), [])
    with open_run(order.out / CONTROL_FOLDER, {"settings": order.settings}, overwrite=False) as run:
        return _fit(order, run, inspection, plan, waited)[1]


def _finish(
    folder: Path, model: Model, result: Result, inspection: Inspection, deadline: float
) -> None:
    verdict = Verdict.of(result, model.card)
    model.verdict = verdict.lines(shifted=bool(inspection.corpus.cases["target"]))
    write_text(
        folder / REPORT_FILE,
        render_report(model, verdict, inspection, read_rounds(folder), deadline),
    )
    write_text(folder / RESULT_FILE, result.model_dump_json(indent=2) + "\n")
