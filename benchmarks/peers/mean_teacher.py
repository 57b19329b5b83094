"""torch-em's mean teacher, with its U-Net, losses and pseudo-labeller."""

import numpy as np
import torch
from common import Task, autocast, standard
from torch.nn import functional as F
from torch_em import self_training
from torch_em.model import UNet2d, UNet3d
from torch_em.transform.raw import get_default_mean_teacher_augmentations
from tqdm import tqdm

RATE, WARM_SHARE = 2e-3, 0.3
task = Task()
count = 4 if task.dimensions == 2 else 2
pool = [task.read(path) for path in task.paths]
distort = get_default_mean_teacher_augmentations(p=0.5, norm=lambda image: image)


def labeled():
    for images, masks in task.batches(count):
        yield (
            standard(images),
            (masks == torch.arange(1, task.classes).view(-1, *[1] * task.dimensions)).float(),
        )


def patch() -> torch.Tensor:
    image = pool[np.random.randint(len(pool))]
    missing = np.subtract(task.patch, image.shape[1:]).clip(0)
    image = F.pad(image[None], [int(n) for side in missing[::-1] for n in (0, side)], "replicate")[
        0
    ]
    starts = np.random.randint(np.subtract(image.shape[1:], task.patch) + 1)
    return image[:, *map(slice, starts, starts + task.patch)]


class Timed:
    """A loader whose one epoch lasts as long as `steps`, and sets the rate."""

    shuffle = False

    def __init__(self, batch) -> None:
        self.batch = batch

    def __len__(self) -> int:
        return 10**9

    def __iter__(self):
        for progress in steps:
            optimizer.param_groups[0]["lr"] = RATE * (1 + np.cos(np.pi * progress)) / 2
            yield self.batch()


class Endless(Timed):
    def __iter__(self):
        return iter(self.batch, None)


def unlabeled() -> list[torch.Tensor]:
    clean = [patch() for _ in range(count)]
    distorted = [torch.as_tensor(distort(image.numpy().copy())).float() for image in clean]
    return [standard(torch.stack(views)) for views in (clean, distorted)]


network = (UNet2d if task.dimensions == 2 else UNet3d)(
    task.channels, task.classes - 1, depth=4 if task.dimensions == 2 else 3, initial_features=16,
    final_activation="Sigmoid", norm="BatchNorm",
).to(memory_format=task.layout)  # fmt: skip
optimizer, steps, batches = (
    torch.optim.AdamW(network.parameters(), RATE),
    task.schedule(),
    labeled(),
)
loss = self_training.DefaultSelfTrainingLoss()
# As its examples do, begin from a model that has learned the labels.
while next(steps) < WARM_SHARE:
    batch = next(batches)
    with autocast():
        value = loss(network, *batch)
    optimizer.zero_grad()
    value.backward()
    optimizer.step()
trainer = self_training.MeanTeacherTrainer(
    name="peer", model=network, optimizer=optimizer, device="cpu", logger=None, momentum=0.99,
    reinit_teacher=False, mixed_precision=False, compile_model=False,
    supervised_train_loader=Timed(batches.__next__), supervised_val_loader=Timed(batches.__next__),
    unsupervised_train_loader=Endless(unlabeled), supervised_loss=loss, unsupervised_loss=loss,
    supervised_loss_and_metric=self_training.DefaultSelfTrainingLossAndMetric(),
    pseudo_labeler=self_training.DefaultPseudoLabeler(),
)  # fmt: skip
# `fit` counts steps, and would add validation and checkpoints. Its epoch is all that is needed.
trainer.max_iteration, trainer.logger = 10**9, None
trainer._train_epoch_semisupervised(tqdm(disable=True), autocast, trainer._backprop)
trainer.teacher.eval()


def probabilities(images: torch.Tensor) -> torch.Tensor:
    maps = trainer.teacher(standard(images))
    return torch.cat([torch.full_like(maps[:, :1], 0.5), maps], dim=1)


task.finish(task.mirrored(probabilities, 16))
