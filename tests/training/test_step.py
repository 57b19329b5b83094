import copy
import math

import pytest
import torch
from fakes import TINY
from torch._subclasses.fake_tensor import FakeTensorMode

from fewlabel.config import (
    ConsistencySettings,
    LossSettings,
    TeacherSettings,
    merge_settings,
    parse_config,
)
from fewlabel.data.batch import Batch
from fewlabel.networks import Segmenter
from fewlabel.tasks.segmentation import Segmentation, one_hot, soft_dice_loss
from fewlabel.training import schedules
from fewlabel.training.learner import Learner


def make_learner(**changes):
    torch.manual_seed(0)
    config = parse_config(merge_settings(TINY, changes))
    network = Segmenter(config.network, dimensions=2, channels=3, classes=3)
    learner = Learner(network, Segmentation(3, config.loss), config, torch.device("cpu"))
    learner.schedule(step=50, progress=0.9)
    return learner


def make_batch(seed):
    generator = torch.Generator().manual_seed(seed)
    images = torch.rand(4, 3, 32, 32, generator=generator)
    return Batch(images, torch.ones(4, 1, 32, 32), (images[:, 0] * 3).to(torch.uint8))


def gradient(unlabeled, **changes):
    learner = make_learner(**changes)
    learner.step(make_batch(0), unlabeled)
    return torch.cat([p.grad.flatten() for p in learner.pair.student.parameters()])


@pytest.mark.parametrize("on_labeled", [True, False])
def test_unlabelled_images_change_the_gradient(on_labeled):
    changes = {"consistency": {"on_labeled": on_labeled}}
    first = gradient(make_batch(1), **changes)
    assert torch.equal(first, gradient(make_batch(1), **changes))
    assert not torch.allclose(first, gradient(make_batch(2), **changes), atol=1e-5)
    assert not torch.allclose(first, gradient(None, **changes), atol=1e-5)


def test_the_teacher_sees_clean_images_and_the_student_does_not():
    learner, unlabeled = make_learner(), make_batch(1)
    taught, studied = [], []
    learner.pair.teacher.register_forward_pre_hook(lambda _, inputs: taught.extend(inputs))
    learner.pair.student.register_forward_pre_hook(lambda _, inputs: studied.extend(inputs))
    learner.step(make_batch(0), unlabeled)
    studied = torch.cat(studied).split(4)
    assert (len(taught), len(studied)) == (2, 3)
    assert torch.equal(taught[0], unlabeled.images) and torch.equal(taught[1], studied[0])
    assert not any(torch.equal(view, clean) for view in studied[1:] for clean in taught)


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
@pytest.mark.parametrize("poisoned", [0, 1])
def test_a_non_finite_loss_changes_nothing(precision, poisoned):
    learner = make_learner(optimizer={"precision": precision})
    before = copy.deepcopy(learner.pair.state_dict())
    batches = [make_batch(0), make_batch(1)]
    batches[poisoned].images[:] = math.nan
    assert learner.step(*batches)["skipped"] == 1
    for name, value in learner.pair.state_dict().items():
        assert not value.is_floating_point() or torch.equal(value, before[name]), name
    assert min(learner.step(make_batch(0), None)["skipped"] for _ in range(4)) == 0
    assert not torch.equal(learner.pair.teacher.head.weight, before["teacher.head.weight"])


def test_extreme_views_can_be_kept_out_of_the_running_statistics():
    def statistics(unlabeled, own):
        learner = make_learner(consistency={"own_statistics": own})
        learner.step(make_batch(0), unlabeled)
        return next(learner.pair.student.buffers())

    assert torch.equal(statistics(make_batch(1), True), statistics(None, True))
    assert not torch.equal(statistics(make_batch(1), False), statistics(None, False))


def test_the_losses_never_read_a_tensors_value():
    """Fake tensors have shapes but no values, so `.item()` or a branch on one would raise."""
    learner, batches = make_learner(), (make_batch(0), make_batch(1))
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        losses = learner.method.losses(*(Batch(*map(mode.from_tensor, one)) for one in batches))
    assert {name: loss.shape for name, loss in losses.items()} == {
        "supervised": (),
        "consistency": (),
    }


def test_no_unlabelled_images_are_asked_for_while_lambda_is_zero():
    assert [make_learner().schedule(1, progress) for progress in (0.39, 0.41)] == [False, True]
    assert not make_learner(method="supervised").schedule(1, 0.9)


def test_the_papers_ramp():
    steps = 7999, 8000, 11_000, 14_000, 19_000
    found = [schedules.consistency_weight(ConsistencySettings(), t, t / 20_000) for t in steps]
    assert found == pytest.approx([0, math.exp(-5), math.exp(-1.25), 1, 1])


@pytest.mark.parametrize(("steps", "first"), [(10_000, 2000), (1000, 300), (100, 70)])
def test_the_ramp_waits_for_the_earliest_step_but_not_for_ever(steps, first):
    settings = ConsistencySettings(ramp=(0.2, 0.4), earliest_step=300)
    found = [schedules.consistency_weight(settings, t, t / steps) for t in range(steps)]
    assert found.count(0) == pytest.approx(first, abs=1) and found[-1] == 1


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
