"""Prepared arrays on disk, mapped into memory only while a patch is cut from them."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.limits import IGNORED

ANCHORS_PER_CLASS = 1000


@dataclass(frozen=True, slots=True)
class Stored:
    """A raw array in a file."""

    path: str
    dtype: str
    shape: tuple[int, ...]

    def open(self) -> NDArray[Any]:
        return np.asarray(np.memmap(self.path, self.dtype, "c", shape=self.shape))


@dataclass(frozen=True, slots=True)
class Item:
    """One cached case. `anchors` is (classes present, samples): flat indices into `labels`."""

    name: str
    image: Stored
    labels: Stored | None = None
    anchors: Stored | None = None
    partly_drawn: bool = False


def store(path: Path, array: NDArray[Any]) -> Stored:
    path.write_bytes(np.ascontiguousarray(array).data)
    return Stored(str(path), array.dtype.str, array.shape)


def find_anchors(labels: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Evenly spread pixels of each foreground class, on which patches can be centred."""
    flat = labels.ravel()
    drawn = np.flatnonzero((flat != 0) & (flat != IGNORED))
    if not len(drawn):
        return np.flatnonzero(flat == 0)[None, :: math.ceil(flat.size / ANCHORS_PER_CLASS)]
    classes = flat[drawn]
    places = [drawn[classes == label] for label in np.unique(classes)]
    spread = np.linspace(0, 1, ANCHORS_PER_CLASS, endpoint=False)
    return np.stack([place[(spread * len(place)).astype(int)] for place in places])
