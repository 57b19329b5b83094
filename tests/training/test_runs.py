import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from fakes import TINY, photo, save
from PIL import Image

import fewlabel
from fewlabel.config import Budget, read_settings
from fewlabel.training import clock


def train(shapes, out, **options):
    return fewlabel.train(
        shapes / "images", shapes / "masks", out, **{"steps": 6, "config": TINY} | options
    )


def weights(run):
    return (run / "model.safetensors").read_bytes()


def test_a_model_learns_and_its_validation_score_is_what_predict_gets(run, shapes, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    (mask, *_) = fewlabel.predict(moved, shapes / "val-images", out=tmp_path / "out").files
    assert set(np.unique(Image.open(mask))) == {0, 128, 255}
    found = fewlabel.evaluate(tmp_path / "out", shapes / "val-masks")
    reported = [
        dice
        for case in json.loads((run / "result.json").read_text())["outcomes"]
        for _, dice in case
    ]
    assert found.dice > 0.6 and [score.dice for score in found.scores] == pytest.approx(reported)


def test_a_run_folder_is_complete_and_holds_no_images(run):
    assert {path.name for path in run.iterdir()} - {".fewlabel-lock"} == {
        "checkpoint.pt", "config.toml", "metrics.jsonl", "model.json", "model.safetensors",
        "report.html", "result.json", "run.json", "split.json",
    }  # fmt: skip


def test_the_stored_config_repeats_the_run_and_the_seed_matters(shapes, tmp_path):
    state = torch.get_rng_state()
    train(shapes, tmp_path / "a", seed=3)
    assert torch.equal(state, torch.get_rng_state())
    train(shapes, tmp_path / "b", steps=None, config=tmp_path / "a/config.toml")
    train(shapes, tmp_path / "c", seed=4)
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


def test_without_validation_masks_no_score_is_shown(shapes, tmp_path):
    model = train(shapes, tmp_path / "run")
    assert "accuracy is unknown" in model.verdict[0] and "Dice" not in " ".join(model.verdict)


def test_target_images_change_the_model_unless_it_is_supervised(shapes, tmp_path):
    for number, target in enumerate([shapes / "val-images", save(tmp_path / "t/a.png", photo())]):
        for method in ("extreme", "supervised"):
            train(shapes, tmp_path / f"{method}{number}", method=method, target=target)
    assert weights(tmp_path / "extreme0") != weights(tmp_path / "extreme1")
    assert weights(tmp_path / "supervised0") == weights(tmp_path / "supervised1")


def test_the_paper_preset_is_the_papers_recipe(shapes, tmp_path):
    small = {"sampling": {"patch": [32, 32]}, "validation": {"rounds": 1}}
    train(shapes, tmp_path / "run", preset="paper", steps=2, config=small)
    config = read_settings(tmp_path / "run/config.toml")
    wanted = {
        "network": {"encoder": "plain", "widths": [32, 64, 128, 256], "dropout": 0.5},
        "sampling": {"labeled": 8, "unlabeled": 8},
        "mild": {"rotation": 10, "scale": [0.75, 1.25], "shift": 32, "hue": 0.1, "flips": [0, 1]},
        "extreme": {"intensity_count": 3, "geometry_count": 1, "mix_chance": 0.5},
        "loss": {"cross_entropy": 0},
        "consistency": {
            "weight": 1,
            "ramp": [0.4, 0.7],
            "on_labeled": True,
            "temperature": 1,
            "retreat": False,
        },
        "teacher": {"decay": 0.999},
        "optimizer": {"rate": 0.001, "weight_decay": 0, "schedule": "constant"},
    }
    assert {s: {key: config[s][key] for key in keys} for s, keys in wanted.items()} == wanted
    shifted = fewlabel.check(
        shapes / "images", shapes / "masks", target=shapes / "val-images", preset="paper"
    )
    assert shifted.plan.config.consistency.model_dump(include={"weight", "ramp"}) == {
        "weight": 0.1,
        "ramp": (0, 0.3),
    }


def test_images_of_mixed_sizes_come_back_at_their_own(shapes, tmp_path):
    for number, size in enumerate([(20, 27), (131, 77), (96, 96)]):
        for kind in ("images", "masks"):
            (tmp_path / kind).mkdir(exist_ok=True)
            image = Image.open(shapes / kind / f"synthetic_{number:03}.png")
            image.resize(size, Image.Resampling.NEAREST).save(tmp_path / kind / f"{number}.png")
    model = train(tmp_path, tmp_path / "run", config=TINY | {"input": {"longer_side": 48}})
    masks = fewlabel.predict(model, tmp_path / "images", out=tmp_path / "out").files
    assert [Image.open(mask).size for mask in masks] == [(20, 27), (131, 77), (96, 96)]


def test_a_finished_run_is_replaced_only_when_asked(shapes, tmp_path):
    train(shapes, tmp_path)
    before = weights(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(fewlabel.FewlabelError, match="finished run"):
        train(shapes, tmp_path, seed=1)
    with pytest.raises(fewlabel.FewlabelError, match="no model named"):
        train(shapes, tmp_path, overwrite=True, config={"network": {"encoder": "typo"}})
    assert weights(tmp_path) == before
    train(shapes, tmp_path, seed=1, overwrite=True)
    assert weights(tmp_path) != before and (tmp_path / "notes.txt").exists()


def test_a_users_file_of_a_runs_name_is_never_replaced(shapes, tmp_path):
    (tmp_path / "config.toml").write_text("seed = 1")
    with pytest.raises(fewlabel.FewlabelError, match="is no run"):
        train(shapes, tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"config": {"optimizer": {"rat": 1}}}, "optimizer.rat: no such setting"),
        ({"config": {"data": {"mask_sufix": "a"}}}, "data.mask_sufix: no such setting"),
        ({"config": TINY | {"sampling": {"patch": [30, 30]}}}, "multiples of 4"),
        ({"config": TINY | {"sampling": {"patch": [16, 16, 16]}}}, "needs 2 sides"),
        ({"minutes": 1}, "either minutes or steps"),
        ({"steps": 0}, "budget.steps"),
        ({"method": "best"}, "no method 'best'"),
        ({"device": "cuda:99"}, "not available"),
        ({"val_fraction": 15}, "val_fraction"),
        ({"control": True}, "needs validation masks"),
    ],
)
def test_wrong_settings_are_named_and_leave_nothing_behind(shapes, tmp_path, options, cause):
    with pytest.raises(fewlabel.FewlabelError, match=cause):
        train(shapes, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_training_can_start_from_an_earlier_model(run, shapes, tmp_path):
    config = {"optimizer": {"rate": 1e-9}, "sampling": {"patch": [32, 32]}}
    found = fewlabel.check(shapes / "images", shapes / "masks", start_from=run, val_fraction=0.5)
    assert found.corpus.split()["val"] == []  # The earlier model has seen all of them.
    train(shapes, tmp_path / "run", start_from=run, steps=1, config=config)
    before, after = (safetensors.torch.load(weights(r)) for r in (run, tmp_path / "run"))
    torch.testing.assert_close(after["head.weight"], before["head.weight"])


def test_the_control_is_the_supervised_run(shapes, tmp_path):
    folders = {"val_images": shapes / "val-images", "val_masks": shapes / "val-masks", "steps": 30}
    model = train(shapes, tmp_path / "a", control=True, **folders)
    train(shapes, tmp_path / "b", method="supervised", **folders)
    first, second = (json.loads((tmp_path / name / "result.json").read_text()) for name in "ab")
    assert first["control"] == second["outcomes"] != first["outcomes"]
    assert sum("Against the labels alone" in line for line in model.verdict) == 3


def test_tensorboard_gets_the_losses(shapes, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train(shapes, tmp_path, tensorboard=True)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("supervised")] == [3, 6]


def test_a_time_budget_counts_the_setup_the_reserve_and_earlier_commands(monkeypatch):
    now = 110.0
    monkeypatch.setattr(clock.time, "monotonic", lambda: now)
    fresh = clock.Clock(Budget(minutes=1), started=100)
    fresh.pause(1, closing=9)
    resumed = clock.Clock(Budget(minutes=1), started=100, progress=0.5, spent=30)
    now = 120.0
    assert (fresh.advance(1), resumed.advance(1)) == (0.25, 0.75)
    assert not fresh.may_pause
    now = 150.0
    assert fresh.advance(2) == 1 and fresh.may_pause


def test_a_run_that_never_reached_the_unlabelled_images_says_so(shapes, tmp_path):
    late = train(shapes, tmp_path / "a", config=TINY | {"consistency": {"earliest_step": 300}})
    planned = train(shapes, tmp_path / "b", config=TINY | {"consistency": {}})
    assert ["too short" in " ".join(model.verdict) for model in (late, planned)] == [True, False]
