"""Scoring a table of predicted classes."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.data.listing import pair_labels
from fewlabel.data.truths.base import class_key, named_scheme, numbers_of
from fewlabel.data.truths.classes import conflicts
from fewlabel.errors import DataError, FewlabelError
from fewlabel.io.outputs import PROBABILITY_TITLE
from fewlabel.io.tables import IMAGE_TITLES, Table, read_table
from fewlabel.io.tags import LABEL_TITLES, Tag, read_tags
from fewlabel.metrics.classes import areas_under_curves, recalls
from fewlabel.options import MaskOptions
from fewlabel.reports.text import table
from fewlabel.verbs.evaluators.base import describe_coverage, pair_entries


@dataclass(frozen=True)
class ClassEvaluation:
    """`confusion` has a row for each true class and a column for each predicted one."""

    names: list[str]
    confusion: list[list[int]]
    recalls: dict[int, float]
    areas: dict[int, float]
    unscored: int
    unpredicted: int

    @property
    def balanced_accuracy(self) -> float:
        return fmean(self.recalls.values())

    @property
    def auc(self) -> float | None:
        """The mean over the classes, if there are probabilities and two true classes."""
        return fmean(self.areas.values()) if self.areas else None

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"class": name, "images": sum(row), "recall": self.recalls.get(n)}
            | {"auc": self.areas.get(n)}
            | {f"as {other}": count for other, count in zip(self.names, row, strict=True)}
            for n, (name, row) in enumerate(zip(self.names, self.confusion, strict=True))
        ]

    def to_dict(self) -> dict[str, Any]:
        cases = int(np.sum(self.confusion))
        return {
            "balanced_accuracy": self.balanced_accuracy,
            "auc": self.auc,
            "accuracy": int(np.trace(self.confusion)) / cases,
            "cases": cases,
            "unpredicted": self.unpredicted,
            "classes": {
                r["class"]: {k: r[k] for k in ("images", "recall", "auc")} for r in self.rows()
            },
            "confusion": self.confusion,
        }

    def describe(self) -> str:
        header = ["True class", "Images", "Recall", "AUC", *(f"as {name}" for name in self.names)]
        overall = [("Balanced accuracy", self.balanced_accuracy), ("AUC", self.auc)]
        classes = table([header, *(list(row.values()) for row in self.rows())])
        coverage = describe_coverage(int(np.sum(self.confusion)), self.unpredicted)
        return "\n\n".join([classes, table(overall), coverage])


def evaluate_classes(predictions: Path, truth: Path, options: MaskOptions) -> ClassEvaluation:
    sheet = read_table(predictions, IMAGE_TITLES, LABEL_TITLES)
    names, labels = (
        [row[sheet.find(titles)[0]] for row in sheet.rows]
        for titles in (IMAGE_TITLES, LABEL_TITLES)
    )
    tags, unpredicted = pair_entries(names, truth, _true_tags(truth, options), options)
    if problems := [line for n, own in tags.items() for line in conflicts(names[n], own)]:
        raise DataError(problems)
    columns = _probabilities(sheet, predictions)
    true, predicted = [own[0].label for own in tags.values()], [labels[n] for n in tags]
    if not set(map(class_key, true)) & set(map(class_key, [*columns, *predicted])):
        raise FewlabelError(
            f"The truth has classes such as {true[0]!r}, and the predictions such as "
            f"{predicted[0]!r}. Give both the same names, or pass --label-column."
        )
    scheme = named_scheme([*true, *predicted, *columns])
    numbers = numbers_of(scheme)
    wanted, found = (np.array([numbers[class_key(n)] for n in side]) for side in (true, predicted))
    probabilities = np.zeros((len(tags), len(numbers)))
    for name, column in columns.items():
        probabilities[:, numbers[class_key(name)]] = column[list(tags)]
    confusion = np.zeros((len(numbers), len(numbers)), int)
    np.add.at(confusion, (wanted, found), 1)
    areas = areas_under_curves(probabilities, wanted) if columns else {}
    return ClassEvaluation(
        scheme.names, confusion.tolist(), recalls(found, wanted), areas, len(names) - len(tags),
        unpredicted,
    )  # fmt: skip


def _true_tags(truth: Path, options: MaskOptions) -> list[Tag]:
    if not truth.is_dir():
        return read_tags(truth, options.label_column)
    return [own[0] for own in pair_labels(truth, truth, options).annotations.values()]


def _probabilities(sheet: Table, path: Path) -> dict[str, NDArray[Any]]:
    """A spreadsheet may have saved them with decimal commas."""
    columns = {}
    for number, title in enumerate(sheet.header):
        if title.casefold().startswith(PROBABILITY_TITLE):
            try:
                values = [float(row[number].replace(",", ".")) for row in sheet.rows]
            except ValueError:
                values = [math.nan]
            if not np.isfinite(values).all():
                raise FewlabelError(f"{path}: the column {title!r} has a cell that is no number.")
            columns[title[len(PROBABILITY_TITLE) :]] = np.array(values)
    return columns
