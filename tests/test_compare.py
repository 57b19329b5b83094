import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import TINY, cli, write_config
from PIL import Image
from scipy import stats

import fewlabel
from fewlabel.config import Config, read_settings
from fewlabel.data import synthetic
from fewlabel.options import DataOptions
from fewlabel.planning import make_plan
from fewlabel.studies import trials as running
from fewlabel.studies.split import make_split
from fewlabel.studies.study import Trial, list_trials, read_study
from fewlabel.studies.summary import Row, Summary, summarize
from fewlabel.studies.tables import _curves, write_tables
from fewlabel.studies.trials import Record

STUDIES = Path(__file__).parents[1] / "studies"
VARIANTS = [{"name": "few", "bound": "lower"}, {"name": "ours"}, {"name": "all", "bound": "upper"}]


@pytest.fixture
def study(tmp_path):
    """Writes a study of twelve annotated images and two more."""
    synthetic.write_shapes(tmp_path, 14, masks=12, seed=0)

    def write(data=(), **changes):
        data = {"images": "images", "masks": "masks", "val": 2, "test": 3} | dict(data)
        settings = TINY | {"budget": {"steps": 4}}
        content = {
            "seeds": 1,
            "labeled": 2,
            "data": data,
            "settings": settings,
            "variants": VARIANTS,
        }
        return write_config(tmp_path / "study.toml", content | changes)

    return write


def views(path):
    """Each trial's image names by role, and the test images' names."""
    asked = read_study(path)
    split = make_split(asked, path.parent, DataOptions())
    found = []
    for trial in list_trials(asked, {}, 1, None):
        cases = split.view(trial).cases
        assert all(bool(c.annotations) == (c.role in ("labeled", "val")) for c in cases)
        found.append(
            {
                role: {c.image.name for c in cases if c.role == role}
                for role in {c.role for c in cases}
            }
        )
    return found, {case.image.name for case in split.test}


def summary_of(**scores):
    bounds = {"few": "lower", "all": "upper"}
    return summarize(
        "Dice",
        [
            (
                Trial(name, bounds.get(name), None if name == "all" else 2, seed, {}),
                Record(fingerprint="", score=score, curve=[(0.5, 0.4), (1, score or 0)]),
            )
            for name, own in scores.items()
            for seed, score in enumerate(own)
        ],
    )


def test_label_counts_are_nested_on_one_split(study):
    (two, four, _, _, upper), test = views(study({"first": ["synthetic_005"]}, labeled=[2, 4]))
    assert {"synthetic_005"} < two["labeled"] < four["labeled"] < upper["labeled"]
    assert [len(two[role]) for role in ("labeled", "val", "unlabeled")] == [2, 2, 7]
    assert two["val"] == upper["val"] and len(test) == 3
    assert not test & set().union(*two.values(), *upper.values())


def test_a_copy_of_a_test_image_is_never_trained_on(study, tmp_path):
    _, test = views(study())
    shutil.copy(tmp_path / f"images/{min(test)}.png", tmp_path / "images/copy.png")
    assert not any("copy" in names for view in views(study())[0] for names in view.values())


def test_only_the_upper_bound_of_a_shift_sees_target_labels(study, tmp_path):
    synthetic.write_shapes(tmp_path, 8, masks=8, seed=1, prefix="t-")
    target = {"images": "t-images", "masks": "t-masks", "val": 2, "test": 2}
    (_, ours, upper), test = views(study(target=target))
    assert ours["target"] == upper["labeled"] and len(upper["labeled"]) == 4
    assert not any("t-" in name for name in ours["labeled"] | ours["val"])
    assert all("t-" in name for name in test | upper["val"])


def test_a_study_survives_a_failure_and_repeats_no_finished_trial(study, tmp_path, monkeypatch):
    path, out, trained, train = study(), tmp_path / "out", [], running.train_run

    def flaky(order):
        trained.append(order.out.parent.name[:3])
        if len(trained) == 2:
            raise RuntimeError("out of memory")
        return train(order)

    monkeypatch.setattr(running, "train_run", flaky)
    (failure,) = fewlabel.compare(path, out).failures
    assert "out of memory" in failure and "0 of 1" in (out / "results.md").read_text()
    done = fewlabel.compare(path, out)
    assert trained == ["few", "our", "all", "our"] and not done.failures
    assert "cannot tell" in done.summary.verdicts[0]
    with pytest.raises(fewlabel.FewlabelError, match="other settings or data"):
        fewlabel.compare(path, out, steps=5)
    fewlabel.compare(
        study(variants=[VARIANTS[0] | {"method": "li"}, *VARIANTS[1:]]), out, overwrite=True
    )
    assert trained[4:] == ["few"]


def test_a_mask_that_is_only_mirrored_outdates_the_trials_that_use_it(study, tmp_path):
    def fingerprints():
        asked = read_study(path)
        split = make_split(asked, tmp_path, DataOptions())
        return [split.fingerprint(trial) for trial in list_trials(asked, {}, 1, None)]

    path = study()
    (few, _, upper), _ = views(path)
    before, mask = fingerprints(), tmp_path / f"masks/{min(upper['labeled'] - few['labeled'])}.png"
    Image.open(mask).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(mask)
    assert [a == b for a, b in zip(before, fingerprints(), strict=True)] == [True, True, False]


def test_the_command_scores_as_evaluate_does(study, tmp_path):
    out = tmp_path / "out"
    done = cli("compare", study(variants=[{"name": "ours"}]), "--out", out, "--steps", 30)
    test = json.loads((out / "study-split.json").read_text())["data"]["test"]
    (run,) = out.glob("trials/*/*")
    fewlabel.predict(run, [tmp_path / f"images/{name}.png" for name in test], out=tmp_path / "p")
    dice = fewlabel.evaluate(tmp_path / "p", tmp_path / "masks", skip_orphan_masks=True).dice
    (row,) = csv.DictReader((out / "results.csv").read_text().splitlines())
    assert float(row["mean"]) == pytest.approx(dice) and f"{dice:.4f}" in done.stdout and dice > 0


def test_the_statistics():
    few, ours, other = [0.70, 0.71, 0.69], [0.76, 0.77, 0.75, 0.76], [0.72, 0.73, 0.74]
    found = summary_of(few=few, ours=ours, other=other, all=[0.8, 0.8, None])
    row, wanted = found.rows[1], stats.ttest_ind(ours, other, equal_var=False).pvalue
    assert (row.mean, row.deviation, row.gap) == pytest.approx((0.76, np.std(ours, ddof=1), 0.6))
    assert row.p_lower == pytest.approx(stats.ttest_ind(ours, few, equal_var=False).pvalue)
    assert found.verdicts == [
        f"With 2 labels: ours is best. ours leads other by 0.0300 (Welch's test, p = {wanted:.2g})."
    ]
    assert "cannot tell" in summary_of(few=few[:2], ours=ours).verdicts[0]
    assert "cannot tell" in summary_of(few=few, ours=[0.69, 0.72, 0.71]).verdicts[0]
    assert summary_of(few=few, ours=ours, all=[0.6]).rows[1].gap is None


def test_names_stay_text_in_every_table(tmp_path):
    write_tables(summary_of(**{"=a|b_ & <i> $\\x$\n%": [0.5, 0.6]}), tmp_path)
    assert r"| =a\|b\_ \& \<i\> \$\\x\$ % |" in (tmp_path / "results.md").read_text()
    assert r"=a\textbar{}b\_ \& \textless{}i" in (tmp_path / "results.tex").read_text()
    assert "\n\"'=a|b" in (tmp_path / "results.csv").read_text()
    assert (tmp_path / "curves.png").exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"labeled": 9}, "training has 7"),
        ({"variants": [{"name": "a"}, {"name": "a"}]}, "two variants named"),
        ({"variants": [{"name": "a", "metod": "li"}]}, "variant 'a'.*metod: no such"),
        ({"variants": [{"name": "a", "method": "best"}]}, "no method 'best'"),
        ({"variants": [{"name": "a", "budget": {"steps": 9}}]}, "all must share"),
        ({"data": {"test": 12}}, "too few"),
        ({"data": {"test_images": "images"}}, "test-images and --test-masks"),
        ({"seeds": 10**9}, "1 to 10,000 trials"),
    ],
)
def test_a_wrong_study_is_refused_before_any_trial(study, tmp_path, changes, cause):
    with pytest.raises(fewlabel.FewlabelError, match=cause):
        fewlabel.compare(study(**changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_users_folder_is_not_written_into(study, tmp_path):
    with pytest.raises(fewlabel.FewlabelError, match="not empty"):
        fewlabel.compare(study(), tmp_path)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Small images under the publishers' names."""
    root, rng = tmp_path_factory.mktemp("published"), np.random.default_rng(0)
    pairs = [
        (f"STARE/stare-images/im{n:04}.ppm", f"STARE/labels-ah/im{n:04}.ah.ppm") for n in range(20)
    ]
    for name in (f"{n:02}_{kind}" for n in range(1, 16) for kind in ("dr", "g", "h")):
        pairs.append((f"HRF/images/{name}.JPG", f"HRF/manual1/{name}.tif"))
    for n, part in enumerate(["Training"] * 52 + ["Validation", "Test_v2"] * 2):
        stem = f"ISIC2017/ISIC-2017_{part}"
        pairs.append(
            (
                f"{stem}_Data/ISIC_{n:07}.jpg",
                f"{stem}_Part1_GroundTruth/ISIC_{n:07}_segmentation.png",
            )
        )
    for image, mask in pairs:
        pixels, labels = synthetic.draw_shapes(rng)
        extra = [(image.replace(".jpg", "_superpixels.png"), pixels.rotate(90))] * ("ISIC" in image)
        for name, content in [
            (image, pixels),
            (mask, Image.eval(labels, lambda v: 255 * (v > 0))),
            *extra,
        ]:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            content.save(root / name)
    return root


@pytest.mark.parametrize(
    ("name", "rows", "sizes"),
    [
        ("table-1a-stare", 7, (2, 10, 4, 4)),
        ("table-1a-hrf", 7, (3, 27, 6, 9)),
        ("table-1a-isic", 7, (50, 2, 2, 2)),
        ("table-1b", 9, (30, 12, 6, 4)),
        ("table-2", 11, (3, 27, 6, 9)),
    ],
)
def test_the_papers_studies_take_the_published_layouts(published, name, rows, sizes):
    asked = read_study(STUDIES / f"{name}.toml")
    trials, split = list_trials(asked, {}, None, None), make_split(asked, published, DataOptions())
    roles = [case.role for case in split.view(trials[0]).cases]
    counts = [
        sum(role in kinds for role in roles)
        for kinds in (["labeled"], ["unlabeled", "target"], ["val"])
    ]
    assert (*counts, len(split.test)) == sizes and len(trials) == 10 * rows
    assert list_trials(asked, {}, 2, 6 * rows)[-1].settings["budget"] == {"minutes": 3}


def test_the_settings_for_a_cpu_keep_the_papers_te_and_losses(published):
    asked, changes = read_study(STUDIES / "table-2.toml"), read_settings(STUDIES / "on-a-cpu.toml")
    trial = next(t for t in list_trials(asked, changes, 1, None) if t.name == "Extreme Consistency")
    seen = make_split(asked, published, DataOptions()).view(trial)
    config, paper = make_plan(seen, torch.device("cpu"), trial.settings).config, Config()
    assert (config.method, config.network.decoder) == ("extreme", "light")
    assert (config.consistency, config.teacher) == (paper.consistency, paper.teacher)
    assert config.extreme == paper.extreme.model_copy(update={"shift": config.extreme.shift})
    assert not config.loss.cross_entropy


@pytest.mark.parametrize("bound", [None, "lower"])
def test_no_two_curves_look_alike(bound):
    rows = [Row(str(n), bound, 2, curves=[((0.5, 0.1), (1, n / 40))]) for n in range(40)]
    lines = _curves(Summary("Dice", rows, [])).axes[0].lines
    assert len({(one.get_color(), one.get_linestyle(), one.get_marker()) for one in lines}) == 40
