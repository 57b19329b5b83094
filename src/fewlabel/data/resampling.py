"""Changing the resolution of large arrays a slab at a time."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from fewlabel.limits import IGNORED

SLAB_VALUES = 2**23


def resize(
    array: NDArray[np.generic],
    shape: Sequence[int],
    convert: Callable[[NDArray[np.generic]], NDArray[np.float32]],
) -> Tensor:
    """Resample a 2D or 3D array linearly, with anti-aliasing, to float32.

    `convert` gets one slab at a time, so a large input is never held whole as floats.
    """
    rows = max(1, SLAB_VALUES // math.prod(array.shape[1:]))
    narrowed = torch.empty(len(array), *shape[1:])
    for start in range(0, len(array), rows):
        slab = torch.from_numpy(convert(array[start : start + rows]))
        narrowed[start : start + rows] = resize_trailing(slab, shape[1:])
    columns = math.prod(shape[1:])
    return resize_trailing(narrowed.reshape(-1, columns), (shape[0], columns)).reshape(*shape)


def resize_trailing(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Resample the last one or two axes."""
    leading, old = maps.shape[: -len(size)], maps.shape[-len(size) :]
    if tuple(old) == tuple(size):
        return maps
    planes = maps.reshape(1, -1, *old) if len(size) == 2 else maps.reshape(1, 1, -1, *old)
    shrinks = any(new < side for new, side in zip(size, old, strict=True))
    plane = (planes.shape[2], *size)[-2:]
    return F.interpolate(planes, plane, mode="bilinear", antialias=shrinks).reshape(*leading, *size)


def resize_labels(labels: NDArray[np.uint8], shape: Sequence[int]) -> NDArray[np.uint8]:
    """Give each new pixel the label that covers most of it."""
    if labels.shape == tuple(shape):
        return labels
    winner = np.full(shape, IGNORED, np.uint8)
    most = np.zeros(shape, np.float32)
    for label in np.flatnonzero(count_labels(labels)):
        share = resize(labels, shape, lambda slab, n=label: (slab == n).astype(np.float32)).numpy()  # type: ignore[misc]
        winner[share >= most] = label
        np.maximum(most, share, out=most)
    return winner


def count_labels(labels: NDArray[np.uint8]) -> NDArray[np.int64]:
    """How often each of the 256 values occurs."""
    return (
        torch.from_numpy(np.require(labels, requirements=["C", "W"]))
        .flatten()
        .bincount(minlength=256)
        .numpy()
    )
