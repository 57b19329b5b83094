"""PNG, JPEG and the other formats that Pillow reads."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from fewlabel.errors import FewlabelError
from fewlabel.io.raster import Grid, Header, Raster, turn_upright, upright_shape
from fewlabel.limits import MAX_PIXELS

# Pillow's own guard is below the stated limit.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM", "WEBP", "JPEG2000", "TIFF")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "F")


def read_header(path: Path) -> Header:
    with _open(path) as image:
        return _header(image)


def read(path: Path) -> Raster:
    with _open(path) as image:
        header, palette = _header(image), None
        if _is_deep(image):
            pixels = _read_deep(path, image)
        elif image.mode == "P" and image.format != "GIF":
            pixels = np.asarray(image)
            palette = np.zeros((256, 3), np.uint8)
            colors = np.reshape(image.getpalette() or [], (-1, 3))
            palette[: len(colors)] = colors
        else:
            pixels = np.asarray(_in_plain_mode(image))
        lossy = image.format in ("JPEG", "MPO")
    # Pillow turns a TIFF upright as it loads it.
    turn = 1 if image.format == "TIFF" else header.exif
    planes = turn_upright(np.moveaxis(np.atleast_3d(pixels), -1, 0), turn)
    if len(planes) in (2, 4):
        return Raster(header, planes[:-1], alpha=planes[-1], lossy=lossy)
    return Raster(header, planes, palette, lossy=lossy)


def write(path: Path, pixels: NDArray[Any], palette: NDArray[np.uint8] | None) -> None:
    image = Image.fromarray(pixels)
    if palette is not None:
        image.putpalette(palette.tobytes())
    image.save(path, "PNG", compress_level=1)


def _open(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise FewlabelError(f"it is far over the limit of {MAX_PIXELS:,} pixels") from None


def _header(image: Image.Image) -> Header:
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise FewlabelError("it is an animation. Save its frames one by one, or as a TIFF stack")
    # The PNG class would decode the whole image to look for EXIF data behind the pixels.
    exif = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    shape = (image.height, image.width)
    color = image.mode not in _GREY_MODES
    return Header(
        Grid(shape if image.format == "TIFF" else upright_shape(shape, exif)),
        channels=3 if color else 1,
        color=color,
        bytes=not _is_deep(image) and image.mode[0] not in "IF",
        exif=exif if exif in range(1, 9) else 1,
    )


def _is_deep(image: Image.Image) -> bool:
    """Whether there are several samples that may have 16 bits, which Pillow would cut to 8."""
    if image.mode not in ("RGB", "RGBA", "LA"):
        return False
    if image.format == "JPEG2000":
        return True
    tile = getattr(image, "tile", [None])[0] if image.format in ("PNG", "PPM") else None
    if tile is None:
        return False
    return tile.args[-1] > 255 if tile.codec_name == "ppm" else ";16" in str(tile.args)


def _read_deep(path: Path, image: Any) -> NDArray[Any]:
    if image.format != "PPM":
        decode = imagecodecs.png_decode if image.format == "PNG" else imagecodecs.jpeg2k_decode
        return decode(path.read_bytes())
    samples = np.fromfile(path, ">u2", 3 * image.width * image.height, offset=image.tile[0].offset)
    return samples.astype(np.uint16).reshape(image.height, image.width, 3)


def _in_plain_mode(image: Image.Image) -> Image.Image:
    if image.mode == "1":
        return image.convert("L")
    if image.mode in (*_GREY_MODES, "RGB", "RGBA"):
        return image
    return image.convert("RGBA" if image.has_transparency_data else "RGB")
