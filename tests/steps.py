"""A tiny learner and its batches for any task, and a way to stop a run."""

import signal
from contextlib import contextmanager
from unittest import mock

import pytest
import torch
from fakes import TINY

import fewlabel
from fewlabel.config import merge_settings, parse_config
from fewlabel.data.batch import Batch
from fewlabel.errors import Interrupted
from fewlabel.networks import as_one
from fewlabel.tasks import TASKS
from fewlabel.training.learner import Learner
from fewlabel.training.loop import Loop


def make_learner(device="cpu", **changes):
    torch.manual_seed(0)
    config = parse_config(
        merge_settings(TINY | {"mild": {"shift": 2}, "extreme": {"shift": 2}}, changes)
    )
    task, dimensions = TASKS[config.task](3, config.loss), len(config.sampling.patch)
    members = [
        task.network(config.network, dimensions=dimensions, channels=3, classes=3)
        for _ in range(config.network.members)
    ]
    for member in members:
        torch.nn.init.normal_(member.head.weight, std=0.3)
    learner = Learner(as_one(members), task, config, torch.device(device))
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


@contextmanager
def interrupted_at(number):
    """The run inside gets Ctrl-C during this step."""
    step = Loop._step

    def interrupting(loop, progress):
        if loop.step == number:
            signal.raise_signal(signal.SIGINT)
        return step(loop, progress)

    with mock.patch.object(Loop, "_step", interrupting), pytest.raises(Interrupted):
        yield


def resumes_exactly(folder, **data):
    """Whether a run that is stopped during consistency ends with an unbroken run's weights."""
    with interrupted_at(9):
        fewlabel.train(out=folder / "stopped", steps=12, **data)
    runs = folder / "stopped", folder / "unbroken"
    assert not (runs[0] / "model.safetensors").exists() and (runs[0] / "checkpoint.pt").exists()
    for run in runs:
        fewlabel.train(out=run, steps=12, **data)
    return len({(run / "model.safetensors").read_bytes() for run in runs}) == 1
