"""Te, the distortion that only the student sees: intensity, then geometry, then mixing."""

from dataclasses import dataclass, replace
from typing import Self

from torch import Tensor

from fewlabel.config import ExtremeSettings
from fewlabel.transforms.distortion import Distortion, draw_distortion
from fewlabel.transforms.draws import choose
from fewlabel.transforms.geometry import Warp, draw_warp
from fewlabel.transforms.mixing import Mix, draw_mix


@dataclass(frozen=True)
class ExtremeDraw:
    """One draw of Te."""

    distortion: Distortion
    warp: Warp
    mix: Mix

    def image(self, images: Tensor, donors: Tensor | None = None) -> Tensor:
        """Without `donors`, nothing is mixed in."""
        images = self.warp.image(self.distortion.image(images))
        return images if donors is None else self.mix.paste(images, donors)

    def target(self, maps: Tensor, donors: Tensor | None = None) -> Tensor:
        """Move probabilities with the image. `donors` are those of the donor images."""
        maps = self.warp.target(maps)
        return maps if donors is None else self.mix.paste(maps, donors)

    def coarser(self, stride: int) -> Self:
        """The same draw for 2D targets that have one value per `stride` pixels."""
        inside = self.mix.inside[..., stride // 2 :: stride, stride // 2 :: stride]
        return replace(self, warp=self.warp.coarser(stride), mix=Mix(inside))


class Extreme:
    """Te."""

    def __init__(self, settings: ExtremeSettings | None = None) -> None:
        self.settings = settings or ExtremeSettings()

    def draw(self, images: Tensor) -> ExtremeDraw:
        settings = self.settings
        moves = choose(images, settings.geometry_count, len(settings.geometry))
        active = {name: moves[:, index] for index, name in enumerate(settings.geometry)}
        return ExtremeDraw(
            distortion=draw_distortion(images, settings.intensity, settings.intensity_count),
            warp=draw_warp(images, settings, active=active),
            mix=draw_mix(images, settings.mix_chance, settings.mix_size),
        )
