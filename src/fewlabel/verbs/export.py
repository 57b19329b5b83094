"""`export`: a model as one ONNX file, checked against the original before it is kept."""

import copy
import logging
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel.errors import FewlabelError, require
from fewlabel.files import replacing
from fewlabel.inference import Predictor
from fewlabel.model import Model
from fewlabel.networks import members_of

TOLERANCE = 1e-3


class _Averaged(nn.Module):
    """The network with the mirrored views that `predict` averages."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.network, self.predictor = predictor.network, predictor

    def forward(self, image: Tensor) -> Tensor:
        return self.predictor.averaged(image)


def export_onnx(model: Model, path: Path) -> float:
    """Returns the largest difference in probability between the file and the model."""
    require("export", "onnx", "onnxruntime", "onnxscript")
    card, multiple = model.card, model.network.multiple
    network = copy.deepcopy(model.network).cpu().to(memory_format=torch.contiguous_format)
    for member in members_of(network):
        member.layout = torch.contiguous_format
    module = _Averaged(replace(model.predictor, network=network)).eval()
    axes = ("depth", "height", "width")[-card.input.network_dimensions :]

    def example(cells: int) -> Tensor:
        sides = [multiple * (cells + axis) for axis in range(len(axes))]
        return torch.rand(
            1, card.input.channels, *sides, generator=torch.Generator().manual_seed(0)
        )

    sides = {2 + n: multiple * torch.export.Dim(f"{axis}_cells") for n, axis in enumerate(axes)}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module, (example(2),), input_names=["image"], output_names=[model.predictor.output],
            dynamic_shapes=(sides,), dynamo=True, verbose=False,
        )  # fmt: skip
    assert program is not None
    for node in program.model.graph:  # The exporter notes the source path of every operation.
        node.metadata_props.clear()
    program.model.metadata_props.update(fewlabel=card.model_dump_json(), multiple=str(multiple))
    with replacing(path) as partial:
        program.save(partial, external_data=False)
        gap = max(_difference(module, partial, example(cells)) for cells in (1, 5))
        if not gap <= TOLERANCE:
            raise FewlabelError(
                f"The ONNX file differs from the model by {gap:.2g}, so it was not kept."
            )
    return gap


@torch.inference_mode()
def _difference(module: nn.Module, path: Path, image: Tensor) -> float:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    (found,) = session.run(None, {"image": image.numpy()})
    return float(np.abs(found - module(image).numpy()).max())
