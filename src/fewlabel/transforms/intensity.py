"""Operations on pixel values. Each takes a batch and one amount per image."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.config import IntensityName
from fewlabel.transforms.draws import spread, uniform

# Far more than 256, so that equalising keeps the depth of a 12-bit scan.
HISTOGRAM_BINS = 4096


def grey(images: Tensor) -> Tensor:
    if images.shape[1] != 3:
        return images.mean(dim=1, keepdim=True)
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]


def moments(images: Tensor) -> tuple[Tensor, Tensor]:
    """Each image's mean and deviation, shaped to broadcast over it."""
    deviation, mean = torch.std_mean(images.flatten(1), dim=1)
    return spread(mean, images), spread(deviation, images)


def _blend(start: Tensor, end: Tensor, amount: Tensor) -> Tensor:
    return torch.lerp(start, end, spread(amount, end))


def _stretch(images: Tensor) -> Tensor:
    """Each channel scaled to fill [0, 1]. A constant channel stays as it is."""
    flat = images.flatten(2)
    low, high = flat.amin(dim=2), flat.amax(dim=2)
    varied = high > low
    gain = torch.where(varied, 1 / (high - low).clamp_min(1e-12), 1)
    return (images - spread(low * varied, images)) * spread(gain, images)


def autocontrast(images: Tensor, amount: Tensor) -> Tensor:
    return _blend(images, _stretch(images), amount)


def equalize(images: Tensor, amount: Tensor) -> Tensor:
    flat = images.flatten(2)
    bins = (_stretch(flat) * (HISTOGRAM_BINS - 1)).round().long().clamp(0, HISTOGRAM_BINS - 1)
    counts = flat.new_zeros(*flat.shape[:2], HISTOGRAM_BINS)
    counts = counts.scatter_add(2, bins, torch.ones_like(flat))
    darker = (counts.cumsum(dim=2) - counts).gather(2, bins)
    most = darker.amax(dim=2, keepdim=True)
    equalized = flat.lerp(darker / most.clamp_min(1), (most > 0).float())
    return _blend(images, equalized.reshape(images.shape), amount)


def posterize(images: Tensor, bits: Tensor) -> Tensor:
    levels = spread(2**bits, images)
    return torch.minimum((images * levels).floor(), levels - 1) / levels


def solarize(images: Tensor, threshold: Tensor) -> Tensor:
    return torch.lerp(images, 1 - images, (images >= spread(threshold, images)).float())


def invert(images: Tensor, amount: Tensor) -> Tensor:
    return _blend(images, 1 - images, amount)


def color(images: Tensor, amount: Tensor) -> Tensor:
    return _blend(grey(images), images, amount)


def contrast(images: Tensor, amount: Tensor) -> Tensor:
    mean = grey(images).flatten(1).mean(dim=1)
    return _blend(spread(mean, images), images, amount)


def brightness(images: Tensor, amount: Tensor) -> Tensor:
    return images * spread(amount, images)


def gamma(images: Tensor, exponent: Tensor) -> Tensor:
    return (images.clamp_min(1e-6).log() * spread(exponent, images)).exp()


def bias(images: Tensor, coarse_gain: Tensor) -> Tensor:
    """Multiply by a smooth field, like an uneven coil or lamp."""
    mode = "bilinear" if images.ndim == 4 else "trilinear"
    gain = F.interpolate(coarse_gain, size=images.shape[2:], mode=mode, align_corners=True)
    return (images * gain).clamp(0, 1)


def blur(images: Tensor, amount: Tensor) -> Tensor:
    """A three-tap filter along each axis: a box at amount 1, nothing at 0."""
    images = F.pad(images, [1, 1] * (images.ndim - 2), mode="replicate")
    for axis in range(2, images.ndim):
        before, own, after = (images.narrow(axis, n, images.shape[axis] - 2) for n in range(3))
        images = _blend(own, (before + own + after) / 3, amount)
    return images


def noise(images: Tensor, field: Tensor) -> Tensor:
    return (images + field).clamp(0, 1)


def hue_and_saturation(images: Tensor, turn: Tensor, factor: Tensor) -> Tensor:
    """In HSV, add `turn` (of a full circle) to the hue and multiply the saturation."""
    red, green, blue = images.unbind(dim=1)
    value = images.amax(dim=1)
    chroma = value - images.amin(dim=1)
    # Blending by 0 or 1 selects, and on a CPU is many times faster than `where`.
    sector = (red - green + 4 * chroma).lerp(blue - red + 2 * chroma, (value == green).float())
    sector = sector.lerp(green - blue, (value == red).float())
    hue = sector / chroma.clamp_min(1e-8) + 6 * spread(turn, value)
    chroma = torch.minimum(chroma * spread(factor, value), value)
    phases = torch.stack([hue + 5, hue + 3, hue + 1], dim=1)
    phases = phases - 6 * (phases / 6).floor()
    return value[:, None] - chroma[:, None] * torch.minimum(phases, 4 - phases).clamp(0, 1)


class Operation(NamedTuple):
    apply: Callable[[Tensor, Tensor], Tensor]
    draw: Callable[[Tensor], Tensor]


def _between(low: float, high: float) -> Callable[[Tensor], Tensor]:
    return lambda images: uniform(images, low, high)


def _draw_inversion(images: Tensor) -> Tensor:
    """Near 0 or near 1: half an inversion would leave a flat grey."""
    return uniform(images, -0.25, 0.25) % 1


def _draw_noise(images: Tensor) -> Tensor:
    return torch.randn_like(images) * spread(uniform(images, 0, 0.08), images)


# Te applies its choices in this order. Darkening follows solarising, which it would undercut.
OPERATIONS: dict[IntensityName, Operation] = {
    "autocontrast": Operation(autocontrast, _between(0, 1)),
    "equalize": Operation(equalize, _between(0, 1)),
    "gamma": Operation(gamma, lambda images: uniform(images, -0.7, 0.7).exp()),
    "bias": Operation(bias, lambda images: uniform(images, 0.5, 1.5, 1, *[3] * (images.ndim - 2))),
    "blur": Operation(blur, _between(0.3, 1)),
    "posterize": Operation(posterize, lambda images: uniform(images, 4, 9).floor().clamp_max(8)),
    "solarize": Operation(solarize, _between(0.3, 1)),
    "invert": Operation(invert, _draw_inversion),
    "color": Operation(color, _between(0, 1)),
    "contrast": Operation(contrast, _between(0.5, 1)),
    "brightness": Operation(brightness, _between(0.5, 1)),
    "noise": Operation(noise, _draw_noise),
}
