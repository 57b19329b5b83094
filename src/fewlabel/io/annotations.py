"""Exports of annotation tools: labelme, COCO and 3D Slicer. Their classes have names."""

import json
import math
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from fewlabel.errors import FewlabelError
from fewlabel.io.formats import blaming, module_for, read_raster, without_extension
from fewlabel.io.masks import Mask, MaskFile, MaskSource
from fewlabel.io.raster import Grid, Header


def read_json(path: Path) -> Any:
    with blaming(path):
        return json.loads(path.read_bytes())


def masks_in_json(path: Path, name: str) -> list[MaskSource]:
    """The masks that a JSON file holds: one for labelme, many for COCO, else none."""
    content = read_json(path)
    if not isinstance(content, dict):
        return []
    if "shapes" in content:
        return [LabelmeMask(name, path)]
    if "annotations" not in content or "images" not in content:
        return []
    with blaming(path):
        names = {category["id"]: category["name"] for category in content["categories"]}
        drawn = defaultdict(list)
        for entry in content["annotations"]:
            category = entry["category_id"]
            drawn[entry["image_id"]].append((names[category], entry.get("segmentation")))
        return [
            CocoMask(
                _stem(image["file_name"]), path, _grid(image, "height", "width"), drawn[image["id"]]
            )
            for image in content["images"]
        ]


def _stem(file_name: str) -> str:
    path = PureWindowsPath(file_name)  # Accepts either kind of slash.
    return without_extension(path.name if path.anchor else path.as_posix())


def _grid(content: dict[str, Any], height: str, width: str) -> Grid:
    return Header(Grid((int(content[height]), int(content[width])))).grid


def _numbered(names: list[str]) -> dict[str, int]:
    return {name: code for code, name in enumerate(sorted(set(names)), start=1)}


def _by_code(codes: dict[str, int]) -> dict[int, str]:
    return {code: name for name, code in codes.items()}


@dataclass(frozen=True, slots=True)
class LabelmeMask:
    name: str
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def read(self) -> Mask:
        content = read_json(self.path)
        with blaming(self):
            grid = _grid(content, "imageHeight", "imageWidth")
            codes = _numbered([shape["label"] for shape in content["shapes"]])
            canvas = Image.new("I", (grid.shape[1], grid.shape[0]))
            for shape in content["shapes"]:
                _draw_shape(ImageDraw.Draw(canvas), shape, codes[shape["label"]])
        return Mask(np.asarray(canvas), grid, names=_by_code(codes), oriented=True)


def _draw_shape(draw: ImageDraw.ImageDraw, shape: dict[str, Any], code: int) -> None:
    kind, points = shape.get("shape_type") or "polygon", [(x, y) for x, y in shape["points"]]
    if kind == "polygon":
        draw.polygon(points, fill=code)
    elif kind == "rectangle":
        draw.rectangle([*np.min(points, axis=0), *np.max(points, axis=0)], fill=code)
    elif kind == "circle":
        draw.circle(points[0], math.dist(*points), fill=code)
    else:
        raise FewlabelError(
            f"it has a shape of the type {kind!r}. Only polygons, rectangles and circles are read"
        )


@dataclass(frozen=True, slots=True)
class CocoMask:
    """`iscrowd` is not read, since CVAT sets it on every brushed mask."""

    name: str
    path: Path
    grid: Grid
    regions: list[tuple[str, Any]]

    def __str__(self) -> str:
        return f"{self.path} (entry {self.name})"

    def read(self) -> Mask:
        codes = _numbered([name for name, _ in self.regions])
        canvas = np.zeros(self.grid.shape, np.int32)
        with blaming(self):
            for name, region in self.regions:
                canvas[self._decode(region)] = codes[name]
        return Mask(canvas, self.grid, names=_by_code(codes))

    def _decode(self, region: Any) -> Any:
        from pycocotools import mask as rle

        if not region:
            raise FewlabelError("an annotation has a box but no outline. Export segmentations")
        if isinstance(region, list):
            region = rle.merge(
                rle.frPyObjects([p for p in region if len(p) >= 6], *self.grid.shape)
            )
        elif tuple(region["size"]) != self.grid.shape:
            raise FewlabelError("an annotation's size is not its image's. Export it again")
        elif isinstance(region["counts"], list):
            region = rle.frPyObjects(region, *self.grid.shape)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return rle.decode(region).astype(bool)


class SlicerMask(MaskFile):
    """A `.seg.nrrd` file. A segment is a value in a layer, and later segments win."""

    def read(self) -> Mask:
        itk = module_for("itk")
        with blaming(self):
            file = itk.open_file(self.source.paths[0])
        if not itk.metadata(file, "Segment0_Name"):
            return super().read()
        raster = read_raster(self.source)
        canvas = np.zeros(raster.header.grid.shape, np.uint16)
        names: dict[int, str] = {}
        with blaming(self):
            while name := itk.metadata(file, f"Segment{len(names)}_Name"):
                prefix, code = f"Segment{len(names)}_", len(names) + 1
                # Before Slicer 4.11 each segment had a layer to itself, and neither key existed.
                layer = int(itk.metadata(file, prefix + "Layer") or len(names))
                value = int(itk.metadata(file, prefix + "LabelValue") or 1)
                canvas[raster.pixels[layer] == value] = code
                names[code] = name
        return Mask(canvas, raster.header.grid, names=names)
