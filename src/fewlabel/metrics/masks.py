"""Scores of a predicted mask against a true one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.limits import IGNORED
from fewlabel.metrics.base import Measure, Metric, Outcome

_CHUNK = 2**22


@dataclass(frozen=True)
class Overlap:
    """Pixel counts of one class in one case. A ratio of nothing to nothing is 0, never left out."""

    shared: int
    found: int
    wanted: int

    @property
    def dice(self) -> float:
        return 2 * self.shared / (self.found + self.wanted)

    @property
    def iou(self) -> float:
        return self.shared / (self.found + self.wanted - self.shared)

    @property
    def precision(self) -> float:
        return self.shared / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.shared / max(self.wanted, 1)


def overlaps(found: NDArray[np.uint8], wanted: NDArray[np.uint8]) -> dict[int, Overlap]:
    """For each foreground class that either mask has, apart from where the truth is undrawn."""
    table = np.zeros(256 * 256, np.int64)
    found, wanted = found.ravel(), wanted.ravel()
    for start in range(0, len(found), _CHUNK):
        a, b = found[start : start + _CHUNK], wanted[start : start + _CHUNK]
        drawn = (a | b) != 0
        table += np.bincount(b[drawn].astype(np.intp) * 256 + a[drawn], minlength=len(table))
    confusion = table.reshape(256, 256)[:IGNORED]
    predicted, true = confusion.sum(axis=0)[:IGNORED], confusion.sum(axis=1)
    return {
        label: Overlap(int(confusion[label, label]), int(predicted[label]), int(true[label]))
        for label in np.flatnonzero(predicted + true).tolist()
        if label
    }


def case_dice(scores: Iterable[float]) -> float:
    """The mean over a case's classes. Finding nothing where there is nothing is perfect."""
    scores = list(scores)
    return sum(scores) / len(scores) if scores else 1.0


class MaskMetric(Metric):
    """An outcome is a pair of class number and Dice for each class that either mask has."""

    name = "Dice"

    def outcome(self, found: NDArray[Any], wanted: NDArray[Any]) -> Outcome:
        return [[label, overlap.dice] for label, overlap in overlaps(found, wanted).items()]

    def scores(self, outcomes: Sequence[Outcome]) -> dict[Measure, float]:
        by_class = defaultdict(list)
        for label, dice in (pair for outcome in outcomes for pair in outcome):
            by_class[label].append(dice)
        overall = fmean(case_dice(dice for _, dice in outcome) for outcome in outcomes)
        classes = {Measure(self.name, label): fmean(by_class[label]) for label in sorted(by_class)}
        return {Measure(self.name): overall} | classes


def surface_scores(
    found: NDArray[np.bool_], wanted: NDArray[np.bool_], spacing: Sequence[float], tolerance: float
) -> tuple[float, float]:
    """HD95 and surface Dice. If one mask is empty they are the worst possible: the diagonal, 0."""
    from scipy.spatial import KDTree

    if not (found.any() and wanted.any()):
        return math.hypot(*np.multiply(found.shape, spacing)), 0.0
    ours, theirs = _edge_points(found) * spacing, _edge_points(wanted) * spacing
    gaps = [KDTree(theirs).query(ours, workers=-1)[0], KDTree(ours).query(theirs, workers=-1)[0]]
    hd95 = max(np.percentile(one, 95) for one in gaps)
    return float(hd95), float((np.concatenate(gaps) <= tolerance * (1 + 1e-6)).mean())


def _edge_points(mask: NDArray[np.bool_]) -> NDArray[Any]:
    """The pixels of the mask that touch the outside through a face."""
    from scipy import ndimage

    box = ndimage.find_objects(mask.view(np.uint8))[0]
    padded = np.pad(mask[box], 1)
    edge = np.zeros_like(padded)
    for axis in range(mask.ndim):
        edge |= ~(np.roll(padded, 1, axis) & np.roll(padded, -1, axis))
    return np.argwhere(edge & padded) + [side.start - 1 for side in box]
