"""Running a network over a whole prepared image. Validation and `predict` both use this."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.config import InferenceSettings
from fewlabel.data.resampling import resize
from fewlabel.data.sampling import to_unit_range
from fewlabel.devices import autocast

_CHANGES = ((0.8, 1.0), (1.25, 1.0), (0.9, 0.7), (1.1, 1.4))  # Zoom and gamma.


@dataclass(frozen=True)
class Predictor(ABC):
    """`network` must be in evaluation mode. `output` names what `averaged` gives."""

    network: nn.Module
    settings: InferenceSettings
    precision: torch.dtype = torch.float32
    output: ClassVar[str] = "probabilities"

    def predict(self, prepared: NDArray[Any], shape: Sequence[int] = ()) -> NDArray[Any]:
        """A mask, class probabilities or boxes, for an image whose own size is `shape`.

        If a GPU runs out of memory, the image is begun again with smaller tiles.
        """
        tile = list(self.settings.tile)
        try:
            return self._predict(prepared, shape)
        except torch.OutOfMemoryError:
            if max(tile) <= 2 * self.multiple:
                raise
        tile[tile.index(max(tile))] //= 2
        smaller = self.settings.model_copy(update={"tile": tuple(tile)})
        return replace(self, settings=smaller).predict(prepared, shape)

    @abstractmethod
    def _predict(self, prepared: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]: ...

    @abstractmethod
    def confidence(self, prepared: NDArray[Any]) -> float:
        """How far the prediction can be trusted, from 0 to 1, judged without a label."""

    @abstractmethod
    def read(self, outputs: Tensor, mirrored: tuple[int, ...]) -> Tensor:
        """The network's outputs in a form that can be averaged, with a mirroring undone."""

    def averaged(self, images: Tensor) -> Tensor:
        """Over the images and their mirrorings."""
        total = self.read(self.network(images).float(), ())
        for axis in self.settings.flips:
            total += self.read(self.network(images.flip(axis + 2)).float(), (axis + 2,))
        return total.div_(1 + len(self.settings.flips))

    @property
    def multiple(self) -> int:
        return getattr(self.network, "multiple", 1)

    def infer(self, images: Tensor) -> Tensor:
        """`averaged` for prepared pixels of any size, which are padded at their ends."""
        device = next(self.network.parameters()).device
        padding = [n for side in reversed(images.shape[2:]) for n in (0, -side % self.multiple)]
        images = to_unit_range(images.to(device))
        with autocast(device, self.precision):
            return self.averaged(F.pad(images, padding, "replicate") if any(padding) else images)

    def unmirrored(self) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"flips": ()}))

    def changed_copies(
        self, prepared: NDArray[Any]
    ) -> Iterator[tuple[NDArray[Any], tuple[int, ...]]]:
        """The image at other sizes and gammas, each with the axes that it was mirrored along."""
        top, sliced = np.iinfo(prepared.dtype).max, prepared.ndim - 1 - len(self.settings.tile)
        for number, (zoom, gamma) in enumerate(_CHANGES):
            sides = prepared.shape[1:]
            shape = [*sides[:sliced], *(max(round(n * zoom), 1) for n in sides[sliced:])]
            flips = enumerate(self.settings.flips)
            axes = tuple(axis + sliced for bit, axis in flips if (number + 1) >> bit & 1)
            copy = np.empty((len(prepared), *shape), prepared.dtype)
            for channel, plane in enumerate(prepared):
                values = resize(np.flip(plane, axes), shape, lambda x: x.astype("f4", order="C"))
                copy[channel] = values.div_(top).clamp_(0, 1).pow_(gamma).mul_(top).round_().numpy()
            yield copy, axes
