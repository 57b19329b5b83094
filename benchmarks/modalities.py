"""Write generated tasks for accuracy.py, each with the difficulty of one kind of medical image.

They show whether the planner's rules hold up away from the real tasks. Their Dice says nothing
about real images of the same kind.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import nibabel
import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

Shape = tuple[int, ...]
Case = tuple[np.ndarray, np.ndarray]
LABELED, UNLABELED, HELD_OUT = 6, 40, 16


def clouds(rng: Generator, shape: Shape, size: float) -> np.ndarray:
    """Smooth noise of deviation 1, with features about `size` pixels wide."""
    coarse = rng.normal(size=[int(side / size) + 2 for side in shape])
    field = ndimage.zoom(coarse, np.divide(shape, coarse.shape), order=1)
    return field / field.std()


def blob(rng: Generator, shape: Shape, centre: object, radii: object) -> np.ndarray:
    """An ellipsoid with a ragged outline. `centre` and `radii` are shares of each side."""
    places = np.moveaxis(np.indices(shape, np.float32), 0, -1) / shape
    distance = np.linalg.norm((places - centre) / radii, axis=-1)
    return distance + 0.1 * clouds(rng, shape, max(shape) / 10) < 1


def spots(rng: Generator, shape: Shape, count: int, radius: float) -> np.ndarray:
    seeds = np.ones(shape, bool)
    seeds[tuple(rng.integers(shape, size=(count, 2)).T)] = False
    if seeds.all():
        return ~seeds
    return ndimage.distance_transform_edt(seeds) < radius * (1 + 0.15 * clouds(rng, shape, 12))


def soft(mask: np.ndarray, sigma: float = 1.5) -> np.ndarray:
    return ndimage.gaussian_filter(mask.astype(np.float32), sigma)


def to_bytes(image: np.ndarray) -> np.ndarray:
    return image.clip(0, 255).astype(np.uint8)


def ultrasound(rng: Generator) -> Case:
    """A dark lesion in speckle, with a shadow below it. A quarter of the masks are empty."""
    shape = (320, 400)
    mask = blob(rng, shape, rng.uniform(0.3, 0.6, 2), rng.uniform(0.07, 0.18, 2))
    mask &= rng.random() > 0.25
    shadow = np.exp(-mask.cumsum(axis=0) * rng.uniform(0, 0.006))
    echo = np.exp(0.25 * clouds(rng, shape, 30)) * (1 - rng.uniform(0.4, 0.7) * soft(mask, 3))
    speckle = soft(rng.rayleigh(size=shape), 0.8)
    return to_bytes(rng.uniform(50, 110) * echo * shadow * speckle), mask


def endoscopy(rng: Generator) -> Case:
    """A polyp that differs mostly in texture, under uneven light with highlights."""
    shape = (288, 384)
    mask = blob(rng, shape, rng.uniform(0.3, 0.7, 2), rng.uniform(0.1, 0.25, 2))
    relief = soft(mask) * (0.1 * clouds(rng, shape, 6) + 0.5 * (soft(mask, 12) - 0.7))
    light = np.exp(0.25 * clouds(rng, shape, 90) + relief + 0.02 * clouds(rng, shape, 3))
    color = rng.normal((175, 95, 80), 15) + soft(mask)[..., None] * rng.normal((5, -8, -5), 6)
    return to_bytes(light[..., None] * color + 255 * spots(rng, shape, 12, 3)[..., None]), mask


def histology(rng: Generator) -> Case:
    """Many nuclei, among red cells of their size, under a stain that varies by slide."""
    shape = (384, 384)
    mask = spots(rng, shape, 90, rng.uniform(6, 9))
    amounts = [
        soft(mask) * (0.8 + 0.25 * clouds(rng, shape, 3)) + 0.2 * np.abs(clouds(rng, shape, 20)),
        0.5 + 0.2 * clouds(rng, shape, 8) + soft(spots(rng, shape, 40, 7)),
    ]
    stains = rng.normal([(0.65, 0.7, 0.29), (0.07, 0.99, 0.11)], 0.08) * rng.uniform(0.6, 1.3)
    return to_bytes(245 * np.exp(-np.stack(amounts, axis=-1) @ stains)), mask


def xray(rng: Generator) -> Case:
    """Twelve bits, and a left and a right lung that only their place tells apart."""
    shape = (640, 640)
    left, right = (
        blob(rng, shape, rng.normal((0.5, side), 0.02), rng.normal((0.3, 0.14), 0.015))
        for side in (0.3, 0.7)
    )
    ribs = np.sin(np.arange(shape[0])[:, None] / rng.uniform(8, 11) + clouds(rng, shape, 300))
    density = 1 - 0.3 * soft(left | right, 8) + 0.07 * ribs + 0.1 * clouds(rng, shape, 60)
    image = rng.normal(rng.uniform(1200, 2600) * density, 60).clip(0, 4095)
    return image.astype(np.uint16), np.where(right, 2, left)


def ct(rng: Generator) -> Case:
    """Hounsfield units, and a faint tumour inside an organ."""
    shape, centre = (112, 112, 64), rng.normal((0.4, 0.5, 0.5), 0.03)
    body = blob(rng, shape, 0.5, (0.47, 0.42, 3))
    organ = blob(rng, shape, centre, rng.uniform(0.2, 0.27, 3))
    tumour = organ & blob(rng, shape, rng.normal(centre, 0.05), rng.uniform(0.06, 0.11, 3))
    tissue = np.where(organ, rng.uniform(70, 130), 45 * clouds(rng, shape, 10)) - 35 * tumour
    image = rng.normal(soft(np.where(body, tissue, -1000), 0.7), 18)
    return image.astype(np.int16), organ.astype(int) + tumour


def tiny_lesions(rng: Generator) -> Case:
    """Up to four faint dots of 6 px, beside lines as dark. Two fifths of the masks are empty."""
    shape = (512, 512)
    mask = spots(rng, shape, rng.integers(1, 5) * (rng.random() > 0.4), 3.3)
    lines = np.abs(clouds(rng, shape, 100)) < 0.03
    light = np.exp(0.15 * clouds(rng, shape, 120)) * (1 - 0.2 * soft(mask | lines, 1))
    return to_bytes(rng.normal(light[..., None] * rng.normal((170, 90, 40), 15), 5)), mask


def save(values: np.ndarray, stem: Path, *, volume: bool) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    if volume:
        nibabel.Nifti1Image(values, np.diag([2, 2, 3, 1])).to_filename(stem.with_suffix(".nii"))
    else:
        Image.fromarray(values).save(stem.with_suffix(".png"), compress_level=1)


def write_task(folder: Path, draw: Callable[[Generator], Case]) -> None:
    rng = np.random.default_rng(0)
    for prefix, count in ("", LABELED + UNLABELED), ("val-", HELD_OUT), ("test-", HELD_OUT):
        for number in range(count):
            image, mask = draw(rng)
            name, volume = f"{prefix}{number:03}", mask.ndim == 3
            save(image, folder / f"{prefix}images" / name, volume=volume)
            if prefix or number < LABELED:
                save(mask.astype(np.uint8), folder / f"{prefix}masks" / name, volume=volume)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    for draw in ultrasound, endoscopy, histology, xray, ct, tiny_lesions:
        write_task(out / draw.__name__.replace("_", "-"), draw)


if __name__ == "__main__":
    main()
