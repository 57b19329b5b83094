"""A study's one split, and what each trial may see of it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from fewlabel.data.cases import Case, Note, Role, find_cases, largest_of
from fewlabel.data.corpus import Corpus, load_corpus
from fewlabel.data.roles import first_teachers
from fewlabel.data.survey import Survey, survey_cases
from fewlabel.errors import DataError, FewlabelError
from fewlabel.io import Source
from fewlabel.options import DataOptions, Folders
from fewlabel.studies.study import DataSet, Study, Trial
from fewlabel.workers import do_all


@dataclass(frozen=True)
class Parts:
    """One data set. `train` is in the order in which images get to keep their labels."""

    train: list[Case]
    pool: list[Case]
    val: list[Case]
    test: list[Case]


@dataclass(frozen=True)
class Split:
    """`digests` are of each image's pixels and, where it has some, of its labels."""

    survey: Survey
    source: Parts
    target: Parts | None
    digests: dict[Source, tuple[str, str]]

    @property
    def test(self) -> list[Case]:
        return (self.target or self.source).test

    def view(self, trial: Trial) -> Survey:
        """Hidden labels are not in it. The upper bound of a shift has the target's own."""
        parts = self.target if self.target and trial.bound == "upper" else self.source
        count = trial.labeled or len(parts.train)
        if count > len(parts.train):
            raise FewlabelError(
                f"{count} labels are asked for, and training has {len(parts.train)}."
            )
        cases = [*parts.train[:count], *_as("val", parts.val), *parts.pool]
        cases += _as("unlabeled", parts.train[count:])
        if self.target and parts is self.source:
            cases += _as("target", self.target.train + self.target.pool)
        return replace(self.survey, cases=cases, notes=[])

    def fingerprint(self, trial: Trial) -> str:
        """Of all that a trial's score depends on, and of nothing that moving the data changes."""
        facts = [
            (case.role, case.image.name, *self.digests[case.image][: 1 + bool(case.annotations)])
            for case in self.view(trial).cases + self.test
        ]
        return hashlib.sha256(ascii((trial.settings, facts)).encode()).hexdigest()

    def to_dict(self) -> dict[str, dict[str, list[str]]]:
        return {
            name: {part: [case.image.name for case in cases] for part, cases in vars(parts).items()}
            for name, parts in (("data", self.source), ("target", self.target))
            if parts
        }


def _as(role: Role, cases: Iterable[Case]) -> list[Case]:
    kept = role in ("labeled", "val")
    return [replace(c, role=role, annotations=c.annotations if kept else ()) for c in cases]


def make_split(study: Study, root: Path, options: DataOptions) -> Split:
    problems: list[str] = []
    notes: list[Note] = []
    sets = [study.data, *([study.target] if study.target else [])]
    all_folders = [Folders.taken_from(one.places(root, "val")) for one in sets]
    if len({folders.task for folders in all_folders}) > 1:
        raise FewlabelError("The data and the target need the same kind of annotations.")
    found = [find_cases(folders, options, problems, notes) for folders in all_folders]
    tests = [_test_cases(one, root, options, problems) for one in sets]
    every = [case for cases in found + tests for case in cases]
    survey = survey_cases(every, all_folders[0], options, problems, notes)
    corpus = _load_unsplit(survey, options)
    cases = {case.image: case for case in survey.cases}
    groups = {case.image: group for case, group in corpus.groups.items()}

    def current(own: list[Case]) -> list[Case]:
        return [cases[case.image] for case in own if case.image in groups]

    parts = [
        _divide(one, current(own), current(test), groups, tested=one is sets[-1])
        for one, own, test in zip(sets, found, tests, strict=True)
    ]
    parts = [_apart(one, parts[-1].test, groups) for one in parts]
    parts = [
        replace(one, train=_all_classes_early(one.train, data, survey))
        for one, data in zip(parts, sets, strict=True)
    ]
    labels = _label_digests(survey)
    digests = {c.image: (pixels, labels.get(c.image, "")) for c, pixels in corpus.digests.items()}
    return Split(survey, parts[0], parts[1] if study.target else None, digests)


def _load_unsplit(survey: Survey, options: DataOptions) -> Corpus:
    """With no validation cases, loading only finds which images share a patient or their pixels."""
    cases = [replace(c, role="labeled") if c.role == "val" else c for c in survey.cases]
    corpus = load_corpus(replace(survey, cases=cases), options, None)
    if survey.problems:
        raise DataError(survey.problems)
    return corpus


def _label_digests(survey: Survey) -> dict[Source, str]:
    def digest(case: Case) -> str:
        assert survey.truth
        labels, names = survey.truth.labels(case), survey.truth.scheme.names
        return hashlib.sha256(ascii(names).encode() + labels.tobytes()).hexdigest()

    return {
        case.image: one
        for case, one in do_all(digest, survey.annotated, largest=largest_of(survey.annotated))
    }


def _all_classes_early(train: list[Case], data: DataSet, survey: Survey) -> list[Case]:
    """After the images named `first` come those that show a class which none before them does."""
    early = first_teachers(survey, train) | {c for c in train if c.image.name in data.first}
    return sorted(train, key=lambda case: case not in early)


def _test_cases(data: DataSet, root: Path, options: DataOptions, problems: list[str]) -> list[Case]:
    folders = Folders.taken_from(data.places(root, "test"), held="test")
    if not folders.val_images or not folders.val_truth:
        return []
    own = Folders(task=folders.task, images=folders.val_images, truth=folders.val_truth)
    return _as("val", (case for case in find_cases(own, options, problems, []) if case.annotations))


def _divide(
    data: DataSet, cases: list[Case], test: list[Case], groups: dict[Source, int], *, tested: bool
) -> Parts:
    """Whole patients go to one side, in an order that only their names decide."""
    by_group, first = defaultdict(list), {name: n for n, name in enumerate(data.first)}
    for case in cases:
        if case.role == "labeled":
            by_group[groups[case.image]].append(case)
    if unknown := first.keys() - {case.image.name for own in by_group.values() for case in own}:
        raise FewlabelError(f"The study's `first` names {min(unknown)!r}, which has no label.")

    def turn(own: list[Case]) -> tuple[int, bytes]:
        names = [case.image.name for case in own]
        hashed = hashlib.sha256(min(names).encode(errors="replace")).digest()
        return min(first.get(name, len(first)) for name in names), hashed

    waiting, total = sorted(by_group.values(), key=turn), sum(map(len, by_group.values()))

    def take(amount: float) -> list[Case]:
        taken: list[Case] = []
        while waiting and len(taken) < (amount if amount >= 1 else amount * total):
            taken += waiting.pop()
        return taken

    test = test or take(data.test if tested or "test" in data.model_fields_set else 0)
    val = [case for case in cases if case.role == "val"] or take(data.val)
    if not waiting or (tested and not test):
        raise FewlabelError(
            f"{total} annotated images in {data.images} are too few to train, validate and test "
            "on. Change `val` and `test` in the study, or give folders for them."
        )
    pool = [case for case in cases if not case.annotations]
    return Parts([case for own in waiting for case in own], pool, val, test)


def _apart(parts: Parts, test: list[Case], groups: dict[Source, int]) -> Parts:
    """Without any image that has a test image's patient or pixels."""
    held = {groups[case.image] for case in test}
    train, pool, val = (
        [case for case in cases if groups[case.image] not in held]
        for cases in (parts.train, parts.pool, parts.val)
    )
    return Parts(train, pool, val, parts.test)
