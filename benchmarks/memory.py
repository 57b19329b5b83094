"""Peak memory of training on many images, and of predicting a large scan.

Usage: python benchmarks/memory.py
"""

import sys
import tempfile
from pathlib import Path

from generated import data_in, write_photographs, write_scan
from measure import fewlabel

MOST_GROWTH = 1.2
MOST_SCAN_BYTES = 4e9
SCAN_SHAPE, SCAN_CLASSES = (512, 512, 600), 14


def training_peak(folder: Path, count: int) -> int:
    write_photographs(folder, count, (256, 256))
    cost = fewlabel("train", *data_in(folder), "--out", folder / "run", "--steps", 300)
    print(f"Training on {count:,} images: {cost.peak_bytes / 1e9:.2f} GB, {cost.seconds:.0f} s")
    return cost.peak_bytes


def prediction_peak(folder: Path) -> int:
    write_scan(folder / "small", (96, 96, 96), SCAN_CLASSES)
    write_scan(folder / "large", SCAN_SHAPE, SCAN_CLASSES)
    fewlabel("train", *data_in(folder / "small"), "--out", folder / "run", "--steps", 20)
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
