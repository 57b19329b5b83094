"""How far a prediction can be trusted, judged without a mask."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.config import InferenceSettings
from fewlabel.data.resampling import resize
from fewlabel.inference.predictor import Predictor
from fewlabel.tasks.overlap import case_dice, overlaps

# (zoom, gamma). A shift of one pixel comes with the zoom, which moves everything off the lattice.
_VIEWS = ((0.8, 1.0), (1.25, 1.0), (0.9, 0.7), (1.1, 1.4))


def confidence(predictor: Predictor, prepared: NDArray[Any]) -> float:
    """Mean Dice between the prediction and those on zoomed, lightened and mirrored copies."""
    settings: InferenceSettings = predictor.settings
    single = Predictor(
        predictor.network, settings.model_copy(update={"flips": ()}), predictor.precision
    )
    shape = prepared.shape[1:]
    base = predictor.labels(prepared, shape)
    agreements = []
    for view, axes in _views(prepared, settings):
        labels = np.flip(single.labels(view, shape), axes)
        agreements.append(case_dice(one.dice for one in overlaps(labels, base).values()))
    return fmean(agreements)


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
