"""One COCO file of every image's boxes, which `--boxes` also takes."""

import json
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fewlabel.errors import FewlabelError
from fewlabel.files import write_text
from fewlabel.io.boxes import CLASS, coco_annotation, likely
from fewlabel.io.outputs import BOXES_FILE
from fewlabel.model import Model, Prepared
from fewlabel.verbs.writers.base import Extras, Job, Writer


class BoxWriter(Writer):
    def __init__(self, model: Model, out: Path, extras: Extras) -> None:
        super().__init__(model, out, extras)
        if extras.probabilities:
            raise FewlabelError("Every box has its score. Leave out --probabilities.")
        self.images: list[dict[str, Any]] = []
        self.boxes: list[dict[str, Any]] = []

    def paths(self, jobs: list[Job]) -> list[Path]:
        return [self.out / BOXES_FILE, *super().paths(jobs)]

    def save(self, job: Job, image: Prepared, found: NDArray[Any]) -> None:
        number, (height, width) = len(self.images) + 1, job.header.grid.shape
        self.images.append(
            {"id": number, "file_name": job.file_name, "width": width, "height": height}
        )
        for box in (likely(found) if self.extras.draft else found).tolist():
            category = self.scheme.classes[int(box[CLASS])].value
            self.boxes.append(coco_annotation(len(self.boxes) + 1, number, category, box))

    def sizes(self, job: Job, found: NDArray[Any]) -> dict[str, Any]:
        labels = likely(found)[:, CLASS].tolist()
        return {f"{name} count": labels.count(n) for n, name in enumerate(self.scheme.names)}

    def finish(self) -> None:
        super().finish()
        if self.images:
            categories = [{"id": label.value, "name": label.name} for label in self.scheme.classes]
            content = {"images": self.images, "categories": categories, "annotations": self.boxes}
            write_text(self.out / BOXES_FILE, json.dumps(content) + "\n")
            self.written.append(self.out / BOXES_FILE)
