"""The choices that every preset shares, and the checks of a finished plan."""

from typing import Any

import torch

from fewlabel.config import Config
from fewlabel.data.cases import Note
from fewlabel.data.survey import Survey
from fewlabel.devices import pick_precision
from fewlabel.errors import FewlabelError
from fewlabel.methods import find_method
from fewlabel.planning import classification, detection, inputs, paper, segmentation
from fewlabel.planning.plan import Draft, Plan
from fewlabel.planning.profile import profile_data
from fewlabel.planning.shift import describe_shift
from fewlabel.planning.symmetry import plan_flips

DEFAULT_MINUTES = 10.0
_RECIPES = {
    "segmentation": segmentation.plan,
    "classification": classification.plan,
    "detection": detection.plan,
}


def make_plan(survey: Survey, device: torch.device, given: dict[str, Any]) -> Plan:
    """`given` holds the user's own settings, nested as in `config.toml`."""
    if given.get("task", survey.task) != survey.task:
        raise FewlabelError(
            f"The settings are for {given['task']}, and the data for {survey.task}."
        )
    draft = Draft(given | {"task": survey.task})
    method = find_method(draft.config.method, survey.task)
    draft.insist(f"this is part of the method '{draft.config.method}'", **method.settings)
    sliced = draft.config.input.by_slices if draft.is_given("input", "by_slices") else None
    profile = profile_data(survey, sliced)
    preset = draft.config.preset
    if "budget" not in given:
        full_length = preset == "paper" and device.type == "cuda"
        budget = {"steps": 20_000} if full_length else {"minutes": DEFAULT_MINUTES}
        draft.choose(f"no budget was given, and this suits a {device.type} device", budget=budget)
    if profile.shifted:
        survey.notes.append(Note(describe_shift(survey.cases)))
    inputs.plan_channels(draft, profile)
    inputs.plan_scaling(draft, profile)
    plan_flips(draft, profile, every_axis=preset == "paper")
    if preset == "paper":
        paper.plan(draft, profile)
    else:
        _RECIPES[survey.task](draft, profile, device.type == "cuda")
    _check(draft.config, device)
    return draft.finish()


def _check(config: Config, device: torch.device) -> None:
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
        raise FewlabelError(
            "--weights is for pretrained encoders, and this plan has none. Leave it out, or for an "
            "earlier run use --start-from."
        )
    for key in ("spacing", "size"):
        if len(getattr(config.input, key)) not in (0, config.input.dimensions):
            raise FewlabelError(f"Setting input.{key}: give {config.input.dimensions} values.")
    for key, used in (
        ("input.by_slices", config.input.by_slices),
        ("consistency.screen", config.consistency.screen),
    ):
        if used and config.task != "segmentation":
            raise FewlabelError(f"Setting {key}: it is for segmentation only.")
    if config.consistency.one_piece and (config.task, dimensions) != ("segmentation", 2):
        raise FewlabelError("Setting consistency.one_piece: it is for 2D segmentation only.")
    if config.extreme.as_augmentation and config.task == "detection":
        raise FewlabelError("Setting extreme.as_augmentation: boxes cannot follow Te's mixing.")
    if config.optimizer.cuda_graph and (
        device.type != "cuda" or pick_precision(device, config.optimizer.precision) == torch.float16
    ):
        raise FewlabelError("Setting optimizer.cuda_graph: it needs CUDA, and no float16.")
