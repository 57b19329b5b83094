"""Which mirrorings leave the classes what they are."""

import re
from itertools import combinations

import numpy as np

from fewlabel.planning.plan import Draft
from fewlabel.planning.profile import Profile

_SIDE = re.compile(r"(?<![a-z])(left|right|l|r)(?![a-z])")


def plan_flips(draft: Draft, profile: Profile, *, every_axis: bool) -> None:
    """Scans that are turned to one orientation are only mirrored left to right, by default."""
    settings = draft.config.input
    axes, reason = set(range(settings.dimensions)), "mirroring changes no class"
    if settings.oriented and not every_axis:
        axes, reason = {2}, "a body is only symmetric from left to right"
    if axes & (paired := _paired_axes(profile)):
        axes, reason = axes - paired, "mirroring would swap a pair of classes"
    first = int(settings.by_slices)
    flips = sorted(axis - first for axis in axes if axis >= first)
    draft.choose(reason, mild={"flips": flips}, extreme={"flips": flips})


def _paired_axes(profile: Profile) -> set[int]:
    """Axes along which two classes of like size always lie in the same order, as kidneys do.

    Axes are those of the turned image, whose last runs from left to right.
    """
    assert profile.survey.truth
    names = [name.casefold() for name in profile.survey.truth.scheme.names]
    sideless = [_SIDE.sub("", name) for name in names if _SIDE.search(name)]
    axes = {profile.dimensions - 1} if len(set(sideless)) < len(sideless) else set()
    present = sorted({label for sample in profile.labeled for label in sample.structures})
    for first, second in combinations(present, 2):
        both = [
            (sample.structures[first], sample.structures[second])
            for sample in profile.labeled
            if first in sample.structures and second in sample.structures
        ]
        if not both or abs(np.median([np.log(a.share / b.share) for a, b in both])) > np.log(2.5):
            continue
        offsets = np.array([a.centre - b.centre for a, b in both])
        typical = np.median(offsets, axis=0)
        axis = int(np.abs(typical).argmax())
        if abs(typical[axis]) > 0.05 and (offsets[:, axis] * typical[axis] > 0).mean() >= 0.9:
            axes.add(axis)
    return axes
