"""Scores of predictions against the truth."""

from fewlabel.metrics.base import Measure, Metric, Outcome
from fewlabel.metrics.boxes import BoxMetric
from fewlabel.metrics.classes import ClassMetric
from fewlabel.metrics.masks import MaskMetric
from fewlabel.options import TaskName

METRICS: dict[TaskName, Metric] = {
    "segmentation": MaskMetric(),
    "classification": ClassMetric(),
    "detection": BoxMetric(),
}

__all__ = ["METRICS", "Measure", "Metric", "Outcome"]
