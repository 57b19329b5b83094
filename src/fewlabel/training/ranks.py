"""Several processes under `torchrun`. The first decides and writes, and the others only step."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from fewlabel.errors import FewlabelError


@dataclass(frozen=True)
class Ranks:
    own: int = 0
    count: int = 1

    @classmethod
    def launched(cls) -> "Ranks":
        if not distributed.is_available() or not distributed.is_torchelastic_launched():
            return cls()
        return cls(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))

    def share(self, message: Any = None) -> Any:
        """The first rank's message. It travels between hosts, so no GPU waits for it."""
        if self.count == 1:
            return message
        box = [message]
        try:
            distributed.broadcast_object_list(box, device=torch.device("cpu"))
        except RuntimeError:
            raise FewlabelError("Another process of this run has ended.") from None
        return box[0]


@contextmanager
def joined(device: torch.device) -> Iterator[Ranks]:
    ranks = Ranks.launched()
    if ranks.count == 1:
        yield ranks
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    # The others wait for as long as the first takes to read the data.
    distributed.init_process_group(backend, timeout=timedelta(days=1))
    try:
        yield ranks
    finally:
        distributed.destroy_process_group()
