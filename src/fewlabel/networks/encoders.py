"""Encoders give feature maps from fine to coarse, and state their `channels` and `strides`."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.config import NetworkSettings
from fewlabel.errors import FewlabelError
from fewlabel.networks.layers import Dropout, Layers


def width_at(stride: int, widths: tuple[int, ...]) -> int:
    """`widths` lists strides 1, 2, 4 and so on. Its last entry serves all coarser ones."""
    return widths[min(stride.bit_length(), len(widths)) - 1]


def is_transformer(encoder: str) -> bool:
    return encoder.startswith(("vit_", "deit"))


def coarsest_stride(settings: NetworkSettings) -> int:
    """What an input's sides must be multiples of. Known without importing timm for the usual."""
    if settings.encoder.startswith(("plain", "resnet")):
        return 2**settings.stages
    if settings.encoder.startswith("convnext"):
        return 2 ** (settings.stages + 1)
    with torch.random.fork_rng(devices=[]):
        return _create_backbone(3, settings, pretrained=False).feature_info.reduction()[-1]


class PlainEncoder(nn.Module):
    """The paper's: blocks of two convolutions, each followed by dropout and pooling."""

    def __init__(self, inputs: int, settings: NetworkSettings, layers: Layers) -> None:
        super().__init__()
        self.strides = [2**level for level in range(settings.stages + 1)]
        widths = [width_at(stride, settings.widths) for stride in self.strides[:-1]]
        self.channels = [*widths, widths[-1]]
        self.blocks = nn.ModuleList(map(layers.block, [inputs, *widths], widths))
        self.dropout = Dropout(settings.dropout)
        self.pool = layers.pool()

    def forward(self, maps: Tensor) -> list[Tensor]:
        features = []
        for block in self.blocks:
            features.append(self.dropout(block(maps)))
            maps = self.pool(features[-1])
        return [*features, maps]


class TimmEncoder(nn.Module):
    """A timm backbone, with one new convolution for each stride finer than its first."""

    def __init__(
        self, inputs: int, settings: NetworkSettings, layers: Layers, *, pretrained: bool
    ) -> None:
        super().__init__()
        self.backbone = _create_backbone(inputs, settings, pretrained)
        if settings.norm == "group":
            _replace_batch_norm(self.backbone, layers)
        strides: list[int] = self.backbone.feature_info.reduction()
        self.detail_strides = [
            s for s in (1, 2, 4, 8) if settings.output_stride <= s <= strides[0] / 2
        ]
        widths = [width_at(stride, settings.widths) for stride in self.detail_strides]
        self.details = nn.ModuleList(map(layers.unit, [inputs, *widths], widths))
        self.strides = [*self.detail_strides, *strides]
        self.channels = [*widths, *self.backbone.feature_info.channels()]

    def forward(self, images: Tensor) -> list[Tensor]:
        features, maps, reached = [], images, 1
        for stride, detail in zip(self.detail_strides, self.details, strict=True):
            maps = detail(F.avg_pool2d(maps, stride // reached) if stride > reached else maps)
            features.append(maps)
            reached = stride
        return [*features, *self.backbone(images)]


def _replace_batch_norm(parent: nn.Module, layers: Layers) -> None:
    """The learned gains and offsets stay, and so does an activation that timm put inside."""
    for name, child in parent.named_children():
        if isinstance(child, nn.BatchNorm2d):
            norm = layers.normalizer(child.num_features)
            norm.weight, norm.bias = child.weight, child.bias
            setattr(parent, name, nn.Sequential(norm, *child.children()))
        else:
            _replace_batch_norm(child, layers)


def _create_backbone(inputs: int, settings: NetworkSettings, pretrained: bool) -> Any:
    import timm

    name = settings.encoder
    # This also refuses timm's "source:path" names, which a stranger's model could carry.
    if ":" in name or not timm.is_model(name):
        raise FewlabelError(f"Setting network.encoder: timm has no model named {name!r}.")
    options: dict[str, Any] = {"features_only": True, "in_chans": inputs}
    if is_transformer(name):
        # All of a transformer's blocks share one stride, so only the last one is decoded.
        options |= {"out_indices": (settings.stages - 1,), "dynamic_img_size": True}
    else:
        options["out_indices"] = tuple(range(settings.stages))
    try:
        if not pretrained or settings.weights == "none":
            return timm.create_model(name, **options)
    except (AssertionError, IndexError, RuntimeError) as error:
        raise FewlabelError(f"{name} cannot give {settings.stages} stages: {error}") from None
    if settings.weights != "hub":
        options["pretrained_cfg_overlay"] = {"file": str(Path(settings.weights).expanduser())}
    try:
        return timm.create_model(name, pretrained=True, **options)
    except Exception as error:  # The hub's client and the weight readers share no error type.
        _create_backbone(inputs, settings, pretrained=False)
        origin = "downloaded" if settings.weights == "hub" else f"read from {settings.weights}"
        raise FewlabelError(
            f"The pretrained weights of {name} could not be {origin} ({type(error).__name__}).\n"
            f"Either fetch model.safetensors from huggingface.co/timm/{name} and pass "
            "--weights FILE, or train without pretraining: --weights none."
        ) from error
