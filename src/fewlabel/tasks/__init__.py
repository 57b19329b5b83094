"""What is being learned: its network, its targets and its losses."""

from fewlabel.options import TaskName
from fewlabel.tasks.base import Task
from fewlabel.tasks.classification import Classification
from fewlabel.tasks.detection import Detection
from fewlabel.tasks.segmentation import Segmentation

TASKS: dict[TaskName, type[Task]] = {
    "segmentation": Segmentation,
    "classification": Classification,
    "detection": Detection,
}

__all__ = ["TASKS", "Task"]
