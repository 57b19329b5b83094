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
    unlabeled: list[Path] | None = option(None, "More unlabelled images. May be repeated.", "DIR")
    target: list[Path] | None = option(
        None, "Unlabelled images of the scanner or site to adapt to. May be repeated.", "DIR"
    )
    val_images: Path | None = option(None, "Validation images.", "DIR")
    val_masks: Path | None = option(None, "Their masks.", "DIR")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    minutes: float | None = option(None, "Wall time of the whole command.", "N")
    steps: int | None = option(None, "Training steps, in place of a time.", "N")
    method: str | None = option(None, "extreme (the default) or supervised.", "NAME")
    preset: Literal["auto", "paper"] | None = option(None, "Our recipe (default) or the paper's.")
    config: Path | None = option(None, "Settings that override the plan.", "FILE.toml")
    weights: str | None = option(None, "A local file of encoder weights, or 'none'.", "FILE")
    start_from: Path | None = option(None, "An earlier run whose model to start from.", "RUN")
    seed: int | None = option(None, "Seed of all random choices (default 0).", "N")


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
