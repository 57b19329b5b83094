"""What makes each method that method, and that its term teaches."""

import pytest
import torch
from fakes import TINY
from steps import make_batch, make_learner
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode

import fewlabel
from fewlabel.config import read_settings
from fewlabel.data.batch import Batch
from fewlabel.methods import METHODS
from fewlabel.methods.unimatch import split_channels

UNSURE = {"threshold": 0.3}
TEACHING = [(name, task) for name, m in METHODS.items() if m.uses_unlabeled for task in m.tasks]


def gradient(unlabeled, task="segmentation", sides=(32, 32), **changes):
    """Lambda is all that differs when `unlabeled` is 0, so BatchNorm cannot fake a difference."""
    learner = make_learner(task=task, sampling={"patch": sides}, **changes)
    learner.weight.fill_(bool(unlabeled))
    learner.step(make_batch(0, task, sides), make_batch(unlabeled or 1, task, sides))
    return torch.cat([p.grad.flatten() for p in learner.pair.student.parameters()])


def inputs_seen(**changes):
    """The teacher's inputs and the student's, four images each, and the unlabelled images."""
    learner, unlabeled = make_learner(**changes), make_batch(1)
    taught, studied = [], []
    learner.pair.teacher.register_forward_pre_hook(lambda _, inputs: taught.extend(inputs))
    learner.pair.student.register_forward_pre_hook(lambda _, inputs: studied.extend(inputs))
    learner.step(make_batch(0), unlabeled)
    return taught, torch.cat(studied).split(4), unlabeled.images


def lesson_of(method, **changes):
    learner = make_learner(method=method, consistency={"on_labeled": False} | changes)
    labeled = learner.method.augmented(make_batch(0))
    (lesson,) = learner.method.lessons(labeled, make_batch(1))
    return learner, lesson


@pytest.mark.parametrize(("method", "task"), TEACHING)
def test_every_term_changes_the_students_gradient(method, task):
    changes = {"method": method, "consistency": UNSURE, "optimizer": {"precision": "float32"}}
    first = gradient(1, task, **changes)
    assert torch.equal(first, gradient(1, task, **changes))
    assert (first - gradient(0, task, **changes)).norm() > 1e-4 * first.norm()


@pytest.mark.parametrize("method", sorted({name for name, _ in TEACHING}))
def test_every_method_takes_volumes(method):
    changes = {"method": method, "consistency": UNSURE, "sides": (8, 16, 8)}
    assert not torch.equal(gradient(1, **changes), gradient(0, **changes))


@pytest.mark.parametrize(("method", "task"), TEACHING)
def test_no_loss_reads_a_tensors_value(method, task):
    """Fake tensors have shapes but no values, so `.item()` or a branch on one would raise."""
    learner, batches = make_learner(method=method, task=task), [make_batch(n, task) for n in (0, 1)]
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        losses = learner.method(*(Batch(*map(mode.from_tensor, one)) for one in batches))
    assert [loss.shape for loss in losses.values()] == [(), ()]


def test_extreme_consistency_distorts_the_students_images_alone():
    taught, studied, clean = inputs_seen()
    assert (len(taught), len(studied)) == (2, 3)
    assert torch.equal(taught[0], studied[0]) and torch.equal(taught[1], clean)
    assert not any(torch.equal(view, one) for view in studied[1:] for one in taught)


def test_without_exclusion_the_teacher_sees_te_too():
    still = {"intensity_count": 0}
    taught, studied, clean = inputs_seen(consistency={"exclusive": False}, extreme=still)
    assert torch.equal(taught[1], studied[2]) and not torch.equal(taught[1], clean)
    taught, studied, _ = inputs_seen(consistency={"exclusive": False})
    assert not torch.equal(taught[1], studied[2])


def test_without_unlabelled_images_they_do_not_matter():
    changes = {"consistency": {"on_unlabeled": False}}
    assert torch.equal(gradient(1, **changes), gradient(2, **changes))
    assert not torch.equal(gradient(1, **changes), gradient(0, **changes))


def test_the_student_can_be_its_own_teacher():
    taught, studied, clean = inputs_seen(consistency={"teacher": "student"})
    assert taught == [] and torch.equal(studied[1], clean)


def test_te_as_augmentation_moves_the_true_mask_along():
    still = {"rotation": 0, "scale": [1, 1], "shift": 0, "hue": 0, "saturation": 0, "flips": []}
    flips = {"as_augmentation": True, "intensity": [], "geometry": ["flip"], "mix_chance": 1}
    method = make_learner(mild=still | {"shuffle_channels": False}, extreme=flips).method
    batch = method.augmented(make_batch(0))
    assert torch.equal(batch.labels.argmax(dim=1), (batch.images[:, 0] * 3).long())
    assert not torch.allclose(batch.images, make_batch(0).images, atol=0.01)


def test_li_asks_for_symmetry_and_learns_through_both_passes(monkeypatch):
    monkeypatch.setattr("fewlabel.methods.li.NOISE", 0)
    _, lesson = lesson_of("li")
    plain, moved = lesson.views.chunk(2)
    torch.testing.assert_close(
        plain.flatten(2).sort()[0], moved.flatten(2).sort()[0], atol=1e-4, rtol=0
    )
    assert lesson.loss(lesson.views) < 1e-9  # An answer that moves with the image.
    outputs = torch.randn(8, 3, 32, 32, requires_grad=True)
    lesson.loss(outputs).backward()
    assert outputs.grad.flatten(1).any(dim=1).all() and inputs_seen(method="li")[0] == []


def test_cui_gives_each_network_its_own_noise_and_moves_nothing():
    (taught,), (_, studied), clean = inputs_seen(method="cui", consistency={"on_labeled": False})
    noises = torch.stack([taught - clean, studied - clean]).flatten(1)
    assert (noises.std(dim=1) / clean.std()).tolist() == pytest.approx([0.051] * 2, abs=0.003)
    assert torch.corrcoef(noises)[0, 1].abs() < 0.05


def test_perone_moves_the_teachers_answer_as_it_moves_the_image(monkeypatch):
    monkeypatch.setattr("fewlabel.methods.perone.BEND_CHANCE", 1)
    learner = make_learner(method="perone")
    learner.pair.teacher = nn.Identity()  # Softmax ignores the offset, which all channels share.
    batch = make_batch(1)
    batch = batch._replace(
        images=nn.functional.interpolate(batch.images[..., :4, :4], 32, mode="bicubic")
    )
    (lesson,) = learner.method.lessons(batch, batch)
    assert 20 * lesson.loss(lesson.views) < lesson.loss(batch.images)


def test_dongs_two_losses_each_move_one_network():
    learner, lesson = lesson_of("dong")
    method, predicted = learner.method, torch.rand(4, 3, 32, 32, requires_grad=True)
    method.fooling(predicted).backward()
    assert predicted.grad.any() and all(p.grad is None for p in method.discriminator.parameters())
    true = method.augmented(make_batch(0)).labels
    before = method.telling(true, predicted.detach())
    for _ in range(15):
        learner.step(make_batch(0), make_batch(1))
    assert method.telling(true, predicted.detach()) < before and len(lesson.views) == 8


def test_fixmatch_counts_sure_pixels_and_divides_by_all(monkeypatch):
    learner = make_learner(method="fixmatch", mild={"rotation": 0, "scale": [1, 1], "shift": 0})
    logits = torch.zeros(4, 3, 32, 32)
    logits[:, 1, :8], logits[:, 2, 8:] = 10, 3  # Sure on a quarter, and 0.91 on the rest.
    monkeypatch.setattr(learner.pair, "teach", lambda *_, **__: logits)
    (lesson,) = learner.method.lessons(make_batch(0), make_batch(1))
    assert lesson.loss(torch.zeros_like(logits)) == pytest.approx(1.0986 / 4, abs=1e-3)


def test_unimatch_shares_the_channels_out_between_two_views():
    plain, first, second = split_channels(torch.ones(300, 16, 1, 1), 100).flatten(1).chunk(3)
    assert (plain == 1).all() and (first + second == 2).all()
    assert 30 < (first == 1).all(dim=1).sum() < 70 and set(first.unique().tolist()) == {0, 1, 2}
    taught, studied, _ = inputs_seen(method="unimatch")
    assert (len(taught), len(studied)) == (1, 3) and not torch.equal(*studied[1:])


@pytest.mark.parametrize("preset", ["auto", "paper"])
@pytest.mark.parametrize(
    ("method", "section", "key", "value"),
    [
        ("li", "network", "norm", "batch"),
        ("cui", "consistency", "teacher", "average"),
        ("perone", "network", "norm", "group"),
        ("dong", "consistency", "weight", 0.001),
        ("fixmatch", "consistency", "teacher", "student"),
        ("unimatch", "teacher", "decay", 0.996),
    ],
)
def test_every_method_trains_under_either_preset(
    shapes, tmp_path, preset, method, section, key, value
):
    options = {"steps": 4, "method": method, "preset": preset, "config": TINY}
    fewlabel.train(shapes / "images", shapes / "masks", tmp_path, **options)
    assert read_settings(tmp_path / "config.toml")[section][key] == value
    assert '"consistency"' in (tmp_path / "metrics.jsonl").read_text()
