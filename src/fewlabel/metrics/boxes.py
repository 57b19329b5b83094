"""Average precision of boxes, by COCO's own evaluator."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.io.boxes import CLASS, LIKELY_SCORE, SCORE, coco_annotation
from fewlabel.metrics.base import Measure, Metric, Outcome

COCO_OVERLAPS = tuple(np.linspace(0.5, 0.95, 10).tolist())


class BoxMetric(Metric):
    """An outcome is the predicted boxes and the true ones."""

    name = "mAP50"

    def outcome(self, found: NDArray[Any], wanted: NDArray[Any]) -> Outcome:
        return [boxes.astype(float).round(4).tolist() for boxes in (found, wanted)]

    def scores(self, outcomes: Sequence[Outcome]) -> dict[Measure, float]:
        by_class = {n: float(one[0]) for n, one in average_precisions(outcomes, [0.5]).items()}
        # With nothing to find, the score says whether nothing likely was found.
        silent = all(box[SCORE] < LIKELY_SCORE for found, _ in outcomes for box in found)
        overall = {Measure(self.name): fmean(by_class.values() or [silent])}
        return overall | {Measure(self.name, label): score for label, score in by_class.items()}


def average_precisions(
    outcomes: Sequence[Outcome], overlaps: Sequence[float]
) -> dict[int, NDArray[Any]]:
    """For each class that has a true box: its precision at each intersection over union.

    COCO scores 100 boxes per image and class. Crowded images get room for twice their own.
    """
    from pycocotools.cocoeval import COCOeval

    labels = sorted({int(box[CLASS]) for _, wanted in outcomes for box in wanted})
    if not labels:
        return {}
    with redirect_stdout(io.StringIO()):
        found, wanted = (_data_set(side, labels) for side in zip(*outcomes, strict=True))
        scorer = COCOeval(wanted, found, "bbox")
        scorer.params.iouThrs, scorer.params.areaRng = np.array(overlaps), [[0, np.inf]]
        scorer.params.maxDets = [max(100, 2 * max(len(boxes) for _, boxes in outcomes))]
        scorer.evaluate()
        scorer.accumulate()
    precisions = scorer.eval["precision"][..., 0, 0].mean(axis=1)
    return dict(zip(labels, precisions.T, strict=True))


def _data_set(images: Sequence[Any], labels: Sequence[int]) -> Any:
    from pycocotools.coco import COCO

    placed = [(image, box) for image, boxes in enumerate(images) for box in boxes]
    data = COCO()
    data.dataset = {
        "images": [{"id": image} for image in range(len(images))],
        "categories": [{"id": label} for label in labels],
        "annotations": [
            coco_annotation(number, image, int(box[CLASS]), box)
            for number, (image, box) in enumerate(placed, start=1)
        ],
    }
    data.createIndex()
    return data
