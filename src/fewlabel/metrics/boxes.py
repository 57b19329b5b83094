"""Average precision of boxes, by COCO's own evaluator."""

import io
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.io.boxes import CLASS, LIKELY_SCORE, coco_annotation
from fewlabel.metrics.base import Measure, Metric, Outcome

COCO_OVERLAPS = tuple(np.linspace(0.5, 0.95, 10).tolist())


class BoxMetric(Metric):
    """An outcome has, for each class: its number, its true boxes' count, and two lists with each
    predicted box's score and whether it matched. An interval scores these many times over.
    """

    name = "mAP50"

    def outcome(self, found: NDArray[Any], wanted: NDArray[Any]) -> Outcome:
        return [
            [
                int(one["category_id"]),
                len(one["gtIds"]),
                one["dtScores"],
                (one["dtMatches"][0] > 0).tolist(),
            ]
            for one in _matched([found], [wanted], [0.5]).evalImgs
            if one
        ]

    def scores(self, outcomes: Sequence[Outcome]) -> dict[Measure, float]:
        entries = defaultdict(list)
        for label, *entry in (one for outcome in outcomes for one in outcome):
            entries[label].append(entry)
        by_class = {
            Measure(self.name, label): _average_precision(*zip(*own, strict=True))
            for label, own in sorted(entries.items())
            if any(count for count, _, _ in own)
        }
        # With nothing to find, the score says whether nothing likely was found.
        silent = all(max(one[2], default=0) < LIKELY_SCORE for case in outcomes for one in case)
        return {Measure(self.name): fmean(by_class.values() or [silent])} | by_class


def _average_precision(
    counts: Sequence[int], scores: Sequence[list[float]], matches: Sequence[list[bool]]
) -> float:
    """COCO's: the best precision at or beyond each of 101 recalls."""
    hits = np.concatenate(matches)[np.argsort(-np.concatenate(scores), kind="stable")].cumsum()
    precisions = np.append(hits / np.arange(1, len(hits) + 1), 0)
    best = np.maximum.accumulate(precisions[::-1])[::-1]
    return float(best[np.searchsorted(hits / sum(counts), np.linspace(0, 1, 101))].mean())


def average_precisions(
    found: Sequence[NDArray[Any]], wanted: Sequence[NDArray[Any]]
) -> dict[int, NDArray[Any]]:
    """For each class that has a true box: its score at each of COCO's overlaps."""
    scorer = _matched(found, wanted, COCO_OVERLAPS)
    with redirect_stdout(io.StringIO()):
        scorer.accumulate()
    precisions = scorer.eval["precision"][..., 0, 0].mean(axis=1).T
    pairs = zip(scorer.params.catIds, precisions, strict=True)
    return {int(label): own for label, own in pairs if own[0] >= 0}


def _matched(
    found: Sequence[NDArray[Any]], wanted: Sequence[NDArray[Any]], overlaps: Sequence[float]
) -> Any:
    """COCO scores 100 boxes per image and class. Crowded images get room for twice their own."""
    from pycocotools.cocoeval import COCOeval

    labels = sorted({int(label) for boxes in (*found, *wanted) for label in boxes[:, CLASS]})
    with redirect_stdout(io.StringIO()):
        scorer = COCOeval(_data_set(wanted, labels), _data_set(found, labels), "bbox")
        scorer.params.iouThrs, scorer.params.areaRng = np.array(overlaps), [[0, np.inf]]
        scorer.params.maxDets = [max(100, 2 * max(map(len, wanted)))]
        scorer.evaluate()
    return scorer


def _data_set(images: Sequence[NDArray[Any]], labels: Sequence[int]) -> Any:
    from pycocotools.coco import COCO

    placed = [(image, box) for image, boxes in enumerate(images) for box in boxes.tolist()]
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
