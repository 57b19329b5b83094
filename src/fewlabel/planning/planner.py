"""The choices that every preset shares, and the checks of a finished plan."""

from typing import Any

import torch

from fewlabel.config import Config
from fewlabel.data.survey import Survey
from fewlabel.errors import FewlabelError
from fewlabel.methods import find_method
from fewlabel.planning import auto, inputs, paper
from fewlabel.planning.plan import Draft, Plan
from fewlabel.planning.profile import profile_data
from fewlabel.planning.shift import describe_shift
from fewlabel.planning.symmetry import plan_flips

DEFAULT_MINUTES = 10.0


def make_plan(survey: Survey, device: torch.device, given: dict[str, Any]) -> Plan:
    """`given` holds the user's own settings, nested as in `config.toml`."""
    draft = Draft(given)
    sliced = draft.config.input.by_slices if draft.is_given("input", "by_slices") else None
    profile = profile_data(survey, sliced)
    preset = draft.config.preset
    find_method(draft.config.method)
    if "budget" not in given:
        full_length = preset == "paper" and device.type == "cuda"
        budget = {"steps": 20_000} if full_length else {"minutes": DEFAULT_MINUTES}
        draft.choose(f"no budget was given, and this suits a {device.type} device", budget=budget)
    if profile.shifted:
        survey.notes.append(describe_shift(survey.cases))
    inputs.plan_channels(draft, profile)
    inputs.plan_scaling(draft, profile)
    plan_flips(draft, profile, every_axis=preset == "paper")
    if preset == "paper":
        paper.plan(draft, profile)
    else:
        auto.plan(draft, profile, device)
    _check(draft.config)
    return draft.finish()


def _check(config: Config) -> None:
    """Settings that are each valid, but not together."""
    dimensions = config.input.network_dimensions
    for key, sides in (
        ("sampling.patch", config.sampling.patch),
        ("inference.tile", config.inference.tile),
    ):
        if len(sides) != dimensions:
            raise FewlabelError(f"Setting {key}: a {dimensions}D network needs {dimensions} sides.")
    if any(axis >= dimensions for axis in config.inference.flips):
        raise FewlabelError(f"Setting inference.flips: a {dimensions}D network has no such axis.")
    if config.network.encoder == "plain" and config.network.weights not in ("none", "hub"):
        raise FewlabelError("--weights is for timm encoders. For an earlier run, use --start-from.")
    if len(config.input.spacing) not in (0, config.input.dimensions):
        raise FewlabelError(f"Setting input.spacing: give {config.input.dimensions} values.")
