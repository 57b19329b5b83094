"""A trained model: its two files, and predicting with it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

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
from fewlabel.inference import PREDICTORS
from fewlabel.io import Grid, Header, Raster, Source, read_header, read_raster
from fewlabel.io.formats import blaming
from fewlabel.networks import Committee, Network, as_one
from fewlabel.networks.folding import folded
from fewlabel.options import TaskName
from fewlabel.tasks import TASKS

FORMAT = 1
CARD_FILE, WEIGHTS_FILE = "model.json", "model.safetensors"


class Card(Settings):
    """`model.json`: everything but the weights."""

    format: Literal[1] = 1
    task: TaskName = "segmentation"
    input: InputSettings
    network: NetworkSettings
    inference: InferenceSettings
    labels: Scheme

    def create_network(self, *, pretrained: bool = False) -> Network | Committee:
        return as_one([self._create_member(pretrained) for _ in range(self.network.members)])

    def _create_member(self, pretrained: bool) -> Network:
        return TASKS[self.task].network(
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
    patient: str


class Detection(NamedTuple):
    """One object. Its box is in pixels from the image's upper left corner."""

    label: str
    score: float
    left: float
    top: float
    right: float
    bottom: float


class Model:
    """`network` is a plain `nn.Module` from images in [0, 1] to the task's outputs.

    `verdict` says how good the model is. It is set by `train`, and is in the run's report.
    """

    def __init__(self, card: Card, network: Network | Committee, device: torch.device) -> None:
        self.card = card
        self.verdict: list[str] = []
        self.network = network.to(device).eval()
        fast = folded(self.network, network.layout)
        self.predictor = PREDICTORS[card.task](fast, card.inference, pick_precision(device))

    @property
    def classes(self) -> dict[int, str]:
        """The name of each mask value, or of each class by its number from 1."""
        return {label.value: label.name for label in self.card.labels.classes}

    def predict(
        self,
        image: str | Path | ArrayLike,
        *,
        affine: ArrayLike | None = None,
        spacing: tuple[float, ...] | None = None,
    ) -> Any:
        """For a file, a DICOM folder or an array: a mask in the training masks' values, each
        class's probability by name with the likeliest first, or a list of `Detection`s.

        An array has its channels last. A volume's array also needs `affine` (from its indices
        to RAS millimetres) if the model was trained on scans that had one.
        The mask has the array's axes. For a NIfTI file they are nibabel's; for any other file
        they are (row, column) or (slice, row, column).
        """
        if not isinstance(image, str | Path):
            with blaming("The array"):
                raster = raster_from_array(np.asarray(image), self.card.input, affine, spacing)
                return self._presented(self.infer(self.prepare(raster)))
        sources = find_inputs([Path(image)], self.card.input)
        if len(sources) > 1:
            raise FewlabelError(f"{image} holds {len(sources)} images. Use fewlabel.predict.")
        found = self._presented(self.infer(self.read(sources[0])))
        return found.T if sources[0].format == "nifti" and isinstance(found, np.ndarray) else found

    def _presented(self, found: NDArray[Any]) -> Any:
        names = self.card.labels.names
        if self.card.task == "classification":
            return {names[n]: float(found[n]) for n in np.argsort(-found, kind="stable")}
        if self.card.task == "detection":
            return [
                Detection(names[int(label)], score, left, top, right, bottom)
                for top, left, bottom, right, label, score in found.tolist()
            ]
        return self.card.labels.values(found)

    def read(self, source: Source, header: Header | None = None) -> Prepared:
        """An image that the model cannot take is refused by its header, before it is decoded."""
        header = header or read_header(source)
        with blaming(source):
            check_fits(header, self.card.input)
        raster = read_raster(source)
        with blaming(source):
            return self.prepare(raster)

    def prepare(self, raster: Raster) -> Prepared:
        settings, grid = self.card.input, raster.header.grid
        turn = Orientation.of(grid, thick_first=settings.by_slices)
        return Prepared(prepare(raster, settings), grid, turn, raster.header.patient)

    def infer(self, image: Prepared) -> NDArray[Any]:
        """A mask of class numbers or boxes on the image's own grid, or class probabilities."""
        found = self.predictor.predict(image.pixels, image.turn.arrange(image.grid.shape))
        return image.turn.undo(found) if self.card.task == "segmentation" else found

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
