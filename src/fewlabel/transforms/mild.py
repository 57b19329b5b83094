"""Tb, the ordinary augmentation of labelled images."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from fewlabel.config import MildSettings
from fewlabel.transforms import intensity
from fewlabel.transforms.distortion import Distortion, draw_distortion
from fewlabel.transforms.draws import spread, uniform
from fewlabel.transforms.geometry import Warp, draw_warp


@dataclass(frozen=True)
class MildDraw:
    """One draw of Tb. A part that is None is switched off."""

    warp: Warp
    hue_and_saturation: Tensor | None
    channel_order: Tensor | None
    lighting: Tensor | None
    distortion: Distortion

    def image(self, images: Tensor) -> Tensor:
        images = self.warp.image(images)
        if self.hue_and_saturation is not None:
            turn, change = self.hue_and_saturation.unbind()
            images = intensity.hue_and_saturation(images, turn, 1 + change)
        if self.channel_order is not None:
            images = images.gather(1, spread(self.channel_order, images).expand_as(images))
        if self.lighting is not None:
            exponent, contrast, gain = self.lighting.unbind(dim=1)
            images = intensity.contrast(intensity.gamma(images, exponent), contrast)
            images = intensity.brightness(images, gain).clamp(0, 1)
        return self.distortion.image(images)

    def target(self, maps: Tensor) -> Tensor:
        """Move one-hot masks or probabilities with the image."""
        return self.warp.target(maps)


class Mild:
    """Tb. Its colour changes apply to 2D images of three channels only."""

    def __init__(self, settings: MildSettings | None = None) -> None:
        self.settings = settings or MildSettings()

    def draw(self, images: Tensor, *, size: Sequence[int] | None = None) -> MildDraw:
        """With `size`, the output is the centre of the warped image."""
        settings = self.settings
        colored = images.ndim == 4 and images.shape[1] == 3
        tint = order = lighting = None
        if colored and (settings.hue or settings.saturation):
            tint = uniform(images, -1, 1, 2).T.clone()
            tint[0] *= settings.hue
            tint[1] *= settings.saturation
        if colored and settings.shuffle_channels:
            order = uniform(images, 0, 1, 3).argsort(dim=1)
        if settings.lighting:
            lighting = uniform(images, -settings.lighting, settings.lighting, 3).exp()
        warp = draw_warp(images, settings, size=size)
        output = images.new_empty(*images.shape[:2], *warp.grid.shape[1:-1])
        distortion = draw_distortion(output, settings.intensity, 2, settings.intensity_chance)
        return MildDraw(warp, tint, order, lighting, distortion)
