"""One class for each image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.data.cache import Labels
from fewlabel.data.cases import Case
from fewlabel.data.labels import Scheme
from fewlabel.data.preparation import Orientation
from fewlabel.data.truths.base import Understanding, class_key, named_scheme, numbers_of
from fewlabel.io.tags import Tag
from fewlabel.options import DataOptions, Folders


@dataclass(frozen=True)
class ClassLabel(Labels):
    def truth(self) -> NDArray[Any]:
        return np.array(self.stratum)

    def cut(self, corner: NDArray[Any], size: Sequence[int]) -> NDArray[Any]:
        return self.truth()


class ClassTruth:
    def __init__(self, scheme: Scheme) -> None:
        self.scheme, self.numbers = scheme, numbers_of(scheme)

    def labels(self, case: Case, turn: Orientation | None = None) -> NDArray[Any]:
        return np.array(self.numbers[class_key(case.annotations[0].label)])

    def cache(self, case: Case, turn: Orientation, shape: Sequence[int], stem: Path) -> Labels:
        number = int(self.labels(case))
        return ClassLabel(digest=self.scheme.names[number], stratum=number)


def conflicts(image: object, tags: Sequence[Tag]) -> list[str]:
    other = [tag for tag in tags if class_key(tag.label) != class_key(tags[0].label)]
    return [f"{image}: it has two classes, {tags[0]} and {tag}. Keep one." for tag in other[:1]]


def understand_classes(cases: list[Case], folders: Folders, options: DataOptions) -> Understanding:
    problems = [line for case in cases for line in conflicts(case.image, case.annotations)]
    truth = ClassTruth(named_scheme(case.annotations[0].label for case in cases))
    counts = {case.image: Counter([int(truth.labels(case))]) for case in cases}
    taught = {int(truth.labels(case)) for case in cases if case.role == "labeled"}
    if len(taught) == 1:
        name = truth.scheme.names[taught.pop()]
        problems.append(f"Every labelled image is {name!r}. Label some of another class.")
    elif len(cases) >= 10 and len(truth.scheme.classes) == len(cases):
        problems.append(
            f"{folders.truth}: every image has a class of its own, so these are names or notes. "
            "Pass --label-column with the column of classes."
        )
    return Understanding(truth, counts, problems)
