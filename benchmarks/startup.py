"""`--help`, and `check` on 1,000 photographs against only decoding them."""

import tempfile
from pathlib import Path
from statistics import median

from generated import data_in, write_photographs
from measure import fewlabel, in_turn, python, ratio

DECODE = """
import sys, pathlib, numpy, PIL.Image
for path in pathlib.Path(sys.argv[1]).glob("*/*"):
    numpy.asarray(PIL.Image.open(path))
"""


def main() -> None:
    (seconds,) = in_turn(9, lambda: fewlabel("--help"))
    print(f"--help: {median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")
    for width, height in (384, 288), (1600, 1200):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_photographs(folder, 1000, (height, width), every=20)
            times = in_turn(
                3,
                lambda f=folder: fewlabel("check", *data_in(f), "--sheet", f / "sheet.png"),
                lambda f=folder: python("-c", DECODE, f),
            )
        print(f"check on 1,000 of {width}×{height}, against decoding: {ratio(*times)} s")


if __name__ == "__main__":
    main()
