"""The second pass over the data: decode each image once, and cache it."""

import hashlib
import math
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewlabel.config import InputSettings
from fewlabel.console import printable, progress_bar
from fewlabel.data.cache import Item, store
from fewlabel.data.cases import Case, Note, Role, largest_of
from fewlabel.data.preparation import Orientation, check_fits, planes_of, prepare
from fewlabel.data.roles import assign_roles
from fewlabel.data.splits import Patients, find_groups
from fewlabel.data.survey import Survey
from fewlabel.data.truths.base import Truth
from fewlabel.errors import FewlabelError
from fewlabel.io import Raster, read_raster
from fewlabel.io.formats import blaming
from fewlabel.options import DataOptions
from fewlabel.workers import attempt_all

ROLES: tuple[Role, ...] = ("labeled", "val", "target", "unlabeled")


class Decoded(NamedTuple):
    """`digest` is of the pixels. `flat` marks a picture of one or two values, as a mask is."""

    digest: str
    flat: bool
    non_finite: int
    item: Item | None


@dataclass
class Corpus:
    """The cases in their final roles and, if a cache was asked for, their cached arrays."""

    cases: dict[Role, list[Case]] = field(default_factory=lambda: {role: [] for role in ROLES})
    items: dict[Role, list[Item]] = field(default_factory=lambda: {role: [] for role in ROLES})
    groups: dict[Case, int] = field(default_factory=dict)
    digests: dict[Case, str] = field(default_factory=dict)
    fingerprint: str = ""

    def split(self) -> dict[str, list[str]]:
        return {role: [case.image.name for case in cases] for role, cases in self.cases.items()}


def load_corpus(
    survey: Survey,
    options: DataOptions,
    settings: InputSettings | None,
    *,
    cache: Path | None = None,
    deadline: float = math.inf,
    trained_on: Collection[str] = (),
) -> Corpus:
    """Problems and notes go to the survey.

    Unlabelled images that are not reached by `deadline` are left out. Images that an earlier
    model was `trained_on` are never held out for validation.
    """
    patients = Patients(options)
    survey.problems += patients.problems(
        [case.image.name for case in survey.cases if case.annotations]
    )
    who = {case: patients.of(case.image.name, case.header.patient) for case in survey.cases}
    decoded = _decode_all(survey, settings, cache, deadline)
    _drop_flat(survey, decoded)
    corpus = Corpus(groups=_group(decoded, who), digests={c: d.digest for c, d in decoded.items()})
    for case, role in assign_roles(survey, corpus.groups, who, options, trained_on).items():
        corpus.cases[role].append(case)
        if item := decoded[case].item:
            corpus.items[role].append(item)
    if not corpus.cases["labeled"] and not survey.problems:
        notes = " ".join(map(str, survey.notes))
        survey.problems.append(f"No labelled image is left to train on. {notes}")
    labeled = [
        (item.name, item.digest, item.labels.digest)
        for role in ROLES[:2]
        for item in corpus.items[role]
        if item.labels
    ]
    corpus.fingerprint = hashlib.sha256(ascii(labeled).encode()).hexdigest()
    return corpus


def _decode_all(
    survey: Survey, settings: InputSettings | None, cache: Path | None, deadline: float
) -> dict[Case, Decoded]:
    def decode(job: tuple[int, Case]) -> Decoded:
        number, case = job
        raster = read_raster(case.image)
        facts = _examine(raster)
        if settings is None or survey.truth is None:
            return facts
        with blaming(case.image):
            check_fits(case.header, settings)
        if cache is None or survey.problems:
            return facts
        item = _cache(case, raster, facts.digest, survey.truth, settings, cache / str(number))
        return facts._replace(item=item)

    # A shuffled order keeps the pool varied if there is no time to read all of it.
    order = np.random.default_rng(0).permutation(len(survey.cases))
    jobs = sorted(
        ((int(n), survey.cases[n]) for n in order), key=lambda job: not job[1].annotations
    )
    surely = sum(bool(case.annotations) for case in survey.cases) + 32
    timely = (job for n, job in enumerate(jobs) if n < surely or time.monotonic() < deadline)
    decoded, problems = {}, []
    with progress_bar("Reading") as show:
        for (_, case), result in attempt_all(decode, timely, largest=largest_of(survey.cases)):
            if isinstance(result, FewlabelError):
                problems.append(str(result))
            else:
                decoded[case] = result
            show(len(decoded) / len(jobs), "")
    survey.problems += sorted(problems)
    if unread := len(jobs) - len(decoded) - len(problems):
        text = f"{unread} unlabelled images are left out: the budget is too short to read them."
        survey.notes.append(Note(text))
    if broken := [one.non_finite for one in decoded.values() if one.non_finite]:
        text = f"{sum(broken)} NaN or infinite pixels in {len(broken)} images are replaced."
        survey.notes.append(Note(text))
    return {case: decoded[case] for case in survey.cases if case in decoded}


def _examine(raster: Raster) -> Decoded:
    """The digest ignores the format, the number type, the axis order, and grey stored as RGB."""
    planes = planes_of(raster)
    plane = Orientation.of(raster.header.grid).apply(planes[len(planes) // 2])
    stride = math.ceil((plane.size / 50_000) ** (1 / plane.ndim))
    lattice = plane[(slice(None, None, stride),) * plane.ndim].astype(np.float32, order="C")
    # The sums of all rows make a change between the lattice's points count too.
    sums = plane.sum(axis=-1, dtype=np.float64).astype(np.float32, order="C")
    digest = hashlib.sha256(lattice.tobytes() + sums.tobytes()).hexdigest()
    flat = bool(((lattice == lattice.min()) | (lattice == lattice.max())).all())
    floats = planes.dtype.kind == "f"
    return Decoded(
        digest, flat, int(planes.size - np.isfinite(planes).sum()) if floats else 0, None
    )


def _cache(
    case: Case, raster: Raster, digest: str, truth: Truth, settings: InputSettings, stem: Path
) -> Item:
    with blaming(case.image):
        image = prepare(raster, settings)
    turn = Orientation.of(case.header.grid, thick_first=settings.by_slices)
    return Item(
        printable(case.image.name),
        store(stem.with_suffix(".image"), image),
        turn.arrange(case.header.grid.shape),
        truth.cache(case, turn, image.shape[1:], stem) if case.annotations else None,
        digest,
    )


def _drop_flat(survey: Survey, decoded: dict[Case, Decoded]) -> None:
    """Among real images, an unlabelled one of two values is a stray mask or a blank."""
    if any(one.flat for case, one in decoded.items() if case.annotations):
        return
    if flat := [case for case, one in decoded.items() if one.flat]:
        text = f"{len(flat)} unlabelled files are blank or look like masks, and are left out."
        survey.notes.append(Note(text, str(flat[0].image)))
    for case in flat:
        del decoded[case]


def _group(decoded: dict[Case, Decoded], who: dict[Case, str | None]) -> dict[Case, int]:
    links = [[one.digest, *([f"patient {who[c]}"] if who[c] else [])] for c, one in decoded.items()]
    return dict(zip(decoded, find_groups(links), strict=True))
