"""A case's masks as class numbers on its image's grid."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.data import names
from fewlabel.data.cache import Labels, Stored, crop, store
from fewlabel.data.cases import Case
from fewlabel.data.labels import Reading, Scheme
from fewlabel.data.labels.named import named_reading
from fewlabel.data.labels.scheme import check_count
from fewlabel.data.placement import place
from fewlabel.data.preparation import Orientation
from fewlabel.data.resampling import resize_labels
from fewlabel.io import Header
from fewlabel.io.formats import blaming
from fewlabel.io.masks import Mask, MaskSource
from fewlabel.limits import IGNORED
from fewlabel.options import MaskOptions

ANCHORS_PER_CLASS = 1000


@dataclass(frozen=True, kw_only=True)
class MaskLabels(Labels):
    """`anchors` is (classes present, samples): flat indices into the `working` mask."""

    working: Stored
    full: Stored
    anchors: Stored

    def truth(self) -> NDArray[Any]:
        return self.full.open()

    def anchor(self, rng: np.random.Generator) -> NDArray[Any]:
        place = rng.choice(self.anchors.open().ravel())
        return np.array(np.unravel_index(place, self.working.shape))

    def cut(self, corner: NDArray[Any], size: Sequence[int]) -> NDArray[Any]:
        box = (1,) * (len(corner) - len(size)) + tuple(size)
        return crop(self.working.open(), corner, box, constant_values=IGNORED).reshape(size)


def _find_anchors(labels: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Evenly spread pixels of each foreground class, on which patches can be centred."""
    flat = labels.ravel()
    drawn = np.flatnonzero(is_drawn(flat))
    if not len(drawn):
        return np.arange(0, flat.size, math.ceil(flat.size / ANCHORS_PER_CLASS))[None]
    classes = flat[drawn]
    places = [drawn[classes == label] for label in np.unique(classes)]
    spread = np.linspace(0, 1, ANCHORS_PER_CLASS, endpoint=False)
    return np.stack([place[(spread * len(place)).astype(int)] for place in places])


def read_placed(source: MaskSource, image: Header, options: MaskOptions) -> Mask:
    mask = source.read()
    with blaming(source):
        return place(mask, image, options)


@dataclass(frozen=True)
class MaskTruth:
    """Reads one data set's masks. `structures` names the classes if each has a file of its own."""

    reading: Reading
    options: MaskOptions
    structures: tuple[str, ...] = ()
    by_drawn_slices: bool = False

    @property
    def scheme(self) -> Scheme:
        return (named_reading(self.structures) if self.structures else self.reading).scheme

    def labels(self, case: Case, turn: Orientation | None = None) -> NDArray[np.uint8]:
        """Where several masks overlap, the later name wins."""
        merged = None
        for source in case.annotations:
            labels = self.reading.labels(read_placed(source, case.header, self.options))
            if self.structures:
                labels[is_drawn(labels)] = self.class_of(source, case)
            merged = labels if merged is None else np.where(labels > 0, labels, merged)
        assert merged is not None
        # A validation folder that is drawn in full must go on counting false positives.
        sliced = self.by_drawn_slices and merged.ndim == 3
        if sliced and (case.role != "val" or looks_sparse(merged)):
            _ignore_empty_slices(merged)
        return np.ascontiguousarray(turn.apply(merged)) if turn else merged

    def cache(self, case: Case, turn: Orientation, shape: Sequence[int], stem: Path) -> Labels:
        full = self.labels(case, turn)
        labels = resize_labels(full, shape)
        stored = store(stem.with_suffix(".labels"), labels)
        return MaskLabels(
            digest=hashlib.sha256(labels.tobytes()).hexdigest(),
            undrawn=float((labels == IGNORED).mean()),
            working=stored,
            full=stored if labels is full else store(stem.with_suffix(".truth"), full, packed=True),
            anchors=store(stem.with_suffix(".anchors"), _find_anchors(labels)),
        )

    def class_of(self, source: MaskSource, case: Case) -> int:
        return 1 + self.structures.index(_structure(source, case))


def find_structures(cases: Sequence[Case], options: MaskOptions) -> tuple[str, ...]:
    if options.merge_masks != "classes":
        return ()
    found = sorted({_structure(source, case) for case in cases for source in case.annotations})
    check_count(len(found))
    return tuple(found)


def _structure(source: MaskSource, case: Case) -> str:
    return names.difference(source.name, case.image.name).casefold() or "foreground"


def is_drawn(labels: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return (labels != 0) & (labels != IGNORED)


def _slices_drawn(drawn: NDArray[Any]) -> list[Any]:
    across: Any = drawn.any(axis=2)
    return [across.any(axis=1), across.any(axis=0), drawn.any(axis=(0, 1))]


def looks_sparse(codes: NDArray[Any]) -> bool:
    """Whether a volume is drawn on a few lone slices, across a structure of some size."""
    fewest, *others = sorted(_slices_drawn(codes != 0), key=np.count_nonzero)
    lone = fewest.any() and not (fewest[1:] & fewest[:-1]).any()
    return bool(lone and others[0].sum() >= max(8, 2 * fewest.sum()))


def _ignore_empty_slices(labels: NDArray[np.uint8]) -> None:
    """The slices run along the axis on which the fewest are drawn."""
    slices = _slices_drawn(is_drawn(labels))
    axis = int(np.argmin([drawn.sum() for drawn in slices]))
    np.moveaxis(labels, axis, 0)[~slices[axis]] = IGNORED
