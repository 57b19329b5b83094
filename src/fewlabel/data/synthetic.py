"""The demo's data: drawn shapes that could not be mistaken for a patient's."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIDE = 96
DISC, BAR = 128, 255
_FINE = 4  # Shapes are drawn this much larger, then reduced for smooth edges.


def write_shapes(folder: Path, count: int, *, masks: int, seed: int, prefix: str = "") -> None:
    """Write `count` images to `<prefix>images`, and the first `masks` masks to `<prefix>masks`."""
    rng = np.random.default_rng(seed)
    for kind in ("images", "masks"):
        (folder / (prefix + kind)).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        image, mask = draw_shapes(rng)
        name = f"synthetic_{prefix}{number:03}.png"
        image.save(folder / f"{prefix}images" / name)
        if number < masks:
            mask.save(folder / f"{prefix}masks" / name)


def draw_shapes(rng: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """Dark discs and light bars on a cloudy ground, whose colours differ from image to image."""
    side = SIDE * _FINE
    clouds = rng.uniform(80, 175, 3) + rng.normal(0, 14, (4, 4, 3))
    image = Image.fromarray(clouds.clip(0, 255).astype(np.uint8)).resize(
        (side, side), Image.Resampling.BICUBIC
    )
    mask = Image.new("L", (side, side))
    for value in (DISC, DISC, DISC, BAR, BAR):
        centre, turn = rng.uniform(0.12, 0.88, 2) * side, rng.uniform(0, np.pi)
        reach = rng.uniform(0.15, 0.3) * side * np.array([np.cos(turn), np.sin(turn)])
        radius, width = rng.uniform(0.06, 0.13) * side, round(rng.uniform(0.04, 0.07) * side)
        shade = clouds.mean(axis=(0, 1)) + rng.uniform(20, 75, 3) * (1 if value == BAR else -1)
        for canvas, fill in (image, tuple(shade.astype(int).tolist())), (mask, value):
            if value == DISC:
                ImageDraw.Draw(canvas).circle(centre.tolist(), radius, fill)
            else:
                ImageDraw.Draw(canvas).line([*(centre - reach), *(centre + reach)], fill, width)
    smooth = np.asarray(image.reduce(_FINE).filter(ImageFilter.GaussianBlur(0.6)))
    noisy = (smooth + rng.normal(0, rng.uniform(4, 16), smooth.shape)).clip(0, 255)
    return Image.fromarray(noisy.astype(np.uint8)), mask.resize(
        (SIDE, SIDE), Image.Resampling.NEAREST
    )
