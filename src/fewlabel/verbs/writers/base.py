"""What all tasks write alike: overlays, and the table of cases."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.files import replacing, write_text
from fewlabel.io import Header, Source, read_raster
from fewlabel.io.outputs import OVERLAY_FOLDER
from fewlabel.io.tables import to_csv
from fewlabel.model import Model, Prepared
from fewlabel.reports import pictures

TABLE_FILE = "cases.csv"
OVERLAY_SIDE = 1024


@dataclass(frozen=True)
class Extras:
    """What is written besides the predictions. A `draft` is for a person to correct."""

    overlays: bool = False
    probabilities: bool = False
    table: bool = False
    draft: bool = False


@dataclass(frozen=True)
class Job:
    """`name` is unique among the inputs."""

    source: Source
    header: Header
    name: str

    @property
    def file_name(self) -> str:
        """For a list of images: the name with its extension, where it is one file's."""
        own = self.name == self.source.name and len(self.source.paths) == 1
        return (
            str(Path(self.name).with_name(self.source.paths[0].name).as_posix())
            if own
            else self.name
        )


class Writer(ABC):
    """`written` gets the files that hold predictions."""

    def __init__(self, model: Model, out: Path, extras: Extras) -> None:
        self.model, self.out, self.extras = model, out, extras
        self.scheme = model.card.labels
        self.rows: list[dict[str, Any]] = []
        self.written: list[Path] = []

    @abstractmethod
    def save(self, job: Job, image: Prepared, found: NDArray[Any]) -> None: ...

    def sizes(self, job: Job, found: NDArray[Any]) -> dict[str, Any]:
        """The task's columns in the table of cases."""
        return {}

    def paths(self, jobs: list[Job]) -> list[Path]:
        """Every file that would be written."""
        overlays = [self._overlay(job) for job in jobs if self.extras.overlays]
        return overlays + [self.out / TABLE_FILE] * self.extras.table

    def write(self, job: Job, image: Prepared, found: NDArray[Any]) -> None:
        self.save(job, image, found)
        if self.extras.table:
            confidence = round(self.model.predictor.confidence(image.pixels), 4)
            self.rows.append({"case": job.name, "confidence": confidence} | self.sizes(job, found))
        if self.extras.overlays:
            card, shape = self.model.card, job.header.grid.shape
            side = int(np.clip(max(shape), pictures.SIDE, OVERLAY_SIDE))
            shown = pictures.viewable(read_raster(job.source), card.input, side)
            found = image.turn.apply(found) if card.task == "segmentation" else found
            with replacing(self._overlay(job), durable=False) as partial:
                pictures.overlay(shown, found, side, shape).save(partial, compress_level=1)

    def finish(self) -> None:
        if self.rows:
            write_text(self.out / TABLE_FILE, to_csv(self.rows))

    def _overlay(self, job: Job) -> Path:
        return self.out / OVERLAY_FOLDER / f"{job.name}.png"
