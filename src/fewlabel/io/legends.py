"""Files beside the masks that name their classes: `labelmap.txt` and `dataset.json`."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fewlabel.errors import FewlabelError
from fewlabel.io.annotations import read_json
from fewlabel.io.formats import blaming
from fewlabel.io.masks import pack

# Written with predictions whose classes came with names but no values.
CLASSES_FILE = "classes.json"


@dataclass(frozen=True)
class Legend:
    """Class names by mask value and by colour code, and the names of the image channels."""

    values: dict[int, str] = field(default_factory=dict)
    colors: dict[int, str] = field(default_factory=dict)
    channels: tuple[str, ...] = ()


def find_legend(masks: Path) -> Legend:
    """Look in the masks' folder, then in the one above, where exports put these files."""
    folder = masks.resolve() if masks.is_dir() else masks.resolve().parent
    for place in (folder, folder.parent):
        if (place / "labelmap.txt").is_file():
            return _read_labelmap(place / "labelmap.txt")
        if (place / "dataset.json").is_file():
            return _read_dataset(place / "dataset.json")
    return Legend()


def read_classes(predictions: Path) -> dict[int, str] | None:
    path = (predictions.parent if predictions.is_file() else predictions) / CLASSES_FILE
    if not path.is_file():
        return None
    return {value: name for value, name in _read_dataset(path).values.items() if value}


def _read_labelmap(path: Path) -> Legend:
    """Lines of `name:red,green,blue:parts:actions`."""
    colors = {}
    with blaming(path):
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), start=1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            name, color, *_ = *line.split(":"), ""
            levels = [level.strip() for level in color.split(",")]
            if len(levels) != 3 or not all(v.isdecimal() and int(v) < 256 for v in levels):
                raise FewlabelError(f"line {number} is not of the form name:red,green,blue")
            colors[int(pack(np.array(levels, int)))] = name.strip()
    return Legend(colors=colors)


def _read_dataset(path: Path) -> Legend:
    """The Decathlon maps values to names, and nnU-Net v2 names to values or lists of them."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("labels"), dict):
        return Legend()
    values = {}
    with blaming(path):
        for key, entry in content["labels"].items():
            if isinstance(entry, str) and not entry.isdecimal():
                values[int(key)] = entry
            elif np.size(entry) == 1:
                values[int(np.ravel(entry)[0])] = key
        channels = content.get("channel_names") or content.get("modality") or {}
        return Legend(
            values,
            channels=tuple(str(channels[key]).strip().upper() for key in sorted(channels, key=int)),
        )
