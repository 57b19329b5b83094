"""The paper's step as a plain eager loop, with Kornia's transforms, or MONAI's for volumes."""

import copy

import kornia.augmentation as K
import torch
from monai import transforms as T
from torch import nn
from torch.nn import functional as F


def block(inputs: int, outputs: int) -> nn.Sequential:
    def unit(width: int) -> list[nn.Module]:
        return [
            nn.Conv2d(width, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(True),
        ]

    return nn.Sequential(*unit(inputs), *unit(outputs))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(block, (3, 32, 64, 128), (32, 64, 128, 256)))
        self.up = nn.ModuleList(map(block, (512, 384, 192, 96), (256, 128, 64, 32)))
        self.head = nn.Conv2d(32, 2, 1)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        skips = []
        for layer in self.down:
            skips.append(F.dropout(layer(maps), 0.5, self.training))
            maps = F.max_pool2d(skips[-1], 2)
        for layer in self.up:
            maps = layer(
                torch.cat([F.interpolate(maps, scale_factor=2, mode="bilinear"), skips.pop()], 1)
            )
        return self.head(maps).softmax(dim=1)


class KorniaTransforms:
    def __init__(self) -> None:
        keys, shift = ["input", "mask"], (0.125, 0.125)
        self.mild = K.AugmentationSequential(
            K.ColorJitter(saturation=0.1, hue=0.1), K.RandomChannelShuffle(p=1),
            K.RandomHorizontalFlip(), K.RandomVerticalFlip(),
            K.RandomAffine(10, shift, (0.75, 1.25), p=1), data_keys=keys,
        )  # fmt: skip
        # Each operation goes to three images in eight, and each move to one in four.
        p = 3 / 8
        self.intensity = nn.Sequential(
            K.RandomAutoContrast(p=p), K.RandomEqualize(p=p), K.RandomPosterize(4, p=p),
            K.RandomSolarize(0.2, 0, p=p), K.RandomInvert(p=p), K.RandomSaturation((0, 1), p=p),
            K.RandomContrast((0.5, 1), p=p), K.RandomBrightness((0.5, 1), p=p),
        )  # fmt: skip
        self.geometry = K.AugmentationSequential(
            K.RandomRotation(10, p=0.25), K.RandomAffine(0, shift, p=0.25),
            K.RandomAffine(0, scale=(0.75, 1.25), p=0.25), K.RandomHorizontalFlip(p=0.25),
            data_keys=keys,
        )  # fmt: skip

    def extreme(self, images, maps, donors, donor_maps):
        moved = self.geometry(self.intensity(images.clamp(0, 1)), maps)
        return paste(*moved, donors, donor_maps)


class MonaiTransforms:
    def __init__(self) -> None:
        both, p = ("image", "mask"), 3 / 7
        affine = {"rotate_range": [0.17] * 3, "translate_range": [8] * 3, "scale_range": [0.25] * 3}
        flips = [T.RandFlipd(both, 0.5, axis) for axis in range(3)]
        self._mild = T.Compose([*flips, T.RandAffined(both, prob=1, **affine)])
        self._extreme = T.Compose(
            [
                T.RandHistogramShiftd("image", prob=p), T.RandAdjustContrastd("image", p),
                T.RandBiasFieldd("image", prob=p), T.RandGaussianSmoothd("image", prob=p),
                T.RandScaleIntensityFixedMeand("image", 0.5, prob=p),
                T.RandScaleIntensityd("image", 0.5, p), T.RandGaussianNoised("image", p),
                T.RandAffined(both, prob=0.75, **affine), T.RandFlipd(both, 0.25),
            ]
        )  # fmt: skip

    def mild(self, images, maps):
        return self._each(self._mild, images, maps)

    def extreme(self, images, maps, donors, donor_maps):
        return paste(*self._each(self._extreme, images, maps), donors, donor_maps)

    def _each(self, transform, images, maps):
        cases = [transform({"image": a, "mask": b}) for a, b in zip(images, maps, strict=True)]
        return [torch.stack([case[key].as_tensor() for case in cases]) for key in ("image", "mask")]


def paste(images, maps, donors, donor_maps):
    for number in range(len(images)):
        if torch.rand(()) < 0.5:
            side = int(torch.randint(images.shape[-1] // 2, ()))
            starts = torch.randint(images.shape[-1] - side, (images.ndim - 2,)).tolist()
            square = (number, slice(None), *(slice(start, start + side) for start in starts))
            images[square], maps[square] = donors[square], donor_maps[square]
    return images, maps


def dice(found: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    found, wanted = found[:, 1].float(), wanted[:, 1].float()
    return 1 - (2 * (found * wanted).sum() + 1) / (found.square().sum() + wanted.square().sum() + 1)


class PlainLoop:
    def __init__(self, device: torch.device, precision: torch.dtype) -> None:
        self.student, self.transforms = UNet().to(device), KorniaTransforms()
        self.teacher = copy.deepcopy(self.student).eval().requires_grad_(False)
        self.optimizer = torch.optim.Adam(self.student.parameters(), 1e-3)
        self.autocast = torch.autocast(device.type, precision, enabled=precision != torch.float32)

    def step(self, images, masks, unlabeled) -> None:
        images, masks = self.transforms.mild(images, masks)
        with torch.no_grad(), self.autocast:
            beliefs = [self.teacher(batch).float() for batch in (images, unlabeled)]
        lessons = [
            (images, masks),
            self.transforms.extreme(images, beliefs[0], unlabeled, beliefs[1]),
            self.transforms.extreme(unlabeled, beliefs[1], images, beliefs[0]),
        ]
        with self.autocast:
            loss = sum(dice(self.student(views), target) for views, target in lessons)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        with torch.no_grad():
            states = self.teacher.state_dict().values(), self.student.state_dict().values()
            for kept, own in zip(*states, strict=True):
                if kept.is_floating_point():
                    kept.lerp_(own, 0.001)
