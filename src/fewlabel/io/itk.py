"""NRRD and MetaImage, through SimpleITK."""

from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from fewlabel.errors import FewlabelError
from fewlabel.io.raster import Grid, Header, Raster

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])

sitk.ProcessObject.SetGlobalWarningDisplay(False)


def open_file(path: Path, image_io: str = "") -> Any:
    """A reader that has read the header alone."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def metadata(reader: Any, key: str) -> str:
    return reader.GetMetaData(key).strip(" \0") if reader.HasMetaDataKey(key) else ""


def affine_of(reader: Any) -> NDArray[np.float64]:
    count = reader.GetDimension()
    used = min(count, 3)
    steps = np.reshape(reader.GetDirection(), (count, count)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:used, :used] = steps[:used, :used]
    affine[:used, 3] = reader.GetOrigin()[:used]
    return LPS_TO_RAS @ affine[:, [2, 1, 0, 3]]


def pixels_of(image: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    pixels = sitk.GetArrayFromImage(image)
    if image.GetNumberOfComponentsPerPixel() > 1:
        pixels = np.moveaxis(pixels, -1, 0)
    return pixels.reshape(-1, *shape)


def read_header(path: Path) -> Header:
    return _header(open_file(path))


def read(path: Path) -> Raster:
    reader = open_file(path)
    header = _header(reader)
    return Raster(header, pixels_of(reader.Execute(), header.grid.shape))


def write_like(path: Path, values: NDArray[Any], original: Path) -> None:
    like = open_file(original)
    count = like.GetDimension()
    used = min(count, 3)
    image = sitk.GetImageFromArray(values.reshape(like.GetSize()[:used][::-1]), isVector=False)
    image.SetOrigin(like.GetOrigin()[:used])
    image.SetSpacing(like.GetSpacing()[:used])
    image.SetDirection(np.reshape(like.GetDirection(), (count, count))[:used, :used].ravel())
    try:
        sitk.WriteImage(image, str(path), useCompression=True)
    except RuntimeError as error:
        raise OSError(str(error).strip().splitlines()[-1]) from error


def _header(reader: Any) -> Header:
    size = reader.GetSize()
    if len(size) not in (2, 3, 4):
        raise FewlabelError(f"it has {len(size)} axes, where 2 or 3 and one of channels are read")
    channels = reader.GetNumberOfComponents() * int(np.prod(size[3:]))
    return Header(Grid.in_world((*size, 1)[:3][::-1], affine_of(reader)), channels)
