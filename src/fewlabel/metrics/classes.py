"""Scores of class probabilities. Every class counts alike, however rare it is."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.metrics.base import Measure, Metric, Outcome

BALANCED_ACCURACY = Measure("balanced accuracy")


class ClassMetric(Metric):
    """An outcome is the true class, followed by each class's probability."""

    name = "AUC"

    def outcome(self, found: NDArray[Any], wanted: NDArray[Any]) -> Outcome:
        return [int(wanted), *found.tolist()]

    def scores(self, outcomes: Sequence[Outcome]) -> dict[Measure, float]:
        table: NDArray[Any] = np.array(outcomes)
        wanted, found = table[:, 0].astype(int), table[:, 1:]
        areas = areas_under_curves(found, wanted)
        overall = {Measure(self.name): fmean(areas.values())} if areas else {}
        overall[BALANCED_ACCURACY] = fmean(recalls(found.argmax(axis=1), wanted).values())
        return overall | {Measure(self.name, label): area for label, area in areas.items()}

    def merit(self, outcome: Outcome) -> tuple[str, float]:
        return "probability of the true class", outcome[1 + outcome[0]]


def recalls(found: NDArray[Any], wanted: NDArray[Any]) -> dict[int, float]:
    return {n: float((found[wanted == n] == n).mean()) for n in np.unique(wanted).tolist()}


def areas_under_curves(probabilities: NDArray[Any], wanted: NDArray[Any]) -> dict[int, float]:
    """Each class against the rest: the chance that its case outranks another, ties half."""
    areas = {}
    for label in np.unique(wanted).tolist():
        own, others = (probabilities[(wanted == label) == side, label] for side in (True, False))
        if len(others):
            others = np.sort(others)
            beaten = others.searchsorted(own, "left") + others.searchsorted(own, "right")
            areas[label] = float(beaten.mean() / 2 / len(others))
    return areas
