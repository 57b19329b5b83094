import json

import pytest
from fakes import TINY

import fewlabel
from fewlabel.training import health
from fewlabel.training.loop import Loop


def seen(marks, fit=0.9, **facts):
    return {
        "marks": [marks],
        "fit": [fit],
        "drained": [],
        "progress": 0.8,
        "agreement": 1,
    } | facts


def test_only_a_learned_class_can_drain():
    assert health.drained(seen(100), [seen(1000), seen(1200)], 200) == [0]
    assert health.drained(seen(500), [seen(1000), seen(1200)], 200) == []
    assert health.drained(seen(100), [seen(9000, fit=0.1)], 200) == []
    assert health.drained(seen(0), [seen(30)], 200) == []


@pytest.mark.parametrize(
    ("now", "warnings"),
    [
        (seen(500), []),
        (seen(0, fit=0), ["'cyst' is never predicted."]),
        (seen(0, fit=0, progress=0.1), []),
        (seen(500, agreement=0.2), ["The teacher and the student have drifted apart."]),
    ],
)
def test_warnings(now, warnings):
    assert health.warnings_of(now, ["cyst"]) == warnings


def test_a_collapsed_teacher_is_not_shipped_even_without_validation(
    shapes, tmp_path, monkeypatch, capfd
):
    step = Loop._step

    def collapsing(loop, progress):
        if progress > 0.8:
            for network in (loop.learner.pair.student, loop.learner.pair.teacher):
                network.head.bias.data[0] = 100
        return step(loop, progress)

    monkeypatch.setattr(Loop, "_step", collapsing)
    config = TINY | {"validation": {"rounds": 5}, "consistency": {}}
    model = fewlabel.train(shapes / "images", shapes / "masks", tmp_path, steps=150, config=config)
    assert "has drained" in capfd.readouterr().err
    assert json.loads((tmp_path / "result.json").read_text())["shipped_step"] == 120
    assert model.predict(shapes / "images/synthetic_000.png").any()
    assert "Training collapsed" in (tmp_path / "report.html").read_text()


def test_a_run_gives_up_consistency_when_a_class_drains(shapes, tmp_path, monkeypatch):
    monkeypatch.setattr(health, "drained", lambda now, *_: [0] if now["step"] == 6 else [])
    config = TINY | {"validation": {"rounds": 5}}
    model = fewlabel.train(shapes / "images", shapes / "masks", tmp_path, steps=10, config=config)
    rounds = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert ["consistency" in one for one in rounds] == [False, True, True, False, False]
    assert "went on with the labels alone" in " ".join(model.verdict)
