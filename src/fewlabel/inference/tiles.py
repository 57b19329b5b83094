"""Covering an image with overlapping tiles, and blending them as a stream of finished rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import torch
from torch import Tensor


def lay_tiles(length: int, largest: int, overlap: int, multiple: int) -> tuple[list[int], int]:
    """Starts and size of the fewest equal tiles that cover one axis.

    Both are multiples of the network's stride, so every tile pools the pixels as one pass would.
    """
    cells, most = math.ceil(length / multiple), max(largest // multiple, 1)
    if cells <= most:
        return [0], cells * multiple
    shared = min(math.ceil(overlap / multiple), most // 2)
    count = math.ceil((cells - shared) / (most - shared))
    size = math.ceil((cells + (count - 1) * shared) / count)
    return [i * (cells - size) // (count - 1) * multiple for i in range(count)], size * multiple


def _fades(starts: list[int], size: int) -> list[Tensor]:
    """Each tile's weights along one axis. They sum to 1, and vanish toward a shared edge."""
    from_edge = torch.minimum(torch.arange(size), torch.arange(size).flip(0)) + 0.5
    weight = from_edge**3
    total = torch.zeros(starts[-1] + size)
    for start in starts:
        total[start : start + size] += weight
    return [weight / total[start : start + size] for start in starts]


def blend_tiles(
    image: Tensor,
    infer: Callable[[Tensor], Tensor],
    tile: Sequence[int],
    overlap: int,
    multiples: Sequence[int],
) -> Iterator[Tensor]:
    """Yield `infer`'s maps for a (channels, *spatial) image, in slabs along the first axis.

    Only one row of tiles is held at a time. A slab is valid until the next one is asked for.
    """
    shape = image.shape[1:]
    layout = [lay_tiles(n, t, overlap, m) for n, t, m in zip(shape, tile, multiples, strict=True)]
    sizes = [size for _, size in layout]
    rows, *across = [
        list(zip(starts, _fades(starts, size), strict=True)) for starts, size in layout
    ]
    band: Tensor | None = None
    for index, row in enumerate(rows):
        for places in product(*across):
            starts, fades = zip(row, *places, strict=True)
            window = [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)]
            maps = infer(image[:, *window])
            if band is None:
                band = maps.new_zeros(len(maps), min(sizes[0], shape[0]), *shape[1:])
            band[:, : maps.shape[1], *window[1:]].addcmul_(maps, _outer(fades, maps))
        assert band is not None
        done = (rows[index + 1][0] if index + 1 < len(rows) else shape[0]) - row[0]
        yield band[:, :done]
        _advance(band, done)


def _outer(fades: Sequence[Tensor], maps: Tensor) -> Tensor:
    weight = maps.new_ones(())
    for fade, side in zip(fades, maps.shape[1:], strict=True):
        weight = weight[..., None] * fade[:side].to(maps.device)
    return weight


def _advance(band: Tensor, done: int) -> None:
    """Move the unfinished rows to the front, one class at a time to spare memory."""
    left = band.shape[1] - done
    for plane in band:
        plane[:left] = plane[done:].clone()
        plane[left:] = 0
