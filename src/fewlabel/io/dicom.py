"""DICOM images and series. SimpleITK decodes; the order and geometry come from the positions."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from fewlabel.errors import FewlabelError
from fewlabel.io import itk
from fewlabel.io.raster import Grid, Header, Raster

_PATIENT, _IMAGE_TYPE, _ECHO = "0010|0020", "0008|0008", "0018|0086"
_SERIES, _SERIES_NUMBER, _POSITION = "0020|000e", "0020|0011", "0020|0032"
_PIXEL_SPACINGS = ("0028|0030", "0018|1164")
# Directories, radiotherapy objects, reports, presentation states and raw data.
_NOT_IMAGES = (
    b"1.2.840.10008.1.3.10",
    *(b"1.2.840.10008.5.1.4.1.1." + kind for kind in (b"481.", b"88.", b"11.", b"66")),
)


def find_series(paths: Sequence[Path]) -> list[tuple[str, list[Path]]]:
    """Sort one folder's files into images, each with its series number.

    A file without a position, such as an X-ray, is an image alone. Scout views are left out.
    """
    groups: dict[Any, list[Path]] = defaultdict(list)
    for path in paths:
        with path.open("rb") as stream:
            start = stream.read(256)
        if any(kind in start for kind in _NOT_IMAGES):
            continue
        try:
            file = _open(path)
        except RuntimeError:
            groups["", path].append(path)  # Reading it will name the file and the fault.
            continue
        if "LOCALIZER" in itk.metadata(file, _IMAGE_TYPE):
            continue
        stackable = itk.metadata(file, _POSITION) and file.GetSize()[2] == 1
        series = (itk.metadata(file, _SERIES), itk.metadata(file, _ECHO)) if stackable else path
        groups[itk.metadata(file, _SERIES_NUMBER), series].append(path)
    return [(number, members) for (number, _), members in groups.items()]


def read_header(paths: Sequence[Path]) -> Header:
    return _survey(paths)[0]


def read(paths: Sequence[Path]) -> Raster:
    header, files = _survey(paths)
    if len(files) == 1:
        return Raster(header, itk.pixels_of(files[0].Execute(), header.grid.shape))
    # Slices may differ in their rescaling, so each is read alone and none sets the type.
    pixels = np.empty((header.channels, *header.grid.shape), np.uint8 if header.color else "f4")
    for index, file in enumerate(files):
        pixels[:, index] = itk.pixels_of(file.Execute(), header.grid.shape[1:])
    return Raster(header, pixels)


def _open(path: Path) -> Any:
    return itk.open_file(path, "GDCMImageIO")


def _survey(paths: Sequence[Path]) -> tuple[Header, list[Any]]:
    files = [_open(path) for path in paths]
    first = files[0]
    if len(files) > 1:
        grid, files = _stack(files)
    else:
        grid = Grid.in_world(first.GetSize()[::-1], itk.affine_of(first))
        if len(grid.shape) == 2 and not itk.metadata(first, _POSITION):
            measured = any(itk.metadata(first, tag) for tag in _PIXEL_SPACINGS)
            grid = Grid(grid.shape, grid.spacing if measured else None)
    channels = first.GetNumberOfComponents()
    in_bytes = first.GetPixelID() in (sitk.sitkUInt8, sitk.sitkVectorUInt8)
    patient = itk.metadata(first, _PATIENT)
    return Header(grid, channels, color=channels == 3, bytes=in_bytes, patient=patient), files


def _stack(files: list[Any]) -> tuple[Grid, list[Any]]:
    """Order the slices along their normal. A gantry tilt becomes a shear in the affine."""
    affines = np.stack([itk.affine_of(file) for file in files])
    parallel = np.allclose(affines[:, :3, 1:3], affines[0, :3, 1:3], atol=1e-3)
    if not parallel or len({file.GetSize() for file in files}) > 1:
        raise FewlabelError("its slices differ in size or direction. Keep one stack of them")
    order = np.argsort(affines[:, :3, 3] @ np.cross(affines[0, :3, 2], affines[0, :3, 1]))
    steps = np.diff(affines[order, :3, 3], axis=0)
    gaps = np.linalg.norm(steps, axis=1)
    if gaps.min() < 1e-4:
        raise FewlabelError("several slices share a position. Keep one time point or copy of each")
    if np.abs(steps - np.median(steps, axis=0)).max() > 0.1 * np.median(gaps):
        raise FewlabelError(
            f"its slices are {gaps.min():.3g} to {gaps.max():.3g} mm apart, so one may be missing. "
            "Restore it, or resample the scan to NIfTI"
        )
    affine = affines[order[0]]
    affine[:3, 0] = steps.mean(axis=0)
    shape = (len(files), *files[0].GetSize()[1::-1])
    return Grid.in_world(shape, affine), [files[index] for index in order]
