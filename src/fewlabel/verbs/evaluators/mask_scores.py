"""The scores of predicted masks, by case and class, and their means."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from fewlabel.metrics.masks import case_dice
from fewlabel.reports.text import table

METRICS = ("dice", "iou", "precision", "recall", "hd95", "surface_dice")


@dataclass(frozen=True)
class Score:
    """One class in one case. `unit` is that of `hd95`: mm where the files state it, else px."""

    case: str
    label: str
    dice: float
    iou: float
    precision: float
    recall: float
    hd95: float
    surface_dice: float
    unit: str


@dataclass(frozen=True)
class MaskEvaluation:
    """A class that is absent from both masks of a case has no score there."""

    cases: list[str]
    scores: list[Score]
    unscored: int = 0

    @property
    def dice(self) -> float:
        return self.mean("dice")

    def mean(self, metric: str) -> float:
        """Over each case's classes, then over the cases. Two empty masks agree perfectly."""
        by_case = defaultdict(list)
        for score in self.scores:
            by_case[score.case].append(getattr(score, metric))
        if metric == "hd95":
            return fmean(fmean(by_case[case] or [0]) for case in self.cases)
        return fmean(case_dice(by_case[case]) for case in self.cases)

    def by_class(self) -> dict[str, dict[str, float]]:
        groups = defaultdict(list)
        for score in self.scores:
            groups[score.label].append(score)
        return {
            label: {metric: fmean(getattr(s, metric) for s in scores) for metric in METRICS}
            for label, scores in groups.items()
        }

    def to_dict(self) -> dict[str, Any]:
        means = {metric: self.mean(metric) for metric in METRICS}
        return means | {"cases": len(self.cases), "classes": self.by_class(), "scores": self.rows()}

    def rows(self) -> list[dict[str, Any]]:
        return [asdict(score) for score in self.scores]

    def describe(self) -> str:
        units = " or ".join(sorted({score.unit for score in self.scores})) or "px"
        titles = "Dice", "IoU", "Precision", "Recall", f"HD95 ({units})", "Surface Dice"
        rows = [(s.case, s.label, *(getattr(s, metric) for metric in METRICS)) for s in self.scores]
        if len(by_class := self.by_class()) > 1:
            rows += [("mean", label, *means.values()) for label, means in by_class.items()]
        return table([("Case", "Class", *titles), *rows, ("mean", "all", *map(self.mean, METRICS))])
