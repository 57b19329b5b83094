"""A tiny learner and its batches, for any task."""

import torch
from fakes import TINY

from fewlabel.config import merge_settings, parse_config
from fewlabel.data.batch import Batch
from fewlabel.tasks import TASKS
from fewlabel.training.learner import Learner


def make_learner(device="cpu", **changes):
    torch.manual_seed(0)
    config = parse_config(
        merge_settings(TINY | {"mild": {"shift": 2}, "extreme": {"shift": 2}}, changes)
    )
    task, dimensions = TASKS[config.task](3, config.loss), len(config.sampling.patch)
    network = task.network(config.network, dimensions=dimensions, channels=3, classes=3)
    torch.nn.init.normal_(network.head.weight, std=0.3)
    learner = Learner(network, task, config, torch.device(device))
    learner.schedule(step=50, progress=0.9)
    return learner


def make_batch(seed, task="segmentation", sides=(32, 32)):
    images = torch.rand(4, 3, *sides, generator=torch.Generator().manual_seed(seed))
    labels = {
        "segmentation": (images[:, 0] * 3).to(torch.uint8),
        "classification": torch.tensor([0, 1, 2, 0]),
        "detection": torch.tensor([[4.0, 8, 20, 18, 1], [-1] * 5]).repeat(4, 1, 1),
    }
    return Batch(images, torch.ones(4, 1, *sides), labels[task])
