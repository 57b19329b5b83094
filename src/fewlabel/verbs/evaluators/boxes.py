"""Scoring a file of predicted boxes."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from fewlabel.data.listing import find_boxes
from fewlabel.data.truths.base import class_key, named_scheme, numbers_of
from fewlabel.data.truths.boxes import box_rows, misfits
from fewlabel.errors import DataError, FewlabelError
from fewlabel.io.boxes import BoxList
from fewlabel.limits import MAX_PIXELS
from fewlabel.metrics.boxes import average_precisions
from fewlabel.options import MaskOptions
from fewlabel.reports.text import table
from fewlabel.verbs.evaluators.base import describe_coverage, pair_entries

_MEASURES = ("map", "map50", "map75")


@dataclass(frozen=True)
class BoxEvaluation:
    """COCO's average precision of each class: over all overlaps, at 0.5, and at 0.75."""

    classes: dict[str, dict[str, float]]
    cases: int
    unscored: int
    unpredicted: int

    @property
    def map50(self) -> float:
        return self.means()["map50"]

    def means(self) -> dict[str, float]:
        return {key: fmean(one[key] for one in self.classes.values()) for key in _MEASURES}

    def rows(self) -> list[dict[str, Any]]:
        return [{"class": name} | scores for name, scores in self.classes.items()]

    def to_dict(self) -> dict[str, Any]:
        facts = {"cases": self.cases, "unpredicted": self.unpredicted, "classes": self.classes}
        return self.means() | facts

    def describe(self) -> str:
        rows = [list(row.values()) for row in self.rows()] + [["mean", *self.means().values()]]
        scores = table([("Class", "mAP", "mAP50", "mAP75"), *rows])
        return f"{scores}\n\n{describe_coverage(self.cases, self.unpredicted)}"


def evaluate_boxes(predictions: Path, truth: Path, options: MaskOptions) -> BoxEvaluation:
    problems: list[str] = []
    found, drawn = find_boxes(predictions, problems), find_boxes(truth, problems, [predictions])
    if problems:
        raise DataError(problems)
    wanted, unpredicted = pair_entries([one.name for one in found], truth, drawn, options)
    pairs = [(found[n], own, _shape(found[n], own[0])) for n, own in wanted.items()]
    if problems := [line for one, own, shape in pairs for line in misfits(one.name, shape, own)]:
        raise DataError(problems)
    true = [name for _, own, _ in pairs for name in own[0].classes]
    predicted = {class_key(name) for one in found for name in one.classes}
    if not true or (predicted and predicted.isdisjoint(map(class_key, true))):
        raise FewlabelError(f"{truth} has no box of any class that was predicted.")
    scheme = named_scheme(true)
    numbers = numbers_of(scheme)
    rows = (
        [box_rows(one, shape, numbers) for one, _, shape in pairs],
        [box_rows(own[0], shape, numbers) for _, own, shape in pairs],
    )
    classes = {
        scheme.names[label]: dict(zip(_MEASURES, map(float, (p.mean(), p[0], p[5])), strict=True))
        for label, p in average_precisions(*rows).items()
    }
    if not classes:
        raise FewlabelError(f"{truth} holds no box that has an area.")
    return BoxEvaluation(classes, len(pairs), len(found) - len(pairs), unpredicted)


def _shape(*entries: BoxList) -> tuple[int, int]:
    return next((one.shape for one in entries if all(one.shape)), (MAX_PIXELS, MAX_PIXELS))
