import copy
import math

import pytest
import torch
from steps import make_batch, make_learner

from fewlabel.config import (
    ConsistencySettings,
    LossSettings,
    OptimizerSettings,
    TeacherSettings,
)
from fewlabel.tasks.losses import one_hot, soft_dice_loss
from fewlabel.tasks.pieces import main_piece
from fewlabel.tasks.segmentation import Segmentation
from fewlabel.training import schedules
from fewlabel.training.optimizers import Muon
from fewlabel.training.schedules import learning_rate


def test_the_teacher_gets_no_gradient_and_follows_with_its_buffers():
    learner = make_learner()
    before = copy.deepcopy(learner.pair.teacher.state_dict())
    learner.step(make_batch(0), make_batch(1))
    teacher, student, decay = learner.pair.teacher, learner.pair.student.state_dict(), learner.decay
    assert 0 < decay < 1 and not teacher.training
    assert all(parameter.grad is None for parameter in teacher.parameters())
    floats = {k: v for k, v in teacher.state_dict().items() if v.is_floating_point()}
    assert any("running_var" in name for name in floats)
    for name, value in floats.items():
        assert not torch.equal(value, before[name])
        torch.testing.assert_close(value, decay * before[name] + (1 - decay) * student[name])


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize(("poisoned", "name"), [(0, "adamw"), (1, "muon")])
def test_a_non_finite_loss_changes_nothing(precision, poisoned, name):
    learner = make_learner(optimizer={"name": name, "precision": precision})
    before = copy.deepcopy(learner.pair.state_dict())
    batches = [make_batch(0), make_batch(1)]
    batches[poisoned].images[:] = math.nan
    assert learner.step(*batches)["skipped"] == 1
    for name, value in learner.pair.state_dict().items():
        assert not value.is_floating_point() or torch.equal(value, before[name]), name
    assert min(learner.step(make_batch(0), None)["skipped"] for _ in range(4)) == 0
    assert not torch.equal(learner.pair.teacher.head.weight, before["teacher.head.weight"])


@pytest.mark.parametrize("method", ["extreme", "unimatch"])
def test_extreme_views_can_be_kept_out_of_the_running_statistics(method):
    def statistics(unlabeled, own):
        learner = make_learner(method=method, consistency={"own_statistics": own})
        learner.step(make_batch(0), unlabeled)
        return next(learner.pair.student.buffers())

    assert torch.equal(statistics(make_batch(1), True), statistics(None, True))
    assert not torch.equal(statistics(make_batch(1), False), statistics(None, False))


def test_muon_takes_steps_of_one_size_in_every_direction():
    weight = torch.nn.Parameter(torch.zeros(16, 8, 3, 3).to(memory_format=torch.channels_last))
    weight.grad = torch.randn(16, 8, 3, 3) * torch.logspace(0, -1, 16).reshape(-1, 1, 1, 1)
    muon = Muon([{"params": [weight], "lr": torch.tensor(1.0), "weight_decay": 0}], torch.float32)
    muon.found_inf = torch.zeros(())
    muon.step()
    sizes = torch.linalg.svdvals(weight.detach().flatten(1))
    assert sizes.max() / sizes.min() < 2 and 0.15 < weight.square().mean().sqrt() < 0.25
    assert (weight * weight.grad).flatten(1).sum(dim=1).max() < 0


@pytest.mark.parametrize("rate", [0, 0.1])
def test_frozen_weights_get_no_gradient(rate):
    network = {"encoder": "convnext_atto", "stages": 2, "decoder": "light"}
    learner = make_learner(
        network=network, optimizer={"encoder_rate": rate, "freeze_depthwise": True}
    )
    learner.step(make_batch(0))
    block = learner.pair.student.encoder.backbone.stages_0.blocks[0]
    assert block.conv_dw.weight.grad is None and (block.mlp.fc1.weight.grad is None) == (rate == 0)


def test_no_unlabelled_images_are_asked_for_while_lambda_is_zero():
    assert [make_learner().schedule(1, progress) for progress in (0.39, 0.41)] == [False, True]
    assert not make_learner(method="supervised").schedule(1, 0.9)


def test_the_papers_ramp():
    steps = 7999, 8000, 11_000, 14_000, 19_000
    found = [schedules.consistency_weight(ConsistencySettings(), t, t / 20_000) for t in steps]
    assert found == pytest.approx([0, math.exp(-5), math.exp(-1.25), 1, 1])


@pytest.mark.parametrize(("steps", "first"), [(10_000, 2000), (1000, 300), (100, 100)])
def test_the_ramp_waits_for_the_earliest_step(steps, first):
    settings = ConsistencySettings(ramp=(0.2, 0.4), earliest_step=300)
    found = [schedules.consistency_weight(settings, t, t / steps) for t in range(steps)]
    assert found.count(0) == pytest.approx(first, abs=1) and found[-1] == (steps > 600)


@pytest.mark.parametrize(
    ("step", "steps", "decay"),
    [
        (0, 20_000, 0),
        (9, 20_000, 0.9),
        (5000, 20_000, 0.999),
        (1000, 2000, 0.99),
        (50_000, 80_000, 0.999),
    ],
)
def test_the_teachers_decay_warms_up_and_scales_with_the_run(step, steps, decay):
    assert schedules.teacher_decay(TeacherSettings(), step, step / steps) == pytest.approx(decay)


def test_soft_dice_costs_nothing_for_equal_maps_and_all_for_opposite_ones():
    soft = torch.rand(2, 3, 8, 8).softmax(dim=1)
    assert soft_dice_loss(soft, soft) == pytest.approx(0, abs=1e-6)
    hard = one_hot((torch.rand(2, 32, 32) > 0.5).long(), 2)
    assert soft_dice_loss(1 - hard, hard) == pytest.approx(1, abs=1e-3)


def test_undrawn_pixels_get_no_gradient():
    labels = torch.randint(0, 2, (1, 8, 8), dtype=torch.uint8)
    labels[:, :4] = 255
    logits = torch.randn(1, 2, 8, 8, requires_grad=True)
    Segmentation(2, LossSettings(cross_entropy=1)).loss(logits, one_hot(labels, 2)).backward()
    assert not logits.grad[:, :, :4].any() and logits.grad[:, :, 4:].all()


def test_the_main_piece_of_each_class_stays_whole_and_the_weights_are_kept():
    labels = torch.zeros(2, 90, 128, dtype=torch.uint8)
    labels[0, 10:50, 5:120], labels[0, 70:80, 10:20], labels[0, 65:85, 60:90] = 1, 1, 2
    labels[1, 3, 3], labels[1, 80:] = 1, 255
    found = main_piece(one_hot(labels, 3))
    labels[0, 70:80, 10:20] = 0
    assert torch.equal(found, one_hot(labels, 3))


def test_the_trapezoid_rises_holds_and_falls():
    settings = OptimizerSettings(rate=2, warmup=0.1, schedule="trapezoid")
    rates = [learning_rate(settings, progress) for progress in (0.05, 0.1, 0.4, 0.7, 1)]
    assert rates == pytest.approx([1, 2, 2, 1, 0])
