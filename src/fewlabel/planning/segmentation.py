"""The default recipe for segmentation. Each rule reads the data's measurements, never its names."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.data.preparation import working_shape
from fewlabel.networks.encoders import coarsest_stride
from fewlabel.planning import augmentation, inputs, learning
from fewlabel.planning.plan import Draft
from fewlabel.planning.profile import Profile

# In working pixels. Structures thinner than FINE need the full resolution at the output,
# and those thicker than WIDE need the context of the encoder's deepest stages.
FINE, WIDE = 12, 20
RARE_SHARE = 0.01
SOME_MINUTES, LONG_MINUTES = 4, 20
FEWEST_WITNESSES = 8


@dataclass(frozen=True)
class Scene:
    """The typical image at the working resolution, and the thickness of its classes there.

    `instances` is how many squares of their own thickness the structures of an image would fill.
    """

    shape: NDArray[Any]
    thinnest: float
    thickest: float
    instances: float

    @property
    def has_lines(self) -> bool:
        return len(self.shape) == 2 and self.thinnest < FINE


def plan(draft: Draft, profile: Profile, gpu: bool) -> None:
    flat = draft.config.input.network_dimensions == 2
    inputs.plan_resolution(draft, profile, (128 if flat else 64) * (2 if gpu else 1))
    scene = _scene(draft, profile)
    (_plan_2d_network if flat else _plan_3d_network)(draft, scene, gpu)
    _plan_patches(draft, profile, scene, gpu)
    augmentation.plan(draft, profile, fine=scene.thinnest < FINE, lines=scene.has_lines)
    draft.choose("Dice plus cross-entropy", loss={"cross_entropy": 1.0})
    learning.plan_learning(draft)
    _plan_sharpening(draft, profile, scene)
    _plan_screening(draft, profile, scene)
    _plan_inference(draft, scene, gpu)


def _scene(draft: Draft, profile: Profile) -> Scene:
    settings = draft.config.input
    shape = np.median([working_shape(grid, settings) for grid in profile.grids], axis=0)
    shape = shape[settings.by_slices :]
    thickness = [share * shape.max() for share in inputs.thicknesses(profile)] or [0.0]
    area = sum(size.share for size in profile.survey.sizes[1:]) * shape.prod()
    return Scene(shape, min(thickness), max(thickness), area / max(*thickness, 1) ** 2)


def _plan_2d_network(draft: Draft, scene: Scene, gpu: bool) -> None:
    learning.plan_encoder(draft, scene.instances, fine=scene.thinnest < FINE)
    learning.plan_depth(
        draft, 5 if scene.thickest >= WIDE else 4, "deep enough to see the widest structure"
    )
    draft.choose(
        f"a light decoder, down to what structures of {scene.thinnest:.0f} px need",
        network={
            "decoder": "light",
            "widths": (32, 48, 64, 96, 128) if gpu else (16, 32, 48, 64, 96),
            "output_stride": 1 if scene.thinnest < FINE else 2 if scene.thinnest < 2 * FINE else 4,
            "dropout": 0.0,
        },
    )


def _plan_3d_network(draft: Draft, scene: Scene, gpu: bool) -> None:
    small = scene.shape.max() <= 64
    draft.choose(
        f"a 3D U-Net for volumes of {' × '.join(f'{side:.0f}' for side in scene.shape)} voxels",
        network={
            "encoder": "plain",
            "stages": 3 if small else 4,
            "widths": (32, 64, 128, 256) if gpu else (16, 32, 64, 96),
            "decoder": "light",
            "output_stride": 1 if small or gpu or scene.thinnest < FINE / 2 else 2,
            "dropout": 0.0,
        },
    )


def _plan_patches(draft: Draft, profile: Profile, scene: Scene, gpu: bool) -> None:
    config, flat = draft.config, len(scene.shape) == 2
    if flat:
        largest = np.clip(4 * scene.thickest, 96, 160) * (2 if gpu else 1)
    else:
        largest = 128 if gpu else 48 if scene.shape.max() <= 64 else 64
    patch, whole = learning.fit_patch(draft, scene.shape, largest, coarsest_stride(config.network))
    _plan_batch(draft, whole=whole, shifted=profile.shifted, gpu=gpu)
    draft.choose(
        "images are seen whole" if whole else "patches give the structures enough context",
        sampling={"patch": patch, "whole": whole, "margin": 1.0 if whole else 1.3},
        loss={"per_image": whole and flat and not profile.survey.empty and not profile.by_slices},
    )
    rarest = min(size.share for size in profile.survey.sizes[1:])
    draft.choose(
        f"the rarest class fills {rarest:.2%} of the pixels",
        sampling={"foreground": 0.6 if rarest < RARE_SHARE else 0.3},
    )


def _plan_batch(draft: Draft, *, whole: bool, shifted: bool, gpu: bool) -> None:
    config, flat = draft.config, draft.config.input.network_dimensions == 2
    minutes = 0 if gpu else config.budget.minutes or 0
    labeled = unlabeled = (16 if gpu else 4) if flat else 2
    if minutes >= SOME_MINUTES and flat and not (whole or shifted):
        labeled *= 2
    factor = 2 if minutes >= LONG_MINUTES else 1
    draft.choose(
        "the batch grows with the device and the budget",
        sampling={"labeled": labeled * factor, "unlabeled": unlabeled * factor},
    )


def _plan_sharpening(draft: Draft, profile: Profile, scene: Scene) -> None:
    """Soft targets let a structure grow from round to round, and sharp ones erode faint parts."""
    if not scene.has_lines:
        reason, temperature = "sharp targets keep the structures from growing", 0.5
    elif profile.shifted:
        reason, temperature = "soft targets keep faint structures of the target alive", 1.0
    else:
        reason, temperature = "sharper targets would erode faint, thin structures", 0.75
    draft.choose(reason, consistency={"temperature": temperature})
    whole = [one.whole for sample in profile.labeled for one in sample.structures.values()]
    if (
        draft.config.sampling.whole
        and not scene.has_lines
        and len(profile.labeled) >= FEWEST_WITNESSES
        and all(whole)
    ):
        draft.choose(
            "every sampled mask has one piece of each class, so the teacher's get only one too",
            consistency={"one_piece": True},
        )


def _plan_screening(draft: Draft, profile: Profile, scene: Scene) -> None:
    """Only where a few patches of any related image are bound to show a structure."""
    everywhere = draft.config.sampling.whole or scene.instances >= learning.MANY_INSTANCES
    if everywhere and not profile.survey.empty and not profile.by_slices:
        draft.choose(
            "every labelled image shows a structure, so images that seem not to are set aside",
            consistency={"screen": 0.7},
        )


def _plan_inference(draft: Draft, scene: Scene, gpu: bool) -> None:
    learning.plan_known_tiles(draft)
    config = draft.config
    tile, overlap = (config.inference.tile, 64) if len(scene.shape) == 2 else ((64, 128, 128), 16)
    if scene.has_lines:
        draft.choose(
            "faint thin structures are missed more often than invented",
            inference={"lean": 0.2},
        )
    cheap = gpu or math.prod(scene.shape) <= 2**22
    draft.choose(
        "mirrored views are averaged" if cheap else "the images are too large to predict twice",
        inference={"tile": tile, "overlap": overlap, "flips": config.mild.flips if cheap else ()},
    )
