"""A fewlabel network under MONAI's sliding window, from files to files.

Run as: sliding_window.py RUN IMAGES OUT SIDE..., where the sides are the window's. It has the
model's mirrored views and threshold, and bfloat16 where the CPU has it.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from common import autocast, stem
from monai import transforms as T
from monai.inferers import sliding_window_inference
from PIL import Image

import fewlabel

run, images, out = map(Path, sys.argv[1:4])
window = [int(side) for side in sys.argv[4:]]
model = fewlabel.load(run, device="cpu")
settings, flat = model.card.inference, len(window) == 2
values = torch.tensor(list(model.classes), dtype=torch.uint8)
load = T.LoadImage(ensure_channel_first=True)
scale = (
    T.ScaleIntensityRange(0, 255, 0, 1)
    if flat
    else T.ScaleIntensityRangePercentiles(0.1, 99.9, 0, 1, clip=True)
)
save = T.SaveImage(
    out, "", output_dtype=np.uint8, resample=False, separate_folder=False, print_log=False
)


def probabilities(batch: torch.Tensor) -> torch.Tensor:
    total = 0
    for axes in [(), *((axis + 2,) for axis in settings.flips)]:
        with autocast():
            logits = model.network(batch.flip(axes))
        logits[:, 0] -= settings.lean
        total = total + logits.softmax(dim=1).flip(axes)
    return total


out.mkdir()
for path in sorted(images.iterdir()):
    image = scale(load(path))
    # MONAI lists the axes from fastest to slowest, and the network has them the other way round.
    turned = image.as_tensor().permute(0, *range(image.ndim - 1, 0, -1))[None]
    with torch.inference_mode():
        maps = sliding_window_inference(turned, window, 1, probabilities, 0.25, mode="gaussian")
    mask = values[maps[0].max(dim=0).indices]
    if flat:
        Image.fromarray(mask.numpy()).save(out / f"{stem(path)}.png")
    else:
        save(mask.permute(2, 1, 0)[None], image.meta)
