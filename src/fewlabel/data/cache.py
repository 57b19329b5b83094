"""Prepared arrays on disk, mapped into memory only while a patch is cut from them."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Stored:
    """An array in a file: raw, or `packed` if it is only ever read whole."""

    path: str
    dtype: str
    shape: tuple[int, ...]
    packed: bool = False

    def open(self) -> NDArray[Any]:
        if self.packed:
            content = zlib.decompress(Path(self.path).read_bytes())
            return np.frombuffer(content, self.dtype).reshape(self.shape)
        return np.asarray(np.memmap(self.path, self.dtype, "c", shape=self.shape))


@dataclass(frozen=True, kw_only=True)
class Labels(ABC):
    """One case's labels, for training.

    `undrawn` is the share of the image that has no label. Each `stratum` is sampled equally often.
    """

    digest: str
    undrawn: float = 0.0
    stratum: int = 0

    @abstractmethod
    def truth(self) -> NDArray[Any]:
        """For scoring, at the file's own resolution."""

    @abstractmethod
    def cut(self, corner: NDArray[Any], size: Sequence[int]) -> NDArray[Any]:
        """The labels of one patch of the prepared image, always in the same shape."""

    def anchor(self, rng: np.random.Generator) -> NDArray[Any] | None:
        """A pixel on something to be found, with each of the case's classes equally likely."""
        return None


@dataclass(frozen=True, slots=True)
class Item:
    """One cached case. `shape` is the file's own, along the turned axes."""

    name: str
    image: Stored
    shape: tuple[int, ...]
    labels: Labels | None = None
    digest: str = ""


def store(path: Path, array: NDArray[Any], *, packed: bool = False) -> Stored:
    content = np.ascontiguousarray(array).data
    path.write_bytes(zlib.compress(content, 1) if packed else content)
    return Stored(str(path.absolute()), array.dtype.str, array.shape, packed)


def crop(
    array: NDArray[Any], corner: NDArray[Any], size: Sequence[int], **padding: Any
) -> NDArray[Any]:
    """A box of the last axes, which may reach beyond them. `padding` is for `numpy.pad`."""
    sides = zip(corner.tolist(), size, array.shape[-len(size) :], strict=True)
    ends = [(start, start + side, length) for start, side, length in sides]
    window: Any = (..., *(slice(max(start, 0), stop) for start, stop, _ in ends))
    part = array[window]
    beyond = [(max(-start, 0), max(stop - length, 0)) for start, stop, length in ends]
    if not any(map(any, beyond)):
        return part
    return np.pad(part, [(0, 0)] * (array.ndim - len(size)) + beyond, **padding)
