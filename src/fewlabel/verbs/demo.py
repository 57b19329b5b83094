"""`demo`: the whole loop on synthetic shapes, with no download."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fewlabel import api
from fewlabel.data import synthetic
from fewlabel.errors import FewlabelError
from fewlabel.reports import pictures

LABELED, IMAGES, VALIDATION, TESTS = 4, 64, 8, 16
_MARKER = "SYNTHETIC.txt"


@dataclass(frozen=True)
class Demo:
    dice: float
    picture: Path
    report: Path


def run_demo(out: Path, minutes: float) -> Demo:
    if out.exists() and any(out.iterdir()) and not (out / _MARKER).exists():
        raise FewlabelError(f"{out} is not empty. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARKER).write_text(
        "Made by fewlabel demo, which replaces these files when it runs again.\n"
    )
    synthetic.write_shapes(out, IMAGES, masks=LABELED, seed=0)
    synthetic.write_shapes(out, VALIDATION, masks=VALIDATION, seed=1, prefix="val-")
    synthetic.write_shapes(out, TESTS, masks=TESTS, seed=2, prefix="test-")
    network = {"encoder": "plain", "weights": "none", "stages": 3, "widths": (16, 32, 48)}
    model = api.train(
        out / "images", out / "masks", out / "run",
        val_images=out / "val-images", val_masks=out / "val-masks", minutes=minutes, overwrite=True,
        config={"network": network, "sampling": {"patch": (64, 64)}},
    )  # fmt: skip
    predictions = api.predict(model, out / "test-images", out=out / "predictions", overwrite=True)
    dice = api.evaluate(out / "predictions", out / "test-masks").dice
    _draw(out, predictions.files[:6]).save(out / "demo.png")
    return Demo(dice, out / "demo.png", out / "run" / "report.html")


def _draw(out: Path, predictions: list[Path]) -> Image.Image:
    columns = []
    for path in predictions:
        image = np.moveaxis(np.asarray(Image.open(out / "test-images" / path.name)), -1, 0)
        column = [("synthetic test image", pictures.picture(image, side=160))]
        for caption, mask in (
            ("truth", out / "test-masks" / path.name),
            (f"learned from {LABELED} masks", path),
        ):
            labels = np.searchsorted(
                [0, synthetic.DISC, synthetic.BAR], np.asarray(Image.open(mask))
            )
            column.append((caption, pictures.overlay(image, labels.astype(np.uint8), 160)))
        columns.append(column)
    return pictures.sheet(list(zip(*columns, strict=True)))
