import json

import numpy as np
import pytest
import SimpleITK as sitk
from fakes import TINY, add_images, labels, refusal, save, save_nifti, scan, understood
from pycocotools import mask as rle

import fewlabel


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def labelme(*shapes):
    keys = "label", "shape_type", "points"
    shapes = [dict(zip(keys, shape, strict=True)) for shape in shapes]
    return {"imageHeight": 40, "imageWidth": 60, "shapes": shapes}


@pytest.mark.parametrize("indexed", [False, True])
def test_labelmap_names_the_colours_and_the_background(tmp_path, indexed):
    add_images(tmp_path, "a.png")
    lines = "# label:color_rgb:parts:actions\ncyst:0,0,0::\nbackground:10,20,30::\nduct:200,0,0::\n"
    (tmp_path / "labelmap.txt").write_text(lines)
    colors = np.array([(10, 20, 30), (0, 0, 0), (200, 0, 0)], np.uint8)
    save(tmp_path / "masks/a.png", *((labels(2), colors) if indexed else (colors[labels(2)],)))
    scheme, found = understood(tmp_path)
    assert scheme.names == ["background", "cyst", "duct"] and (found["a"] == labels(2)).all()


def test_labelme_shapes_beside_their_images(tmp_path):
    add_images(tmp_path, "a.png", "b.png")
    box, disc = ("wall", "rectangle", [[30, 20], [4, 2]]), ("core", "circle", [[10, 10], [10, 14]])
    write(tmp_path / "images/a.json", labelme(box, disc))
    write(tmp_path / "images/b.json", labelme(("wall", "polygon", [[0, 0], [20, 0], [0, 20]])))
    scheme, found = understood(tmp_path, masks="images")
    assert scheme.names == ["background", "core", "wall"]
    assert np.count_nonzero(found["a"]) == 27 * 19
    assert found["a"][10, [5, 6, 14, 15]].tolist() == [2, 1, 1, 2]
    assert (found["b"][5, 5], found["b"][15, 15]) == (2, 0)


def test_a_shape_without_an_area_is_refused(tmp_path):
    add_images(tmp_path, "a.png")
    write(tmp_path / "masks/a.json", labelme(("tip", "point", [[3, 3]])))
    assert "'point'" in refusal(tmp_path)


def test_coco_polygons_and_both_run_length_forms(tmp_path):
    add_images(tmp_path, "a.png", "b.png", "c.png")
    wanted = np.zeros((40, 60), np.uint8, order="F")
    wanted[:, 10:20] = 1
    regions = {
        "a": [[10, 0, 20, 0, 20, 40, 10, 40]],
        "b": {"size": [40, 60], "counts": [400, 400, 1600]},
        "c": {"size": [40, 60], "counts": rle.encode(wanted)["counts"].decode()},
    }
    for category, (name, region) in enumerate(regions.items(), start=1):
        content = {
            "categories": [{"id": 0, "name": "unused"}, {"id": category, "name": "cell"}],
            "images": [{"id": 7, "file_name": f"batch\\{name}.png", "height": 40, "width": 60}],
            "annotations": [
                {"image_id": 7, "category_id": category, "segmentation": region, "iscrowd": 1}
            ],
        }
        write(tmp_path / f"masks/part{category}.json", content)
    scheme, found = understood(tmp_path)
    assert scheme.names == ["background", "cell"]
    assert [(found[name] == wanted).all() for name in "abc"] == [True] * 3
    assert list(understood(tmp_path, masks="masks/part2.json")[1]) == ["b"]


def test_slicer_layers_that_repeat_a_value_in_a_cropped_extent(tmp_path):
    image = sitk.ReadImage(save_nifti(tmp_path / "images/a.nii.gz", scan()[0]))
    wanted = np.zeros((16, 20, 24), np.uint8)
    wanted[3:8, 4:9, 5:9], wanted[5:9, 10:14, 5:12] = 2, 1
    layers = sitk.GetImageFromArray(np.stack([wanted == 2, wanted == 1], axis=-1).astype("u1"))
    layers.CopyInformation(image)
    layers = layers[4:14, 3:15, 2:10]
    for number, name in enumerate(["tumour", "kidney"]):
        for key, value in {"Name": name, "Layer": number, "LabelValue": 1}.items():
            layers.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(layers, tmp_path / "images/a.seg.nrrd")
    scheme, found = understood(tmp_path, masks="images")
    assert scheme.names == ["background", "kidney", "tumour"] and (found["a"] == wanted).all()


def test_a_decathlon_folder_as_it_is(tmp_path):
    image, mask = scan()
    for name, values in {"imagesTr/a": image, "labelsTr/a": mask, "imagesTs/b": image + 1}.items():
        save_nifti(tmp_path / f"{name}.nii.gz", values)
    write(tmp_path / "dataset.json", {"labels": {"0": "background", "1": "spleen"}})
    scheme, found = understood(tmp_path, images=".", masks=".")
    assert scheme.names == ["background", "spleen"] and list(found) == ["imagesTr/a"]


def test_named_classes_are_matched_by_name_when_scoring(tmp_path):
    """The test set lacks the first class, so its own numbering would differ from the model's."""
    add_images(tmp_path, "a.png")
    wall = ("wall", "rectangle", [[4, 2], [30, 20]])
    write(tmp_path / "masks/a.json", labelme(wall, ("core", "circle", [[45, 30], [45, 35]])))
    write(tmp_path / "truth/a.json", labelme(wall))
    model = fewlabel.train(
        tmp_path / "images", tmp_path / "masks", tmp_path / "run", steps=1, config=TINY
    )
    (mask,) = fewlabel.predict(model, tmp_path / "images", out=tmp_path / "out").files
    save(mask, 2 * understood(tmp_path, masks="truth")[1]["a"])
    (score,) = fewlabel.evaluate(tmp_path / "out", tmp_path / "truth").scores
    assert (score.label, score.dice) == ("wall", 1)
