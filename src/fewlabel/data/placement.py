"""Putting a mask on its image's grid."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.errors import FewlabelError
from fewlabel.io import Grid, Header
from fewlabel.io.masks import Mask
from fewlabel.io.raster import turn_upright, upright_shape
from fewlabel.options import MaskOptions

_BY_INDEX = "If it matches the image voxel for voxel as stored, pass --place-masks stored"


def place(mask: Mask, image: Header, options: MaskOptions) -> Mask:
    """Where a mask does not reach, its codes are 0."""
    grid, stored = image.grid, options.place_masks == "stored"
    if len(mask.grid.shape) == len(grid.shape) == 2 and image.exif != 1:
        codes = _follow_exif(mask, image, options)
    elif mask.grid.affine is not None and grid.affine is not None and not stored:
        codes = _through_world(mask, grid, trusted=options.place_masks == "shown")
    elif (
        len(grid.shape) == 3 and (grid.affine is None) != (mask.grid.affine is None) and not stored
    ):
        raise FewlabelError(f"only one of it and its image has a position in space. {_BY_INDEX}")
    else:
        codes = mask.codes
    return replace(mask, codes=_fit(codes, grid, options.resize_masks), grid=grid)


def _follow_exif(mask: Mask, image: Header, options: MaskOptions) -> NDArray[Any]:
    """Some tools draw on the photograph as it is shown, and others as it is stored."""
    shown = image.grid.shape
    as_stored = options.place_masks == "stored"
    if mask.oriented:
        return mask.codes
    if upright_shape(shown, image.exif) != shown:
        as_stored = (mask.codes.shape[0] > mask.codes.shape[1]) != (shown[0] > shown[1])
    elif options.place_masks is None:
        raise FewlabelError(
            "its image is turned by an EXIF tag, and the mask fits both ways. Pass --place-masks "
            "shown if it was drawn on the upright image, else --place-masks stored"
        )
    return turn_upright(mask.codes, image.exif) if as_stored else mask.codes


def _through_world(mask: Mask, grid: Grid, *, trusted: bool) -> NDArray[Any]:
    from scipy import ndimage

    assert mask.grid.affine is not None and grid.affine is not None
    codes = mask.codes.reshape(_three(mask.codes.shape))
    to_mask = np.linalg.solve(mask.grid.affine, grid.affine)
    drift = np.abs(to_mask - np.eye(4))[:3] @ [*_three(grid.shape), 1]
    if mask.codes.shape == grid.shape and drift.max() < 0.25:
        return mask.codes
    if not trusted and _is_unplaced(mask.grid) and not _is_unplaced(grid):
        raise FewlabelError(
            f"it seems to have lost its position in space. {_BY_INDEX}, else --place-masks shown"
        )
    if _share_outside(codes, np.linalg.inv(to_mask), _three(grid.shape)) > (
        0.99 if trusted else 0.1
    ):
        raise FewlabelError(
            f"in world space, what is drawn lies outside its image. {_BY_INDEX}. "
            "If the image is a crop, pass --place-masks shown"
        )
    placed = ndimage.affine_transform(
        codes, to_mask, output_shape=_three(grid.shape), order=0, mode="grid-constant"
    )
    return placed.reshape(grid.shape)


def covers(grid: Grid, other: Grid) -> bool:
    """Whether all of `other` lies within `grid`, as far as both say where they are."""
    if grid.affine is None or other.affine is None:
        return True
    corners = np.array(list(product(*[(0, side - 1) for side in _three(other.shape)])))
    return not _outside(
        corners, np.linalg.solve(grid.affine, other.affine), _three(grid.shape)
    ).any()


def _outside(points: NDArray[Any], to_image: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    places = points @ to_image[:3, :3].T + to_image[:3, 3]
    return ((places < -0.51) | (places > np.array(shape) - 0.49)).any(axis=1)


def _three(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (1, *shape)[-3:]


def _is_unplaced(grid: Grid) -> bool:
    """Unit voxels at the origin: what a script writes when it forgets the image's header."""
    assert grid.affine is not None
    return np.allclose(np.abs(grid.affine[:3]), np.eye(4)[:3, [2, 1, 0, 3]])


def _share_outside(codes: NDArray[Any], to_image: NDArray[Any], shape: tuple[int, ...]) -> float:
    drawn = np.flatnonzero(codes)
    if not len(drawn):
        return 0.0
    sample = np.stack(np.unravel_index(drawn[:: len(drawn) // 10_000 + 1], codes.shape), axis=1)
    return float(_outside(sample, to_image, shape).mean())


def _fit(codes: NDArray[Any], grid: Grid, resize: bool) -> NDArray[Any]:
    if codes.shape == grid.shape:
        return codes
    sizes = f"it is {Grid(codes.shape)} and its image is {grid}"
    if codes.ndim != len(grid.shape):
        raise FewlabelError(
            f"{sizes}. A volume needs a volume as its mask, and a 2D image a 2D one"
        )
    ratios = np.divide(codes.shape, grid.shape)
    if ratios.max() / ratios.min() > 1.01 + 1 / min(*codes.shape, *grid.shape):
        raise FewlabelError(f"{sizes}, with other proportions. Export it at the image's size")
    if not resize:
        raise FewlabelError(f"{sizes}. Pass --resize-masks to resize it")
    nearest = [
        ((np.arange(n) + 0.5) * r).astype(int) for n, r in zip(grid.shape, ratios, strict=True)
    ]
    return codes[np.ix_(*nearest)]
