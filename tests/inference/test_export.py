import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from fakes import cli

import fewlabel
from fewlabel.config import InferenceSettings, InputSettings, NetworkSettings
from fewlabel.model import Card, Model
from fewlabel.verbs import export


def test_the_file_carries_its_facts_and_no_paths(run, tmp_path):
    assert cli("export", run, "--out", tmp_path / "m.onnx").returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]
    facts = onnxruntime.InferenceSession(tmp_path / "m.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(facts["fewlabel"]) == json.loads((run / "model.json").read_text())
    assert str(Path(fewlabel.__file__).parent).encode() not in (tmp_path / "m.onnx").read_bytes()
    with pytest.raises(fewlabel.FewlabelError, match="exists already"):
        fewlabel.export(run, tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("size", "network"),
    [
        ((8, 20, 12), {"stages": 2}),
        ((8, 20, 12), {"stages": 2, "members": 2}),
        ((64, 96), {"encoder": "resnet18", "stages": 4, "output_stride": 2, "decoder": "light"}),
    ],
)
def test_the_file_gives_predicts_probabilities_at_any_size(run, tmp_path, size, network):
    card = Card(
        input=InputSettings(dimensions=len(size), channels=1, color=False),
        network=NetworkSettings(widths=(4, 8), **network),
        inference=InferenceSettings(tile=[128] * len(size), flips=(1,), lean=0.4),
        labels=fewlabel.load(run).card.labels,
    )
    model = Model(card, card.create_network(), torch.device("cpu"))
    fewlabel.export(model, tmp_path / "m.onnx")
    image = np.random.default_rng(0).integers(0, 256, (1, *size), np.uint8)
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(
        None, {"image": image[None] / np.float32(255)}
    )
    wanted = torch.cat(list(model.predictor.probabilities(image, size)), dim=1)
    np.testing.assert_allclose(found[0], wanted, atol=0.02)


def test_a_file_that_fails_its_check_is_not_kept(run, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "TOLERANCE", -1)
    with pytest.raises(fewlabel.FewlabelError, match="not kept"):
        fewlabel.export(run, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
