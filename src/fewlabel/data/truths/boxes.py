"""Boxes around the objects of 2D images."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.data.cache import Labels
from fewlabel.data.cases import Case, Note
from fewlabel.data.labels import Scheme
from fewlabel.data.preparation import Orientation
from fewlabel.data.truths.base import Understanding, class_key, named_scheme, numbers_of
from fewlabel.errors import FewlabelError
from fewlabel.io.boxes import CLASS, BoxList
from fewlabel.options import DataOptions, Folders

MOST_IN_A_PATCH = 1024


@dataclass(frozen=True, kw_only=True)
class BoxLabels(Labels):
    """`factors` take `boxes` to the working resolution. Every patch gets `slots` rows."""

    boxes: NDArray[np.float32]
    factors: NDArray[Any]
    slots: int

    def truth(self) -> NDArray[Any]:
        return self.boxes

    def anchor(self, rng: np.random.Generator) -> NDArray[Any] | None:
        if not len(self.boxes):
            return None
        label = rng.choice(np.unique(self.boxes[:, CLASS]))
        box = rng.choice(self.boxes[self.boxes[:, CLASS] == label])
        return ((box[:2] + box[2:4]) / 2 * self.factors).astype(int)

    def cut(self, corner: NDArray[Any], size: Sequence[int]) -> NDArray[Any]:
        corners = self.boxes[:, :4] * np.tile(self.factors, 2) - np.tile(corner, 2)
        distances = np.abs(corners[:, :2] + corners[:, 2:] - size).max(axis=1)
        nearest = distances.argsort()[: self.slots]
        rows = np.full((self.slots, 5), -1, np.float32)
        rows[: len(nearest)] = np.column_stack([corners, self.boxes[:, CLASS]])[nearest]
        return rows


class BoxTruth:
    def __init__(self, scheme: Scheme, most: int) -> None:
        self.scheme, self.numbers, self.most = scheme, numbers_of(scheme), most

    def labels(self, case: Case, turn: Orientation | None = None) -> NDArray[Any]:
        return box_rows(case.annotations[0], case.header.grid.shape, self.numbers)

    def cache(self, case: Case, turn: Orientation, shape: Sequence[int], stem: Path) -> Labels:
        boxes = self.labels(case)
        return BoxLabels(
            digest=hashlib.sha256(boxes.tobytes()).hexdigest(),
            boxes=boxes,
            factors=np.divide(shape, case.header.grid.shape),
            slots=min(self.most, MOST_IN_A_PATCH),
        )


def box_rows(entry: BoxList, shape: Sequence[int], numbers: dict[str, int]) -> NDArray[np.float32]:
    """Cut to the image, and without those that have no area there."""
    corners, sound = _cut(entry, shape)
    classes = [numbers.get(class_key(name), -1) for name in entry.classes]
    return np.column_stack([corners, classes, entry.scores])[sound].astype(np.float32)


def _cut(entry: BoxList, shape: Sequence[int]) -> tuple[NDArray[Any], Any]:
    corners = entry.corners.clip(0, np.tile(shape, 2))
    return corners, (corners[:, 2:] > corners[:, :2]).all(axis=1)


def sound_classes(entry: BoxList, shape: Sequence[int]) -> list[str]:
    return [name for name, kept in zip(entry.classes, _cut(entry, shape)[1], strict=True) if kept]


def misfits(image: object, shape: Sequence[int], entries: Sequence[BoxList]) -> list[str]:
    first = entries[0]
    if len(shape) != 2:
        return [f"{image}: it is a volume, and boxes are for 2D images."]
    if len(entries) > 1:
        return [f"{image}: it has boxes in both {first} and {entries[1]}. Keep one."]
    if all(first.shape) and first.shape != tuple(shape):
        return [
            f"{first}: it is for an image of {first.shape[1]}×{first.shape[0]}, but {image} is "
            f"{shape[1]}×{shape[0]} as a viewer shows it. Use the image that was annotated."
        ]
    if len(first.corners) and first.corners.max() <= 1 < min(shape):
        return [f"{first}: its boxes are shares of the image's sides. Export them in pixels."]
    return []


def understand_boxes(cases: list[Case], folders: Folders, options: DataOptions) -> Understanding:
    if problems := [p for c in cases for p in misfits(c.image, c.header.grid.shape, c.annotations)]:
        return Understanding(problems=problems)
    kept = {case: sound_classes(case.annotations[0], case.header.grid.shape) for case in cases}
    if not any(kept.values()):
        raise FewlabelError(f"{folders.truth} holds no box that has an area.")
    scheme = named_scheme(name for names in kept.values() for name in names)
    truth = BoxTruth(scheme, max(map(len, kept.values())))
    counts = {c.image: Counter(truth.labels(c)[:, CLASS].astype(int).tolist()) for c in cases}
    skipped = [c.annotations[0] for c in cases for _ in c.annotations[0].classes[len(kept[c]) :]]
    text = f"Boxes with no area inside their image are skipped: {len(skipped)}."
    return Understanding(truth, counts, notes=[Note(text, str(one)) for one in skipped[:1]])
