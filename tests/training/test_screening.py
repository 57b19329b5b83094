import json
import math
import shutil
from types import SimpleNamespace

import pytest
from fakes import SCREENED, add_haze
from steps import interrupted_at

import fewlabel
from fewlabel.config import parse_config
from fewlabel.data.sampling import Sampler
from fewlabel.training import screening


@pytest.mark.parametrize(
    ("familiar", "strange", "deadline", "aside"),
    [
        (0, 0, math.inf, 0),
        (95, 5, math.inf, 0),
        (60, 40, math.inf, 40),
        (10, 500, math.inf, 500),
        (2, 98, math.inf, 100),
        (0, 1000, 0, 1000),
    ],
)
def test_strangers_are_set_aside_only_in_numbers(monkeypatch, familiar, strange, deadline, aside):
    looked = []
    monkeypatch.setattr(screening, "_sureness", lambda _, item, __: looked.append(item) or item)
    method = SimpleNamespace(config=parse_config(SCREENED))
    found = screening.find_strangers(method, [0.9], [0.8] * familiar + [0.2] * strange, deadline)
    assert len(found) == aside and found.count(0.2) == min(aside, strange)
    assert len(looked) <= 33 or (aside and deadline)


@pytest.mark.parametrize("related", [True, False])
def test_images_of_another_subject_stay_out_of_training_after_a_resume_too(
    shapes, tmp_path, monkeypatch, related
):
    data = shutil.copytree(shapes, tmp_path / "data")
    for path in sorted((data / "images").iterdir())[4:] * (not related):
        path.unlink()
    options = {"unlabeled": add_haze(data / "other"), "steps": 250, "config": SCREENED}
    with interrupted_at(210):
        fewlabel.train(data / "images", data / "masks", tmp_path / "run", **options)
    drawn, cut = set(), Sampler._cut

    def noting(sampler, item, rng):
        if sampler.count == 3:
            drawn.add(item.name)
        return cut(sampler, item, rng)

    monkeypatch.setattr(Sampler, "_cut", noting)
    model = fewlabel.train(data / "images", data / "masks", tmp_path / "run", **options)
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert f"{result['set_aside']} unlabelled images were set aside" in model.verdict[-1]
    assert len(drawn) == (12 if related else 6) - result["set_aside"] and bool(drawn) == related
    assert not any("haze" in name for name in drawn)
    assert not (result["collapsed"] or result["retreated"])
