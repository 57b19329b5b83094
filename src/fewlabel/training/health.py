"""Signs of a failing run that need no validation labels."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import torch
from torch import Tensor

from fewlabel.data.batch import Batch
from fewlabel.networks.pair import Pair
from fewlabel.tasks import Task
from fewlabel.transforms.geometry import Warp

Round = dict[str, Any]

LEARNED_DICE = 0.5
DRAINED_SHARE = 0.2
DRIFTED_DICE = 0.5


@torch.no_grad()
def measure(
    pair: Pair, task: Task, labeled: Sequence[Batch], pool: Sequence[Batch], sought: int
) -> Round:
    """How the teacher behaves on a few fixed patches. Lists have one entry per sought class."""

    def beliefs(network: Callable[[Tensor], Tensor], batches: Sequence[Batch]) -> Tensor:
        return torch.cat([task.belief(network(one.images), one.inside) for one in batches])

    classes, fitted = sought + 1, beliefs(pair.teach, labeled)
    target = torch.cat([task.target(one.labels, Warp.identity(one.images)) for one in labeled])
    drawn = target[:, : fitted.shape[1]].sum(dim=1, keepdim=True)
    truth, fitted = task.marks(target), task.marks(fitted * (drawn > 0.5))
    taught = task.marks(beliefs(pair.teach, pool))
    pair.student.eval()
    studied = task.marks(beliefs(pair.study, pool))
    pair.student.train()
    marks = taught.flatten().bincount(minlength=classes)[1:]
    shared, total = _counts(taught, studied, classes)
    fit_shared, fit_total = _counts(fitted, truth, classes)
    return {
        "fit": [2 * a / b if b else None for a, b in zip(fit_shared, fit_total, strict=True)],
        "marks": marks.tolist(),
        "share": (marks / taught.numel()).tolist(),
        "agreement": 2 * sum(shared) / sum(total) if sum(total) else 1.0,
    }


def _counts(first: Tensor, second: Tensor, classes: int) -> tuple[list[int], list[int]]:
    def count(labels: Tensor) -> Tensor:
        return labels.flatten().long().bincount(minlength=classes)[1:classes]

    return count(first[first == second]).tolist(), (count(first) + count(second)).tolist()


def drained(now: Round, before: Sequence[Round], fewest: int) -> list[int]:
    """Classes that the teacher had learned, and that have mostly left its predictions.

    An untrained network marks much of every image, so only rounds in which it fitted its own
    training labels set the level.
    """
    found = []
    for index, marks in enumerate(now["marks"]):
        levels = [
            one["marks"][index]
            for one in before
            if (one["fit"][index] or 0) >= LEARNED_DICE and index not in one["drained"]
        ]
        if levels and fewest <= median(levels) > marks / DRAINED_SHARE:
            found.append(index)
    return found


def warnings_of(now: Round, names: Sequence[str]) -> list[str]:
    """`names` leaves out the background. Slow starts are not judged before half of the run."""
    warnings = [
        f"'{names[i]}' has drained out of the teacher's predictions." for i in now["drained"]
    ]
    if now["progress"] < 0.5:
        return warnings
    for index, name in enumerate(names):
        if not now["marks"][index] and not now["fit"][index] and index not in now["drained"]:
            warnings.append(f"'{name}' is never predicted.")
    if now["agreement"] < DRIFTED_DICE:
        warnings.append("The teacher and the student have drifted apart.")
    return warnings
