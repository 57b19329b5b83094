"""How far a prediction can be trusted, judged without a mask."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fewlabel.config import InferenceSettings
from fewlabel.data.resampling import resize
from fewlabel.inference.predictor import Predictor
from fewlabel.tasks.overlap import case_dice

_VIEWS = ((0.8, 1.0), (1.25, 1.0), (0.9, 0.7), (1.1, 1.4))  # Zoom and gamma.


def confidence(predictor: Predictor, prepared: NDArray[Any]) -> float:
    """Mean Dice of the predicted mask with the probabilities on changed copies of the image.

    Probabilities also show the doubt of a model that is trained to give each copy one answer.
    """
    single = replace(predictor, settings=predictor.settings.model_copy(update={"flips": ()}))
    mask = predictor.labels(prepared, prepared.shape[1:])
    views = _views(prepared, predictor.settings)
    return fmean(_agreement(single, view, np.flip(mask, axes).copy()) for view, axes in views)


def _agreement(predictor: Predictor, view: NDArray[Any], mask: NDArray[np.uint8]) -> float:
    """Over the classes that the mask has, or that this view would add to it."""
    sums, row = torch.zeros(()), 0
    for slab in predictor.probabilities(view, mask.shape):
        maps = slab[1:].cpu().flatten(1)
        labels = torch.from_numpy(mask[row : row + slab.shape[1]]).flatten()
        inside = labels == torch.arange(1, len(slab))[:, None]
        parts = maps * inside, maps + inside, inside | (maps > 0.5)
        sums = sums + torch.stack([part.sum(dim=1) for part in parts])
        row += slab.shape[1]
    shared, total, seen = sums
    return case_dice((2 * shared / total)[seen > 0].tolist())


def _views(
    prepared: NDArray[Any], settings: InferenceSettings
) -> Iterator[tuple[NDArray[Any], tuple[int, ...]]]:
    top, sliced = np.iinfo(prepared.dtype).max, prepared.ndim - 1 - len(settings.tile)
    for number, (zoom, gamma) in enumerate(_VIEWS):
        shape = [
            n if i < sliced else max(round(n * zoom), 1) for i, n in enumerate(prepared.shape[1:])
        ]
        axes = tuple(
            axis + sliced for bit, axis in enumerate(settings.flips) if (number + 1) >> bit & 1
        )
        view = np.empty((len(prepared), *shape), prepared.dtype)
        for channel, plane in enumerate(prepared):
            values = resize(
                np.flip(plane, axes), shape, lambda slab: slab.astype(np.float32, order="C")
            )
            view[channel] = values.div_(top).clamp_(0, 1).pow_(gamma).mul_(top).round_().numpy()
        yield view, axes
