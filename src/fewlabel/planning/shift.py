"""How the target images differ from the labelled ones."""

from collections.abc import Sequence

import numpy as np

from fewlabel.data.cases import Case, largest_of
from fewlabel.data.preparation import planes_of, sample_values
from fewlabel.errors import FewlabelError
from fewlabel.io import read_raster
from fewlabel.workers import attempt_all

SAMPLE_CASES = 6


def describe_shift(cases: Sequence[Case]) -> str:
    source, target = (_describe([c for c in cases if c.role == r]) for r in ("labeled", "target"))
    return f"The labelled images have {source}. The target images have {target}."


def _describe(cases: Sequence[Case]) -> str:
    grids = [case.header.grid for case in cases]
    facts = [f"a longer side of {np.median([max(grid.shape) for grid in grids]):.0f} px"]
    if spacings := [min(grid.spacing) for grid in grids if grid.spacing]:
        facts.append(f"pixels of {np.median(spacings):.3g} mm")
    chosen = cases[:: max(len(cases) // SAMPLE_CASES, 1)][:SAMPLE_CASES]
    results = attempt_all(_moments, chosen, largest=largest_of(chosen))
    found = [one for _, one in results if not isinstance(one, FewlabelError)]
    if found:
        most = max(map(len, found))
        means, deviations = np.median([one for one in found if len(one) == most], axis=0).T
        facts.append("channel means of " + "/".join(f"{value:.3g}" for value in means))
        facts.append("contrasts (deviations) of " + "/".join(f"{v:.3g}" for v in deviations))
    return ", ".join(facts)


def _moments(case: Case) -> list[tuple[float, float]]:
    channels = [sample_values(plane) for plane in planes_of(read_raster(case.image))]
    return [(float(values.mean()), float(values.std())) for values in channels]
