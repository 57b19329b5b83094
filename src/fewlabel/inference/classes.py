"""Predicting an image's class."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from fewlabel.inference.base import Predictor


class ClassPredictor(Predictor):
    @torch.inference_mode()
    def _predict(self, prepared: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
        return self.infer(torch.from_numpy(prepared)[None])[0].cpu().numpy()

    def read(self, outputs: Tensor, mirrored: tuple[int, ...]) -> Tensor:
        return outputs.softmax(dim=1)

    def confidence(self, prepared: NDArray[Any]) -> float:
        """The predicted class's mean probability on changed copies of the image."""
        label, single = self.predict(prepared).argmax(), self.unmirrored()
        return fmean(single.predict(copy)[label] for copy, _ in self.changed_copies(prepared))
