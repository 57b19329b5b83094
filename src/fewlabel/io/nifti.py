"""NIfTI, through nibabel, which unlike ITK accepts a shear and notices a truncated file."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from fewlabel.errors import FewlabelError
from fewlabel.io.raster import Grid, Header, Raster

_MILLIMETRES = {"meter": 1000.0, "micron": 1e-3}
_REVERSED = [2, 1, 0, 3]


def read_header(path: Path) -> Header:
    return _header(nibabel.load(path))


def read(path: Path) -> Raster:
    image = nibabel.load(path, mmap=False)
    header, data = _header(image), image.dataobj
    scaled = (data.slope, data.inter) != (1, 0)
    pixels = (image.get_fdata(dtype=np.float32) if scaled else data.get_unscaled()).T
    if header.color:
        pixels = np.moveaxis(structured_to_unstructured(pixels), -1, 0)[:3]
    return Raster(header, pixels.reshape(-1, *header.grid.shape))


def write_like(path: Path, values: NDArray[Any], original: Path) -> None:
    """Write on the grid of another NIfTI file, copying nothing else from its header."""
    like = nibabel.load(original)
    image = type(like)(values.T.reshape(like.shape[:3]), None, dtype=values.dtype)
    codes = [int(like.header[f"{form}_code"]) for form in ("sform", "qform")]
    _save(path, image, like.affine, codes[0] or codes[1] or 1, like.header.get_xyzt_units()[0])


def write(path: Path, values: NDArray[Any], affine: NDArray[np.float64]) -> None:
    image = nibabel.Nifti1Image(values.T, None, dtype=values.dtype)
    _save(path, image, affine[:, _REVERSED], 1, "mm")


def _save(path: Path, image: Any, affine: NDArray[np.float64], code: int, unit: str) -> None:
    image.set_qform(affine, code)
    image.set_sform(affine, code)
    image.header.set_xyzt_units(unit)
    image.to_filename(path)


def _header(image: Any) -> Header:
    sides = (*image.shape, 1)[:3]
    extra = [side for side in image.shape[3:] if side > 1]
    if len(extra) > 1:
        raise FewlabelError(f"it has the shape {image.shape}, with more than one axis of channels")
    affine = image.affine[:, _REVERSED]
    affine[:3] *= _MILLIMETRES.get(image.header.get_xyzt_units()[0], 1.0)
    color = image.get_data_dtype().names is not None
    channels = 3 if color else int(np.prod(extra))
    return Header(Grid.in_world(sides[::-1], affine), channels, color=color, bytes=color)
