"""TIFF images and stacks, read by tifffile's axes."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import PHOTOMETRIC

from fewlabel.errors import FewlabelError
from fewlabel.io import photo
from fewlabel.io.raster import Grid, Header, Raster, turn_upright, upright_shape

# Inches are absent on purpose: they give a print size, not the size of the subject.
_MILLIMETRES = {
    "nm": 1e-6, "um": 1e-3, "µm": 1e-3, "\\u00b5m": 1e-3, "micron": 1e-3, "microns": 1e-3,
    "mm": 1.0, "cm": 10.0,
}  # fmt: skip
_LOSSY = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)


def read_header(path: Path) -> Header:
    with tifffile.TiffFile(path) as file:
        return photo.read_header(path) if _needs_pillow(file) else _header(file)


def read(path: Path) -> Raster:
    with tifffile.TiffFile(path) as file:
        if _needs_pillow(file):
            return photo.read(path)
        header, page, series = _header(file), file.pages.first, _series(file)
        pixels = np.stack([part.asarray() for part in series]) if series[1:] else file.asarray()
        axes, shape = _axes(file)
        sampled = [index for index, axis in enumerate(axes) if axis in "CS"]
        pixels = np.moveaxis(pixels.reshape(shape), sampled, range(len(sampled)))
        pixels = pixels.reshape(-1, *upright_shape(header.grid.shape, header.exif))
        if pixels.dtype == bool:
            pixels = pixels.astype(np.uint8) * 255
        if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
            pixels = (2**page.bitspersample - 1 if page.bitspersample > 1 else 255) - pixels
        pixels = turn_upright(pixels, header.exif)
        alpha = pixels[-1] if _has_alpha(page) else None
        return Raster(
            header, pixels[: header.channels], _palette(page), alpha, page.compression in _LOSSY
        )


def write(path: Path, pixels: NDArray[Any], grid: Grid) -> None:
    """Write a stack of (slice, row, column)."""
    options: dict[str, Any] = {"metadata": {"axes": "ZYX"}}
    if grid.spacing:
        options["metadata"] |= {"spacing": grid.spacing[0], "unit": "mm"}
        options["resolution"] = (1 / grid.spacing[2], 1 / grid.spacing[1])
    tifffile.imwrite(path, pixels, imagej=pixels.itemsize < 4, compression="zlib", **options)


def _needs_pillow(file: tifffile.TiffFile) -> bool:
    """tifffile leaves CMYK and Lab as they are stored."""
    return file.pages.first.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)


def _series(file: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """A stack that was saved a page at a time is listed as many series of one shape."""
    alike = all(part.shape == file.series[0].shape for part in file.series)
    return file.series if alike else file.series[:1]


def _axes(file: tifffile.TiffFile) -> tuple[str, tuple[int, ...]]:
    series = _series(file)
    return "Q" + series[0].axes, (len(series), *series[0].shape)


def _has_alpha(page: tifffile.TiffPage) -> bool:
    return len(page.extrasamples) == 1 and page.extrasamples[0] != tifffile.EXTRASAMPLE.UNSPECIFIED


def _palette(page: tifffile.TiffPage) -> NDArray[np.uint8] | None:
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    colors = page.colormap.T
    return (colors >> 8 if colors.max() > 255 else colors).astype(np.uint8)


def _header(file: tifffile.TiffFile) -> Header:
    page, (axes, sides) = file.pages.first, _axes(file)
    channels = int(np.prod([n for axis, n in zip(axes, sides, strict=True) if axis in "CS"]))
    shape = tuple(
        n
        for axis, n in zip(axes, sides, strict=True)
        if axis in "YX" or (axis not in "CS" and n > 1)
    )
    if len(shape) > 3:
        raise FewlabelError(f"it has the axes {axes[1:]}. Save one 2D image or one stack per file")
    if (file.imagej_metadata or {}).get("images", 0) * page.size > np.prod(sides):
        raise FewlabelError("it is truncated: some of its slices are missing")
    exif = int(page.tags.valueof("Orientation", 1))
    spacing = _spacing(file)
    channels -= _has_alpha(page)
    colored = channels == 3 and page.photometric != PHOTOMETRIC.MINISBLACK
    indexed = page.photometric == PHOTOMETRIC.PALETTE
    return Header(
        Grid(upright_shape(shape, exif), spacing and upright_shape(spacing[-len(shape) :], exif)),
        channels=3 if indexed else channels,
        color=colored or indexed,
        bytes=page.bitspersample in (1, 8) and np.dtype(page.dtype).kind in "bu",
        exif=exif,
    )


def _spacing(file: tifffile.TiffFile) -> tuple[float, ...] | None:
    """(slice, row, column) in millimetres, from OME's or ImageJ's description."""
    if file.ome_metadata:
        found = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
        sizes = found.attrib if found is not None else {}
        unit = _MILLIMETRES.get(sizes.get("PhysicalSizeXUnit", "µm"))
        if unit and (x := sizes.get("PhysicalSizeX")):
            return tuple(unit * float(sizes.get(f"PhysicalSize{axis}", x)) for axis in "ZYX")
    imagej = file.imagej_metadata or {}
    if unit := _MILLIMETRES.get(str(imagej.get("unit")).lower()):
        across, down = file.pages.first.resolution
        return unit * abs(imagej.get("spacing") or 1), unit / down, unit / across
    return None
