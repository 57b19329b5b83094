import json
import shutil

import numpy as np
import pytest
import torch
from fakes import TINY, cli, photo, save, write_config
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from steps import resumes_exactly

import fewlabel
from fewlabel.config import ExtremeSettings, InferenceSettings, MildSettings
from fewlabel.inference import BoxPredictor
from fewlabel.inference.boxes import decode
from fewlabel.metrics.boxes import BoxMetric, average_precisions
from fewlabel.tasks.detection import Detection
from fewlabel.transforms import Extreme, Mild
from fewlabel.transforms.geometry import Warp

SMALL = TINY | {
    "network": TINY["network"] | {"stages": 3, "widths": [16, 32], "output_stride": 4},
    "consistency": {},
}


def voc(path, boxes, size=(60, 40)):
    """Each box is a name, left, top, right and bottom."""
    things = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{a}</xmin><ymin>{b}</ymin><xmax>{c}</xmax>"
        f"<ymax>{d}</ymax></bndbox></object>"
        for name, a, b, c, d in boxes
    )
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<annotation><filename>stale.jpg</filename>{stated}{things}</annotation>")


def coco(path, images, ids=None):
    """`images` maps file names to boxes, which may end in a score."""
    ids = ids or {"dark": 7, "light": 3}
    placed = [(n, box) for n, boxes in enumerate(images.values()) for box in boxes]
    content = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(images)],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "annotations": [
            {"id": k + 1, "image_id": n, "category_id": ids[name], "bbox": [a, b, c - a, d - b]}
            | {"iscrowd": 0, "area": (c - a) * (d - b), "score": score[0] if score else 1}
            for k, (n, (name, a, b, c, d, *score)) in enumerate(placed)
        ],
    }
    path.write_text(json.dumps(content))
    return path


def add_scenes(folder, prefix, count, labelled):
    rng = np.random.default_rng(count)
    for n in range(count):
        pixels, boxes = photo(n + count, (40, 60, 3)) // 8 + 110, []
        for name, left, shade in (
            ("dark", rng.integers(2, 12), 0),
            ("light", rng.integers(32, 42), 255),
        ):
            top, height, width = rng.integers(2, 20), rng.integers(10, 17), rng.integers(10, 17)
            pixels[top : top + height, left : left + width] = shade
            boxes.append((name, left, top, left + width, top + height))
        save(folder / f"{prefix}images/{n}.png", pixels)
        if n < labelled:
            voc(folder / f"{prefix}boxes/{n}.xml", boxes)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boxes")
    add_scenes(folder, "", 10, 6)
    add_scenes(folder, "val-", 5, 5)
    model = fewlabel.train(
        folder / "images", boxes=folder / "boxes", out=folder / "run", steps=250, config=SMALL,
        val_images=folder / "val-images", val_boxes=folder / "val-boxes", control=True,
    )  # fmt: skip
    return folder, model


def boxes_in(folder, path, **options):
    save(folder / "images/a.png", photo(1))
    save(folder / "images/b.png", photo(2))
    found = fewlabel.check(folder / "images", boxes=path, **options)
    if found.problems:
        raise fewlabel.DataError(found.problems)
    (case,) = found.survey.annotated
    return found.scheme.names, found.survey.truth.labels(case).tolist(), found.to_dict()["notes"]


@given(st.integers(0, 10**6))
def test_boxes_follow_the_geometry_of_tb(seed):
    """An ellipse is drawn in the box, and warped as an image."""
    torch.manual_seed(seed)
    rows, columns = torch.meshgrid(torch.arange(120) + 0.5, torch.arange(160) + 0.5, indexing="ij")
    image = (((rows - 55) / 8) ** 2 + ((columns - 88) / 18) ** 2 <= 1).float()[None, None]
    settings = MildSettings(rotation=180, shift=8, exact=0.3)
    warp = Mild(settings).draw(image, size=(112, 128)).warp
    places = (warp.image(image)[0, 0] > 0.5).nonzero()
    first, last = places.amin(dim=0), places.amax(dim=0) + 1
    centre, size = warp.boxes(torch.tensor([[[55.0, 88]]]), torch.tensor([[[16.0, 36]]]))
    assert (centre - (first + last) / 2).abs().max() <= 1 and (
        size - (last - first)
    ).abs().max() <= 2


def test_a_target_decodes_to_its_boxes_and_costs_least():
    boxes = torch.tensor([[[3, 5, 20, 30, 1], [30.5, 40, 60, 55, 0], [-1] * 5]])
    task = Detection(2)
    target = task.target(boxes, Warp.identity(torch.zeros(1, 3, 64, 64)))
    found = decode(torch.cat([target[0, 1:3], target[0, 4:]]))
    torch.testing.assert_close(found[found[:, 0].argsort(), :5], boxes[0, :2])
    perfect = torch.cat([40 * (target[:, 1:3] > 0.999) - 20, target[:, 4:]], dim=1)
    assert task.loss(perfect, target) < 1e-4 < 1 < task.loss(perfect.roll(1, 3), target)


@given(st.integers(0, 10**6))
def test_centre_maps_follow_te(seed):
    torch.manual_seed(seed)
    images, donors = torch.nn.functional.interpolate(
        torch.rand(4, 2, 3, 3), 64, mode="bicubic"
    ).chunk(2)
    settings = ExtremeSettings(intensity=(), shift=8, mix_chance=1)
    draw, pool = Extreme(settings).draw(images), torch.nn.AvgPool2d(4)
    moved = Detection(1).move(pool(images), pool(donors), draw)
    close = (moved - pool(draw.target(images, donors))).abs() < 0.03
    assert close.float().mean() > 0.7 and close[..., 2:-2, 2:-2].float().mean() > 0.8


def test_voc_and_coco_read_alike_and_degenerate_boxes_are_counted(tmp_path):
    boxes = [
        ("light", 5, 6, 20, 70),
        ("dark", 9, 9, 9, 9),
        ("dark", 1.5, 2, 3, 4),
        ("dark", 70, 0, 80, 9),
    ]
    voc(tmp_path / "boxes/a.xml", boxes)
    found = boxes_in(tmp_path, tmp_path / "boxes")
    assert found[:2] == (["dark", "light"], [[6, 5, 40, 20, 1, 1], [2, 1.5, 4, 3, 0, 1]])
    assert "are skipped: 2." in found[2][0]
    assert boxes_in(tmp_path, coco(tmp_path / "c.json", {"x\\a.png": boxes}))[:2] == found[:2]


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: voc(path, [("a", 1, 1, 9, 9)], (120, 80)), "image of 120×80"),
        (lambda path: voc(path, [("a", 0.1, 0.1, 0.5, 0.9)]), "shares of the image"),
        (lambda path: voc(path, [("", 1, 1, 9, 9)]), "no class name"),
        (lambda path: voc(path, []), "no box that has an area"),
        (lambda path: voc(path, [("a", 1, 1, 9, 9)] * 20_001), "limit is 20,000"),
        (lambda path: path.write_text("<annotation>"), "damaged"),
        (lambda path: path.write_text("<other/>"), "no Pascal VOC XML or COCO JSON"),
    ],
)
def test_unclear_boxes_are_refused_with_their_cause(tmp_path, write, cause):
    write(tmp_path / "a.xml")
    with pytest.raises(fewlabel.FewlabelError, match=cause):
        boxes_in(tmp_path, tmp_path / "a.xml")


def test_images_that_an_export_lists_without_boxes_need_an_answer(tmp_path):
    path = coco(tmp_path / "c.json", {"a.png": [("dark", 1, 1, 9, 9)], "b.png": []})
    with pytest.raises(fewlabel.FewlabelError, match="--empty-masks unlabeled"):
        boxes_in(tmp_path, path)
    assert boxes_in(tmp_path, path, empty_masks="unlabeled")[0] == ["dark"]


def test_evaluate_is_cocos_whatever_the_ids(tmp_path):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 100, (6, 8, 2)).round()
    true = {
        f"{n}.png": [("dark" if k % 3 else "light", *c, *(c + 30)) for k, c in enumerate(own)]
        for n, own in enumerate(corners)
    }
    found = {
        name: [(box[0], *(box[1:] + rng.uniform(0, 12, 4).round()), rng.random()) for box in boxes]
        for name, boxes in true.items()
    }
    truth = coco(tmp_path / "truth.json", true)
    scorer = COCOeval(COCO(truth), COCO(coco(tmp_path / "same.json", found)), "bbox")
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    other = coco(tmp_path / "p.json", dict(reversed(found.items())), {"light": 1, "dark": 2})
    scores = fewlabel.evaluate(other, truth).means()
    assert (
        list(scores.values()) == pytest.approx(scorer.stats[:3], abs=1e-6)
        and 0.1 < scores["map50"] < 0.95
    )


@given(st.integers(0, 10**6))
def test_validation_scores_boxes_as_evaluate_does(seed):
    rng = np.random.default_rng(seed)

    def boxes(count):
        corners = rng.uniform(0, 12, (count, 2))
        return np.column_stack(
            [corners, corners + 20, rng.integers(0, 3, count), rng.random(count)]
        )

    found, wanted = ([boxes(rng.integers(0, 6)) for _ in range(4)] + [boxes(1)] for _ in range(2))
    scores = BoxMetric().scores(list(map(BoxMetric().outcome, found, wanted)))
    cocos = {label: own[0] for label, own in average_precisions(found, wanted).items()}
    assert {m.label: score for m, score in scores.items() if m.label is not None} == pytest.approx(
        cocos
    )


def test_from_training_to_scores(trained, tmp_path):
    folder, model = trained
    cli("predict", folder / "run", folder / "val-images", "--out", tmp_path, "--table")
    scores = json.loads(cli("evaluate", tmp_path, folder / "val-boxes", "--json").stdout)
    assert scores["map50"] > 0.8 and f"Validation mAP50 {scores['map50']:.3f}" in model.verdict[0]
    assert "Against the labels alone" in model.verdict[-1] and "in mAP50" in model.verdict[-1]
    assert len(list((tmp_path / "overlays").iterdir())) == 5
    assert "dark count" in (tmp_path / "cases.csv").read_text()
    best = model.predict(folder / "val-images/0.png")[0]
    written = COCO(tmp_path / "detections.json").anns[1]
    assert written["bbox"][:3] == pytest.approx(
        [best.left, best.top, best.right - best.left], abs=0.1
    )


def test_tiles_and_a_working_resolution_keep_the_boxes_in_place(trained):
    folder, model = trained
    pixels = np.tile(
        model.read(fewlabel.data.discovery.list_files(folder / "images").sources[0]).pixels,
        (1, 3, 3),
    )

    def sure(tile, shape):
        settings = InferenceSettings(tile=(tile, tile), overlap=32)
        boxes = BoxPredictor(model.network, settings).predict(pixels, shape)
        return np.sort(boxes[:18, :4], axis=0)

    np.testing.assert_allclose(sure(64, (240, 360)), 2 * sure(1024, (120, 180)), atol=1.5)


def test_group_norm_gets_tiles_of_the_patchs_size(trained):
    folder, _ = trained
    found = fewlabel.check(folder / "images", boxes=folder / "boxes", method="perone")
    assert found.plan.config.inference.tile == found.plan.config.sampling.patch


def test_suggest_export_and_the_sheet(trained, tmp_path):
    folder, _ = trained
    fewlabel.suggest(folder / "run", folder / "images", n=2, out=tmp_path)
    drafts = fewlabel.check(
        folder / "images", boxes=tmp_path / "detections.json", sheet=tmp_path / "s.png"
    )
    assert [int(case.image.name) >= 6 for case in drafts.survey.annotated] == [True, True]
    assert fewlabel.export(folder / "run", tmp_path / "m.onnx") < 1e-4


def test_a_stopped_run_resumes(trained, tmp_path, capfd):
    data = {"images": trained[0] / "images", "boxes": trained[0] / "boxes"}
    assert resumes_exactly(tmp_path, config=SMALL, **data)
    assert "Resuming at step 10" in capfd.readouterr().err


def test_a_study_of_boxes_notices_a_moved_box(trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "data")
    data = {"images": "images", "boxes": "boxes", "val": 0}
    data |= {"test_images": "val-images", "test_boxes": "val-boxes"}
    content = {"seeds": 1, "data": data, "settings": SMALL, "variants": [{"name": "a"}]}
    study = write_config(folder / "s.toml", content)
    done = fewlabel.compare(study, tmp_path / "o", steps=100)
    assert done.summary.metric == "mAP50" and done.summary.rows[0].mean > 0.3
    voc(folder / "boxes/0.xml", [("dark", 1, 1, 9, 9), ("light", 20, 20, 30, 30)])
    with pytest.raises(fewlabel.FewlabelError, match="other settings or data"):
        fewlabel.compare(study, tmp_path / "o", steps=100)


@pytest.mark.parametrize("method", ["dong", "fixmatch", "unimatch"])
def test_a_method_that_makes_no_sense_is_refused_by_name(trained, method):
    with pytest.raises(fewlabel.FewlabelError, match=f"'{method}' makes no sense for detection"):
        fewlabel.check(trained[0] / "images", boxes=trained[0] / "boxes", method=method)
