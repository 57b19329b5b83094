import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as tv

from fewlabel.config import ExtremeSettings, GeometrySettings, MildSettings
from fewlabel.transforms import Extreme, Mild
from fewlabel.transforms.geometry import Warp, draw_warp
from fewlabel.transforms.mixing import draw_mix

seeds = st.integers(0, 10_000)
sizes = st.lists(st.integers(10, 20), min_size=2, max_size=3)
STILL = {"rotation": 0, "scale": (1, 1), "shift": 0, "flips": ()}


def two_classes(images):
    return torch.cat([1 - images, images], dim=1)


@given(seeds, sizes, st.integers(1, 4))
def test_te_keeps_image_and_target_aligned(seed, size, count):
    torch.manual_seed(seed)
    images, donors = torch.rand(4, 1, *size), torch.rand(3, 1, *size)
    settings = ExtremeSettings(intensity_count=0, geometry_count=count, shift=3, flips=(0, 1, 2))
    draw = Extreme(settings).draw(images)
    target = draw.target(two_classes(images), two_classes(donors))
    inside = target.sum(dim=1) > 0.99999
    assert inside.float().mean() > 0.1
    found = draw.image(images, donors)[:, 0]
    torch.testing.assert_close(found[inside], target[:, 1][inside], atol=1e-4, rtol=0)


@given(seeds, sizes)
def test_intensity_changes_never_move_a_structure(seed, size):
    torch.manual_seed(seed)
    masks = (torch.rand(4, 1, *size) > 0.5).float()
    draw = Extreme(ExtremeSettings(geometry=("flip",))).draw(masks)
    images, targets = draw.image(0.1 + 0.15 * masks), draw.target(masks).round()
    for image, target in zip(images, targets, strict=True):
        assert image[target == 1].std() < 1e-4 and image[target == 0].std() < 1e-4


@given(seeds, sizes)
def test_tb_keeps_image_and_target_aligned(seed, size):
    torch.manual_seed(seed)
    images, smaller = torch.rand(4, 1, *size), [side - 4 for side in size]
    draw = Mild(MildSettings(rotation=180, shift=2)).draw(images, size=smaller)
    target = draw.target(two_classes(images))
    inside = target.sum(dim=1) > 0.99999
    assert list(target.shape[2:]) == smaller and inside.any()
    torch.testing.assert_close(draw.image(images)[:, 0][inside], target[:, 1][inside])


def test_rotation_of_a_wide_image_matches_torchvision():
    images, turn = torch.rand(1, 1, 20, 32), math.radians(25)
    cos, sin = math.cos(turn), math.sin(turn)
    warp = Warp.from_matrix(torch.tensor([[[cos, sin, 0], [-sin, cos, 0]]]), (20, 32), (20, 32))
    wanted = tv.rotate(images, 25, InterpolationMode.BILINEAR)
    torch.testing.assert_close(warp.target(images), wanted, atol=1e-4, rtol=0)


def test_pixels_from_outside_have_no_weight():
    warp = Warp.from_matrix(torch.tensor([[[1.0, 0, 0], [0, 1, 3]]]), (8, 8), (8, 8))
    assert warp.target(torch.ones(1, 1, 8, 8))[0, 0, 0].tolist() == [1] * 5 + [0] * 3


def test_only_the_allowed_axes_are_flipped():
    images = torch.rand(1, 1, 4, 4, 4).expand(32, -1, -1, -1, -1)
    found = draw_warp(images, GeometrySettings(**STILL | {"flips": (1,)})).image(images)
    kept = (found == images).flatten(1).all(dim=1)
    flipped = (found == images.flip(3)).flatten(1).all(dim=1)
    assert (kept ^ flipped).all() and kept.any() and flipped.any()


def test_exact_draws_only_rearrange_pixels():
    images = torch.rand(16, 1, 8, 8)
    found = draw_warp(images, GeometrySettings(rotation=180, shift=0, exact=1)).image(images)
    torch.testing.assert_close(found.flatten(1).sort()[0], images.flatten(1).sort()[0])
    assert not torch.allclose(found, images)


def test_te_takes_three_intensity_operations_and_one_of_geometry():
    draw = Extreme().draw(torch.rand(400, 1, 64, 64))
    seated = draw.distortion.seated
    assert seated.shape == (8, 150) and (seated.flatten().bincount() == 3).all()
    assert all(len(numbers.unique()) == 150 for numbers in seated)
    grid = draw.warp.grid
    step = (grid[:, 0, 1] - grid[:, 0, 0]) * 32
    shifted = grid.mean(dim=(1, 2)).abs().amax(dim=1) > 1e-4
    turned, scaled = step[:, 1].abs() > 1e-4, (step.norm(dim=1) - 1).abs() > 1e-4
    moves = torch.stack([shifted, turned, scaled, step[:, 0] < 0]).float()
    assert moves.sum(dim=0).max() == 1
    assert moves.mean(dim=1).tolist() == pytest.approx([0.25, 0.25, 0.25, 0.125], abs=0.06)


@pytest.mark.parametrize("size", [(20, 30), (12, 12, 12)])
def test_mixing_pastes_a_square_or_cube_half_of_the_time(size):
    inside = draw_mix(torch.zeros(300, 1, *size), 0.5, (0.2, 0.5)).inside[:, 0]
    boxes = [box.nonzero() for box in inside if box.any()]
    assert len(boxes) == pytest.approx(150, abs=30)
    for box in boxes:
        (side,) = set((box.amax(dim=0) - box.amin(dim=0) + 1).tolist())
        assert len(box) == side ** len(size) and side <= min(size) / 2


def test_tb_shuffles_channels_in_every_order():
    images = torch.tensor([0.1, 0.5, 0.9]).reshape(1, 3, 1, 1).repeat(100, 1, 2, 2)
    found = Mild(MildSettings(**STILL, hue=0, saturation=0)).draw(images).image(images)
    assert len(found[:, :, 0, 0].unique(dim=0)) == 6


def test_applying_a_draw_is_pure():
    images = torch.rand(4, 3, 16, 16)
    kept = images.clone()
    for draw in Mild().draw(images), Extreme(ExtremeSettings(intensity=("noise",))).draw(images):
        assert torch.equal(draw.image(images), draw.image(images))
    assert torch.equal(images, kept)


@given(st.integers(0, 10**6))
def test_volumes_are_sampled_as_pytorch_samples_them(seed):
    torch.manual_seed(seed)
    volumes = torch.rand(2, 2, 9, 14, 6)
    warp = draw_warp(volumes, GeometrySettings(rotation=40, shift=3, exact=0.3), size=(7, 8, 10))
    for found, padding in (warp.image(volumes), "border"), (warp.target(volumes), "zeros"):
        wanted = torch.nn.functional.grid_sample(volumes, warp.grid, "bilinear", padding, False)
        torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)
