"""Real signals, real full files and real damage."""

import json
import pickle
import random
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import TINY, cli, command, labels, save, write_config
from PIL import Image
from steps import interrupted_at

import fewlabel
from fewlabel.training.run import open_run

STEPS = 60
SETTINGS = TINY | {"network": TINY["network"] | {"dropout": 0.2}, "validation": {"rounds": 10}}
# Saving after every step makes a kill land in the middle of a save about half of the time.
ALWAYS_SAVING = (
    "import fewlabel.training.loop as loop, fewlabel.cli as cli;"
    "loop.SECONDS_BETWEEN_CHECKPOINTS = 0; cli.main()"
)


def train(shapes, out, **options):
    folders = {"val_images": shapes / "val-images", "val_masks": shapes / "val-masks"}
    options = {"steps": STEPS, "config": SETTINGS} | folders | options
    return fewlabel.train(shapes / "images", shapes / "masks", out, **options)


def arguments(shapes, out):
    folders = [
        f"--{name}={shapes / name}" for name in ("images", "masks", "val-images", "val-masks")
    ]
    config = write_config(out.parent / "settings.toml", SETTINGS)
    return ["train", *folders, f"--out={out}", f"--steps={STEPS}", f"--config={config}"]


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None
        time.sleep(0.0005)


def weights(run):
    return (run / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def unbroken(shapes, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    train(shapes, out)
    return weights(out)


@pytest.fixture
def stopped(shapes, tmp_path):
    """A run that got Ctrl-C once consistency had begun."""
    with interrupted_at(40):
        train(shapes, tmp_path / "run")
    return tmp_path / "run"


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_resumed_run_equals_an_unbroken_one(shapes, stopped, unbroken, capfd, overwrite):
    with pytest.raises(fewlabel.FewlabelError, match="not finished"):
        fewlabel.load(stopped)
    train(shapes, stopped, overwrite=overwrite)
    assert "Resuming at step 41" in capfd.readouterr().err and weights(stopped) == unbroken
    assert len((stopped / "metrics.jsonl").read_text().splitlines()) == 10


def test_sigterm_saves_and_the_same_command_resumes(shapes, tmp_path, unbroken):
    out = tmp_path / "run"
    with subprocess.Popen(
        command(*arguments(shapes, out)), stderr=subprocess.PIPE, text=True
    ) as process:
        wait_for(process, (out / "metrics.jsonl").exists)
        process.terminate()
        assert "same command resumes" in process.communicate()[1] and process.returncode == 143
    assert "Resuming" in cli(*arguments(shapes, out)).stderr and weights(out) == unbroken


def test_sigkill_during_a_save_and_at_random_loses_nothing(shapes, tmp_path, unbroken):
    out, chance = tmp_path / "run", random.Random(0)
    saved, saving = out / "checkpoint.pt", out / ".partial-checkpoint.pt"
    for delay in (0, chance.uniform(0, 0.2), chance.uniform(0, 0.2)):
        saving.unlink(missing_ok=True)
        with subprocess.Popen(
            [sys.executable, "-c", ALWAYS_SAVING, *arguments(shapes, out)]
        ) as process:
            wait_for(process, lambda: saved.exists() and saving.exists())
            time.sleep(delay)
            process.kill()
    for cached in (out / ".fewlabel-cache").iterdir():
        cached.write_bytes(b"damaged")
    train(shapes, out)
    assert weights(out) == unbroken


def test_a_full_disk_keeps_the_last_checkpoint(shapes, stopped, unbroken):
    before = (stopped / "checkpoint.pt").read_bytes()
    room = len(before) // 2
    done = subprocess.run(
        command(*arguments(shapes, stopped)),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    last_line = done.stderr.splitlines()[-1]
    assert done.returncode == 1 and "File too large" in last_line and "checkpoint.pt" in last_line
    assert (stopped / "checkpoint.pt").read_bytes() == before
    train(shapes, stopped)
    assert weights(stopped) == unbroken


@pytest.mark.parametrize("damage", ["cut", "overwritten"])
def test_a_damaged_checkpoint_is_named_and_kept(shapes, stopped, damage):
    content = (stopped / "checkpoint.pt").read_bytes()
    half = len(content) // 2
    content = content[:half] + (b"" if damage == "cut" else b"?" * 999 + content[half + 999 :])
    (stopped / "checkpoint.pt").write_bytes(content)
    with pytest.raises(fewlabel.FewlabelError, match=r"checkpoint\.pt is damaged"):
        train(shapes, stopped)
    assert (stopped / "checkpoint.pt").read_bytes() == content


def test_other_settings_or_changed_labels_do_not_resume(shapes, stopped, tmp_path):
    with pytest.raises(fewlabel.FewlabelError, match="other settings"):
        train(shapes, stopped, seed=1)
    moved = shutil.copytree(shapes, tmp_path / "moved")
    save(moved / "masks/synthetic_000.png", labels(shape=(96, 96)) * 255)
    with pytest.raises(fewlabel.FewlabelError, match="have changed"):
        train(moved, stopped)
    train(moved, stopped, overwrite=True)
    assert json.loads((stopped / "result.json").read_text())["steps"] == STEPS


def test_a_second_run_on_one_folder_is_refused(shapes, tmp_path):
    with open_run(tmp_path / "run", {}, overwrite=False) as first:
        done = cli(*arguments(shapes, tmp_path / "run"), "--overwrite")
        assert done.returncode == 1 and "Another process" in done.stderr and first.cache.exists()


def test_a_diverging_run_stops_with_a_message(shapes, tmp_path):
    with pytest.raises(fewlabel.FewlabelError, match="not been finite"):
        train(shapes, tmp_path, config=SETTINGS | {"optimizer": {"rate": 1e30}})
    assert not (tmp_path / "model.safetensors").exists()


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_strangers_files_run_no_code(run, shapes, stopped, tmp_path):
    model = shutil.copytree(run, tmp_path / "model")
    (model / "model.safetensors").write_bytes(pickle.dumps(Payload(tmp_path / "ran")))
    torch.save({"step": Payload(tmp_path / "ran")}, stopped / "checkpoint.pt")
    for attempt in (lambda: fewlabel.load(model), lambda: train(shapes, stopped)):
        with pytest.raises(fewlabel.FewlabelError, match="damaged"):
            attempt()
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(fewlabel.FewlabelError, match=r"format 99.*Upgrade"):
        fewlabel.load(tmp_path)


@pytest.mark.parametrize("name", ["plain", "timm", "committee"])
def test_models_of_format_1_still_open(name):
    """These files must never be regenerated: they stand for the models that users have."""
    stored = Path(__file__).parents[1] / "format-1"
    model = fewlabel.load(stored / name, device="cpu")
    assert list(model.classes) == [0, 128, 255]
    wanted = np.asarray(Image.open(stored / name / "prediction.png"))
    assert (
        (model.predict(stored / "image.png") == wanted).mean() > 0.995 > (wanted == 0).mean() + 0.1
    )
