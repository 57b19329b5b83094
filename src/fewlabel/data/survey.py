"""The first pass over the data: pairs, headers and masks, with every problem that they show."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fewlabel.data.cases import Case, find_cases, largest_of
from fewlabel.data.labels import Tally, decide, take_tally
from fewlabel.data.truth import Truth, find_structures, looks_sparse, read_placed
from fewlabel.errors import FewlabelError
from fewlabel.io.formats import blaming
from fewlabel.io.legends import Legend, find_legend
from fewlabel.limits import IGNORED
from fewlabel.options import DataOptions, Folders, MaskOptions
from fewlabel.workers import attempt_all


class ClassSize(NamedTuple):
    cases: int
    share: float


class Tallied(NamedTuple):
    tallies: list[Tally]
    sparse: bool


@dataclass
class Survey:
    """`truth` is None when the masks could not be understood."""

    cases: list[Case]
    legend: Legend
    problems: list[str]
    notes: list[str] = field(default_factory=list)
    truth: Truth | None = None
    sizes: list[ClassSize] = field(default_factory=list)
    empty: set[Case] = field(default_factory=set)


def survey_data(folders: Folders, options: DataOptions) -> Survey:
    problems: list[str] = []
    survey = Survey(find_cases(folders, options, problems), find_legend(folders.masks), problems)
    problems += _mixed_kinds(survey.cases)
    tallied = tally_cases([case for case in survey.cases if case.masks], options, problems)
    if not tallied:
        return survey
    try:
        reading = decide(
            [t for one in tallied.values() for t in one.tallies], survey.legend, options
        )
        structures = find_structures(list(tallied), options)
    except FewlabelError as error:
        problems.append(str(error))
        return survey
    survey.truth = Truth(reading, options, structures, options.empty_slices == "unlabeled")
    counts = {case: _count_classes(case, one, survey.truth) for case, one in tallied.items()}
    _settle_empty_masks(survey, counts, options)
    _ask_about_slices(survey, tallied, options)
    _describe_classes(survey, counts, tallied)
    return survey


def tally_cases(
    cases: list[Case], options: MaskOptions, problems: list[str]
) -> dict[Case, Tallied]:
    def tally(case: Case) -> Tallied:
        tallies, sparse = [], False
        for source in case.masks:
            mask = read_placed(source, case.header, options)
            with blaming(source):
                tallies.append(take_tally(mask, str(source), options))
            sparse |= mask.codes.ndim == 3 and looks_sparse(mask.codes)
        return Tallied(tallies, sparse)

    tallied = {}
    for case, result in attempt_all(tally, cases, largest=largest_of(cases)):
        if isinstance(result, FewlabelError):
            problems.append(str(result))
        else:
            tallied[case] = result
    return tallied


def _mixed_kinds(cases: list[Case]) -> list[str]:
    """Grey and colour can be mixed. Other differences in channels or dimensions cannot."""

    def kind(case: Case) -> str:
        plain = case.header.color or case.header.channels == 1
        channels = "grey or colour" if plain else f"{case.header.channels} channels"
        return f"{len(case.header.grid.shape)}D, {channels}"

    kinds = Counter(kind(case) for case in [c for c in cases if c.masks] or cases)
    usual = max(kinds, key=kinds.__getitem__, default="")
    return [
        f"{case.image}: it is {kind(case)}, where most are {usual}. Move it out of the folder."
        for case in cases
        if kind(case) != usual
    ]


def _count_classes(case: Case, tallied: Tallied, truth: Truth) -> Counter[int]:
    counts: Counter[int] = Counter()
    for source, tally in zip(case.masks, tallied.tallies, strict=True):
        numbers = truth.reading.classify(tally.codes, tally).tolist()
        for number, count in zip(numbers, tally.counts.tolist(), strict=True):
            if number:
                own = truth.structures and number != IGNORED
                counts[truth.class_of(source, case) if own else number] += count
    counts[0] = max(int(tallied.tallies[0].counts.sum()) - counts.total(), 0)
    return counts


def _settle_empty_masks(
    survey: Survey, counts: dict[Case, Counter[int]], options: DataOptions
) -> None:
    undrawn = {case for case, count in counts.items() if +count == {IGNORED: count[IGNORED]}}
    empty = [case for case, count in counts.items() if set(count) <= {0, IGNORED} and count[0]]
    labeled = [case for case in counts if case.role == "labeled"]
    survey.empty = set(empty)
    if "unlabeled" in (options.empty_masks, options.empty_slices):
        undrawn.update(empty)
    elif options.empty_masks is None and 2 * len(survey.empty & set(labeled)) >= max(
        len(labeled), 1
    ):
        survey.problems.append(
            f"{len(empty)} of {len(counts)} masks are empty, such as {empty[0].masks[0]}. If there "
            "is nothing to find in those images, pass --empty-masks background. If they were not "
            "drawn yet, pass --empty-masks unlabeled."
        )
    elif empty:
        survey.notes.append(
            f"{len(empty)} empty masks are read as 'nothing there'. If they were not drawn yet, "
            "pass --empty-masks unlabeled."
        )
    survey.cases = [
        replace(case, role="unlabeled", masks=()) if case in undrawn else case
        for case in survey.cases
        if not (case in undrawn and case.role == "val")
    ]
    for case in undrawn:
        del counts[case]


def _ask_about_slices(survey: Survey, tallied: dict[Case, Tallied], options: DataOptions) -> None:
    sparse = [case for case, one in tallied.items() if one.sparse]
    if options.empty_slices is None and 2 * len(sparse) >= len(tallied):
        survey.problems.append(
            f"{sparse[0].masks[0]} is drawn on a few lone slices. If the others were not drawn, "
            "pass --empty-slices unlabeled. If they are empty, pass --empty-slices background."
        )
    elif options.empty_slices is None and sparse:
        survey.notes.append(
            f"{len(sparse)} masks, such as {sparse[0].masks[0]}, are drawn on lone slices. The "
            "other slices are read as background; --empty-slices unlabeled would change that."
        )


def _describe_classes(
    survey: Survey, counts: dict[Case, Counter[int]], tallied: dict[Case, Tallied]
) -> None:
    assert survey.truth
    pixels = sum(count.total() for count in counts.values()) or 1
    for number in range(len(survey.truth.scheme.classes)):
        found = np.array([count[number] for count in counts.values()])
        survey.sizes.append(ClassSize(int(np.count_nonzero(found)), float(found.sum() / pixels)))
    if ignored := sum(count[IGNORED] for count in counts.values()):
        value = next(k for k, number in survey.truth.reading.numbers.items() if number == IGNORED)
        survey.notes.append(
            f"The mask value {value} marks undrawn pixels ({ignored / pixels:.1%} of all). "
            "If it is a class, pass --ignore none."
        )
    reading = survey.truth.reading
    tallies = [tally for one in tallied.values() for tally in one.tallies]
    if noisy := sum(t.noisy or not reading.knows(t) for t in tallies):
        survey.notes.append(
            f"Stray values or soft edges are snapped to the classes in {noisy} of the masks. "
            "If every value is a class, pass --mask-values each."
        )
