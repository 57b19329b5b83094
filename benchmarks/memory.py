"""Peak memory of training on many images, and of predicting a large scan.

Usage: python benchmarks/memory.py
"""

import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from measure import fewlabel
from PIL import Image

MOST_GROWTH = 1.2
MOST_SCAN_BYTES = 4e9
SCAN_SHAPE, SCAN_CLASSES = (512, 512, 600), 14
AFFINE = np.diag([0.8, 0.8, 1.0, 1.0])


def write_photographs(folder: Path, count: int) -> None:
    """256 px, with a mask for one in ten. The structures are thin, so nothing is shrunk."""
    rng = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for number in range(count):
        mask = np.zeros((256, 256), np.uint8)
        mask[rng.integers(20, 230) :][:4, 20:230] = 255
        image = rng.integers(0, 40, (256, 256, 3), np.uint8) + mask[..., None] // 2
        Image.fromarray(image).save(folder / f"images/{number}.jpg")
        if number % 10 == 0:
            Image.fromarray(mask).save(folder / f"masks/{number}.png")


def training_peak(folder: Path, count: int) -> int:
    write_photographs(folder, count)
    data = "--images", folder / "images", "--masks", folder / "masks"
    cost = fewlabel("train", *data, "--out", folder / "run", "--steps", 300, "--weights", "none")
    print(f"Training on {count:,} images: {cost.peak_bytes / 1e9:.2f} GB, {cost.seconds:.0f} s")
    return cost.peak_bytes


def write_scan(folder: Path, shape: tuple[int, int, int], *, with_mask: bool) -> None:
    """One thin plate per class, so that the planner keeps the full resolution."""
    mask = np.zeros(shape, np.uint8)
    for label in range(1, SCAN_CLASSES + 1):
        mask[20:-20, 20:-20, 6 * label : 6 * label + 3] = label
    image = np.random.default_rng(0).integers(0, 30, shape, np.int16) + mask * np.int16(50)
    for kind, values in [("images", image), ("masks", mask)][: 1 + with_mask]:
        (folder / kind).mkdir(parents=True)
        nibabel.Nifti1Image(values, AFFINE).to_filename(folder / kind / "scan.nii.gz")


def prediction_peak(folder: Path) -> int:
    write_scan(folder / "small", (96, 96, 96), with_mask=True)
    write_scan(folder / "large", SCAN_SHAPE, with_mask=False)
    data = "--images", folder / "small/images", "--masks", folder / "small/masks"
    fewlabel("train", *data, "--out", folder / "run", "--steps", 20)
    cost = fewlabel("predict", folder / "run", folder / "large/images", "--out", folder / "out")
    print(f"Predicting the large scan: {cost.peak_bytes / 1e9:.2f} GB, {cost.seconds:.0f} s")
    return cost.peak_bytes


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        few, many = (training_peak(Path(name, str(count)), count) for count in (1_000, 10_000))
        scan = prediction_peak(Path(name))
    print(f"Growth from 1,000 to 10,000 images: {many / few:.2f}× (at most {MOST_GROWTH})")
    print(f"Large scan: {scan / MOST_SCAN_BYTES:.2f} of the {MOST_SCAN_BYTES / 1e9:.0f} GB allowed")
    sys.exit(many / few > MOST_GROWTH or scan > MOST_SCAN_BYTES)


if __name__ == "__main__":
    main()
