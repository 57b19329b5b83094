"""The way back from the working resolution to the input's."""

import math
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from fewlabel.data.resampling import SLAB_VALUES, resize_trailing


def restore(slabs: Iterable[Tensor], rows: int, shape: Sequence[int]) -> Iterator[Tensor]:
    """Resample a stream of (classes, rows, ...) slabs, `rows` in all, linearly to `shape`.

    The result is a stream too, of slabs thin enough that the number of classes hardly matters.
    """
    place = ((torch.arange(shape[0]) + 0.5) * (rows / shape[0]) - 0.5).clamp(0, rows - 1)
    lower, upper = place.floor().long(), place.ceil().long()
    done = seen = 0
    previous = None
    for slab in slabs:
        ready = int((upper < seen + slab.shape[1]).sum())
        chunk = max(1, SLAB_VALUES // (len(slab) * math.prod(shape[1:])))
        for start in range(done, ready, chunk):
            part = slice(start, min(start + chunk, ready))
            maps = _take(slab, lower[part] - seen, previous)
            if rows != shape[0]:
                share = (place[part] - lower[part]).reshape(-1, *[1] * (slab.ndim - 2))
                maps.lerp_(_take(slab, upper[part] - seen, previous), share.to(slab.device))
            yield resize_trailing(maps, shape[1:])
        done, seen, previous = ready, seen + slab.shape[1], slab[:, -1:].clone()


def _take(slab: Tensor, rows: Tensor, previous: Tensor | None) -> Tensor:
    """Row -1 is the last of the slab before."""
    # `index_select` would first copy the whole slab, which is a view with gaps.
    taken = slab[:, rows.clamp_min(0).to(slab.device)]
    if previous is not None:
        taken[:, : int((rows < 0).sum())] = previous
    return taken
