import json
import subprocess
import sys

import pytest
from fakes import cli, labels, save
from PIL import Image

import fewlabel


def test_help_imports_nothing_slow():
    code = "import sys, fewlabel.cli; print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train --images {0}/none --masks {0}/none --out {0}/run", "none does not exist"),
        ("train --images {0} --masks {0} --out {0}/run --config {0}/no.toml", "no.toml"),
        ("predict {0} {0} --out {0}/out", "not a run folder"),
        ("evaluate {0} {0}", "no masks"),
    ],
)
def test_a_mistake_gets_a_short_message(tmp_path, arguments, cause):
    done = cli(*(word.format(tmp_path) for word in arguments.split()))
    assert done.returncode == 1 and not done.stdout
    assert cause in done.stderr and len(done.stderr.splitlines()) <= 2


def test_check_gives_pairs_classes_a_plan_and_a_sheet(shapes, tmp_path):
    done = cli(
        "check",
        "--images",
        shapes / "images",
        "--masks",
        shapes / "masks",
        "--json",
        "--sheet",
        tmp_path / "s.png",
    )
    found = json.loads(done.stdout)
    assert done.returncode == 0 and found["ok"] and len(found["pairs"]) == 4
    assert [label["value"] for label in found["classes"]] == [0, 128, 255]
    assert sum(label["share"] for label in found["classes"]) == pytest.approx(1)
    assert all(choice["reason"] for choice in found["plan"])
    assert Image.open(found["sheet"]).width > 1000


def test_check_fails_on_a_problem_and_names_cannot_steer_the_terminal(shapes, tmp_path):
    save(tmp_path / "[red]\x1b[2J.png", labels())
    done = cli("check", "--images", shapes / "images", "--masks", tmp_path)
    assert done.returncode == 1 and "[red]?[2J.png: no image has its name" in done.stdout


def test_the_sheet_never_replaces_another_picture(shapes, tmp_path):
    with pytest.raises(fewlabel.FewlabelError, match="not an earlier sheet"):
        fewlabel.check(
            shapes / "images", shapes / "masks", sheet=save(tmp_path / "a.png", labels())
        )


def test_the_demo_runs_offline_and_spares_other_folders(tmp_path):
    done = fewlabel.demo(tmp_path / "demo", minutes=0.02)
    scored = fewlabel.evaluate(tmp_path / "demo/predictions", tmp_path / "demo/test-masks")
    assert done.dice == scored.dice and len(scored.cases) == 16
    assert Image.open(done.picture).width > 900
    with pytest.raises(fewlabel.FewlabelError, match="not empty"):
        fewlabel.demo(tmp_path)
