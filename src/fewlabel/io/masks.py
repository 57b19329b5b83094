"""A mask as one integer code per pixel, before anyone has decided what the codes mean."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fewlabel.errors import FewlabelError
from fewlabel.io.formats import blaming, read_raster
from fewlabel.io.raster import Grid, Raster, Source

GREY = 0x010101  # A grey level times this is its colour code, 0xRRGGBB.


@dataclass(frozen=True)
class Mask:
    """Codes are values, unless they are `colors`, indices into a `palette`, or keys of `names`.

    `oriented` is true where the format says which way is up.
    """

    codes: NDArray[Any]
    grid: Grid
    colors: bool = False
    palette: NDArray[Any] | None = None
    names: Mapping[int, str] | None = None
    lossy: bool = False
    oriented: bool = False


class MaskSource(Protocol):
    """A file, or an entry in one. As a string it says where to find it."""

    @property
    def name(self) -> str: ...

    def read(self) -> Mask: ...


@dataclass(frozen=True, slots=True)
class MaskFile:
    """A mask that is stored as an image."""

    source: Source

    @property
    def name(self) -> str:
        return self.source.name

    def __str__(self) -> str:
        return str(self.source)

    def read(self) -> Mask:
        raster = read_raster(self.source)
        with blaming(self):
            codes, colors = _codes(raster)
        palette = None if raster.palette is None else pack(raster.palette.T)
        turned = raster.header.exif != 1
        return Mask(codes, raster.header.grid, colors, palette, lossy=raster.lossy, oriented=turned)


def pack(channels: NDArray[Any]) -> NDArray[np.int32]:
    red, green, blue = channels.astype(np.int32)
    return red << 16 | green << 8 | blue


def unpack(codes: Any) -> NDArray[Any]:
    """Colour codes to a last axis of red, green and blue."""
    return np.asarray(codes)[..., None] >> np.array([16, 8, 0]) & 255


def _codes(raster: Raster) -> tuple[NDArray[Any], bool]:
    pixels, alpha = raster.pixels, raster.alpha
    if alpha is not None and (alpha.min() != alpha.max() or not alpha.any()):
        if pixels.min() == pixels.max() or not pixels[:, alpha > 0].any():
            return alpha, False
        pixels = pixels * (alpha > alpha.max() // 2)
    if all(np.array_equal(pixels[0], plane) for plane in pixels[1:]):
        return _whole(pixels[0]), False
    if raster.header.color:
        return pack(pixels >> 8 if pixels.dtype == np.uint16 else _whole(pixels)), True
    raise FewlabelError(
        f"it has {len(pixels)} different channels, where a mask has one value or colour per pixel. "
        "Save one mask per structure and pass --merge-masks classes"
    )


def _whole(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind != "f":
        return values
    rounded = np.rint(values)
    if not (np.abs(values - rounded) <= 0.1).all():
        raise FewlabelError(
            "it holds fractions, so it is an image, a probability map or an interpolated mask. "
            "Check that --images and --masks are not swapped, or threshold it"
        )
    return rounded.astype(np.uint8 if 0 <= rounded.min() <= rounded.max() < 256 else np.int32)
