"""A small summary of one mask, from which the whole set's scheme is decided."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.errors import FewlabelError
from fewlabel.io.masks import Mask, unpack
from fewlabel.options import MaskOptions

SMALL_ID = 64  # Values up to this are class numbers, not shades of grey.
NEAR = 32  # Of 255: how far compression can push a value.
_NOT_A_MASK = (
    "it looks like an image, not a mask. Check that --images and --masks are not swapped. "
    "If any non-zero value is one class, pass --mask-values nonzero"
)


@dataclass(frozen=True, slots=True)
class Tally:
    """The codes in a mask, with their pixel counts overall and on the border.

    `solid` counts pixels in 2×2 blocks of one code, which edge artefacts seldom form.
    In a `noisy` mask the codes are the peaks, to which the rest has been snapped.
    `objects` is the number of ids, if they look like one per object.
    """

    where: str
    codes: NDArray[Any]
    counts: NDArray[Any]
    solid: NDArray[Any]
    border: NDArray[Any]
    colors: bool
    palette: NDArray[Any] | None
    names: Mapping[int, str] | None
    noisy: bool
    objects: int


def runs(codes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Run-length coding, which makes counting and mapping a large mask cheap."""
    flat = codes.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return flat[starts].astype(np.int64), np.diff(starts, append=flat.size)


def distances(codes: Any, others: Any, colors: bool) -> NDArray[Any]:
    """A (codes, others) table. For colours it is the Euclidean distance, scaled to a grey's."""
    if not colors:
        return np.abs(np.subtract.outer(codes, others))
    return np.linalg.norm(unpack(codes)[:, None] - unpack(others), axis=2) / np.sqrt(3)


def take_tally(mask: Mask, where: str, options: MaskOptions) -> Tally:
    codes, counts = _count(mask.codes)
    solid = _count_among(mask.codes[..., 1:, 1:][_is_solid(mask.codes)], codes)
    edges = [mask.codes.take([0, -1], axis).ravel() for axis in range(mask.codes.ndim)]
    border = _count_among(np.concatenate(edges), codes)
    judged = mask.names is None and options.mask_values is None
    noisy = judged and _is_noisy(mask, codes, counts, solid)
    if noisy:
        peaks = _find_peaks(mask, codes, counts)
        nearest = distances(_shades(mask, codes), _shades(mask, peaks), _in_color(mask)).argmin(1)
        counts, border = (np.bincount(nearest, n, len(peaks)).astype(int) for n in (counts, border))
        codes, solid = peaks, counts
    objects = _count_objects(mask.codes, codes) if judged and not noisy else 0
    return Tally(
        where, codes, counts, solid, border, mask.colors, mask.palette, mask.names, noisy, objects
    )


def _count(codes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    values, lengths = runs(codes)
    distinct, which = np.unique(values, return_inverse=True)
    return distinct, np.bincount(which, lengths).astype(np.int64)


def _count_among(pixels: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    counts = np.zeros(len(codes), np.int64)
    if pixels.size:
        found, numbers = _count(pixels)
        counts[np.searchsorted(codes, found)] = numbers
    return counts


def _is_solid(codes: NDArray[Any]) -> NDArray[np.bool_]:
    across = codes[..., 1:] == codes[..., :-1]
    return across[..., 1:, :] & across[..., :-1, :] & (codes[..., 1:, 1:] == codes[..., :-1, 1:])


def _in_color(mask: Mask) -> bool:
    return mask.colors or mask.palette is not None


def _shades(mask: Mask, codes: NDArray[Any]) -> NDArray[Any]:
    return codes if mask.palette is None else mask.palette[codes]


def _is_noisy(mask: Mask, codes: NDArray[Any], counts: NDArray[Any], solid: NDArray[Any]) -> bool:
    """Compression and anti-aliasing leave many values that lie along edges only."""
    if codes[0] < -1:
        raise FewlabelError(_NOT_A_MASK)
    if mask.lossy and 0 < codes[-1] < NEAR:
        raise FewlabelError("JPEG cannot keep small class numbers apart. Export it as PNG")
    thin = int((solid < 0.2 * counts).sum())
    if codes[codes != 255].max(initial=0) <= SMALL_ID and not mask.colors:
        return len(codes) > 16 and thin > 0.8 * len(codes)
    if mask.lossy or thin >= max(3, 0.4 * len(codes)):
        return len(codes) > 1
    return len(codes) > 2 * SMALL_ID and _is_smooth(mask)


def _is_smooth(mask: Mask) -> bool:
    """A gradient: where the value changes, it nearly always changes by a little."""
    return bool(np.median(np.abs(np.diff(runs(mask.codes)[0]))) <= 2)


def _find_peaks(mask: Mask, codes: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    """The true codes of a noisy mask: frequent ones, far apart, that fill flat regions."""
    if mask.codes.ndim == 3 and not mask.lossy:
        raise FewlabelError(_NOT_A_MASK)
    colored, shades = _in_color(mask), _shades(mask, codes)
    near = NEAR * (1 if colored or codes[-1] < 256 else codes[-1] / 255)
    flat = _count_among(mask.codes[_is_flat(mask, near / 2)], codes)
    peaks: list[int] = []
    unclaimed = flat.copy()
    while unclaimed.any():
        best = int(unclaimed.argmax())
        gap = distances(shades, shades[[best]], colored)[:, 0]
        close = gap <= near / 3
        if flat[close].sum() >= max(0.1 * counts[close].sum(), 9):
            peaks.append(best)
        unclaimed[gap <= near] = 0
    gaps = distances(shades, shades[peaks], colored)
    if len(peaks) == 1 and gaps.max() > 3 * near:
        # Lines too thin to have a flat inside. Their full value is the farthest from the ground.
        peaks.append(int(gaps.argmax()))
        gaps = distances(shades, shades[peaks], colored)
    # Ringing grows with the contrast between the true values.
    apart = gaps[peaks][~np.eye(len(peaks), dtype=bool)]
    reach = max(near / 3, apart.min() / 5 if apart.size else 0)
    if not peaks or _is_picture(gaps > reach, counts, flat):
        raise FewlabelError(_NOT_A_MASK)
    return codes[peaks]


def _is_picture(far: NDArray[np.bool_], counts: NDArray[Any], flat: NDArray[Any]) -> bool:
    """`far` is (codes, peaks). In a mask, what is far from every peak lies only along edges."""
    between, drawn = far.all(axis=1), far[:, 0]
    plains = flat[between].sum() > 0.2 * flat[drawn].sum() + 0.002 * counts.sum()
    unexplained = 0.4 if far.shape[1] > 1 else 0.01
    return bool(plains or counts[between].sum() > unexplained * counts.sum())


def _is_flat(mask: Mask, tolerance: float) -> NDArray[np.bool_]:
    """Pixels whose 3×3 neighbourhood hardly varies."""
    from scipy import ndimage

    shades = _shades(mask, mask.codes)
    planes = [shades >> shift & 255 for shift in (16, 8, 0)] if _in_color(mask) else [shades]
    spans = [
        ndimage.maximum_filter(plane, 3, axes=(-2, -1))
        - ndimage.minimum_filter(plane, 3, axes=(-2, -1))
        for plane in planes
    ]
    return np.maximum.reduce(spans) <= tolerance


def _count_objects(pixels: NDArray[Any], codes: NDArray[Any]) -> int:
    """How many ids there are, if they run from 1 without a gap and each is one blob."""
    count = int(codes[-1])
    if count < 2 or len(codes[codes > 0]) != count:
        return 0
    if pixels.ndim == 3 and count <= 32:  # As likely to be organs, and slow to tell.
        return 0
    from scipy import ndimage

    boxes = ndimage.find_objects(pixels)
    touching = np.ones((3,) * pixels.ndim)
    blobs = [ndimage.label(pixels[box] == n, touching)[1] for n, box in enumerate(boxes, start=1)]
    return count if blobs.count(1) >= 0.9 * count else 0
