import re
import sys

import pytest
from fakes import (
    TINY,
    add_images,
    labels,
    photo,
    refusal,
    save,
    save_nifti,
    scan,
    survey,
    understood,
)

import fewlabel
from fewlabel.io import Source
from fewlabel.io.outputs import output_names


def pairs(folder, **options):
    found = survey(folder, **options)
    assert found.problems == []
    return {case.image.name: [mask.name for mask in case.annotations] for case in found.cases}


def add_masks(folder, *names):
    for name in names:
        save(folder / name, labels() * 255)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("01.JPG", "01.tif"),
        ("im0001.ppm", "im0001.ah.ppm"),
        ("ISIC_1.jpg", "ISIC_1_segmentation.png"),
        ("a_img.tif", "a_label.gif"),
        ("a_0000.png", "a.png"),
        ("21_training.tif", "21_manual1.gif"),
        ("img7.png", "mask7.png"),
        ("b.png", "mask_b.png"),
        ("Scan [1] (été).png", "scan [1] (e\u0301te\u0301).PNG"),
        ("site a/x.png", "site a/x.png"),
        ("site a/x.png", "x.png"),
        ("p1/image.png", "p1/mask.png"),
    ],
)
def test_masks_pair_by_name(tmp_path, image, mask):
    add_images(tmp_path, "0 first.png", image, "zz.png")
    add_masks(tmp_path / "masks", mask)
    name, mask_name = image.rpartition(".")[0], mask.rpartition(".")[0]
    assert pairs(tmp_path) == {"0 first": [], name: [mask_name], "zz": []}


@pytest.mark.parametrize(
    ("image", "orphan"),
    [
        ("case_1", "case_10"),
        ("case_1_2", "case_1"),
        ("case_1", "case_1_2"),
        ("p1/scan", "p2/scan"),
        ("01", "01_dr"),
    ],
)
def test_a_mask_never_takes_another_images_place(tmp_path, image, orphan):
    add_images(tmp_path, f"{image}.png", "02_dr.png")
    add_masks(tmp_path / "masks", f"{orphan}.png", "02_dr.png")
    assert f"{orphan}.png" in refusal(tmp_path) and "--skip-orphan-masks" in refusal(tmp_path)
    assert pairs(tmp_path, skip_orphan_masks=True) == {image: [], "02_dr": ["02_dr"]}


@pytest.mark.parametrize("mask", ["a_mask.png", "a_1stHO.png", "a.png", "labels/a.png"])
def test_masks_beside_their_images(tmp_path, mask):
    add_images(tmp_path, "a.jpg", "b.jpg")
    add_masks(tmp_path / "images", mask)
    assert pairs(tmp_path, masks="images") == {"a": [mask[:-4]], "b": []}


def test_a_mask_folder_inside_the_image_folder(tmp_path):
    add_images(tmp_path, "a.png", "b.png")
    add_masks(tmp_path / "images", "drawn/a.png")
    assert pairs(tmp_path, masks="images/drawn") == {"a": ["a"], "b": []}


def test_stray_masks_never_join_the_unlabelled_pool(tmp_path):
    add_images(tmp_path, "a.png", "b.png")
    add_masks(tmp_path, "masks/a.png", "images/b_mask.jpg", "more/unnamed.png")
    save(tmp_path / "more/c.png", photo(9))
    found = fewlabel.check(tmp_path / "images", tmp_path / "masks", unlabeled=tmp_path / "more")
    assert found.corpus.split()["unlabeled"] == ["b", "c"]


def test_clutter_is_skipped(tmp_path):
    add_images(tmp_path, "a.png")
    add_masks(tmp_path / "masks", "a.png")
    for folder in ("images", "masks"):
        (tmp_path / folder / "__MACOSX").mkdir()
        (tmp_path / folder / "loop").symlink_to(tmp_path / folder)
        for name in ("._a.png", ".DS_Store", "Thumbs.db", "notes.txt", "__MACOSX/a.png"):
            (tmp_path / folder / name).write_text("clutter")
    assert pairs(tmp_path) == {"a": ["a"]}


def test_two_observers_raise_one_question_that_its_options_answer(tmp_path):
    add_images(tmp_path, "a.jpg", "b.jpg")
    for name in "ab":
        save(tmp_path / f"images/{name}_1stHO.png", labels() * 255)
        save(tmp_path / f"images/{name}_2ndHO.png", labels()[::-1] * 255)
    question = refusal(tmp_path, masks="images")
    assert "--mask-suffix 1stHO or --mask-suffix 2ndHO" in question
    assert pairs(tmp_path, masks="images", mask_suffix="2ndHO") == {
        "a": ["a_2ndHO"],
        "b": ["b_2ndHO"],
    }
    _, found = understood(tmp_path, masks="images", merge_masks="union")
    assert (found["a"] == labels() | labels()[::-1]).all()


@pytest.mark.parametrize("pattern", ["a_{}.png", "{}/a.png", "a/{}.png"])
def test_one_mask_per_structure(tmp_path, pattern):
    add_images(tmp_path, "a.png")
    for label, name in enumerate(["heart", "liver"], start=1):
        save(tmp_path / "masks" / pattern.format(name), labels(2) == label)
    scheme, found = understood(tmp_path, merge_masks="classes")
    assert scheme.names == ["background", "heart", "liver"] and (found["a"] == labels(2)).all()


def test_numbered_frames_are_not_taken_for_channels(tmp_path):
    add_images(tmp_path, "f_0000.png", "f_0001.png", shape=(40, 60))
    add_masks(tmp_path / "masks", "f_0001.png")
    assert pairs(tmp_path) == {"f_0000": [], "f_0001": ["f_0001"]}


def test_every_problem_is_listed_in_one_pass(tmp_path):
    add_images(tmp_path, "good.png", "small.png", "cut.jpg")
    add_masks(tmp_path / "masks", "good.png", "orphan.png")
    save(tmp_path / "masks/small.png", labels()[::2, ::2])
    (tmp_path / "images/text.png").write_text("no image")
    cut = tmp_path / "images/cut.jpg"
    cut.write_bytes(cut.read_bytes()[:-600])
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(fewlabel.DataError) as refused:
        fewlabel.train(tmp_path / "images", tmp_path / "masks", tmp_path / "run", steps=1)
    named = sorted(problem.split(": ")[0].split("/")[-1] for problem in refused.value.problems)
    assert named == ["cut.jpg", "orphan.png", "small.png", "text.png"]
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_outputs_that_would_clash_all_survive(tmp_path):
    files = ["x/a.jpg", "x/a.png", "x/b.png", "y/B.png", "x/c.png", "x/a_jpg.png"]
    sources = [Source((tmp_path / f).stem, "photo", (tmp_path / f,)) for f in files]
    assert output_names(sources) == ["a_x", "a_png", "b_x", "B_y", "c", "a_jpg"]


@pytest.mark.parametrize("masks", [("a", "a_v2"), ("a_gt1", "a_gt10"), ("x/a.obs-one", "y/a")])
def test_each_suffix_that_the_question_offers_picks_its_mask(tmp_path, masks):
    add_images(tmp_path, "a.png")
    add_masks(tmp_path / "masks", *(f"{mask}.png" for mask in masks))
    offered = re.findall(r"--mask-suffix (\w+)", refusal(tmp_path))
    assert [pairs(tmp_path, mask_suffix=one)["a"] for one in offered] == [[mask] for mask in masks]


def test_a_volume_among_photographs_is_named(tmp_path):
    add_images(tmp_path, "b.png", "c.png")
    add_masks(tmp_path / "masks", "b.png", "c.png")
    for kind, values in zip(("images", "masks"), scan(), strict=True):
        save_nifti(tmp_path / kind / "a.nii", values)
    (problem,) = fewlabel.check(tmp_path / "images", tmp_path / "masks").problems
    assert "a.nii: it is 3D" in problem


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8(tmp_path):
    add_images(tmp_path, "a\udce9.png", "b\udce9.png")
    add_masks(tmp_path / "masks", "a\udce9.png", "b\udce9.png")
    model = fewlabel.train(
        tmp_path / "images",
        tmp_path / "masks",
        tmp_path / "run",
        steps=1,
        config=TINY,
        val_fraction=0.5,
    )
    masks = fewlabel.predict(model, tmp_path / "images", out=tmp_path / "out", table=True).files
    assert [mask.name for mask in masks] == ["a\udce9.png", "b\udce9.png"]
