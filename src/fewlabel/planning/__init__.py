"""From the data, the device and the budget to a full configuration, with reasons."""

from fewlabel.planning.plan import Plan
from fewlabel.planning.planner import make_plan

__all__ = ["Plan", "make_plan"]
