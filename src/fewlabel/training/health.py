"""Signs of a failing run that need no validation masks."""

from collections.abc import Sequence
from statistics import median
from typing import Any

import torch
from torch import Tensor

from fewlabel.data.batch import Batch
from fewlabel.networks.pair import Pair

Round = dict[str, Any]

LEARNED_DICE = 0.5
DRAINED_SHARE = 0.2
DRIFTED_DICE = 0.5
FEWEST_PIXELS = 200


def measure(pair: Pair, labeled: Sequence[Batch], pool: Sequence[Batch], classes: int) -> Round:
    """How the teacher behaves on a few fixed patches. Lists have one entry per structure."""
    truth = torch.cat([batch.labels for batch in labeled])
    fitted = torch.cat([pair.teach(batch.images).argmax(dim=1) for batch in labeled])
    taught = torch.cat([pair.teach(batch.images).argmax(dim=1) for batch in pool])
    pair.student.eval()
    with torch.no_grad():
        studied = torch.cat([pair.study(batch.images).argmax(dim=1) for batch in pool])
    pair.student.train()
    pixels = taught.flatten().bincount(minlength=classes)[1:]
    fitted[truth >= classes] = 0
    shared, total = _counts(taught, studied, classes)
    fit_shared, fit_total = _counts(fitted, truth, classes)
    return {
        "fit": [2 * a / b if b else None for a, b in zip(fit_shared, fit_total, strict=True)],
        "pixels": pixels.tolist(),
        "share": (pixels / taught.numel()).tolist(),
        "agreement": 2 * sum(shared) / sum(total) if sum(total) else 1.0,
    }


def _counts(first: Tensor, second: Tensor, classes: int) -> tuple[list[int], list[int]]:
    def count(labels: Tensor) -> Tensor:
        return labels.flatten().long().bincount(minlength=classes)[1:classes]

    return count(first[first == second]).tolist(), (count(first) + count(second)).tolist()


def drained(now: Round, before: Sequence[Round]) -> list[int]:
    """Structures that the teacher had learned, and that have mostly left its predictions.

    An untrained network marks much of every image, so only rounds in which it fitted its own
    training masks set the level.
    """
    found = []
    for index, pixels in enumerate(now["pixels"]):
        levels = [
            one["pixels"][index]
            for one in before
            if (one["fit"][index] or 0) >= LEARNED_DICE and index not in one["drained"]
        ]
        if levels and FEWEST_PIXELS <= median(levels) > pixels / DRAINED_SHARE:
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
        if not now["pixels"][index] and not now["fit"][index] and index not in now["drained"]:
            warnings.append(f"'{name}' is never predicted.")
    if now["agreement"] < DRIFTED_DICE:
        warnings.append("The teacher and the student have drifted apart.")
    return warnings
