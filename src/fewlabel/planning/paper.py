"""The paper's recipe. The settings' defaults are its values, so little is left to choose."""

import numpy as np

from fewlabel.errors import FewlabelError
from fewlabel.planning import inputs, learning
from fewlabel.planning.plan import Draft
from fewlabel.planning.profile import Profile

SIDE = 256


def plan(draft: Draft, profile: Profile) -> None:
    if draft.config.task != "segmentation":
        raise FewlabelError(f"The paper has no recipe for {draft.config.task}. Leave out --preset.")
    if profile.shifted:
        draft.choose(
            "the paper's schedule for a domain shift",
            consistency={"weight": 0.1, "ramp": (0.0, 0.3)},
        )
    large = min(inputs.thicknesses(profile), default=0) * SIDE > 2 * inputs.ENOUGH_THICKNESS
    if profile.dimensions == 3:
        inputs.plan_resolution(draft, profile, SIDE)
    elif large and not draft.is_given("input", "scale"):
        draft.choose("large structures are seen whole", input={"longer_side": SIDE})
    deep = draft.config.input.network_dimensions == 3
    if deep:
        sides = np.median([profile.turned(grid, grid.shape) for grid in profile.grids], axis=0)
        patch = np.clip(16 * np.ceil(sides / 16), 32, 64).astype(int).tolist()
        draft.choose(
            "the paper has no 3D recipe, so its crop and shift are scaled down",
            sampling={"patch": patch, "labeled": 2, "unlabeled": 2},
            mild={"shift": 8.0},
            extreme={"shift": 8.0},
        )
    learning.plan_known_tiles(draft)
    if deep:
        draft.choose("tiles that fit in memory", inference={"tile": (96, 96, 96), "overlap": 16})
