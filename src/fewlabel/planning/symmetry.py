"""Which mirrorings leave the classes what they are."""

import re
from itertools import combinations

import numpy as np

from fewlabel.planning.profile import Profile

_SIDE = re.compile(r"(?<![a-z])(left|right|l|r)(?![a-z])")


def paired_axes(profile: Profile) -> set[int]:
    """Axes along which two classes of like size always lie in the same order, as kidneys do.

    Axes are those of the turned image, whose last runs from left to right.
    """
    assert profile.survey.truth
    names = [name.casefold() for name in profile.survey.truth.scheme.names]
    sideless = [_SIDE.sub("", name) for name in names if _SIDE.search(name)]
    axes = {profile.dimensions - 1} if len(set(sideless)) < len(sideless) else set()
    for first, second in combinations(range(1, len(names)), 2):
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
