"""From a prepared image to a prediction on the input's own grid."""

from fewlabel.inference.base import Predictor
from fewlabel.inference.boxes import BoxPredictor
from fewlabel.inference.classes import ClassPredictor
from fewlabel.inference.masks import MaskPredictor
from fewlabel.options import TaskName

PREDICTORS: dict[TaskName, type[Predictor]] = {
    "segmentation": MaskPredictor,
    "classification": ClassPredictor,
    "detection": BoxPredictor,
}

__all__ = ["PREDICTORS", "BoxPredictor", "ClassPredictor", "MaskPredictor", "Predictor"]
