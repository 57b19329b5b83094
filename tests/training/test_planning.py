import numpy as np
import pytest
import torch
from fakes import photo, save, survey
from PIL import Image

import fewlabel
from fewlabel.planning import make_plan


def add(folder, name, side, thickness, channels=3):
    mask = np.zeros((side * 3 // 4, side), np.uint8)
    mask[20 : 20 + thickness, side // 8 : -side // 8] = 255
    save(folder / f"images/{name}.png", photo(side, (*mask.shape, channels)).squeeze())
    save(folder / f"masks/{name}.png", mask)


def plan(folder, device="cpu", **given):
    return make_plan(survey(folder), torch.device(device), given)


def test_thin_structures_keep_their_resolution(tmp_path):
    add(tmp_path, "a", 640, 4)
    config = plan(tmp_path).config
    assert (config.input.longer_side, config.input.scale, config.network.output_stride) == (0, 1, 1)
    assert config.sampling.patch == (96, 96) and config.sampling.foreground > 0.5


def test_wide_structures_are_seen_whole_and_small(tmp_path):
    add(tmp_path, "a", 640, 200)
    add(tmp_path, "b", 320, 100)
    config = plan(tmp_path).config
    assert (config.input.longer_side, config.sampling.patch) == (128, (96, 128))


def test_crops_at_one_magnification_are_shrunk_alike(tmp_path):
    add(tmp_path, "a", 960, 24)
    add(tmp_path, "b", 320, 24)
    settings = plan(tmp_path).config.input
    assert settings.longer_side == 0 and settings.scale == pytest.approx(0.25, abs=0.08)


def test_grey_images_are_not_turned_far_or_inverted(tmp_path):
    add(tmp_path, "a", 320, 30, channels=1)
    config = plan(tmp_path).config
    assert config.mild.rotation < 45 and "invert" not in config.extreme.intensity


def test_a_gpu_gets_a_larger_network_patch_and_batch(tmp_path):
    add(tmp_path, "a", 640, 4)
    cpu, gpu = (plan(tmp_path, device).config for device in ("cpu", "cuda"))
    assert gpu.network.widths > cpu.network.widths and gpu.sampling.patch > cpu.sampling.patch
    assert gpu.sampling.labeled > cpu.sampling.labeled


def test_the_users_settings_win_and_the_rest_is_fitted_to_them(tmp_path):
    add(tmp_path, "a", 640, 200)
    network = {"encoder": "vit_small_patch14_dinov2", "stages": 1}
    found = plan(tmp_path, network=network, mild={"flips": [1]})
    assert found.config.sampling.patch == (98, 126) == found.config.inference.tile
    assert found.config.inference.flips == (1,) and found.config.mild.rotation < 45
    assert not any("network.encoder" in choice.settings for choice in found.choices)


def test_a_shift_is_described(tmp_path):
    add(tmp_path, "a", 320, 30)
    save(tmp_path / "target/b.png", photo(shape=(80, 160, 3)) // 4)
    found = fewlabel.check(tmp_path / "images", tmp_path / "masks", target=tmp_path / "target")
    source, target = found.survey.notes[0].text.split("The target")
    assert "320 px" in source and "160 px" in target and "means of 31." in target


@pytest.mark.parametrize(
    ("stripes", "thickness", "given", "encoder", "optimizer"),
    [
        (8, 4, {}, "plain", "muon"),
        (8, 4, {"weights": "w.safetensors"}, "resnet18.a1_in1k", "muon"),
        (8, 4, {"encoder": "convnext_pico"}, "convnext_pico", "adamw"),
        (1, 200, {}, "convnext_atto.d2_in1k", "adamw"),
        (1, 200, {"weights": "none"}, "plain", "muon"),
    ],
)
def test_only_a_few_wide_structures_need_a_download(
    tmp_path, stripes, thickness, given, encoder, optimizer
):
    mask = np.zeros((480, 640), np.uint8)
    for top in range(20, 20 + 50 * stripes, 50):
        mask[top : top + thickness, 80:-80] = 255
    save(tmp_path / "images/a.png", photo(shape=(480, 640, 3)))
    save(tmp_path / "masks/a.png", mask)
    config = plan(tmp_path, network=given).config
    assert (config.network.encoder, config.optimizer.name) == (encoder, optimizer)
    assert (config.network.weights == "none") == (encoder == "plain")


def test_a_tiny_lesion_gets_a_new_network_and_keeps_its_hue(tmp_path):
    mask = np.zeros((480, 640), np.uint8)
    mask[100:108, 200:208] = 255
    save(tmp_path / "images/a.png", photo(shape=(480, 640, 3)))
    save(tmp_path / "masks/a.png", mask)
    config = plan(tmp_path).config
    assert (config.network.encoder, config.optimizer.schedule) == ("plain", "trapezoid")
    assert 0 < config.mild.hue < 0.02


def test_the_teacher_keeps_one_piece_only_if_enough_masks_all_do(tmp_path):
    for number in range(8):
        assert not number or not plan(tmp_path).config.consistency.one_piece
        add(tmp_path, str(number), 320 + number, 100)
    assert plan(tmp_path).config.consistency.one_piece
    mask = np.array(Image.open(tmp_path / "masks/3.png"))
    mask[150:200, 50:100] = 255
    save(tmp_path / "masks/3.png", mask)
    assert not plan(tmp_path).config.consistency.one_piece


def test_the_patch_or_the_user_decides_whether_images_are_seen_whole(tmp_path):
    for number in range(8):
        add(tmp_path, str(number), 320 + number, 100)
    for sampling, whole in (
        ({"margin": 1.2}, True),
        ({"patch": [64, 64], "margin": 1}, False),
        ({"patch": [64, 64], "whole": True}, True),
        ({"whole": False}, False),
    ):
        config = plan(tmp_path, sampling=sampling).config
        rules = config.consistency.one_piece, config.consistency.screen, config.loss.per_image
        assert [config.sampling.whole, *map(bool, rules)] == [whole] * 4


@pytest.mark.parametrize("preset", ["auto", "paper"])
def test_group_norm_predicts_on_tiles_of_the_size_that_it_learned_on(tmp_path, preset):
    add(tmp_path, "a", 640, 4)
    config = plan(tmp_path, preset=preset, method="perone").config
    assert config.inference.tile == config.sampling.patch
    assert plan(tmp_path, preset=preset).config.inference.tile == (1024, 1024)
    own = plan(tmp_path, preset=preset, method="perone", inference={"tile": [512, 512]})
    assert own.config.inference.tile == (512, 512)


def test_a_longer_budget_gets_a_larger_batch(tmp_path):
    add(tmp_path, "a", 640, 4)
    batches = [plan(tmp_path, budget={"minutes": n}).config.sampling for n in (1, 10, 40)]
    assert [(one.labeled, one.unlabeled) for one in batches] == [(4, 4), (8, 4), (16, 8)]
