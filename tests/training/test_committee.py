import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from fakes import TINY
from PIL import Image
from steps import interrupted_at, make_batch, make_learner, resumes_exactly

import fewlabel
from fewlabel.config import merge_settings, parse_config, read_settings
from fewlabel.methods import METHODS
from fewlabel.planning import Plan, committee
from fewlabel.planning.committee import Pace
from fewlabel.training import trainer
from fewlabel.training.optimizers import freeze

TWO = merge_settings(TINY, {"network": {"members": 2}})


def test_each_member_studies_its_own_images_and_is_taught_by_its_own_average():
    learner = make_learner(network={"members": 2}, consistency={"on_labeled": False})
    seen, unlabeled = {}, make_batch(1)
    for member in [*learner.pair.teacher.members, *learner.pair.student.members]:
        member.register_forward_pre_hook(lambda member, inputs: seen.update({member: inputs[0]}))
    learner.step(make_batch(0), unlabeled)
    for number, teacher in enumerate(learner.pair.teacher.members):
        assert torch.equal(seen[teacher], unlabeled.images[number::2])
    first, second = (seen[member] for member in learner.pair.student.members)
    assert len(first) == len(second) == 4 and not torch.equal(first, second)


@torch.no_grad()
def test_dealt_answers_keep_their_order_and_a_prediction_is_the_mean():
    teacher, images = make_learner(network={"members": 2}).pair.teacher, make_batch(0).images
    own = [member(images) for member in teacher.members]
    assert not torch.allclose(*own)
    torch.testing.assert_close(teacher(images), (own[0] + own[1]) / 2)
    wanted = torch.stack([own[number % 2][number] for number in range(4)])
    torch.testing.assert_close(teacher.dealt(images), wanted)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_every_member(method):
    learner = make_learner(method=method, network={"members": 2})
    learner.step(make_batch(0), make_batch(1) if learner.method.uses_unlabeled else None)
    assert all(member.head.weight.grad.any() for member in learner.pair.student.members)


def test_every_members_pretrained_filters_are_frozen():
    network = {"members": 2, "encoder": "convnext_atto"}
    student = make_learner(network=network).pair.student
    freeze(student, parse_config({"optimizer": {"encoder_rate": 0}}).optimizer)
    for member in student.members:
        assert not any(weight.requires_grad for weight in member.encoder.backbone.parameters())


@pytest.mark.parametrize(
    ("images", "minutes", "memory", "members"),
    [
        (2, 0, 1, 1),
        (2, 2, 1, 1),
        (2, 10, 1, 6),
        (80, 10, 1, 2),
        (5000, 10, 1, 1),
        (2, 600, 1, 16),
        (2, 10, 2**30, 4),
        (2, 10, 2**40, 1),
    ],
)
def test_time_that_one_network_cannot_use_goes_to_more(images, minutes, memory, members):
    labeled = [SimpleNamespace(image=SimpleNamespace(shape=(3, 256, 256)))] * images
    plan = committee.plan_members(Plan(parse_config({}), []), labeled, Pace(0.125, memory), minutes)
    assert plan.config.network.members == members
    assert plan.choices[-1].settings == {"network.members": members}


@pytest.mark.parametrize(
    ("given", "is_open"),
    [
        ({}, True),
        ({"method": "supervised"}, True),
        ({"budget": {"minutes": 1}}, False),
        ({"budget": {"steps": 10**5}}, False),
        ({"network": {"members": 1}}, False),
        ({"preset": "paper"}, False),
        ({"start_from": "run"}, False),
    ],
)
def test_only_a_long_time_budget_is_shared_out(given, is_open):
    config = parse_config({"budget": {"minutes": 10}} | given)
    assert committee.is_open(config, given) == is_open


def test_the_members_are_planned_from_timed_steps_and_kept_on_resuming(
    shapes, tmp_path, monkeypatch
):
    paces, rehearse = [], trainer.rehearse

    def steady(stepper):
        paces.append(rehearse(stepper))
        return Pace(60 * 60 / (3 * 2250), paces[-1].memory)  # 2,250 steps make 250 passes.

    monkeypatch.setattr(trainer, "rehearse", steady)
    for step in 1, 3:
        with interrupted_at(step):
            fewlabel.train(shapes / "images", shapes / "masks", tmp_path, minutes=60, config=TINY)
    assert read_settings(tmp_path / "config.toml")["network"]["members"] == 3
    assert "needs 2250" in json.loads((tmp_path / "run.json").read_text())["plan"][-1]["reason"]
    (pace,) = paces
    first_maps = 6 * 8 * 32 * 32 * 2
    assert pace.seconds > 0 and first_maps < pace.memory < 200 * first_maps


def test_a_committee_resumes_exactly(shapes, tmp_path):
    assert resumes_exactly(tmp_path, images=shapes / "images", masks=shapes / "masks", config=TWO)


def test_a_committee_predicts_suggests_and_starts_a_run_with_other_classes(shapes, tmp_path):
    first, data = tmp_path / "first", shutil.copytree(shapes, tmp_path / "data")
    model = fewlabel.train(data / "images", data / "masks", first, steps=3, config=TWO)
    image = next((data / "val-images").iterdir())
    assert (fewlabel.load(first).predict(image) == model.predict(image)).all()
    assert len(fewlabel.suggest(first, data / "val-images", n=2)) == 2
    for path in (data / "masks").iterdir():
        Image.fromarray(np.asarray(Image.open(path)) > 0).save(path)
    still = {"optimizer": {"rate": 1e-9}, "sampling": TINY["sampling"]}
    second = tmp_path / "second"
    fewlabel.train(data / "images", data / "masks", second, steps=1, start_from=first, config=still)
    before, after = (safetensors.torch.load_file(r / "model.safetensors") for r in (first, second))
    for member in "members.0", "members.1":
        name = f"{member}.encoder.blocks.0.0.0.weight"
        torch.testing.assert_close(after[name], before[name])
        assert (len(before[f"{member}.head.bias"]), len(after[f"{member}.head.bias"])) == (3, 2)
