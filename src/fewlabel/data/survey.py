"""The first pass over the data: pairs, headers and annotations, with every problem they show."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fewlabel.data.cases import Case, Note, find_cases
from fewlabel.data.truths.base import Truth
from fewlabel.data.truths.boxes import understand_boxes
from fewlabel.data.truths.classes import understand_classes
from fewlabel.data.truths.mask_survey import understand_masks
from fewlabel.errors import FewlabelError
from fewlabel.io import Source
from fewlabel.io.legends import Legend, find_legend
from fewlabel.limits import IGNORED
from fewlabel.options import DataOptions, Folders, TaskName

_UNDERSTAND = {
    "segmentation": understand_masks,
    "classification": understand_classes,
    "detection": understand_boxes,
}


class ClassSize(NamedTuple):
    """In how many cases a class occurs, and its share of all pixels, images or boxes."""

    cases: int
    share: float


@dataclass
class Survey:
    """`truth` is None when the annotations could not be understood."""

    task: TaskName
    cases: list[Case]
    legend: Legend
    problems: list[str]
    notes: list[Note]
    truth: Truth | None = None
    counts: dict[Source, Counter[int]] = field(default_factory=dict)

    def copy(self) -> "Survey":
        return replace(self, problems=list(self.problems), notes=list(self.notes))

    @property
    def annotated(self) -> list[Case]:
        return [case for case in self.cases if case.annotations and case.image in self.counts]

    @property
    def sizes(self) -> list[ClassSize]:
        counts = [self.counts[case.image] for case in self.annotated]
        total = sum(count.total() for count in counts) or 1
        return [
            ClassSize(sum(n in count for count in counts), sum(c[n] for c in counts) / total)
            for n in range(len(self.truth.scheme.classes) if self.truth else 0)
        ]

    @property
    def empty(self) -> list[Case]:
        """The cases in which there is nothing to find."""
        nothing = {0, IGNORED} if self.truth and self.truth.scheme.background else set()
        return [case for case in self.annotated if self.counts[case.image].keys() <= nothing]


def survey_data(folders: Folders, options: DataOptions) -> Survey:
    problems: list[str] = []
    notes: list[Note] = []
    cases = find_cases(folders, options, problems, notes)
    return survey_cases(cases, folders, options, problems, notes)


def survey_cases(
    cases: list[Case],
    folders: Folders,
    options: DataOptions,
    problems: list[str],
    notes: list[Note],
) -> Survey:
    problems += _mixed_kinds(cases)
    survey = Survey(folders.task, cases, find_legend(folders.truth), problems, notes)
    if not (annotated := [case for case in cases if case.annotations]):
        return survey
    try:
        found = _UNDERSTAND[folders.task](annotated, folders, options)
    except FewlabelError as error:
        problems.append(str(error))
        return survey
    survey.truth, survey.counts = found.truth, found.counts
    _settle_empty(survey, options)
    survey.problems += found.problems
    survey.notes += found.notes
    return survey


def _mixed_kinds(cases: list[Case]) -> list[str]:
    """Grey and colour can be mixed. Other differences in channels or dimensions cannot."""

    def kind(case: Case) -> str:
        plain = case.header.color or case.header.channels == 1
        channels = "grey or colour" if plain else f"{case.header.channels} channels"
        return f"{len(case.header.grid.shape)}D, {channels}"

    kinds = Counter(kind(case) for case in [c for c in cases if c.annotations] or cases)
    usual = max(kinds, key=kinds.__getitem__, default="")
    return [
        f"{case.image}: it is {kind(case)}, where most are {usual}. Move it out of the folder."
        for case in cases
        if kind(case) != usual
    ]


def _settle_empty(survey: Survey, options: DataOptions) -> None:
    """Annotation tools also export the images that nobody has touched."""
    undrawn = {case for case in survey.empty if survey.counts[case.image].keys() == {IGNORED}}
    empty = [case for case in survey.empty if case not in undrawn]
    labeled = sum(case.role == "labeled" for case in survey.annotated)
    many = 2 * sum(case.role == "labeled" for case in empty) >= max(labeled, 1)
    things = "masks" if survey.task == "segmentation" else "lists of boxes"
    if "unlabeled" in (options.empty_masks, options.empty_slices):
        undrawn.update(empty)
    elif options.empty_masks is None and many:
        survey.problems.append(
            f"{len(empty)} of {len(survey.counts)} {things} are empty, such as "
            f"{empty[0].annotations[0]}. If there is nothing to find in those images, pass "
            "--empty-masks background. If they were not drawn yet, pass --empty-masks unlabeled."
        )
    elif empty:
        text = (
            f"{len(empty)} empty {things} are read as 'nothing there'. If they were not drawn "
            "yet, pass --empty-masks unlabeled."
        )
        survey.notes.append(Note(text))
    survey.cases = [
        replace(case, role="unlabeled", annotations=()) if case in undrawn else case
        for case in survey.cases
        if not (case in undrawn and case.role == "val")
    ]
