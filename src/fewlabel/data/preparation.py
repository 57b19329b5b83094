"""From a decoded image to the network's input: orientation, channels, resolution, intensity."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from fewlabel.config import InputSettings
from fewlabel.data.resampling import resize
from fewlabel.errors import FewlabelError
from fewlabel.io import Grid, Header, Raster

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SAMPLE = 500_000


@dataclass(frozen=True)
class Orientation:
    """Turns a volume's axes to point up, forward and to the right. 2D images stay as they are."""

    order: tuple[int, ...]
    flipped: tuple[int, ...] = ()

    @classmethod
    def of(cls, grid: Grid, *, thick_first: bool = False) -> Self:
        order, flipped = list(range(len(grid.shape))), []
        if len(grid.shape) == 3 and grid.affine is not None:
            from nibabel.orientations import io_orientation

            nearest = io_orientation(grid.affine)
            order = np.argsort(-nearest[:, 0]).tolist()
            flipped = np.flatnonzero(nearest[:, 1] < 0).tolist()
        if thick_first and (spacing := grid.spacing):
            thick = max(order, key=lambda axis: round(spacing[axis], 3))
            order.sort(key=lambda axis: axis != thick)
        return cls(tuple(order), tuple(flipped))

    def apply(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.flip(array, self.flipped).transpose(self.order)

    def undo(self, array: NDArray[Any]) -> NDArray[Any]:
        return np.flip(array.transpose(np.argsort(self.order)), self.flipped)

    def arrange(self, per_axis: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(per_axis[axis] for axis in self.order)


def check_fits(header: Header, settings: InputSettings) -> None:
    """Refuse an image that these settings cannot turn into an input."""
    if len(header.grid.shape) != settings.dimensions:
        raise FewlabelError(
            f"it is {len(header.grid.shape)}D ({header.grid}), where the model takes "
            f"{settings.dimensions}D images"
        )
    convertible = (
        header.color if settings.channels == 1 else settings.color and header.channels == 1
    )
    if header.channels != settings.channels and not convertible:
        raise FewlabelError(
            f"it has {header.channels} channel{'s' * (header.channels > 1)}, "
            f"where the model takes {settings.channels}"
        )
    if settings.spacing and not header.grid.spacing:
        raise FewlabelError("it states no voxel size, and the model works at a fixed one")


def working_shape(grid: Grid, settings: InputSettings) -> tuple[int, ...]:
    """The size of the prepared image, along the turned axes."""
    if settings.size:
        return settings.size
    turn = Orientation.of(grid, thick_first=settings.by_slices)
    shape = np.array(turn.arrange(grid.shape))
    kept = int(settings.by_slices)
    factors = np.full(len(shape), settings.scale)
    if settings.spacing and grid.spacing:
        factors = np.divide(turn.arrange(grid.spacing), settings.spacing)
    elif settings.longer_side:
        factors[:] = settings.longer_side / shape[kept:].max()
    factors[:kept] = 1
    # The nudge keeps a half from rounding two ways when formats differ in their last digit.
    sides = np.maximum(np.floor(shape * factors + 0.501), 1)
    if sides.prod() > max(2**29, shape.prod()):
        raise FewlabelError(f"its voxel size {grid.spacing} mm is too far from the model's")
    return tuple(sides.astype(int).tolist())


def planes_of(raster: Raster) -> NDArray[Any]:
    """The image's channels, with a palette looked up."""
    if raster.palette is None:
        return raster.pixels
    return np.moveaxis(raster.palette[raster.pixels[0]], -1, 0)


def prepare(raster: Raster, settings: InputSettings) -> NDArray[Any]:
    """(channels, *working shape), with [0, 1] stored as bytes or, for more depth, as int16."""
    header, planes = raster.header, planes_of(raster)
    check_fits(header, settings)
    if settings.channels == 1 and len(planes) == 3:
        planes = np.tensordot(_LUMA, planes, axes=1)[None]
    turn = Orientation.of(header.grid, thick_first=settings.by_slices)
    shape = working_shape(header.grid, settings)
    as_bytes = settings.scaling == "bytes"
    prepared = np.empty((settings.channels, *shape), np.uint8 if as_bytes else np.int16)
    turned = [turn.apply(plane) for plane in planes]
    ranges = _ranges(turned, header, settings)
    for channel, (plane, (low, high)) in enumerate(zip(turned, ranges, strict=True)):
        prepared[channel] = _rescale(plane, shape, low, high, np.iinfo(prepared.dtype).max)
    prepared[len(planes) :] = prepared[0]
    return prepared


def sample_values(plane: NDArray[Any]) -> NDArray[np.float32]:
    """Finite values from an even lattice of pixels."""
    stride = int(np.ceil((plane.size / _SAMPLE) ** (1 / plane.ndim)))
    values = plane[(slice(None, None, stride),) * plane.ndim].astype(np.float32)
    values = values[np.isfinite(values)]
    return values if values.size else np.zeros(1, np.float32)


def _ranges(
    planes: list[NDArray[Any]], header: Header, settings: InputSettings
) -> list[tuple[float, float]]:
    """For each channel, the values that become 0 and 1."""
    if settings.scaling == "bytes" and header.bytes:
        return [(0, 255)] * len(planes)
    if settings.scaling == "bytes" or (settings.scaling == "percentile" and header.color):
        # One range for all channels, to keep the hues.
        values = np.concatenate([sample_values(plane) for plane in planes])
        return [(_depth if settings.scaling == "bytes" else _percentiles)(values)] * len(planes)
    windows = {window.channel: (window.low, window.high) for window in settings.windows}
    rule = _standard if settings.scaling == "standard" else _percentiles
    return [windows.get(n) or rule(sample_values(plane)) for n, plane in enumerate(planes)]


def _percentiles(values: NDArray[np.float32]) -> tuple[float, float]:
    low, high = np.percentile(values, (0.1, 99.9)).tolist()
    return (low, high) if high > low else (float(values.min()), float(values.max()))


def _depth(values: NDArray[np.float32]) -> tuple[float, float]:
    """For a model of 8-bit images: the full range of whatever depth these values have."""
    tops = [top for top in (1, 255, 4095, 65535) if 0 <= values.min() <= values.max() <= top]
    return (0, tops[0]) if tops else _percentiles(values)


def _standard(values: NDArray[np.float32]) -> tuple[float, float]:
    mean, deviation = float(values.mean(dtype=np.float64)), float(values.std(dtype=np.float64))
    return mean - 3 * deviation, mean + 3 * deviation


def _rescale(
    plane: NDArray[Any], shape: tuple[int, ...], low: float, high: float, top: int
) -> NDArray[Any]:
    if plane.shape == shape and plane.dtype == np.uint8 and (low, high, top) == (0, 255, 255):
        return plane
    gain = top / (high - low) if high > low else 0.0

    def convert(slab: NDArray[Any]) -> NDArray[np.float32]:
        values = torch.from_numpy(slab.astype(np.float32, order="C"))
        return values.sub_(low).mul_(gain).nan_to_num_(0).clamp_(0, top).numpy()

    return resize(plane, shape, convert).round_().numpy()
