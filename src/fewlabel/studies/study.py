"""`STUDY.toml`, and the trials that it asks for."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, PositiveInt

from fewlabel.config import Settings, merge_settings, parse_config, read_settings, validated
from fewlabel.errors import FewlabelError
from fewlabel.limits import MAX_TRIALS

Bound = Literal["lower", "upper"]
Amount = Annotated[int, Field(ge=0)] | Annotated[float, Field(ge=0, lt=1)]


class DataSet(Settings):
    """`val` and `test` are how many annotated images to hold out, or what share of them.

    `first` names the images whose labels are the last to be hidden.
    """

    images: str
    masks: str | None = None
    labels: str | None = None
    boxes: str | None = None
    unlabeled: str | tuple[str, ...] = ()
    target: str | tuple[str, ...] = ()
    val_images: str | None = None
    val_masks: str | None = None
    val_labels: str | None = None
    val_boxes: str | None = None
    test_images: str | None = None
    test_masks: str | None = None
    test_labels: str | None = None
    test_boxes: str | None = None
    val: Amount = 0.1
    test: Amount = 0.2
    first: tuple[str, ...] = ()

    def places(self, root: Path, held: str) -> dict[str, Any]:
        """As `train` spells them, with the folders of `held` as those for validation."""
        places: dict[str, Any] = {}
        for key, value in self.model_dump(
            exclude={"val", "test", "first"}, exclude_none=True
        ).items():
            part, _, kind = key.rpartition("_")
            paths = [
                root / Path(one).expanduser()
                for one in ([value] if isinstance(value, str) else value)
            ]
            if part in ("", held):
                places[f"val_{kind}" if part else kind] = (
                    paths[0] if isinstance(value, str) else paths
                )
        return places


class Variant(Settings):
    """Any other key is a setting."""

    model_config = ConfigDict(extra="allow")
    name: Annotated[str, Field(min_length=1)]
    bound: Bound | None = None


class Study(Settings):
    """`target` is an annotated set from another scanner, on which the models are tested."""

    seeds: PositiveInt = 3
    labeled: PositiveInt | tuple[PositiveInt, ...] = ()
    data: DataSet
    target: DataSet | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    variants: Annotated[list[Variant], Field(min_length=1)]


@dataclass(frozen=True)
class Trial:
    """`labeled` is how many images keep their labels, or None for all that have one."""

    name: str
    bound: Bound | None
    labeled: int | None
    seed: int
    settings: dict[str, Any]

    @property
    def folder(self) -> Path:
        """The hash keeps names apart that differ only in what a file name cannot hold."""
        plain = re.sub(r"[^a-z0-9]+", "-", self.name.lower()).strip("-")[:60]
        mark = hashlib.sha256(self.name.encode()).hexdigest()[:6]
        return Path("trials", f"{plain}-{mark}", f"labels-{self.labeled or 'all'}-seed-{self.seed}")

    def __str__(self) -> str:
        return f"{self.name}, {self.labeled or 'all'} labels, seed {self.seed}"


def read_study(path: Path) -> Study:
    study = validated(Study, read_settings(path))
    names = Counter(variant.name for variant in study.variants)
    if twice := [name for name, count in names.items() if count > 1]:
        raise FewlabelError(f"{path} has two variants named {twice[0]!r}.")
    for variant in study.variants:
        if own := {"seed", "budget", "data"} & set(variant.model_extra or ()):
            raise FewlabelError(
                f"The variant {variant.name!r} sets {min(own)}, which all must share."
            )
    return study


def list_trials(
    study: Study, changes: dict[str, Any], seeds: int | None, minutes: float | None
) -> list[Trial]:
    """Seed by seed, so that a study which is cut short is still balanced.

    `changes` are laid over the study's settings. `minutes` are shared out among all trials.
    """
    counts = dict.fromkeys([study.labeled] if isinstance(study.labeled, int) else study.labeled)
    rows = [
        (variant, count)
        for variant in study.variants
        for count in (counts if counts and variant.bound != "upper" else [None])
    ]
    seeds = study.seeds if seeds is None else seeds
    if not 0 < len(rows) * seeds <= MAX_TRIALS:
        raise FewlabelError(f"A study has 1 to {MAX_TRIALS:,} trials, not {len(rows) * seeds:,}.")
    shared = merge_settings(study.settings, changes)
    if minutes is not None:
        shared |= {"budget": {"minutes": minutes / (len(rows) * seeds)}}
    # The study has made the split, so no trial holds out more.
    shared = merge_settings(shared, {"data": {"val_fraction": 0}})
    return [
        Trial(variant.name, variant.bound, count, seed, _settings(shared, variant) | {"seed": seed})
        for seed in range(seeds)
        for variant, count in rows
    ]


def _settings(shared: dict[str, Any], variant: Variant) -> dict[str, Any]:
    own = ({"method": "supervised"} if variant.bound else {}) | (variant.model_extra or {})
    settings = merge_settings(shared, own)
    try:
        parse_config(settings)
    except FewlabelError as error:
        raise FewlabelError(f"In the variant {variant.name!r}: {error}") from None
    return settings
