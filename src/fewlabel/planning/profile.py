"""What the planner knows about the data: all headers, and the pixels of a small sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.data.cases import Case, largest_of
from fewlabel.data.preparation import Orientation, planes_of, sample_values
from fewlabel.data.resampling import count_labels
from fewlabel.data.survey import Survey
from fewlabel.data.truths.base import Truth
from fewlabel.data.truths.masks import MaskTruth, is_drawn
from fewlabel.errors import FewlabelError
from fewlabel.io import Grid, read_raster
from fewlabel.workers import attempt_all

SAMPLE_CASES = 16
SAMPLE_VALUES = 400_000_000
# Slices this many times thicker than their pixels are wide share too little to convolve across.
THICK_SLICES = 3.0


@dataclass(frozen=True)
class Structure:
    """One class in one case. `thickness` is in the grid's unit; `centre` in shares of each side.

    `whole` says that it is one piece, in a 2D image.
    """

    share: float
    thickness: float
    centre: NDArray[np.float64]
    whole: bool


@dataclass(frozen=True)
class Sample:
    """`values` and `inside` hold a few values of each channel: anywhere, and on the structures."""

    case: Case
    colorful: bool
    values: list[NDArray[np.float32]]
    inside: list[NDArray[Any]]
    structures: dict[int, Structure]


@dataclass(frozen=True)
class Profile:
    """`grids` are the labelled training images'. If `measured`, lengths are in millimetres."""

    survey: Survey
    grids: list[Grid]
    samples: list[Sample]
    by_slices: bool
    measured: bool

    @property
    def dimensions(self) -> int:
        return len(self.grids[0].shape)

    @property
    def shifted(self) -> bool:
        return any(case.role == "target" for case in self.survey.cases)

    @property
    def labeled(self) -> list[Sample]:
        return [sample for sample in self.samples if sample.inside[0].size]

    def turned(self, grid: Grid, per_axis: tuple[Any, ...]) -> tuple[Any, ...]:
        return Orientation.of(grid, thick_first=self.by_slices).arrange(per_axis)


def profile_data(survey: Survey, by_slices: bool | None = None) -> Profile:
    """A file that cannot be decoded is passed over here, and reported by the full pass."""
    truth = survey.truth
    assert truth
    labeled = [case for case in survey.cases if case.role == "labeled"]
    grids = [case.header.grid for case in labeled]
    ratios = [max(grid.spacing) / np.median(grid.spacing) if grid.spacing else 1 for grid in grids]
    shallow = np.median([min(grid.shape) for grid in grids]) < 8
    if by_slices is None:
        by_slices = bool(np.median(ratios) >= THICK_SLICES or shallow)
    by_slices &= len(grids[0].shape) == 3 and survey.task == "segmentation"
    measured = len(grids[0].shape) == 3 and all(case.header.grid.spacing for case in survey.cases)
    count = int(np.clip(SAMPLE_VALUES // largest_of(survey.cases), 3, SAMPLE_CASES))
    empty = set(survey.empty)
    drawn = [case for case in labeled if case not in empty]
    chosen = _spread(drawn or labeled, count)
    results = attempt_all(
        lambda case: _sample(case, truth, by_slices, measured), chosen, largest=largest_of(chosen)
    )
    samples = [sample for _, sample in results if not isinstance(sample, FewlabelError)]
    return Profile(survey, grids, samples, by_slices, measured)


def _spread(cases: Sequence[Case], count: int) -> list[Case]:
    return list(cases[:: math.ceil(len(cases) / count) or 1])


def _sample(case: Case, truth: Truth, by_slices: bool, measured: bool) -> Sample:
    grid, planes = case.header.grid, planes_of(read_raster(case.image))
    values = [sample_values(plane) for plane in planes]
    colorful = case.header.color and _is_colorful(planes)
    values = [one[:: len(one) // 20_000 + 1] for one in values]
    if not isinstance(truth, MaskTruth):
        return Sample(case, colorful, values, values, {})
    labels = truth.labels(case)
    present = np.flatnonzero(count_labels(labels)[1:-1]) + 1
    drawn = np.flatnonzero(is_drawn(labels))
    places = np.unravel_index(drawn[:: len(drawn) // 20_000 + 1], labels.shape)
    turn = Orientation.of(grid, thick_first=by_slices)
    spacing = turn.arrange(grid.spacing) if measured and grid.spacing else (1.0,) * labels.ndim
    structures = _measure(np.ascontiguousarray(turn.apply(labels)), present, spacing, by_slices)
    return Sample(case, colorful, values, [plane[places] for plane in planes], structures)


def _is_colorful(planes: NDArray[Any]) -> bool:
    """Grey stored as RGB has equal channels, or nearly equal ones after JPEG."""
    lattice = planes[..., ::4, ::4].astype(np.float32)
    return bool((np.ptp(lattice, axis=0) > 0.03 * np.abs(lattice).max()).mean() > 0.001)


def _measure(
    labels: NDArray[np.uint8], present: NDArray[Any], spacing: tuple[float, ...], by_slices: bool
) -> dict[int, Structure]:
    """Thickness is the mean length of a line through the structure, along its thinnest axis."""
    from scipy import ndimage

    structures = {}
    boxes = ndimage.find_objects(labels)
    for label in present.tolist():
        box = boxes[label - 1]
        inside = labels[box] == label
        count, chords, centre = int(inside.sum()), [], []
        for axis, side in enumerate(labels.shape):
            crossings = np.count_nonzero(np.diff(inside, axis=axis, prepend=False, append=False))
            chords.append(2 * count / crossings * spacing[axis])
            along = inside.sum(axis=tuple(a for a in range(labels.ndim) if a != axis))
            centre.append((box[axis].start + along @ np.arange(len(along)) / count + 0.5) / side)
        # A structure drawn on lone slices is not as thin as one slice.
        deep = [c for c, step in zip(chords, spacing, strict=True) if c > 1.01 * step] or chords
        thickness = min(chords[1:] if by_slices else deep)
        whole = labels.ndim == 2 and _is_one_piece(inside)
        structures[label] = Structure(
            count / labels.size, float(thickness), np.array(centre), whole
        )
    return structures


def _is_one_piece(inside: NDArray[np.bool_]) -> bool:
    """Apart from specks. A lattice is enough for the wide structures of which this is asked."""
    from scipy import ndimage

    step = max(inside.shape) // 256 + 1
    sizes = np.bincount(ndimage.label(inside[::step, ::step])[0].ravel())[1:]
    return bool(sizes.max(initial=0) > 0.98 * sizes.sum())
