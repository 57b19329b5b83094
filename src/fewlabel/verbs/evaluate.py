"""`evaluate`: the form of the predictions says which task they are of."""

from pathlib import Path

from fewlabel.io.outputs import BOXES_FILE, CLASSES_TABLE
from fewlabel.options import MaskOptions
from fewlabel.verbs.evaluators.base import Evaluation
from fewlabel.verbs.evaluators.boxes import evaluate_boxes
from fewlabel.verbs.evaluators.classes import evaluate_classes
from fewlabel.verbs.evaluators.masks import evaluate_masks


def evaluate_files(
    predictions: Path, truth: Path, options: MaskOptions, tolerance: float | None
) -> Evaluation:
    own = [predictions / name for name in (CLASSES_TABLE, BOXES_FILE)]
    file = next((path for path in (predictions, *own) if path.is_file()), predictions)
    if file.suffix.lower() in (".csv", ".tsv", ".txt"):
        return evaluate_classes(file, truth, options)
    if file.suffix.lower() == ".json":
        return evaluate_boxes(file, truth, options)
    return evaluate_masks(predictions, truth, options, tolerance)
