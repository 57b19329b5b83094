import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from fewlabel.config import InferenceSettings, NetworkSettings
from fewlabel.inference import MaskPredictor
from fewlabel.inference.restore import restore
from fewlabel.inference.tiles import blend_tiles
from fewlabel.networks import Segmenter

sizes = st.lists(st.integers(1, 30), min_size=2, max_size=3)


def probabilities(network, image, **settings):
    predictor = MaskPredictor(network, InferenceSettings(**settings))
    return torch.cat([slab.clone() for slab in predictor.probabilities(image, image.shape[1:])], 1)


def make_network(dimensions):
    """Weights large enough that the outputs depend strongly on the image."""
    settings = NetworkSettings(stages=1, widths=(4,), decoder="light")
    network = Segmenter(settings, dimensions=dimensions, channels=1, classes=3).eval()
    for weight in (p for p in network.parameters() if p.ndim > 1):
        torch.nn.init.kaiming_normal_(weight)
    return network


@given(sizes, st.integers(4, 16), st.integers(0, 8), st.sampled_from([1, 4]))
def test_blending_is_exact_for_a_pointwise_network(size, tile, overlap, multiple):
    image = torch.rand(2, *size)
    slabs = blend_tiles(image, lambda x: x * 2, [tile] * len(size), overlap, [multiple] * len(size))
    torch.testing.assert_close(torch.cat([slab.clone() for slab in slabs], dim=1), image * 2)


@pytest.mark.parametrize("size", [(150, 171), (70, 61, 66)])
def test_tiled_prediction_agrees_with_untiled(size):
    network = make_network(len(size))
    image = np.random.default_rng(0).integers(0, 256, (1, *size), np.uint8)
    whole = probabilities(network, image, tile=[256] * len(size))
    tiled = probabilities(network, image, tile=[48] * len(size), overlap=24)
    assert whole.std(dim=list(range(1, whole.ndim))).mean() > 0.05
    assert 0 < (whole - tiled).abs().max() < 0.01


def test_a_2d_network_takes_a_volume_slice_by_slice():
    network = make_network(2)
    volume = np.random.default_rng(0).integers(0, 256, (1, 3, 21, 18), np.uint8)
    slices = torch.stack([probabilities(network, volume[:, k]) for k in range(3)], dim=1)
    torch.testing.assert_close(probabilities(network, volume), slices)


def test_flip_averaging_makes_the_prediction_symmetric():
    network = make_network(2)
    image = np.random.default_rng(0).integers(0, 256, (1, 16, 16), np.uint8)
    mirrored = probabilities(network, image[..., ::-1].copy(), flips=(1,))
    torch.testing.assert_close(mirrored.flip(2), probabilities(network, image, flips=(1,)))


@given(sizes, st.floats(1, 3), st.integers(1, 7))
def test_restoring_a_stream_equals_resampling_the_whole(size, factor, rows):
    maps, shape = torch.rand(3, *size), [round(side * factor) for side in size]
    wanted = F.interpolate(maps[None], shape, mode="bilinear" if len(size) == 2 else "trilinear")[0]
    found = torch.cat(list(restore(maps.split(rows, dim=1), size[0], shape)), dim=1)
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)
