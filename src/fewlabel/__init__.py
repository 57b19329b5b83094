"""Segment, classify or detect in medical images, from a few labels and many images."""

from fewlabel.api import check, compare, demo, evaluate, export, load, predict, suggest, train
from fewlabel.errors import DataError, FewlabelError

__all__ = [
    "DataError",
    "FewlabelError",
    "check",
    "compare",
    "demo",
    "evaluate",
    "export",
    "load",
    "predict",
    "suggest",
    "train",
]
