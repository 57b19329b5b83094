"""A trained model: its two files, and predicting with it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError

from fewlabel.config import InferenceSettings, InputSettings, NetworkSettings, Settings
from fewlabel.data.discovery import RUN_MARKER
from fewlabel.data.inputs import find_inputs, raster_from_array
from fewlabel.data.labels import Scheme
from fewlabel.data.preparation import Orientation, check_fits, prepare
from fewlabel.devices import pick_device, pick_precision
from fewlabel.errors import FewlabelError
from fewlabel.files import replacing, write_text
from fewlabel.inference import Predictor
from fewlabel.io import Grid, Raster, Source, read_header, read_raster
from fewlabel.io.formats import blaming
from fewlabel.networks import Segmenter
from fewlabel.networks.folding import folded

FORMAT = 1
CARD_FILE, WEIGHTS_FILE = "model.json", "model.safetensors"


class Card(Settings):
    """`model.json`: everything but the weights."""

    format: Literal[1] = 1
    task: Literal["segmentation"] = "segmentation"
    input: InputSettings
    network: NetworkSettings
    inference: InferenceSettings
    labels: Scheme

    def create_network(self, *, pretrained: bool = False) -> Segmenter:
        return Segmenter(
            self.network,
            dimensions=self.input.network_dimensions,
            channels=self.input.channels,
            classes=len(self.labels.classes),
            pretrained=pretrained,
        )


@dataclass(frozen=True)
class Prepared:
    """An image as the network takes it, and the way back to its own grid."""

    pixels: NDArray[Any]
    grid: Grid
    turn: Orientation


class Model:
    """`network` is a plain `nn.Module` from images in [0, 1] to logits.

    `verdict` says how good the model is. It is set by `train`, and is in the run's report.
    """

    def __init__(self, card: Card, network: Segmenter, device: torch.device) -> None:
        self.card = card
        self.verdict: list[str] = []
        self.network = network.to(device).eval()
        fast = folded(self.network, network.layout)
        self.predictor = Predictor(fast, card.inference, pick_precision(device))

    @property
    def classes(self) -> dict[int, str]:
        """The name of each value that `predict` can return."""
        return {label.value: label.name for label in self.card.labels.classes}

    def predict(
        self,
        image: str | Path | ArrayLike,
        *,
        affine: ArrayLike | None = None,
        spacing: tuple[float, ...] | None = None,
    ) -> NDArray[Any]:
        """The mask of a file, a DICOM folder or an array, in the training masks' values.

        An array has its channels last. A volume's array also needs `affine` (from its indices
        to RAS millimetres) if the model was trained on scans that had one.
        The mask has the array's axes. For a NIfTI file they are nibabel's; for any other file
        they are (row, column) or (slice, row, column).
        """
        if not isinstance(image, str | Path):
            with blaming("The array"):
                raster = raster_from_array(np.asarray(image), self.card.input, affine, spacing)
                return self.card.labels.values(self.labels(self.prepare(raster)))
        sources = find_inputs([Path(image)], self.card.input)
        if len(sources) > 1:
            raise FewlabelError(f"{image} holds {len(sources)} images. Use fewlabel.predict.")
        values = self.card.labels.values(self.labels(self.read(sources[0])))
        return values.T if sources[0].format == "nifti" else values

    def read(self, source: Source) -> Prepared:
        header = read_header(source)
        with blaming(source):
            check_fits(header, self.card.input)
        raster = read_raster(source)
        with blaming(source):
            return self.prepare(raster)

    def prepare(self, raster: Raster) -> Prepared:
        settings, grid = self.card.input, raster.header.grid
        turn = Orientation.of(grid, thick_first=settings.by_slices)
        return Prepared(prepare(raster, settings), grid, turn)

    def labels(self, image: Prepared) -> NDArray[np.uint8]:
        """Class numbers on the image's own grid."""
        shape = image.turn.arrange(image.grid.shape)
        return image.turn.undo(self.predictor.labels(image.pixels, shape))

    def save(self, folder: Path) -> None:
        weights = {name: t.cpu().contiguous() for name, t in self.network.state_dict().items()}
        with replacing(folder / WEIGHTS_FILE) as partial:
            partial.write_bytes(safetensors.torch.save(weights))
        write_text(folder / CARD_FILE, self.card.model_dump_json(indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path, device: str | None = None) -> Self:
        card = read_card(folder)
        with torch.random.fork_rng(devices=[]):
            network = card.create_network()
        with blaming(folder / WEIGHTS_FILE):
            network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))
        return cls(card, network, pick_device(device))


def read_card(folder: Path) -> Card:
    path = folder / CARD_FILE
    if not path.is_file():
        if (folder / RUN_MARKER).is_file():
            raise FewlabelError(f"{folder} is not finished. Repeat its train command to resume it.")
        raise FewlabelError(f"{folder} is not a run folder: it has no {CARD_FILE}.")
    with blaming(path):
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise FewlabelError(
                f"it has format {content['format']}, and this version reads up to {FORMAT}. "
                "Upgrade fewlabel"
            )
        try:
            return Card.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            raise FewlabelError(
                f"its entry {'.'.join(map(str, fault['loc']))} is damaged"
            ) from None
