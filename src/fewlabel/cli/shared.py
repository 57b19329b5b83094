"""Options that several commands take, declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer

from fewlabel.options import option

Command = TypeVar("Command", bound=Callable[..., None])


@dataclass(frozen=True, kw_only=True)
class MoreFolders:
    masks: Path | None = option(None, "Masks, to segment. May be the images' folder.", "DIR")
    labels: Path | None = option(
        None, "A table of classes, or one folder of images per class, to classify.", "PATH"
    )
    boxes: Path | None = option(None, "Pascal VOC XML or COCO JSON, to detect.", "PATH")
    unlabeled: list[Path] | None = option(None, "More unlabelled images. May be repeated.", "DIR")
    target: list[Path] | None = option(
        None, "Unlabelled images of the scanner or site to adapt to. May be repeated.", "DIR"
    )
    val_images: Path | None = option(None, "Validation images.", "DIR")
    val_masks: Path | None = option(None, "Their masks.", "DIR")
    val_labels: Path | None = option(None, "Their classes (default: as for --labels).", "PATH")
    val_boxes: Path | None = option(None, "Their boxes (default: those of --boxes).", "PATH")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    minutes: float | None = option(None, "Wall time of the whole command.", "N")
    steps: int | None = option(None, "Training steps, in place of a time.", "N")
    method: str | None = option(
        None, "extreme (default), supervised, li, cui, perone, dong, fixmatch or unimatch.", "NAME"
    )
    preset: Literal["auto", "paper"] | None = option(None, "Our recipe (default) or the paper's.")
    config: Path | None = option(None, "Settings that override the plan.", "FILE.toml")
    weights: str | None = option(None, "A local file of encoder weights, or 'none'.", "FILE")
    start_from: Path | None = option(None, "An earlier run whose model to start from.", "RUN")
    seed: int | None = option(None, "Seed of all random choices (default 0).", "N")


@dataclass(frozen=True, kw_only=True)
class StudyChanges:
    root: Path | None = option(None, "Where the study's paths start (default: its folder).", "DIR")
    minutes: float | None = option(None, "Scale the study down: time for all trials together.", "N")
    steps: int | None = option(None, "Steps of each trial, in place of the study's budget.", "N")
    seeds: int | None = option(None, "Trials of each variant, in place of the study's.", "N")
    preset: Literal["auto", "paper"] | None = option(None, "A recipe in place of the study's.")
    config: Path | None = option(None, "Settings that override the study's.", "FILE.toml")


@dataclass(frozen=True, kw_only=True)
class Hardware:
    device: str | None = option(None, "cpu, cuda, cuda:1 or mps. Picked by itself.", "NAME")


def taking(*groups: Any) -> Callable[[Command], Command]:
    """Turn a command's `**options` into one option for each field of the dataclasses."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=Annotated[
                    field.type, typer.Option("--" + field.name.replace("_", "-"), **field.metadata)
                ],
            )
            for group in groups
            for field in fields(group)
        ]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
