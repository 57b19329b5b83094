"""The default recipe for detection."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.data.preparation import working_shape
from fewlabel.io.boxes import CLASS
from fewlabel.networks.encoders import coarsest_stride
from fewlabel.networks.heads import BOX_STRIDE
from fewlabel.planning import augmentation, learning
from fewlabel.planning.plan import Draft
from fewlabel.planning.profile import Profile

SMALLEST_OBJECT = 12  # In working pixels: three cells of the centre maps.
SMALLEST_SIDE = 192


def plan(draft: Draft, profile: Profile, gpu: bool) -> None:
    assert profile.survey.truth
    labeled = [case for case in profile.survey.cases if case.role == "labeled"]
    boxes = np.concatenate([profile.survey.truth.labels(case) for case in labeled])
    smallest, largest = _object_sizes(boxes)
    side = float(np.median([max(grid.shape) for grid in profile.grids]))
    factor = max(SMALLEST_OBJECT * (2 if gpu else 1) / smallest, min(SMALLEST_SIDE / side, 1))
    instances, factor = len(boxes) / len(labeled), min(factor, 2)
    if not draft.is_given("input", "size", "longer_side", "scale"):
        # A larger image of cells shows more of them. One of a lesion shows it larger.
        many = instances >= learning.MANY_INSTANCES
        draft.choose(
            f"the smallest class is {smallest:.0f} px wide in images of {side:.0f} px",
            input={"scale": round(factor, 3)} if many else {"longer_side": round(side * factor)},
        )
    learning.plan_encoder(draft, instances, fine=smallest * factor < 2 * SMALLEST_OBJECT)
    draft.choose(
        "a light decoder, down to the centre maps' stride",
        network={
            "decoder": "light",
            "widths": (16, 32, 48, 64, 96),
            "output_stride": 4,
            "dropout": 0.0,
        },
    )
    shape = np.median([working_shape(grid, draft.config.input) for grid in profile.grids], axis=0)
    largest *= shape.max() / side
    learning.plan_depth(draft, 5 if largest > 96 else 4, "deep enough to see the largest object")
    _plan_patches(draft, shape, largest, gpu)
    augmentation.plan(draft, profile, fine=True)
    learning.plan_learning(draft)
    learning.plan_known_tiles(draft)
    draft.choose(
        "mirrored views are averaged",
        inference={"flips": draft.config.mild.flips, "overlap": max(64, round(largest))},
        validation={"tolerance": 0.1},
    )


def _object_sizes(boxes: NDArray[Any]) -> tuple[float, float]:
    """The typical shorter side of the smallest class, and longer side of the largest."""
    sides = boxes[:, 2:4] - boxes[:, :2]
    classes = [sides[boxes[:, CLASS] == label] for label in np.unique(boxes[:, CLASS])]
    return (
        float(min((np.median(one.min(axis=1)) for one in classes), default=SMALLEST_OBJECT)),
        float(max((np.median(one.max(axis=1)) for one in classes), default=SMALLEST_OBJECT)),
    )


def _plan_patches(draft: Draft, shape: NDArray[Any], largest: float, gpu: bool) -> None:
    step = math.lcm(coarsest_stride(draft.config.network), BOX_STRIDE)
    wanted = np.clip(2 * largest, 96, 256) * (2 if gpu else 1)
    patch, whole = learning.fit_patch(draft, shape, wanted, step)
    count = 16 if gpu else 4
    draft.choose(
        "patches hold the largest object with room to spare, and half are placed on one",
        sampling={
            "patch": patch,
            "whole": whole,
            "labeled": count,
            "unlabeled": count,
            "margin": 1.0 if whole else 1.3,
            "foreground": 0.5,
        },
    )
