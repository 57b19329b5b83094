import csv
import shutil

import numpy as np
import pytest
import torch
from fakes import cli, labels, photo, save, save_nifti, scan
from PIL import Image

import fewlabel
from fewlabel.verbs.suggest import pick


def test_bad_files_do_not_stop_the_batch(run, shapes, tmp_path):
    inputs = shutil.copytree(shapes / "val-images", tmp_path / "in")
    (inputs / "0 text.png").write_text("no image")
    save_nifti(inputs / "volume.nii", scan()[0])
    cut = save(inputs / "cut.jpg", photo())
    cut.write_bytes(cut.read_bytes()[:-600])
    done = cli("predict", run, inputs, tmp_path / "gone.png", "--out", tmp_path / "out")
    assert done.returncode == 1 and len(list((tmp_path / "out").iterdir())) == 4
    for cause in (
        "gone.png: No such file",
        "0 text.png: it is damaged",
        "cut.jpg: it is damaged",
        "volume.nii: it is 3D",
    ):
        assert cause in done.stderr


def test_masks_and_images_are_not_replaced_unasked(run, tmp_path):
    image, drawn = save(tmp_path / "in/a.png", photo()), save(tmp_path / "out/a.png", labels())
    with pytest.raises(fewlabel.FewlabelError, match="--overwrite"):
        fewlabel.predict(run, image, out=tmp_path / "out")
    with pytest.raises(fewlabel.FewlabelError, match="is an input"):
        fewlabel.predict(run, image.parent, out=image.parent, overwrite=True)
    assert (np.asarray(Image.open(drawn)) == labels()).all()
    fewlabel.predict(run, image, out=tmp_path / "out", overwrite=True)
    assert (np.asarray(Image.open(drawn)) != labels()).any()


def test_a_path_and_an_array_of_any_depth_agree(run, shapes):
    model, path = fewlabel.load(run), shapes / "images/synthetic_005.png"
    wanted, pixels = model.predict(path), np.asarray(Image.open(path))
    assert wanted.any()
    for array in (pixels, pixels / 255, pixels.astype(float), pixels.astype(np.uint16) * 257):
        assert (model.predict(array) == wanted).mean() > 0.998
    with pytest.raises(fewlabel.FewlabelError, match="channels must come last"):
        model.predict(np.moveaxis(pixels, -1, 0))


def test_overlays_probabilities_and_the_table_agree_with_the_mask(run, shapes, tmp_path):
    inputs = [shapes / "val-images/synthetic_val-000.png", save(tmp_path / "noise.png", photo())]
    out, extras = tmp_path / "out", dict.fromkeys(["overlays", "probabilities", "table"], True)
    mask = np.asarray(Image.open(fewlabel.predict(run, inputs, out=out, **extras).files[0]))
    chances = np.asarray(Image.open(out / "probabilities/synthetic_val-000_128.png"))
    assert (mask[chances > 128] == 128).all() and chances[mask == 128].min() >= 85
    overlay = np.asarray(Image.open(out / "overlays/synthetic_val-000.png").resize((96, 96)), int)
    assert (overlay[mask == 128] @ [-1, 1, 0]).mean() > (
        overlay[mask == 0] @ [-1, 1, 0]
    ).mean() + 30
    shape, noise = csv.DictReader((out / "cases.csv").read_text().splitlines())
    assert int(shape["128 size"]) == (mask == 128).sum() and shape["unit"] == "px"
    assert float(shape["confidence"]) > float(noise["confidence"]) + 0.1


def test_suggestions_pass_over_labelled_images_and_come_with_drafts(run, shapes, tmp_path):
    done = cli("suggest", run, shapes / "images", "-n", 9, "--out", tmp_path)
    listed = {line.split()[0].rpartition("/")[2] for line in done.stdout.splitlines()[1:]}
    assert (
        listed
        == {f"synthetic_{n:03}.png" for n in range(4, 10)}
        == {p.name for p in tmp_path.iterdir()}
    )


def test_picks_are_doubtful_varied_and_spread_over_patients():
    looks = np.repeat(np.eye(3), 4, axis=0)
    doubts = np.array([0.9, 0.8, 0.85, 0.7, 0.1, 0.6, 0.1, 0.1, 0.5, 0.1, 0.1, 0.1])
    assert sorted(pick(doubts, looks, list("abcdefghijkl"), 3)) == [0, 5, 8]
    assert pick(doubts, looks, list("aaaaaaaaaaab"), 2) == [0, 11]


def test_images_on_a_thread_each_get_the_masks_that_they_get_alone(run, shapes, tmp_path):
    torch.set_num_threads(2)
    try:
        files = fewlabel.predict(run, shapes / "images", out=tmp_path).files
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    model = fewlabel.load(run)
    assert len(files) == 10
    for path in files:
        assert np.array_equal(Image.open(path), model.predict(shapes / "images" / path.name))


def test_when_memory_runs_out_the_tiles_shrink(run, shapes):
    model, path = fewlabel.load(run), shapes / "images/synthetic_000.png"
    wanted, room = model.predict(path), 64 * 96

    def cramped(_, inputs):
        if inputs[0][0, 0].numel() > room:
            raise torch.OutOfMemoryError

    model.predictor.network.register_forward_pre_hook(cramped)
    assert (model.predict(path) == wanted).mean() > 0.99
    room = 0
    with pytest.raises(torch.OutOfMemoryError):
        model.predict(path)
