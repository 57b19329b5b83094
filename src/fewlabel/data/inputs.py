"""Finding the images that a trained model is asked about."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewlabel.config import InputSettings
from fewlabel.data import discovery
from fewlabel.errors import FewlabelError
from fewlabel.io import Grid, Header, Raster, Source


def find_inputs(
    paths: Sequence[Path], settings: InputSettings, *, without: Sequence[Path] = ()
) -> list[Source]:
    """Files and folders, grouped into images in the way that the model needs.

    A named file that is missing or no image is kept, so that reading it fails by name.
    """
    found: list[Source] = []
    loose: list[Source] = []
    for path in paths:
        sources = discovery.list_files(path, without=without).sources if path.exists() else []
        if not sources and path.is_dir():
            raise FewlabelError(f"There are no images in {path}.")
        if path.is_dir():
            found += _grouped(sources, settings)
        else:
            loose += sources or [Source(path.stem, "photo", (path,))]
    found += _grouped(loose, settings)
    return list({tuple(map(Path.resolve, source.paths)): source for source in found}.values())


def _grouped(sources: list[Source], settings: InputSettings) -> list[Source]:
    if settings.dimensions == 2:
        sources = discovery.split_series(sources)
    if settings.channels > 1 and not settings.color:
        sources = discovery.join_channels(sources, settings.channels)
    return sources


def raster_from_array(
    array: NDArray[Any],
    settings: InputSettings,
    affine: ArrayLike | None,
    spacing: tuple[float, ...] | None,
) -> Raster:
    dimensions = settings.dimensions
    if (
        array.ndim not in (dimensions, dimensions + 1)
        or array.dtype.kind not in "buif"
        or not array.size
    ):
        raise FewlabelError(
            f"it has the shape {array.shape}, where the model takes {dimensions} axes of numbers, "
            "and then channels"
        )
    planes = np.moveaxis(array.reshape(*array.shape[:dimensions], -1), -1, 0)
    if dimensions == 2 and len(planes) > 4 and len(planes) != settings.channels:
        raise FewlabelError(f"it has the shape {array.shape}, and channels must come last")
    color = len(planes) in (3, 4) and (
        settings.color or (dimensions == 2 and settings.channels == 1)
    )
    planes = planes[:3] if color else planes
    grid = Grid(planes.shape[1:], spacing)
    if dimensions == 3 and affine is not None:
        grid = Grid.in_world(grid.shape, np.asarray(affine, float))
    elif settings.oriented:
        raise FewlabelError(
            "the model needs to know how a volume lies. Pass affine=, such as nibabel's, or a path"
        )
    return Raster(Header(grid, len(planes), color, bytes=array.dtype == np.uint8), planes)
