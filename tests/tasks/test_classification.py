import csv
import json
import shutil

import numpy as np
import pytest
import torch
from fakes import TINY, TINY_3D, cli, photo, save, save_nifti, scan, write_config
from scipy import stats
from steps import resumes_exactly

import fewlabel
from fewlabel.config import ExtremeSettings
from fewlabel.data.cache import Item, store
from fewlabel.data.sampling import Sampler, strata
from fewlabel.data.truths.classes import ClassLabel
from fewlabel.metrics.classes import areas_under_curves
from fewlabel.options import DataOptions
from fewlabel.studies.split import make_split
from fewlabel.studies.study import list_trials, read_study
from fewlabel.tasks.classification import Classification
from fewlabel.transforms import Extreme

SMALL = TINY | {"input": {"size": [32, 32]}, "consistency": {}}
CLEAN = "image,label\n001.png,mole\n002.png,cyst\nsub/a b.png,mole\n"


def add_patterns(folder, count, seed=0):
    """Every fourth image has fine grain. Returns the rows of their table."""
    rows = []
    for n in range(count):
        pixels = photo(seed + n, (32, 32, 3)) // (1 if n % 4 == 0 else 16) // 2 + 64
        save(folder / f"{seed + n}.png", pixels)
        rows.append(f"{seed + n}.png,{'=grainy' if n % 4 == 0 else 'smooth'}\n")
    return rows


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    rows = add_patterns(folder / "images", 16)[:8] + add_patterns(folder / "val", 12, seed=100)
    (folder / "labels.csv").write_text("image,label\n" + "".join(rows))
    model = fewlabel.train(
        folder / "images", labels=folder / "labels.csv", out=folder / "run",
        val_images=folder / "val", steps=60, config=SMALL, control=True,
    )  # fmt: skip
    return folder, model


def labelled(folder, text, **options):
    for seed, name in enumerate(["001.png", "002.png", "003.png", "sub/a b.png"]):
        save(folder / "images" / name, photo(seed))
    (folder / "labels.csv").write_bytes(text.encode())
    found = fewlabel.check(folder / "images", labels=folder / "labels.csv", **options)
    if found.problems:
        raise fewlabel.DataError(found.problems)
    names, truth = found.scheme.names, found.survey.truth
    return {c.image.name: names[truth.labels(c)].lower() for c in found.survey.annotated}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("a b", "a\xa0b").replace("cyst", "cyst\0"),
        "\ufeffMy study;;\r\n;;\r\nFile Name;Age;Diagnosis\r\n"
        "1;5;Mole\r\n2;6; cyst\r\n3;7;\r\na b;8;mole\r\n",
        "label\tpath\nmole\tC:\\x\\images\\001.PNG\ncyst\timages/002.jpg\n"
        "N/A\t003\nmole\tsub\\a b.png",
        ",id,lesion\n0,1.0,mole\n1,2.0,cyst\n2,a b,mole\n3,a b,MOLE\n4,elsewhere,wart\n",
        CLEAN + "test/001.png,mole\nother/a b.png,cyst\n",
    ],
)
def test_a_table_as_users_save_it_reads_like_a_clean_one(tmp_path, text):
    assert labelled(tmp_path, text) == {"001": "mole", "002": "cyst", "sub/a b": "mole"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("001.png,mole\n002.png,cyst\n", "needs a header row"),
        ("image,age,sex\n1,5,f\n2,6,m\n", "--label-column with one of 'age', 'sex'"),
        (CLEAN + "1,cyst\n001.png,cyst\n", "two classes"),
        ("image,label\n1,mole\n2,Mole\n", "Every labelled image is"),
        ("image,label\nx,mole\ny,cyst\n", "names no image"),
        ("image,label\n1,\n", "gives no image a class"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(fewlabel.FewlabelError, match=cause):
        labelled(tmp_path, text)


def test_a_column_can_be_named(tmp_path):
    found = labelled(tmp_path, "image,age,sex\n1,5,f\n2,6,m\n", label_column="Sex")
    assert found == {"001": "f", "002": "m"}


def test_one_folder_per_class(tmp_path):
    for seed, name in enumerate(
        ["cyst/1", "cyst/p2/1", "cyst/1_mask", "seg/1", "Unlabelled/1", "loose"]
    ):
        save(tmp_path / f"{name}.png", photo(seed))
    facts = fewlabel.check(tmp_path, labels=tmp_path).to_dict()
    assert [(c["name"], c["cases"]) for c in facts["classes"]] == [("cyst", 2), ("seg", 1)]
    assert facts["counts"]["unlabeled"] == 2
    with pytest.raises(fewlabel.FewlabelError, match="one folder per class"):
        fewlabel.check(tmp_path)
    save(tmp_path / "Train/cyst/1.png", photo())
    assert "not a class" in fewlabel.check(tmp_path, labels=tmp_path).problems[0]


def test_a_class_of_one_image_is_never_held_out(tmp_path):
    rows = [
        f"{row.split(',')[0]},c{min(n, 5)}\n" for n, row in enumerate(add_patterns(tmp_path, 20))
    ]
    (tmp_path / "t.csv").write_text("image,label\n" + "".join(rows))
    split = fewlabel.check(tmp_path, labels=tmp_path / "t.csv", val_fraction=0.6).corpus.split()
    assert split["val"] and set("01234") <= set(split["labeled"])


def test_a_rare_class_is_sampled_as_often_as_a_common_one(tmp_path):
    image = store(tmp_path / "image", np.zeros((1, 4, 4), np.uint8))
    items = [Item("", image, (4, 4), ClassLabel(digest="", stratum=int(n == 0))) for n in range(50)]
    batch = Sampler(strata(items), (4, 4), 8, True).batch(
        np.random.default_rng(0), torch.device("cpu")
    )
    assert batch.labels.sum() == 4


def test_mixing_blends_the_targets_by_pasted_area():
    draw = Extreme(ExtremeSettings(mix_chance=1, mix_size=(0.5, 0.5))).draw(
        torch.rand(2, 3, 32, 32)
    )
    moved = Classification(2).move(torch.tensor([[1.0, 0]] * 2), torch.tensor([[0, 1.0]]), draw)
    assert moved.tolist() == [[0.75, 0.25]] * 2


def test_auc_is_mann_whitneys():
    rng = np.random.default_rng(0)
    scores, wanted = rng.integers(0, 5, (40, 3)) / 4, rng.integers(0, 3, 40)
    for label, area in areas_under_curves(scores, wanted).items():
        own, others = scores[wanted == label, label], scores[wanted != label, label]
        assert area == pytest.approx(
            stats.mannwhitneyu(own, others).statistic / own.size / others.size
        )


def test_from_training_to_scores(trained, tmp_path):
    folder, model = trained
    assert (
        model.verdict[0].startswith("Validation AUC 1.000") and "labels alone" in model.verdict[-1]
    )
    assert "It is =grainy. Predicted: =grainy." in (folder / "run/report.html").read_text()
    cli("predict", folder / "run", folder / "val", "--out", tmp_path, "--table")
    row = next(csv.DictReader((tmp_path / "predictions.csv").read_text().splitlines()))
    found = fewlabel.load(folder / "run").predict(folder / "val/100.png")
    assert (row["image"], row["label"], list(found)) == (
        "100.png",
        "'=grainy",
        ["=grainy", "smooth"],
    )
    assert float(row["probability smooth"]) == pytest.approx(found["smooth"], rel=1e-3)
    scores = json.loads(cli("evaluate", tmp_path, folder / "labels.csv", "--json").stdout)
    assert (scores["auc"], scores["confusion"], scores["unpredicted"]) == (1, [[3, 0], [0, 9]], 8)


def test_balanced_accuracy_weighs_classes_alike(tmp_path):
    (tmp_path / "p.csv").write_text("image,label\na,x\nb,x\nc,x\nd,X\ne,y\n")
    for name in ("x/a", "x/b", "x/c", "y/d", "y/e"):
        save(tmp_path / f"truth/{name}.png", photo())
    found = fewlabel.evaluate(tmp_path / "p.csv", tmp_path / "truth")
    assert (found.balanced_accuracy, found.auc, found.confusion) == (0.75, None, [[3, 0], [1, 1]])
    assert "Balanced accuracy  0.7500" in found.describe()


def test_suggest_export_and_the_sheet(trained, tmp_path):
    folder, _ = trained
    picks = fewlabel.suggest(folder / "run", folder / "images", n=4, out=tmp_path)
    assert all(int(one.source.name) >= 8 for one in picks)
    drafts = fewlabel.check(
        folder / "images", labels=tmp_path / "predictions.csv", sheet=tmp_path / "s.png"
    )
    assert len(drafts.survey.annotated) == 4 and (tmp_path / "s.png").exists()
    assert fewlabel.export(folder / "run", tmp_path / "m.onnx") < 1e-4


def test_a_study_of_classes(trained, tmp_path):
    data = {"images": "images", "labels": "labels.csv", "test_images": "val", "val": 0}
    study = {"seeds": 1, "data": data, "settings": SMALL, "variants": [{"name": "a"}]}
    done = fewlabel.compare(
        write_config(tmp_path / "s.toml", study), tmp_path / "o", root=trained[0], steps=40
    )
    assert done.summary.metric == "AUC" and done.summary.rows[0].mean > 0.9


def test_a_stopped_run_resumes(trained, tmp_path, capfd):
    data = {"images": trained[0] / "images", "labels": trained[0] / "labels.csv"}
    assert resumes_exactly(tmp_path, config=SMALL, **data)
    assert "Resuming at step 10" in capfd.readouterr().err


def test_a_studys_fewest_labels_show_every_class(tmp_path):
    rows = [f"{n}.png,c{min(n, 3)}\n" for n in range(len(add_patterns(tmp_path / "images", 24)))]
    rows += add_patterns(tmp_path / "test", 2, seed=100)
    (tmp_path / "labels.csv").write_text("image,label\n" + "".join(rows))
    data = {"images": "images", "labels": "labels.csv", "test_images": "test", "val": 0}
    content = {"labeled": 5, "data": data | {"first": ["7", "8"]}, "variants": [{"name": "a"}]}
    study = read_study(write_config(tmp_path / "s.toml", content))
    seen = make_split(study, tmp_path, DataOptions()).view(list_trials(study, {}, 1, None)[0])
    assert {case.image.name for case in seen.annotated} == set("01278")


def test_volumes_can_be_classified(tmp_path):
    for n in range(4):
        save_nifti(tmp_path / f"data/{'ab'[n % 2]}/{n}.nii.gz", scan(n)[0])
    config = TINY_3D | {"input": {"size": [16, 16, 16]}}
    model = fewlabel.train(
        tmp_path / "data", labels=tmp_path / "data", out=tmp_path / "r", steps=3, config=config
    )
    assert sum(model.predict(tmp_path / "data/a/0.nii.gz").values()) == pytest.approx(1, abs=0.01)


def test_what_makes_no_sense_is_refused_by_name(trained, run, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "copy")
    for options, cause in [
        ({"method": "dong"}, "'dong' makes no sense for classification"),
        ({"preset": "paper"}, "no recipe for classification"),
        ({"start_from": run}, "a model for segmentation"),
        ({"config": {"consistency": {"screen": 0.7}}}, "screen: it is for segmentation only"),
        ({"masks": folder}, "Give one of"),
    ]:
        with pytest.raises(fewlabel.FewlabelError, match=cause):
            fewlabel.check(folder / "images", labels=folder / "labels.csv", **options)
