"""Reading every mask once, to learn what their values mean."""

from collections import Counter
from typing import NamedTuple

from fewlabel.data.cases import Case, Note, largest_of
from fewlabel.data.labels import Tally, decide, take_tally
from fewlabel.data.truths.base import Understanding
from fewlabel.data.truths.masks import MaskTruth, find_structures, looks_sparse, read_placed
from fewlabel.errors import FewlabelError
from fewlabel.io.formats import blaming
from fewlabel.io.legends import find_legend
from fewlabel.limits import IGNORED
from fewlabel.options import DataOptions, Folders, MaskOptions
from fewlabel.workers import attempt_all


class Tallied(NamedTuple):
    tallies: list[Tally]
    sparse: bool


def understand_masks(cases: list[Case], folders: Folders, options: DataOptions) -> Understanding:
    found = Understanding()
    if not (tallied := tally_cases(cases, options, found.problems)):
        return found
    tallies = [tally for one in tallied.values() for tally in one.tallies]
    try:
        reading = decide(tallies, find_legend(folders.truth), options)
        structures = find_structures(list(tallied), options)
    except FewlabelError as error:
        found.problems.append(str(error))
        return found
    found.truth = truth = MaskTruth(
        reading, options, structures, options.empty_slices == "unlabeled"
    )
    found.counts = {case.image: _count_classes(case, one, truth) for case, one in tallied.items()}
    _ask_about_slices(found, tallied, options)
    _note_odd_values(found, truth, tallies)
    return found


def tally_cases(
    cases: list[Case], options: MaskOptions, problems: list[str]
) -> dict[Case, Tallied]:
    def tally(case: Case) -> Tallied:
        tallies, sparse = [], False
        for source in case.annotations:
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


def _count_classes(case: Case, tallied: Tallied, truth: MaskTruth) -> Counter[int]:
    counts: Counter[int] = Counter()
    for source, tally in zip(case.annotations, tallied.tallies, strict=True):
        numbers = truth.reading.classify(tally.codes, tally).tolist()
        for number, count in zip(numbers, tally.counts.tolist(), strict=True):
            if number:
                own = truth.structures and number != IGNORED
                counts[truth.class_of(source, case) if own else number] += count
    counts[0] = int(tallied.tallies[0].counts.sum()) - counts.total()
    return +counts


def _ask_about_slices(
    found: Understanding, tallied: dict[Case, Tallied], options: DataOptions
) -> None:
    sparse = [case.annotations[0] for case, one in tallied.items() if one.sparse]
    if options.empty_slices is None and 2 * len(sparse) >= len(tallied):
        found.problems.append(
            f"{sparse[0]} is drawn on a few lone slices. If the others were not drawn, "
            "pass --empty-slices unlabeled. If they are empty, pass --empty-slices background."
        )
    elif options.empty_slices is None and sparse:
        text = (
            f"{len(sparse)} masks are drawn on lone slices. The other slices are read as "
            "background; --empty-slices unlabeled would change that."
        )
        found.notes.append(Note(text, str(sparse[0])))


def _note_odd_values(found: Understanding, truth: MaskTruth, tallies: list[Tally]) -> None:
    pixels = sum(count.total() for count in found.counts.values())
    if ignored := sum(count[IGNORED] for count in found.counts.values()):
        value = next(key for key, number in truth.reading.numbers.items() if number == IGNORED)
        text = (
            f"The mask value {value} marks undrawn pixels ({ignored / pixels:.1%} of all). "
            "If it is a class, pass --ignore none."
        )
        found.notes.append(Note(text))
    if noisy := sum(tally.noisy or not truth.reading.knows(tally) for tally in tallies):
        text = (
            f"Stray values or soft edges are snapped to the classes in {noisy} of the masks. "
            "If every value is a class, pass --mask-values each."
        )
        found.notes.append(Note(text))
