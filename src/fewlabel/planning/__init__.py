"""From the data, the device and the budget to a full configuration, with a reason for each choice."""

from fewlabel.planning.plan import Plan
from fewlabel.planning.planner import make_plan

__all__ = ["Plan", "make_plan"]
