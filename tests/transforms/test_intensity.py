"""Each operation against Pillow, torchvision, SciPy or the standard library."""

import colorsys

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage
from torchvision.transforms.v2 import functional as tv

from fewlabel.transforms import intensity
from fewlabel.transforms.distortion import Distortion, draw_distortion

# Pillow's equalise rounds its step down, which matters less the more pixels there are.
PIXELS = (np.random.default_rng(0).beta(2, 4, (256, 256, 3)) * [200, 150, 90] + 30).astype("u1")

PILLOW = {
    "autocontrast": (0.7, lambda im, a: Image.blend(im, ImageOps.autocontrast(im), a)),
    "equalize": (0.7, lambda im, a: Image.blend(im, ImageOps.equalize(im), a)),
    "posterize": (4.0, lambda im, a: ImageOps.posterize(im, int(a))),
    "solarize": (0.401, lambda im, a: ImageOps.solarize(im, a * 255)),
    "invert": (0.8, lambda im, a: Image.blend(im, ImageOps.invert(im), a)),
    "color": (0.3, lambda im, a: ImageEnhance.Color(im).enhance(a)),
    "contrast": (0.6, lambda im, a: ImageEnhance.Contrast(im).enhance(a)),
    "brightness": (0.6, lambda im, a: ImageEnhance.Brightness(im).enhance(a)),
}


def as_batch(pixels):
    return torch.from_numpy(np.array(pixels)).permute(2, 0, 1)[None] / 255


@pytest.mark.parametrize("name", PILLOW)
def test_matches_pillow(name):
    amount, reference = PILLOW[name]
    wanted = as_batch(reference(Image.fromarray(PIXELS), amount))
    found = intensity.OPERATIONS[name].apply(as_batch(PIXELS), torch.tensor([amount]))
    assert (found - wanted).abs().max() <= 2.5 / 255
    assert (wanted - as_batch(PIXELS)).abs().max() > 10 / 255


def test_gamma_matches_torchvision():
    found = intensity.gamma(as_batch(PIXELS), torch.tensor([1.6]))
    torch.testing.assert_close(found, tv.adjust_gamma(as_batch(PIXELS), 1.6))


def test_blur_matches_scipy():
    volume = torch.rand(1, 1, 5, 6, 7)
    wanted = ndimage.uniform_filter(volume[0, 0].numpy(), 3, mode="nearest")
    np.testing.assert_allclose(intensity.blur(volume, torch.ones(1))[0, 0], wanted, atol=1e-6)


def test_bias_matches_scipy():
    gain = torch.rand(1, 1, 3, 3) + 0.5
    wanted = 0.5 * ndimage.zoom(gain[0, 0].numpy(), 3, order=1)
    found = intensity.bias(torch.full((1, 1, 9, 9), 0.5), gain)
    np.testing.assert_allclose(found[0, 0], wanted, atol=1e-6)


def test_hue_and_saturation_match_colorsys():
    images = torch.rand(1, 3, 6, 6)
    found = intensity.hue_and_saturation(images, torch.tensor([-0.08]), torch.tensor([1.1]))
    for before, after in zip(images[0].flatten(1).T, found[0].flatten(1).T, strict=True):
        hue, saturation, value = colorsys.rgb_to_hsv(*before.tolist())
        wanted = colorsys.hsv_to_rgb((hue - 0.08) % 1, min(1.1 * saturation, 1), value)
        assert after.tolist() == pytest.approx(wanted, abs=1e-5)


def test_equalize_keeps_more_than_eight_bits():
    narrow = 0.4 + 0.002 * torch.linspace(0, 1, 2000).reshape(1, 1, 40, 50)
    assert len(intensity.equalize(narrow, torch.ones(1)).unique()) == 2000


@pytest.mark.parametrize("name", intensity.OPERATIONS)
@pytest.mark.parametrize("shape", [(3, 9, 8), (1, 9, 8), (2, 5, 6, 7)])
def test_stays_in_range_and_treats_each_image_alone(name, shape):
    images = torch.stack([torch.rand(shape), torch.zeros(shape), torch.ones(shape)])
    apply, draw = intensity.OPERATIONS[name]
    amounts = draw(images)
    found = apply(images, amounts)
    assert found.min() >= -1e-6 and found.max() <= 1 + 1e-6
    torch.testing.assert_close(found[:1], apply(images[:1], amounts[:1]))


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("autocontrast", 0, 1),
        ("equalize", 0, 1),
        ("brightness", 0.5, 1),
        ("contrast", 0.5, 1),
        ("color", 0, 1),
        ("solarize", 0.3, 1),
        ("posterize", 4, 8),
    ],
)
def test_amounts_fill_the_papers_ranges(name, low, high):
    amounts = intensity.OPERATIONS[name].draw(torch.zeros(2000, 1, 1, 1))
    assert (amounts.min(), amounts.max()) == pytest.approx((low, high), abs=0.01)


def test_inversion_is_slight_or_nearly_whole():
    amounts = intensity.OPERATIONS["invert"].draw(torch.zeros(2000, 1, 1, 1))
    assert ((amounts <= 0.25) | (amounts >= 0.75)).all()
    assert amounts.round().mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("count", "chance"), [(1, 1), (2, 0.5), (3, 1)])
def test_in_a_small_batch_every_image_is_as_likely_to_get_each_operation(count, chance):
    images, names = torch.zeros(3, 1, 2, 2), ("gamma", "blur", "invert", "noise", "bias")
    seats = torch.stack([draw_distortion(images, names, count, chance).seated for _ in range(800)])
    shares = (seats[..., None] == torch.arange(3)).any(dim=2).float().mean(dim=0)
    assert (shares - chance * count / 5).abs().max() < 0.06


def test_only_the_seated_images_change():
    images = torch.rand(3, 1, 4, 4)
    found = Distortion({"invert": torch.ones(2)}, torch.tensor([[1, 3]])).image(images)
    torch.testing.assert_close(found, torch.stack([images[0], 1 - images[1], images[2]]))
