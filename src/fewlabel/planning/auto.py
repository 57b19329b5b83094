"""The default recipe."""

import numpy as np
import torch

from fewlabel.data.preparation import working_shape
from fewlabel.planning import inputs
from fewlabel.planning.plan import Draft
from fewlabel.planning.profile import Profile

SCAN_OPERATIONS = ("gamma", "bias", "blur", "noise", "contrast", "brightness", "equalize")


def plan(draft: Draft, profile: Profile, device: torch.device) -> None:
    large = device.type == "cuda"
    inputs.plan_resolution(draft, profile, (256 if large else 128) // (profile.dimensions - 1))
    config = draft.config
    shape = np.median([working_shape(grid, config.input) for grid in profile.grids], axis=0)
    shape = shape[config.input.by_slices :]
    if len(shape) == 3:
        draft.choose(
            "3D",
            network={
                "encoder": "plain",
                "stages": 3,
                "widths": (16, 32, 64),
                "decoder": "light",
                "dropout": 0,
            },
            sampling={
                "patch": np.clip(8 * np.floor(shape / 8), 16, 40).astype(int).tolist(),
                "labeled": 2,
                "unlabeled": 2,
                "margin": 1.2,
                "foreground": 0.3,
            },
            inference={"tile": (96, 96, 96), "overlap": 16},
        )
    else:
        draft.choose(
            "2D",
            network={
                "encoder": "resnet18.a1_in1k",
                "weights": "hub",
                "stages": 3,
                "widths": (16, 32, 48, 64, 96),
                "decoder": "light",
                "dropout": 0,
            },
            sampling={
                "patch": np.clip(16 * np.floor(shape / 16), 16, 96).astype(int).tolist(),
                "labeled": 4,
                "unlabeled": 4,
                "margin": 1.3,
                "foreground": 0.3,
            },
        )
    draft.choose(
        "x",
        mild=dict(shift=0, shuffle_channels=False, hue=0.03, saturation=0.2, lighting=0.25),
        extreme=dict(shift=8),
        loss=dict(cross_entropy=1),
        consistency=dict(ramp=(0.2, 0.4), on_labeled=False, own_statistics=True, temperature=0.5),
        teacher=dict(horizon=0.03),
        optimizer=dict(rate=3e-3, weight_decay=0.01, warmup=0.03, schedule="cosine"),
    )
