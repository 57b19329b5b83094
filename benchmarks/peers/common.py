"""What the peers' scripts share. Each is run as: SCRIPT TASK OUT MINUTES SEED.

A peer gets the working resolution that fewlabel would plan, bfloat16 where the CPU has it, a
schedule that ends with the budget, and mirrored views in prediction.
"""

import argparse
import json
import time
from pathlib import Path

STARTED = time.monotonic()

import nibabel  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from PIL import Image  # noqa: E402
from torch.nn import functional as F  # noqa: E402

BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


class Task:
    def __init__(self) -> None:
        parser = argparse.ArgumentParser()
        for name, kind in ("task", Path), ("out", Path), ("minutes", float), ("seed", int):
            parser.add_argument(name, type=kind)
        parser.add_argument("--longer-side", type=int, default=0)
        parser.add_argument("--patch", type=int, nargs="+", required=True)
        parser.add_argument("--split", default="val")
        asked = parser.parse_args()
        self.folder, self.out, self.seed, self.split = (
            asked.task,
            asked.out,
            asked.seed,
            asked.split,
        )
        self.side, self.patch = asked.longer_side, tuple(asked.patch)
        self.deadline, self.dimensions = STARTED + 60 * asked.minutes, len(self.patch)
        self.layout = torch.channels_last if self.dimensions == 2 else torch.channels_last_3d
        torch.manual_seed(self.seed)
        np.random.seed(self.seed)
        masks = {stem(path): path for path in (self.folder / "masks").iterdir()}
        self.paths = sorted((self.folder / "images").iterdir())
        self.images = [self.read(path) for path in self.paths if stem(path) in masks]
        drawn = [pixels(masks[stem(path)])[:1] for path in self.paths if stem(path) in masks]
        self.values = torch.cat([mask.unique() for mask in drawn]).unique()
        self.masks = [
            F.interpolate(
                torch.searchsorted(self.values, mask)[None].float(),
                image.shape[1:],
                mode="nearest-exact",
            )[0]
            for mask, image in zip(drawn, self.images, strict=True)
        ]
        self.channels, self.classes, self.steps = len(self.images[0]), len(self.values), 0

    def read(self, path: Path) -> torch.Tensor:
        """In [0, 1], at the working resolution."""
        image = pixels(path)
        if self.dimensions == 3:
            return (image / image.quantile(0.999)).clamp(0, 1)
        if self.side:
            size = [round(n * self.side / max(image.shape[1:])) for n in image.shape[1:]]
            image = F.interpolate(image[None], size, mode="bilinear", antialias=True)[0]
        return image / 255

    def schedule(self):
        """Yield the share of the training time that has passed, once for each step."""
        began = time.monotonic()
        while (now := time.monotonic()) < self.deadline:
            yield (now - began) / (self.deadline - began)
            self.steps += 1

    def finish(self, probabilities) -> None:
        """Write a mask for each image of the split, from a function of one image."""
        facts = {"seconds": time.monotonic() - STARTED, "steps": self.steps}
        (self.out / self.split).mkdir(parents=True, exist_ok=True)
        for path in sorted((self.folder / f"{self.split}-images").iterdir()):
            with torch.inference_mode(), autocast():
                maps = probabilities(self.read(path)).float()
            if self.dimensions == 3:
                mask = self.values[maps.argmax(dim=0)].byte().numpy()
                nibabel.Nifti1Image(mask, nibabel.load(path).affine).to_filename(
                    self.out / self.split / path.name
                )
            else:
                maps = F.interpolate(maps[None], Image.open(path).size[::-1], mode="bilinear")[0]
                mask = self.values[maps.argmax(dim=0)].byte().numpy()
                Image.fromarray(mask).save(self.out / self.split / f"{stem(path)}.png")
        (self.out / "training.json").write_text(json.dumps(facts))

    def mirrored(self, network, multiple: int):
        """For `finish`, from a network that gives probabilities."""

        def probabilities(image: torch.Tensor) -> torch.Tensor:
            padding = [n for side in image.shape[:0:-1] for n in (0, -side % multiple)]
            padded = F.pad(image[None], padding, mode="replicate")
            views = [(), *((axis + 2,) for axis in self.flips)]
            maps = sum(network(padded.flip(axes)).flip(axes) for axes in views)[0]
            return maps[:, *map(slice, image.shape[1:])]

        return probabilities

    @property
    def flips(self) -> list[int]:
        """Scans are stored with left to right first."""
        return [0, 1] if self.dimensions == 2 else [0]

    def batches(self, count: int):
        """Labelled patches through MONAI's transforms, with ranges close to fewlabel's."""
        from monai import transforms as T

        both, flat = ("image", "mask"), self.dimensions == 2
        transform = T.Compose(
            [
                T.SpatialPadd(both, self.patch, mode="replicate"),
                T.RandSpatialCropd(both, [round(side * 1.3) for side in self.patch]),
                T.RandAffined(
                    both, prob=0.5, rotate_range=[np.pi] if flat else [0.26] * 3,
                    scale_range=[0.3 if flat else 0.15] * self.dimensions,
                    mode=("bilinear", "nearest"), padding_mode="border",
                ),
                T.RandSpatialCropd(both, self.patch),
                *(T.RandFlipd(both, 0.5, axis) for axis in self.flips),
                T.RandAdjustContrastd("image", 0.5, (0.7, 1.4)),
                T.RandScaleIntensityd("image", 0.3, 0.8),
                T.RandScaleIntensityd("image", 0.15, 0.5, channel_wise=True),
            ]
        ).set_random_state(self.seed)  # fmt: skip
        while True:
            numbers = np.random.randint(len(self.images), size=count)
            cases = [transform({"image": self.images[n], "mask": self.masks[n]}) for n in numbers]
            yield [torch.stack([case[key].as_tensor() for case in cases]) for key in both]

    def fit(self, network: torch.nn.Module, rate: float, count: int) -> None:
        """The usual script: Dice plus cross-entropy, AdamW and a cosine."""
        from monai.losses import DiceCELoss

        network.to(memory_format=self.layout)
        loss = DiceCELoss(include_background=False, to_onehot_y=True, softmax=True, batch=True)
        optimizer = torch.optim.AdamW(network.parameters(), rate, fused=True)
        for progress, (images, masks) in zip(self.schedule(), self.batches(count), strict=False):
            optimizer.param_groups[0]["lr"] = rate * (1 + np.cos(np.pi * progress)) / 2
            with autocast():
                logits = network(standard(images))
            optimizer.zero_grad()
            loss(logits.float(), masks).backward()
            optimizer.step()
        network.eval()
        self.finish(self.mirrored(lambda images: network(standard(images)).softmax(dim=1), 32))


def standard(images: torch.Tensor) -> torch.Tensor:
    return (images - 0.45) / 0.225


def autocast() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16)


def stem(path: Path) -> str:
    return path.name.split(".")[0]


def pixels(path: Path) -> torch.Tensor:
    if ".nii" in path.name:
        return torch.from_numpy(nibabel.load(path).get_fdata(dtype=np.float32)).contiguous()[None]
    return torch.from_numpy(np.atleast_3d(np.array(Image.open(path)))).movedim(2, 0).float()
