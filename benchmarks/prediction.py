"""`predict` against MONAI's sliding window: the same network, from files to files."""

import argparse
import shutil
import tempfile
from pathlib import Path

from generated import data_in, write_photographs, write_scan
from measure import fewlabel as command
from measure import python, ratio

import fewlabel

PEER = Path(__file__).parent / "peers/sliding_window.py"


def race(name: str, run: Path, data: Path, window: list[int], repeats: int) -> None:
    ours, theirs = [], []
    for _ in range(repeats):
        for out in ("ours", "theirs"):
            shutil.rmtree(data / out, ignore_errors=True)
        ours.append(
            command("predict", run, data / "images", "--out", data / "ours", "--device", "cpu")
        )
        theirs.append(python(PEER, run, data / "images", data / "theirs", *window))
    seconds, memory = (
        [[cost[n] / unit for cost in side] for side in (theirs, ours)]
        for n, unit in ((0, 1), (1, 1e9))
    )
    dice = [fewlabel.evaluate(data / out, data / "masks").dice for out in ("theirs", "ours")]
    print(f"{name}: {ratio(*seconds)} s; memory {ratio(*memory)} GB")
    print(f"  Dice {dice[0]:.4f} against {dice[1]:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_photographs(folder / "small", 200, (288, 384))
        write_photographs(folder / "large", 1, (2336, 3504))
        command("train", *data_in(folder / "small"), "--out", folder / "flat", "--steps", 100)
        race("200 images of 384×288", folder / "flat", folder / "small", [288, 384], repeats)
        race("One image of 3504×2336", folder / "flat", folder / "large", [512, 512], repeats)
        write_scan(folder / "scan", (96, 96, 96), 3)
        write_scan(folder / "volume", (384, 384, 300), 3)
        command("train", *data_in(folder / "scan"), "--out", folder / "deep", "--steps", 250)
        race("A volume of 384×384×300", folder / "deep", folder / "volume", [96, 96, 96], repeats)


if __name__ == "__main__":
    main()
