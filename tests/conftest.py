import os

import pytest
import torch
from fakes import TINY
from hypothesis import settings

import fewlabel
from fewlabel.data import synthetic

# No test may download, and tiny tensors are faster on one thread.
os.environ |= {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
torch.set_num_threads(1)
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """Ten synthetic images with four masks, and four more pairs for validation. Read only."""
    folder = tmp_path_factory.mktemp("shapes")
    synthetic.write_shapes(folder, 10, masks=4, seed=0)
    synthetic.write_shapes(folder, 4, masks=4, seed=1, prefix="val-")
    return folder


@pytest.fixture(scope="session")
def run(shapes, tmp_path_factory):
    """A finished run that has learned the shapes. Read only."""
    out = tmp_path_factory.mktemp("trained") / "run"
    fewlabel.train(
        shapes / "images",
        shapes / "masks",
        out,
        val_images=shapes / "val-images",
        val_masks=shapes / "val-masks",
        steps=250,
        config=TINY | {"consistency": {}},
    )
    return out
