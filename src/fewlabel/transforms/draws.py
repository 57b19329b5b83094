"""Random numbers for a batch, made on its device."""

import torch
from torch import Tensor


def uniform(images: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """Values shaped (images, *shape)."""
    return low + (high - low) * torch.rand(len(images), *shape, device=images.device)


def choose(images: Tensor, count: int, among: int) -> Tensor:
    """A boolean (images, among) table with `count` distinct choices in each row."""
    return uniform(images, 0, 1, among).argsort(dim=1) < count


def spread(values: Tensor, images: Tensor) -> Tensor:
    """Add trailing axes so that per-image or per-channel values broadcast over the images."""
    return values.reshape(*values.shape, *[1] * (images.ndim - values.ndim))
