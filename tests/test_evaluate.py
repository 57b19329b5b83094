import csv
import json
import math

import numpy as np
import pytest
import torch
from fakes import affine, cli, labels, photo, save, save_nifti, scan
from monai import metrics
from scipy import ndimage

import fewlabel
from fewlabel.io.tables import to_csv
from fewlabel.metrics.masks import surface_scores


def evaluate(folder, cases, **options):
    for name, (found, wanted) in cases.items():
        save(folder / f"found/{name}.png", found)
        save(folder / f"wanted/{name}.png", wanted)
    return fewlabel.evaluate(folder / "found", folder / "wanted", **options)


def test_a_case_worked_by_hand(tmp_path):
    found, wanted = np.zeros((2, 20, 20), np.uint8)
    found[5:15, 5:10], wanted[5:15, 5:15] = 255, 255
    (score,) = evaluate(tmp_path, {"a": (found, wanted)}).scores
    assert (score.dice, score.iou, score.precision, score.recall) == (2 / 3, 0.5, 1, 0.5)
    assert (score.hd95, score.unit) == (5, "px")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("spacing", [(1.0, 1.0), (2.5, 0.7, 1.1)])
def test_surface_scores_match_monai(spacing):
    noise = np.random.default_rng(0).normal(size=(2, *[24] * len(spacing)))
    found, wanted = (ndimage.gaussian_filter(one, 2) > 0.02 for one in noise)
    pair = [torch.from_numpy(mask)[None, None] for mask in (found, wanted)]
    hd95 = metrics.compute_hausdorff_distance(*pair, True, percentile=95, spacing=spacing)
    dice = metrics.compute_surface_dice(*pair, [1.5], True, spacing=spacing)
    assert surface_scores(found, wanted, spacing, 1.5) == pytest.approx((hd95.item(), dice.item()))


def test_the_mean_is_over_classes_and_then_cases(tmp_path):
    empty = 0 * labels()
    cases = {
        "missed": (labels(1), labels(2)),
        "invented": (labels(3), labels(1)),
        "none": (empty, empty),
    }
    assert evaluate(tmp_path, cases).dice == pytest.approx((1 / 2 + 1 / 3 + 1) / 3)


def test_a_missed_structure_never_improves_a_score(tmp_path):
    poor = np.where(labels(2) == 2, 0, labels(2))
    missed = poor.copy()
    poor[38:, 58:] = 2
    first, second = (evaluate(tmp_path, {"a": (found, labels(2))}) for found in (poor, missed))
    assert second.scores[1].hd95 == math.hypot(40, 60) > first.scores[1].hd95
    for metric in ("dice", "iou", "precision", "recall", "surface_dice"):
        assert second.mean(metric) <= first.mean(metric)


def test_a_missing_prediction_is_an_error(tmp_path):
    save(tmp_path / "wanted/b.png", labels())
    with pytest.raises(fewlabel.DataError, match=r"b\.png: no prediction"):
        evaluate(tmp_path, {"a": (labels(), labels())})


def test_forms_of_one_class_and_undrawn_pixels(tmp_path):
    assert evaluate(tmp_path, {"a": (labels(), labels() * 255)}).dice == 1
    wanted = np.where(labels(2) == 2, 255, labels(2)).astype(np.uint8)
    assert evaluate(tmp_path, {"a": (labels(2).clip(0, 1), wanted)}).dice == 1


def test_masks_that_are_all_empty_agree(tmp_path):
    assert evaluate(tmp_path, {"a": (0 * labels(), 0 * labels())}).dice == 1


def test_true_masks_beside_their_images(tmp_path):
    save(tmp_path / "found/a.png", labels())
    save(tmp_path / "wanted/a.jpg", photo())
    save(tmp_path / "wanted/a_1stHO.png", labels())
    assert fewlabel.evaluate(tmp_path / "found", tmp_path / "wanted").dice == 1


def test_distances_in_volumes_are_millimetres(tmp_path):
    mask, matrix = scan()[1], affine((1, 1, 2.5))
    save_nifti(tmp_path / "found/a.nii.gz", np.roll(mask, 2, axis=2), matrix)
    save_nifti(tmp_path / "wanted/a.nii.gz", mask, matrix)
    (score,) = fewlabel.evaluate(tmp_path / "found", tmp_path / "wanted").scores
    assert (score.hd95, score.unit) == (5, "mm")


def test_the_command_prints_a_table_json_and_csv(tmp_path):
    evaluate(tmp_path, {"=1+1": (labels(1), labels(2))})
    folders = "evaluate", tmp_path / "found", tmp_path / "wanted"
    assert cli(*folders).stdout.splitlines()[-1].split()[:3] == ["mean", "all", "0.5000"]
    assert json.loads(cli(*folders, "--json").stdout)["dice"] == 0.5
    rows = list(csv.DictReader(cli(*folders, "--csv").stdout.splitlines()))
    assert [(row["case"], row["dice"]) for row in rows] == [("'=1+1", "1.0"), ("'=1+1", "0.0")]


def test_names_stay_text_in_a_spreadsheet():
    assert to_csv([{"@a": "+b", "c": -1, "d": " =e"}]) == "'@a,c,d\n'+b,-1,' =e\n"


def test_a_cropped_prediction_is_refused(tmp_path):
    mask = scan()[1]
    save_nifti(tmp_path / "found/a.nii", mask[:20])
    save_nifti(tmp_path / "wanted/a.nii", mask)
    with pytest.raises(fewlabel.DataError, match="does not cover"):
        fewlabel.evaluate(tmp_path / "found", tmp_path / "wanted")


def test_a_prediction_of_specks_is_scored_as_it_is(tmp_path):
    found = np.random.default_rng(0).integers(0, 4, (40, 60), np.uint8)
    shared, total = (
        ((found == 1) & (labels(3) == 1)).sum(),
        (found == 1).sum() + (labels(3) == 1).sum(),
    )
    assert (
        evaluate(tmp_path, {"a": (85 * found, 85 * labels(3))}).scores[0].dice == 2 * shared / total
    )


def test_a_binary_truth_is_not_ignored_for_the_predictions_class_numbers(tmp_path):
    with pytest.raises(fewlabel.FewlabelError, match="--mask-values nonzero"):
        evaluate(tmp_path, {"a": (labels(2), 255 * labels())})
