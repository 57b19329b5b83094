"""An encoder, a decoder and a head: from images in [0, 1] to logits of the same size."""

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


class Segmenter(nn.Module):
    """`classes` counts the background. Each side of the input must divide by `multiple`."""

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
        strides = self.encoder.strides
        self.finest = sum(stride < settings.output_stride for stride in strides[:-1])
        widths = [width_at(stride, settings.widths) for stride in strides[self.finest :]]
        self.decoder = DECODERS[settings.decoder](
            self.encoder.channels[self.finest :], widths, layers
        )
        self.head = layers.conv(self.decoder.width, classes, 1, bias=True)
        self.multiple = strides[-1]
        self.layout = channels_last(dimensions)
        self.to(memory_format=self.layout)

    def forward(self, images: Tensor) -> Tensor:
        size = tuple(images.shape[2:])
        if any(side % self.multiple for side in size):
            fitting = tuple(math.ceil(side / self.multiple) * self.multiple for side in size)
            raise FewlabelError(f"This network cannot take the size {size}; {fitting} would work.")
        images = ((images - MEAN) / DEVIATION).contiguous(memory_format=self.layout)
        logits = self.head(self.decoder(self.encoder(images)[self.finest :]))
        # With few classes, softmax and the losses are much faster on whole planes.
        return enlarge(
            logits.to(torch.float32, memory_format=torch.contiguous_format).contiguous(), size
        )
