"""Boxes in Pascal VOC XML and COCO JSON.

In memory a box is a row of top, left, bottom, right, class and score, in pixels from the corner.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from fewlabel.errors import FewlabelError
from fewlabel.io.annotations import read_json
from fewlabel.io.formats import blaming
from fewlabel.limits import MAX_BOXES

CLASS, SCORE = 4, 5
LIKELY_SCORE = 0.3
_VOC_SIDES = ("ymin", "xmin", "ymax", "xmax")


@dataclass(frozen=True, eq=False)
class BoxList:
    """One image's boxes as a file has them. `shape` is the image size that it states, or zeros.

    `alone` says that the file is about this image only.
    """

    name: str
    path: Path
    shape: tuple[int, int]
    classes: list[str]
    corners: NDArray[np.float64]
    scores: list[float]
    alone: bool

    def __str__(self) -> str:
        return str(self.path) if self.alone else f"{self.path} (entry {self.name})"

    def __post_init__(self) -> None:
        if len(self.classes) > MAX_BOXES:
            raise FewlabelError(
                f"{self.name} has {len(self.classes):,} boxes and the limit is {MAX_BOXES:,}. "
                "Cut the image into tiles"
            )
        if not all(self.classes):
            raise FewlabelError(f"a box of {self.name} has no class name")


def read_boxes(path: Path, name: str) -> list[BoxList]:
    """Nothing for a file that is neither format."""
    if path.suffix.lower() == ".xml":
        with blaming(path):
            return _read_voc(path, name)
    content = read_json(path)
    if not isinstance(content, dict) or not {"images", "annotations"} <= content.keys():
        return []
    with blaming(path):
        return _read_coco(path, content)


def _read_voc(path: Path, name: str) -> list[BoxList]:
    """The file's own name says which image it is for. The one inside goes stale on renaming."""
    root = ElementTree.parse(path).getroot()
    if root.tag != "annotation":
        return []
    things = root.findall("object")
    height, width = (int(float(root.findtext(f"size/{n}") or 0)) for n in ("height", "width"))
    corners = [[float(one.findtext(f"bndbox/{n}") or "nan") for n in _VOC_SIDES] for one in things]
    classes = [(one.findtext("name") or "").strip() for one in things]
    sides, scores = np.reshape(corners, (-1, 4)), [1.0] * len(things)
    return [BoxList(name, path, (height, width), classes, sides, scores, alone=True)]


def _read_coco(path: Path, content: dict[str, Any]) -> list[BoxList]:
    names = {str(one["id"]): str(one["name"]).strip() for one in content["categories"]}
    drawn = defaultdict(list)
    for entry in content["annotations"]:
        drawn[str(entry["image_id"])].append(entry)
    if len({str(image["id"]) for image in content["images"]}) < len(content["images"]):
        raise FewlabelError("two of its images have the same id. Export it again")
    lists = []
    for image in content["images"]:
        own = drawn[str(image["id"])]
        left, top, width, height = np.array([one["bbox"] for one in own], float).reshape(-1, 4).T
        lists.append(
            BoxList(
                str(image["file_name"]),
                path,
                (int(image.get("height") or 0), int(image.get("width") or 0)),
                [names[str(one["category_id"])] for one in own],
                np.stack([top, left, top + height, left + width], axis=1),
                [float(one.get("score", 1)) for one in own],
                alone=False,
            )
        )
    return lists


def likely(boxes: NDArray[Any]) -> NDArray[Any]:
    """The boxes that are worth showing or counting."""
    return boxes[boxes[:, SCORE] >= LIKELY_SCORE]


def coco_annotation(number: int, image: int, category: int, box: Sequence[float]) -> dict[str, Any]:
    top, left, bottom, right = box[:4]
    width, height = right - left, bottom - top
    return {
        "id": number,
        "image_id": image,
        "category_id": category,
        "bbox": [round(value, 2) for value in (left, top, width, height)],
        "area": round(width * height, 2),
        "iscrowd": 0,
        "score": round(box[SCORE], 4),
    }
