"""The default recipe for classification."""

import numpy as np

from fewlabel.networks.encoders import coarsest_stride
from fewlabel.planning import augmentation, learning
from fewlabel.planning.plan import Draft
from fewlabel.planning.profile import Profile


def plan(draft: Draft, profile: Profile, gpu: bool) -> None:
    flat = profile.dimensions == 2
    if flat:
        learning.plan_encoder(draft, instances=1)
    else:
        draft.choose("a small 3D network", network={"widths": (16, 32, 64, 96)})
    learning.plan_depth(draft, 5 if flat else 4, "the class may depend on the whole image")
    _plan_size(draft, profile, (224 if flat else 64) * (2 if gpu else 1))
    size, count = draft.config.input.size, (8 if flat else 4) * (2 if gpu else 1)
    draft.choose(
        "images are seen whole, and every class equally often",
        network={"output_stride": 8, "dropout": 0.2},
        sampling={"patch": size, "whole": True, "labeled": count, "unlabeled": count},
        inference={"tile": size, "flips": draft.config.mild.flips},
    )
    augmentation.plan(draft, profile, fine=True)
    learning.plan_learning(draft)
    if draft.config.optimizer.name == "adamw":
        draft.choose("one label per image is soon learned by heart", optimizer={"rate": 5e-4})
    draft.choose(
        "a few images rank checkpoints poorly, so the last one stays unless it collapses",
        validation={"tolerance": 1.0},
    )


def _plan_size(draft: Draft, profile: Profile, longest: int) -> None:
    sides = np.median([profile.turned(grid, grid.shape) for grid in profile.grids], axis=0)
    step = coarsest_stride(draft.config.network)
    longest = draft.config.input.longer_side or int(np.clip(sides.max(), longest // 2, longest))
    size = step * np.maximum(np.round(sides * longest / sides.max() / step), 1)
    draft.choose("all images are brought to one size", input={"size": size.astype(int).tolist()})
