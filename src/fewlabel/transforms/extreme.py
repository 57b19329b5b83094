"""Te, the distortion that only the student sees: intensity, then geometry, then mixing."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.config import ExtremeSettings, IntensityName
from fewlabel.transforms.draws import choose, spread
from fewlabel.transforms.geometry import Warp, draw_warp
from fewlabel.transforms.intensity import OPERATIONS
from fewlabel.transforms.mixing import Mix, draw_mix


@dataclass(frozen=True)
class ExtremeDraw:
    """One draw of Te. `chosen` is (images, operations), in the order of `amounts`."""

    amounts: dict[IntensityName, Tensor]
    chosen: Tensor
    warp: Warp
    mix: Mix

    def image(self, images: Tensor, donors: Tensor | None = None) -> Tensor:
        """Without `donors`, nothing is mixed in."""
        # Every operation runs on the whole batch, so that shapes never depend on the draw.
        for index, (name, amount) in enumerate(self.amounts.items()):
            changed = OPERATIONS[name].apply(images, amount)
            images = torch.lerp(images, changed, spread(self.chosen[:, index], images).float())
        images = self.warp.image(images)
        return images if donors is None else self.mix.paste(images, donors)

    def target(self, maps: Tensor, donors: Tensor | None = None) -> Tensor:
        """Move probabilities with the image. `donors` are those of the donor images."""
        maps = self.warp.target(maps)
        return maps if donors is None else self.mix.paste(maps, donors)


class Extreme:
    """Te."""

    def __init__(self, settings: ExtremeSettings | None = None) -> None:
        self.settings = settings or ExtremeSettings()

    def draw(self, images: Tensor) -> ExtremeDraw:
        settings = self.settings
        names = [name for name in OPERATIONS if name in settings.intensity]
        moves = choose(images, settings.geometry_count, len(settings.geometry))
        active = {name: moves[:, index] for index, name in enumerate(settings.geometry)}
        return ExtremeDraw(
            amounts={name: OPERATIONS[name].draw(images) for name in names},
            chosen=choose(images, settings.intensity_count, len(names)),
            warp=draw_warp(images, settings, active=active),
            mix=draw_mix(images, settings.mix_chance, settings.mix_size),
        )
