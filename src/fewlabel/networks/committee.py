"""Several networks of one design, which learn apart and answer together."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from fewlabel.networks.heads import Network


class Committee(nn.Module):
    """In training the images are dealt out to the members. Otherwise their logits are averaged."""

    def __init__(self, members: Sequence[Network]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.multiple, self.layout = members[0].multiple, members[0].layout

    def forward(self, images: Tensor) -> Tensor:
        if self.training:
            return self.dealt(images)
        first, *others = self.members
        return sum((member(images) for member in others), first(images)) / len(self.members)

    def dealt(self, images: Tensor) -> Tensor:
        """Each image is answered by one member, in turn. All must get equally many."""
        count = len(self.members)
        outputs = [member(images[number::count]) for number, member in enumerate(self.members)]
        return torch.stack(outputs, dim=1).flatten(0, 1)


def as_one(members: Sequence[Network]) -> Network | Committee:
    return Committee(members) if len(members) > 1 else members[0]


def members_of(network: nn.Module) -> list[Network]:
    """A lone network is its own only member."""
    members = network.members if isinstance(network, Committee) else [network]
    return cast(list[Network], list(members))
