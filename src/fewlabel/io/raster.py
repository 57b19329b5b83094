"""What every reader returns: pixels, and where they lie."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fewlabel import limits
from fewlabel.errors import FewlabelError

Format = Literal["photo", "tiff", "nifti", "itk", "dicom"]


@dataclass(frozen=True, slots=True)
class Source:
    """One image on disk: a file, a DICOM series' slices, or one file per channel.

    `name` is the path below the folder that was searched, without the extension.
    """

    name: str
    format: Format
    paths: tuple[Path, ...]
    root: Path | None = None  # The folder that was searched, kept for series only.

    def __str__(self) -> str:
        if self.format == "dicom" and len(self.paths) > 1:
            return f"{self.paths[0].parent} (series {self.name})"
        return str(self.paths[0])


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """Axes are in the order of storage, slowest first: (row, column) or (slice, row, column).

    `affine` maps (slice, row, column, 1) to RAS millimetres; a 2D image is slice 0.
    `spacing` is in millimetres. Either is None where the file does not say.
    """

    shape: tuple[int, ...]
    spacing: tuple[float, ...] | None = None
    affine: NDArray[np.float64] | None = None

    @classmethod
    def in_world(cls, shape: tuple[int, ...], affine: NDArray[np.float64]) -> Self:
        """From three sides. A scan of one slice becomes a 2D image."""
        if not np.isfinite(affine).all() or not np.linalg.det(affine):
            raise FewlabelError("its header gives the voxels no size or direction")
        if 1 in shape:
            thin = shape.index(1)
            kept = [axis for axis in range(3) if axis != thin]
            shape, affine = tuple(shape[axis] for axis in kept), affine[:, [thin, *kept, 3]]
        spacing = np.linalg.norm(affine[:3, 3 - len(shape) : 3], axis=0)
        return cls(shape, tuple(spacing.tolist()), affine)

    def __str__(self) -> str:
        return "×".join(map(str, reversed(self.shape)))


@dataclass(frozen=True, slots=True)
class Header:
    """What is known before decoding. Making one checks the size limits.

    `color` marks red, green and blue channels. `exif` is the orientation that was applied.
    `patient` serves the split alone, and is never written anywhere.
    """

    grid: Grid
    channels: int = 1
    color: bool = False
    bytes: bool = False
    exif: int = 1
    patient: str = ""

    def __post_init__(self) -> None:
        size, volume = math.prod(self.grid.shape), len(self.grid.shape) == 3
        if not volume and size > limits.MAX_PIXELS:
            raise FewlabelError(
                f"it has {size:,} pixels and the limit is {limits.MAX_PIXELS:,}. Cut it into tiles"
            )
        if self.channels > limits.MAX_CHANNELS:
            raise FewlabelError(
                f"it has {self.channels} channels and the limit is {limits.MAX_CHANNELS}"
            )
        if size * self.channels > limits.MAX_VOXELS:
            raise FewlabelError(
                f"it has {size * self.channels:,} voxels and the limit is {limits.MAX_VOXELS:,}. "
                "Crop it or split it"
            )


@dataclass(frozen=True)
class Raster:
    """`pixels` is (channels, *grid.shape): indices if there is a `palette` of RGB rows."""

    header: Header
    pixels: NDArray[Any]
    palette: NDArray[np.uint8] | None = None
    alpha: NDArray[Any] | None = None
    lossy: bool = False


def turn_upright(array: NDArray[Any], exif: int) -> NDArray[Any]:
    """Apply an EXIF orientation to the last two axes."""
    if exif in (5, 6, 7, 8):
        array = array.swapaxes(-1, -2)
    if exif in (3, 4, 7, 8):
        array = array[..., ::-1, :]
    return array[..., ::-1] if exif in (2, 3, 6, 7) else array


def upright_shape(shape: tuple[Any, ...], exif: int) -> tuple[Any, ...]:
    return (*shape[:-2], shape[-1], shape[-2]) if exif in (5, 6, 7, 8) else shape
