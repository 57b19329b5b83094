"""Data for the benchmarks of time and memory, which real images would not change."""

from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

AFFINE = np.diag([0.8, 0.8, 1.0, 1.0])


def write_photographs(folder: Path, count: int, shape: tuple[int, int], every: int = 10) -> None:
    """JPEGs, of which one in `every` has a mask. The structures are thin, so nothing is shrunk."""
    rng = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    grain = rng.integers(60, 100, (*shape, 3), np.uint8)
    for number in range(count):
        mask = np.zeros(shape, np.uint8)
        for row in rng.integers(20, shape[0] - 26, shape[0] // 64):
            mask[row : row + 4, 20:-20] = 255
        image = np.roll(grain, rng.integers(shape), (0, 1)) + mask[..., None] // 2
        Image.fromarray(image).save(folder / f"images/{number}.jpg", quality=90)
        if number % every == 0:
            Image.fromarray(mask).save(folder / f"masks/{number}.png")


def write_scan(folder: Path, shape: tuple[int, int, int], classes: int) -> None:
    """One thin plate per class, so that the planner keeps the full resolution."""
    mask = np.zeros(shape, np.uint8)
    for label in range(1, classes + 1):
        mask[20:-20, 20:-20, 6 * label : 6 * label + 3] = label
    image = np.random.default_rng(0).integers(0, 30, shape, np.int16) + mask * np.int16(50)
    for kind, values in ("images", image), ("masks", mask):
        (folder / kind).mkdir(parents=True)
        nibabel.Nifti1Image(values, AFFINE).to_filename(folder / kind / "scan.nii.gz")


def data_in(folder: Path) -> list[object]:
    return ["--images", folder / "images", "--masks", folder / "masks"]
