import pytest
import safetensors.torch
import timm
import torch
from torch import nn

from fewlabel import FewlabelError
from fewlabel.config import NetworkSettings
from fewlabel.networks import Segmenter
from fewlabel.networks.folding import folded
from fewlabel.networks.layers import Dropout

LIGHT = {"decoder": "light", "widths": (8, 16), "dropout": 0}


def make(dimensions=2, channels=3, pretrained=False, **settings):
    return Segmenter(
        NetworkSettings(**settings),
        dimensions=dimensions,
        channels=channels,
        classes=4,
        pretrained=pretrained,
    )


@pytest.mark.parametrize(
    ("dimensions", "settings"),
    [
        (2, {}),
        (2, {"widths": (4, 8), "decoder": "unet++"}),
        (3, {"widths": (4, 8), "stages": 2, "decoder": "unet++"}),
        (2, LIGHT | {"encoder": "resnet18", "stages": 3, "norm": "group"}),
        (3, {"widths": (4, 8), "stages": 2, "norm": "group"}),
        (3, LIGHT | {"stages": 2, "output_stride": 2}),
        (2, LIGHT | {"encoder": "resnet18", "stages": 3}),
        (2, LIGHT | {"encoder": "resnet18", "stages": 5, "output_stride": 4}),
        (2, LIGHT | {"encoder": "convnext_atto", "stages": 4, "output_stride": 2}),
        (2, LIGHT | {"encoder": "vit_small_patch14_dinov2", "stages": 2, "output_stride": 2}),
    ],
)
def test_every_network_keeps_the_size_and_trains_all_its_weights(dimensions, settings):
    network = make(dimensions, channels=2, **settings)
    size = [network.multiple * (2 + axis) for axis in range(dimensions)]
    logits = network(torch.rand(2, 2, *size))
    assert list(logits.shape) == [2, 4, *size]
    logits.square().mean().backward()
    assert [name for name, p in network.named_parameters() if p.grad is None] == []


@pytest.mark.parametrize("encoder", ["plain", "resnet18", "resnet26", "mobilenetv3_small_050"])
def test_folding_batchnorm_keeps_the_outputs(encoder):
    network, images = make(encoder=encoder, stages=3, **LIGHT), torch.rand(2, 3, 32, 32)
    for _ in range(20):
        network(images)
    fast = folded(network.eval(), network.layout)
    torch.testing.assert_close(fast(images), network(images), atol=1e-4, rtol=1e-3)
    assert list(map(type, fast.modules())).count(nn.BatchNorm2d) <= 1


def test_the_default_network_is_the_papers_unet():
    layers = list(make().modules())
    widths = [layer.out_channels for layer in layers if isinstance(layer, nn.Conv2d)]
    encoder = [32, 32, 64, 64, 128, 128, 256, 256]
    assert widths == [*encoder, *encoder[::-1], 4]
    assert sum(isinstance(layer, nn.BatchNorm2d) for layer in layers) == 16
    assert [layer.p for layer in layers if isinstance(layer, nn.Dropout)] == [0.5]


def test_unet_plus_plus_has_a_node_for_every_level_and_column():
    network = make(decoder="unet++", stages=3, widths=(4, 8, 16))
    inputs = [[node[0][0].in_channels for node in column] for column in network.decoder.columns]
    assert inputs == [[4 + 8, 8 + 16, 16 + 16], [2 * 4 + 8, 2 * 8 + 16], [3 * 4 + 8]]


@pytest.mark.parametrize("chance", [0.2, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(chance):
    maps = torch.ones(3, 7, 61, 63)
    found = Dropout(chance)(maps)
    assert (found == 0).float().mean() == pytest.approx(chance, abs=0.01)
    assert found.mean(dim=(0, 2, 3)).tolist() == pytest.approx([1] * 7, abs=0.04)
    assert torch.equal(Dropout(chance).eval()(maps), maps)


@pytest.mark.parametrize("encoder", ["resnet18", "mobilenetv3_small_050"])
def test_with_group_norm_an_image_does_not_depend_on_its_batch(encoder):
    network, images = (
        make(encoder=encoder, stages=3, norm="group", **LIGHT),
        torch.rand(2, 3, 32, 32),
    )
    torch.testing.assert_close(network(images)[:1], network(images[:1]), atol=1e-4, rtol=1e-3)


def test_a_wrong_size_names_one_that_works():
    with pytest.raises(FewlabelError, match=r"\(32, 48\) would work"):
        make()(torch.rand(1, 3, 30, 48))


def test_weights_come_from_a_local_file(tmp_path):
    weights = timm.create_model("resnet18").state_dict()
    safetensors.torch.save_file(weights, tmp_path / "w.safetensors")
    network = make(pretrained=True, encoder="resnet18", weights=str(tmp_path / "w.safetensors"))
    assert torch.equal(network.encoder.backbone.conv1.weight, weights["conv1.weight"])


def test_a_failed_download_names_both_ways_on(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(FewlabelError, match=r"(?s)downloaded.*--weights FILE.*--weights none"):
        make(pretrained=True, encoder="resnet18.a1_in1k", weights="hub")


@pytest.mark.parametrize("name", ["resnet", "hf-hub:someone/model", "local-dir:."])
def test_only_timms_own_architectures_are_built(name):
    with pytest.raises(FewlabelError, match="no model named"):
        make(encoder=name)
