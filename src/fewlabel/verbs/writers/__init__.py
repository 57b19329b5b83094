"""The files that `predict` writes, for each task."""

from fewlabel.options import TaskName
from fewlabel.verbs.writers.base import Extras, Job, Writer
from fewlabel.verbs.writers.boxes import BoxWriter
from fewlabel.verbs.writers.classes import ClassWriter
from fewlabel.verbs.writers.masks import MaskWriter

WRITERS: dict[TaskName, type[Writer]] = {
    "segmentation": MaskWriter,
    "classification": ClassWriter,
    "detection": BoxWriter,
}

__all__ = ["WRITERS", "Extras", "Job", "Writer"]
