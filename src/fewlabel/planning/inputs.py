"""Choosing the channels, the intensity scale and the working resolution."""

import math

import numpy as np

from fewlabel.io import Grid
from fewlabel.planning.plan import Draft
from fewlabel.planning.profile import Profile

# A structure keeps its shape while it is about this many pixels thick.
ENOUGH_THICKNESS = 6.0
AIR = -900  # Hounsfield units.


def plan_channels(draft: Draft, profile: Profile) -> None:
    header = profile.survey.cases[0].header
    color = any(sample.colorful for sample in profile.samples)
    channels = 3 if color else 1 if header.color else header.channels
    kind = "colour" if color else "grey" if channels == 1 else f"{channels}-channel"
    draft.choose(
        f"the labelled images are {profile.dimensions}D and {kind}",
        input={"dimensions": profile.dimensions, "channels": channels, "color": color},
    )
    if profile.dimensions == 3 and all(grid.affine is not None for grid in profile.grids):
        draft.choose("every scan is turned to one orientation", input={"oriented": True})
    if profile.by_slices:
        draft.choose(
            "the slices are thick or few, so each is taken alone", input={"by_slices": True}
        )


def plan_scaling(draft: Draft, profile: Profile) -> None:
    if profile.dimensions == 2 and all(case.header.bytes for case in profile.survey.cases):
        draft.choose("all images have 8 bits", input={"scaling": "bytes"})
        return
    draft.choose("each image is scaled by its own range", input={"scaling": "percentile"})
    channels = range(min((len(sample.values) for sample in profile.labeled), default=0))
    if windows := [_window(profile, channel) for channel in channels if _is_ct(profile, channel)]:
        draft.choose(
            "these are Hounsfield units, so one window around the structures serves every scan",
            input={"windows": windows},
        )


def _is_ct(profile: Profile, channel: int) -> bool:
    """Air near -1000 and no more than metal above. A signed MR map is symmetric about zero."""
    if profile.survey.legend.channels[channel:][:1] == ("CT",):
        return True
    values = np.concatenate([sample.values[channel] for sample in profile.labeled])
    air = ((values > -1100) & (values < AIR)).mean()
    mirrored = ((values < 1100) & (values > -AIR)).mean()
    return bool(air > 0.01 + 3 * mirrored and values.min() > -4000 and values.max() > -200)


def _window(profile: Profile, channel: int) -> dict[str, float]:
    inside = np.concatenate([sample.inside[channel] for sample in profile.labeled])
    low, high = np.nanpercentile(inside.astype(np.float32), (0.5, 99.5)).tolist()
    context = max(0.25 * (high - low), 100)  # Keeps the neighbouring tissue visible.
    return {"channel": channel, "low": round(low - context), "high": round(high + context)}


def thicknesses(profile: Profile, *, absolute: bool = False) -> list[float]:
    """For each class, how thick its thinner instances are, as a share of the longer side."""
    by_class: dict[int, list[float]] = {}
    for sample in profile.labeled:
        grid = sample.case.header.grid
        steps = grid.spacing if profile.measured and grid.spacing else 1
        lengths = profile.turned(grid, tuple(np.multiply(grid.shape, steps)))
        side = 1 if absolute else max(lengths[profile.by_slices :])
        for label, structure in sample.structures.items():
            by_class.setdefault(label, []).append(structure.thickness / side)
    return [float(np.quantile(found, 0.25)) for found in by_class.values()]


def _longer_side(profile: Profile, grid: Grid) -> int:
    return max(profile.turned(grid, grid.shape)[profile.by_slices :])


def plan_resolution(draft: Draft, profile: Profile, smallest_side: int) -> None:
    """Shrink as far as the thinnest structure allows, but to no less than `smallest_side`."""
    if draft.is_given("input", "size", "spacing", "longer_side", "scale"):
        return
    if profile.measured:
        _plan_spacing(draft, profile, smallest_side)
        return
    side = float(np.median([_longer_side(profile, grid) for grid in profile.grids]))
    thickness = min(thicknesses(profile), default=0) * side
    factor = max(ENOUGH_THICKNESS / thickness, smallest_side / side) if thickness else 1
    reason = f"the thinnest structure is {thickness:.0f} px thick in images of {side:.0f} px"
    if factor > 0.8:
        draft.choose(f"{reason}, so they keep their size", input={"scale": 1.0})
    elif profile.dimensions == 2 and not _shares_magnification(profile):
        draft.choose(reason, input={"longer_side": 16 * math.ceil(side * factor / 16 - 0.01)})
    else:
        draft.choose(f"{reason}, at one magnification", input={"scale": round(factor, 3)})


def _shares_magnification(profile: Profile) -> bool:
    """Whether larger images show more of the subject, rather than the same subject larger."""
    found = [
        (
            _longer_side(profile, s.case.header.grid),
            min(one.thickness for one in s.structures.values()),
        )
        for s in profile.labeled
    ]
    sides, thicknesses = np.log(found).T
    return bool(sides.std() > 0.1 and thicknesses.std() < 0.7 * (thicknesses - sides).std())


def _plan_spacing(draft: Draft, profile: Profile, smallest_side: int) -> None:
    spacings = np.array([profile.turned(grid, grid.spacing or ()) for grid in profile.grids])
    shapes = np.array([profile.turned(grid, grid.shape) for grid in profile.grids])
    extent = np.median(spacings * shapes, axis=0)[profile.by_slices :].max()
    thickness = min(thicknesses(profile, absolute=True), default=0)
    coarsest = min(thickness / ENOUGH_THICKNESS, extent / smallest_side)
    usual = np.median(spacings, axis=0)
    spacing = np.where(coarsest > 1.25 * usual, coarsest, usual)
    draft.choose(
        f"voxels are {' × '.join(f'{step:.3g}' for step in usual)} mm "
        f"and the thinnest structure is {thickness:.3g} mm thick",
        input={"spacing": [float(f"{step:.4g}") for step in spacing]},
    )
