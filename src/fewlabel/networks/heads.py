"""Whole networks, from images in [0, 1] to a task's outputs."""

import math

import torch
from torch import Tensor, nn

from fewlabel.config import NetworkSettings
from fewlabel.errors import FewlabelError
from fewlabel.networks.decoders import DECODERS
from fewlabel.networks.encoders import PlainEncoder, TimmEncoder, width_at
from fewlabel.networks.layers import Layers, channels_last, enlarge

# Close to the statistics that pretrained encoders saw, and harmless for the rest.
MEAN, DEVIATION = 0.45, 0.225
BOX_STRIDE = 4
BOX_CHANNELS = 4


class Network(nn.Module):
    """An encoder and what a subclass adds. Each side of the input must divide by `multiple`."""

    head: nn.Conv2d | nn.Conv3d | nn.Linear

    def __init__(
        self,
        settings: NetworkSettings,
        *,
        dimensions: int,
        channels: int,
        classes: int,
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        layers = Layers(dimensions, settings.norm)
        self.encoder: PlainEncoder | TimmEncoder
        if settings.encoder == "plain":
            self.encoder = PlainEncoder(channels, settings, layers)
        elif dimensions == 2:
            self.encoder = TimmEncoder(channels, settings, layers, pretrained=pretrained)
        else:
            raise FewlabelError(
                f"{settings.encoder} is a 2D encoder. For volumes, set network.encoder to "
                '"plain" or input.by_slices to true.'
            )
        self.multiple = self.encoder.strides[-1]
        self.layout = channels_last(dimensions)
        self.build(settings, layers, classes)
        self.to(memory_format=self.layout)

    def build(self, settings: NetworkSettings, layers: Layers, classes: int) -> None:
        raise NotImplementedError

    def encode(self, images: Tensor) -> list[Tensor]:
        size = tuple(images.shape[2:])
        if any(side % self.multiple for side in size):
            fitting = tuple(math.ceil(side / self.multiple) * self.multiple for side in size)
            raise FewlabelError(f"This network cannot take the size {size}; {fitting} would work.")
        return self.encoder(((images - MEAN) / DEVIATION).contiguous(memory_format=self.layout))


class Segmenter(Network):
    """Logits for each pixel. `classes` counts the background."""

    stride = 1

    def build(self, settings: NetworkSettings, layers: Layers, classes: int) -> None:
        strides = self.encoder.strides
        self.finest = sum(stride < settings.output_stride for stride in strides[:-1])
        widths = [width_at(stride, settings.widths) for stride in strides[self.finest :]]
        self.decoder = DECODERS[settings.decoder](
            self.encoder.channels[self.finest :], widths, layers
        )
        self.head = layers.conv(self.decoder.width, classes, 1, bias=True)

    def forward(self, images: Tensor) -> Tensor:
        logits = self.head(self.decoder(self.encode(images)[self.finest :]))
        # With few classes, softmax and the losses are much faster on whole planes.
        logits = logits.to(torch.float32, memory_format=torch.contiguous_format).contiguous()
        return enlarge(logits, [side // self.stride for side in images.shape[2:]])


class Detector(Segmenter):
    """For each cell of four pixels a side: a logit per class that an object's centre is there.

    Four more channels follow, in cells and rows first: the way to that centre, and the
    logarithm of the object's size.
    """

    stride = BOX_STRIDE

    def build(self, settings: NetworkSettings, layers: Layers, classes: int) -> None:
        super().build(settings, layers, classes + BOX_CHANNELS)
        self.multiple = math.lcm(self.multiple, self.stride)
        assert self.head.bias is not None
        # Few cells hold a centre, and the planner makes a typical object about six cells wide.
        nn.init.constant_(self.head.bias[:classes], -3.0)
        nn.init.constant_(self.head.bias[-2:], math.log(6))


class Classifier(Network):
    """Logits for the whole image, from the means of the encoder's two deepest feature maps."""

    def build(self, settings: NetworkSettings, layers: Layers, classes: int) -> None:
        widths = self.encoder.channels[-2:]
        self.norms = nn.ModuleList(map(layers.normalizer, widths))
        self.dropout = nn.Dropout(settings.dropout)
        self.head = nn.Linear(sum(widths), classes)
        # A few labels would never undo a random start.
        nn.init.zeros_(self.head.weight)

    def forward(self, images: Tensor) -> Tensor:
        deepest = zip(self.norms, self.encode(images)[-2:], strict=True)
        means = torch.cat([norm(maps).flatten(2).mean(dim=2) for norm, maps in deepest], dim=1)
        return self.head(self.dropout(means)).float()
