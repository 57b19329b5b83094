"""From a prepared image to labels on the input's own grid."""

from fewlabel.inference.predictor import Predictor

__all__ = ["Predictor"]
