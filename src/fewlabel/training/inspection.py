"""The checks that `check` and `train` share: from folders to a plan and a split."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from fewlabel.config import parse_config
from fewlabel.data.corpus import Corpus, load_corpus
from fewlabel.data.labels import Scheme
from fewlabel.data.survey import Survey, survey_data
from fewlabel.errors import FewlabelError
from fewlabel.io.annotations import read_json
from fewlabel.model import read_card
from fewlabel.options import TRUTH_OPTIONS, Folders
from fewlabel.planning import Plan, make_plan
from fewlabel.training.run import SPLIT_FILE


@dataclass(frozen=True)
class Inspection:
    """There is no plan when the pairs, headers or masks have problems."""

    survey: Survey
    plan: Plan | None
    corpus: Corpus

    @property
    def problems(self) -> list[str]:
        return self.survey.problems

    @property
    def scheme(self) -> Scheme | None:
        return self.survey.truth.scheme if self.survey.truth else None

    @property
    def counts(self) -> dict[str, int]:
        return {role: len(cases) for role, cases in self.corpus.cases.items()}

    @property
    def classes(self) -> list[dict[str, Any]]:
        labels = self.scheme.classes if self.scheme else ()
        sizes = zip(labels, self.survey.sizes, strict=True)
        return [label.model_dump() | size._asdict() for label, size in sizes]

    def to_dict(self) -> dict[str, Any]:
        kind = TRUTH_OPTIONS[self.survey.task]
        return {
            "ok": not self.problems,
            "task": self.survey.task,
            "problems": self.problems,
            "notes": list(map(str, self.survey.notes)),
            "counts": self.counts,
            "pairs": [
                {"image": str(case.image), kind: list(map(str, case.annotations)), "role": role}
                for role, cases in self.corpus.cases.items()
                for case in cases
                if case.annotations
            ],
            "classes": self.classes,
            "plan": [vars(choice) for choice in self.plan.choices] if self.plan else None,
            "config": self.plan.config.model_dump(mode="json") if self.plan else None,
        }


def inspect_data(
    data: Folders | Survey,
    given: dict[str, Any],
    device: torch.device,
    *,
    plan: Plan | None = None,
    cache: Path | None = None,
    deadline: float = math.inf,
) -> Inspection:
    """`given` holds the user's settings. A resumed run brings its `plan`.

    A study gives as `data` its own survey, with the roles that one trial is to see.
    """
    asked = parse_config(given)
    trained_on: set[str] = set()
    if asked.start_from:
        earlier = Path(asked.start_from)
        card = read_card(earlier).model_dump(mode="json")
        if card["task"] != data.task:
            raise FewlabelError(f"--start-from: {earlier} is a model for {card['task']}.")
        given = given | {name: card[name] for name in ("input", "network")}
        if (earlier / SPLIT_FILE).exists():
            trained_on = set(read_json(earlier / SPLIT_FILE)["labeled"])
    survey = survey_data(data, asked.data) if isinstance(data, Folders) else data.copy()
    labeled = any(case.role == "labeled" for case in survey.cases)
    if plan is None and labeled and not survey.problems:
        plan = make_plan(survey, device, given)
    settings = plan.config.input if plan else None
    corpus = load_corpus(
        survey, asked.data, settings, cache=cache, deadline=deadline, trained_on=trained_on
    )
    return Inspection(survey, plan, corpus)
