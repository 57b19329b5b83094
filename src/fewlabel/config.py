"""Every setting of a run. Where the paper gives a value, it is the default."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import tomli_w
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from fewlabel.errors import FewlabelError
from fewlabel.options import DataOptions, TaskName

Share = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[tuple[PositiveInt, ...], Field(min_length=2, max_length=3)]
Axes = tuple[Annotated[int, Field(ge=0, le=2)], ...]
IntensityName = Literal[
    "autocontrast", "equalize", "posterize", "solarize", "invert", "color", "contrast",
    "brightness", "gamma", "bias", "blur", "noise",
]  # fmt: skip
GeometryName = Literal["rotation", "shift", "scale", "flip"]


class Settings(BaseModel):
    """Immutable, and strict about unknown keys so that a typing slip is never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Budget(Settings):
    minutes: PositiveFloat | None = None
    steps: PositiveInt | None = None

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if (self.minutes is None) == (self.steps is None):
            raise ValueError("give either minutes or steps")
        return self


class Window(Settings):
    """The fixed range of one channel whose values have a physical meaning, as CT's do."""

    channel: Annotated[int, Field(ge=0)] = 0
    low: float
    high: float


class InputSettings(Settings):
    """How a file's pixels become the network's input."""

    dimensions: Literal[2, 3] = 2
    channels: PositiveInt = 3
    color: bool = True
    scaling: Literal["bytes", "percentile", "standard"] = "bytes"
    windows: tuple[Window, ...] = ()
    # The working resolution: the first of these four that applies. Zero and () mean unset.
    size: tuple[PositiveInt, ...] = ()
    spacing: tuple[PositiveFloat, ...] = ()
    longer_side: Annotated[int, Field(ge=0)] = 0
    scale: PositiveFloat = 1.0
    by_slices: bool = False
    oriented: bool = False  # Whether the training volumes said how they lie in space.

    @property
    def network_dimensions(self) -> int:
        return 2 if self.by_slices else self.dimensions


class NetworkSettings(Settings):
    encoder: str = "plain"
    weights: str = "none"
    stages: Annotated[int, Field(ge=1, le=48)] = 4
    widths: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (32, 64, 128, 256)
    decoder: Literal["unet", "unet++", "light"] = "unet"
    output_stride: Literal[1, 2, 4, 8] = 1
    norm: Literal["batch", "group"] = "batch"
    dropout: Share = 0.5
    members: Annotated[int, Field(ge=1, le=64)] = 1


class SamplingSettings(Settings):
    patch: Size = (256, 256)
    whole: bool = False
    labeled: PositiveInt = 8
    unlabeled: PositiveInt = 8
    foreground: Share = 0.0
    margin: Annotated[float, Field(ge=1, le=3)] = 1.0


class GeometrySettings(Settings):
    rotation: NonNegativeFloat = 10.0
    scale: tuple[PositiveFloat, PositiveFloat] = (0.75, 1.25)
    shift: NonNegativeFloat = 32.0
    flips: Axes = (0, 1)
    exact: Share = 0.0


class MildSettings(GeometrySettings):
    """Tb."""

    saturation: Share = 0.1
    hue: Share = 0.1
    shuffle_channels: bool = True
    lighting: Share = 0.0
    intensity: tuple[IntensityName, ...] = ()
    intensity_chance: Share = 0.5


class ExtremeSettings(GeometrySettings):
    """Te."""

    intensity: tuple[IntensityName, ...] = (
        "autocontrast", "equalize", "posterize", "solarize", "invert", "color", "contrast",
        "brightness",
    )  # fmt: skip
    intensity_count: Annotated[int, Field(ge=0)] = 3
    geometry: tuple[GeometryName, ...] = ("rotation", "shift", "scale", "flip")
    geometry_count: Annotated[int, Field(ge=0)] = 1
    mix_chance: Share = 0.5
    mix_size: tuple[Share, Share] = (0.0, 0.5)
    as_augmentation: bool = False


class LossSettings(Settings):
    cross_entropy: NonNegativeFloat = 0.0
    per_image: bool = False


class ConsistencySettings(Settings):
    weight: NonNegativeFloat = 1.0
    ramp: tuple[Share, Share] = (0.4, 0.7)
    earliest_step: Annotated[int, Field(ge=0)] = 0
    on_labeled: bool = True
    on_unlabeled: bool = True
    exclusive: bool = True
    teacher: Literal["average", "student"] = "average"
    threshold: Share = 0.95
    temperature: PositiveFloat = 1.0
    one_piece: bool = False
    own_statistics: bool = False
    retreat: bool = False
    screen: Share = 0.0

    @model_validator(mode="after")
    def _on_something(self) -> Self:
        if not (self.on_labeled or self.on_unlabeled):
            raise ValueError("on_labeled and on_unlabeled cannot both be false")
        return self


class TeacherSettings(Settings):
    decay: Share = 0.999
    horizon: Annotated[float, Field(gt=0, le=1)] = 0.05


class OptimizerSettings(Settings):
    name: Literal["adamw", "muon"] = "adamw"
    rate: PositiveFloat = 1e-3
    encoder_rate: NonNegativeFloat = 1.0
    freeze_depthwise: bool = False
    weight_decay: NonNegativeFloat = 0.0
    warmup: Share = 0.0
    schedule: Literal["constant", "cosine", "trapezoid"] = "constant"
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    compile: bool = False
    cuda_graph: bool = False


class ValidationSettings(Settings):
    rounds: PositiveInt = 20
    tolerance: Share = 0.0


class InferenceSettings(Settings):
    tile: Size = (1024, 1024)
    overlap: Annotated[int, Field(ge=0)] = 64
    flips: Axes = ()
    lean: float = 0.0


class Config(Settings):
    task: TaskName = "segmentation"
    method: str = "extreme"
    preset: Literal["auto", "paper"] = "auto"
    seed: Annotated[int, Field(ge=0)] = 0
    start_from: str | None = None
    budget: Budget = Budget(steps=20_000)
    data: DataOptions = DataOptions()
    input: InputSettings = InputSettings()
    network: NetworkSettings = NetworkSettings()
    sampling: SamplingSettings = SamplingSettings()
    mild: MildSettings = MildSettings()
    extreme: ExtremeSettings = ExtremeSettings()
    loss: LossSettings = LossSettings()
    consistency: ConsistencySettings = ConsistencySettings()
    teacher: TeacherSettings = TeacherSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    validation: ValidationSettings = ValidationSettings()
    inference: InferenceSettings = InferenceSettings()

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))


Kind = TypeVar("Kind", bound=Settings)


def parse_config(values: dict[str, Any]) -> Config:
    return validated(Config, values)


def validated(kind: type[Kind], values: dict[str, Any]) -> Kind:
    """Check nested settings, naming each key that is wrong."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        lines = [
            f"Setting {'.'.join(map(str, fault['loc']))}: "
            + ("no such setting" if fault["type"] in _UNKNOWN_KEY else fault["msg"])
            for fault in error.errors()
        ]
        raise FewlabelError("\n".join(lines)) from None


_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML file, which may be any part of a full configuration."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise FewlabelError(f"{path} is not TOML in UTF-8: {error}") from None


def merge_settings(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Lay `changes` over `base`, key by key. A budget is replaced whole."""
    merged = dict(base)
    for name, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(name), dict)
        merged[name] = base[name] | value if nested and name != "budget" else value
    return merged
