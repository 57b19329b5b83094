"""Images with masks or boxes drawn over them."""

import colorsys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from fewlabel.config import InputSettings
from fewlabel.data.preparation import prepare
from fewlabel.data.truths.masks import is_drawn
from fewlabel.io import Raster
from fewlabel.io.boxes import CLASS, likely
from fewlabel.limits import IGNORED

SIDE = 384
_CAPTION_HEIGHT = 18


def class_color(label: int) -> tuple[int, int, int]:
    """Hues a golden angle apart, starting from a green that stands out on tissue."""
    if label == IGNORED:
        return (128, 128, 128)
    red, green, blue = colorsys.hsv_to_rgb((0.36 + 0.382 * (label - 1)) % 1, 0.85, 1)
    return int(255 * red), int(255 * green), int(255 * blue)


def viewable(raster: Raster, settings: InputSettings, side: int = SIDE) -> NDArray[Any]:
    """Prepared like the network's input, but with a photograph's own colours."""
    if settings.dimensions == 2:
        scaling = "bytes" if raster.header.bytes else "percentile"
        side = min(side, max(raster.header.grid.shape))
        settings = settings.model_copy(
            update={"scaling": scaling, "longer_side": side, "spacing": (), "size": ()}
        )
    return prepare(raster, settings)


def is_mask(labels: NDArray[Any]) -> bool:
    """Masks are bytes. Boxes and probabilities are floats, and a class is a lone number."""
    return labels.dtype == np.uint8


def busiest_slice(*volumes: NDArray[Any]) -> float:
    """Where along the first axis the most is drawn, as a share of its length."""
    if not is_mask(volumes[0]):
        return 0.5
    drawn = sum(is_drawn(v).sum(axis=tuple(range(1, v.ndim))) for v in volumes)
    return (int(np.argmax(drawn)) + 0.5) / len(volumes[0]) if np.any(drawn) else 0.5


def _plane(array: NDArray[Any], depth: float) -> NDArray[Any]:
    """A volume's rows run from back to front, and are shown with the front on top."""
    return array if array.ndim == 2 else array[int(depth * len(array)), ::-1]


def picture(prepared: NDArray[Any], depth: float = 0.5, side: int = SIDE) -> Image.Image:
    """Three channels are shown as colours only in 2D; otherwise the first is shown."""
    channels = prepared if len(prepared) == 3 and prepared.ndim == 3 else prepared[:1]
    planes = np.stack([_plane(channel, depth) for channel in channels], axis=-1)
    top = np.iinfo(planes.dtype).max if planes.dtype.kind in "iu" else 1
    pixels = (planes * (255 / top)).round().astype(np.uint8)
    image = Image.fromarray(np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3))))
    return image.resize([max(1, round(n * side / max(image.size))) for n in image.size])


def layer(
    labels: NDArray[Any], size: tuple[int, int], depth: float, shape: Sequence[int]
) -> Image.Image:
    """A transparent picture of a mask or of boxes, which lie on an image of this `shape`."""
    if is_mask(labels):
        return _mask_layer(labels, size, depth)
    sheet = Image.new("RGBA", size)
    for box in likely(labels) if labels.ndim == 2 else ():
        top, left, bottom, right = (box[:4] * size[0] / shape[1]).tolist()
        color = class_color(int(box[CLASS]) + 1)
        ImageDraw.Draw(sheet).rectangle((left, top, right, bottom), outline=color, width=2)
    return sheet


def _mask_layer(labels: NDArray[np.uint8], size: tuple[int, int], depth: float) -> Image.Image:
    """A tint, with a solid outline."""
    plane = np.asarray(
        Image.fromarray(np.ascontiguousarray(_plane(labels, depth))).resize(
            size, Image.Resampling.NEAREST
        )
    )
    padded = np.pad(plane, 1, mode="edge")
    around = padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2]
    edge = np.any([plane != other for other in around], axis=0)
    colors = np.array([class_color(label) for label in range(256)], np.uint8)
    alpha = (plane > 0) * np.where(edge, 230, 60)
    return Image.fromarray(np.dstack([colors[plane], alpha.astype(np.uint8)]))


def overlay(
    prepared: NDArray[Any], labels: NDArray[Any], side: int = SIDE, shape: Sequence[int] = ()
) -> Image.Image:
    depth = busiest_slice(labels)
    image = picture(prepared, depth, side).convert("RGBA")
    return Image.alpha_composite(image, layer(labels, image.size, depth, shape)).convert("RGB")


def sheet(rows: Sequence[Sequence[tuple[str, Image.Image]]]) -> Image.Image:
    """Captioned pictures in a grid."""
    width = max(image.width for row in rows for _, image in row) + 4
    heights = [max(image.height for _, image in row) + _CAPTION_HEIGHT + 4 for row in rows]
    page = Image.new("RGB", (width * max(map(len, rows)), sum(heights)), "white")
    for number, row in enumerate(rows):
        top = sum(heights[:number])
        for column, (caption, image) in enumerate(row):
            text = " ".join(caption.encode("ascii", "replace").decode().split())[-(width // 7) :]
            ImageDraw.Draw(page).text((column * width + 2, top + 2), text, "black", font_size=12)
            page.paste(image, (column * width + 2, top + _CAPTION_HEIGHT))
    return page
