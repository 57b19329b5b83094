"""Sharing a long budget among several networks.

One network that goes on after it has learned a few masks by heart gets worse: the masks no longer
hold it, and it drifts with its own teacher. The average of several that stop in time gets better.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from fewlabel.config import Config, merge_settings, parse_config
from fewlabel.data.cache import Item
from fewlabel.planning.learning import is_pretrained
from fewlabel.planning.plan import Choice, Plan

FEWEST_MINUTES = 2  # A shorter run does not pay for timing its steps.
# A network needs this many steps, and to see each labelled pixel this often.
FEWEST_STEPS = 800
PRETRAINED_PASSES, NEW_PASSES = 80, 250
MOST_MEMBERS = 16
MOST_BYTES = 4 * 2**30


class Pace(NamedTuple):
    """What one network's step costs. `memory` is the bytes held for the backward pass."""

    seconds: float
    memory: int


def is_open(config: Config, given: dict[str, Any]) -> bool:
    """Whether the number of members is the planner's to choose."""
    return (
        (config.task, config.preset) == ("segmentation", "auto")
        and (config.budget.minutes or 0) >= FEWEST_MINUTES
        and not config.start_from
        and "members" not in given.get("network", {})
    )


def plan_members(plan: Plan, labeled: Sequence[Item], pace: Pace, minutes: float) -> Plan:
    needed, steps = _steps_needed(plan.config, labeled), 60 * minutes / pace.seconds
    members = max(min(round(steps / needed), MOST_MEMBERS, MOST_BYTES // pace.memory), 1)
    reason = f"there is time for about {steps:.0f} steps, and one network needs {needed}"
    settings = merge_settings(plan.config.model_dump(), {"network": {"members": members}})
    choice = Choice({"network.members": members}, reason)
    return Plan(parse_config(settings), [*plan.choices, choice])


def _steps_needed(config: Config, labeled: Sequence[Item]) -> int:
    pixels = sum(math.prod(item.image.shape[1:]) for item in labeled)
    per_step = config.sampling.labeled * math.prod(config.sampling.patch)
    passes = PRETRAINED_PASSES if is_pretrained(config) else NEW_PASSES
    return max(round(passes * pixels / per_step), FEWEST_STEPS)
