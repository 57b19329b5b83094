"""Prepared arrays on disk, mapped into memory only while a patch is cut from them."""

import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.data.truth import is_drawn

ANCHORS_PER_CLASS = 1000


@dataclass(frozen=True, slots=True)
class Stored:
    """An array in a file: raw, or `packed` if it is only ever read whole."""

    path: str
    dtype: str
    shape: tuple[int, ...]
    packed: bool = False

    def open(self) -> NDArray[Any]:
        if self.packed:
            content = zlib.decompress(Path(self.path).read_bytes())
            return np.frombuffer(content, self.dtype).reshape(self.shape)
        return np.asarray(np.memmap(self.path, self.dtype, "c", shape=self.shape))


@dataclass(frozen=True, slots=True)
class Item:
    """One cached case. `labels` are at the working resolution and `truth` at the file's own.

    `anchors` is (classes present, samples): flat indices into `labels`.
    `undrawn` is the share of pixels that have no label.
    """

    name: str
    image: Stored
    labels: Stored | None = None
    truth: Stored | None = None
    anchors: Stored | None = None
    undrawn: float = 0.0
    digest: str = ""


def store(path: Path, array: NDArray[Any], *, packed: bool = False) -> Stored:
    content = np.ascontiguousarray(array).data
    path.write_bytes(zlib.compress(content, 1) if packed else content)
    return Stored(str(path), array.dtype.str, array.shape, packed)


def find_anchors(labels: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Evenly spread pixels of each foreground class, on which patches can be centred."""
    flat = labels.ravel()
    drawn = np.flatnonzero(is_drawn(flat))
    if not len(drawn):
        return np.arange(0, flat.size, math.ceil(flat.size / ANCHORS_PER_CLASS))[None]
    classes = flat[drawn]
    places = [drawn[classes == label] for label in np.unique(classes)]
    spread = np.linspace(0, 1, ANCHORS_PER_CLASS, endpoint=False)
    return np.stack([place[(spread * len(place)).astype(int)] for place in places])
