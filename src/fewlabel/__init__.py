"""Medical image segmentation from a few masks and many unlabelled images."""

from fewlabel.api import check, demo, evaluate, export, load, predict, suggest, train
from fewlabel.errors import DataError, FewlabelError

__all__ = [
    "DataError",
    "FewlabelError",
    "check",
    "demo",
    "evaluate",
    "export",
    "load",
    "predict",
    "suggest",
    "train",
]
