"""One table of every image's class and probabilities, which `--labels` also takes."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fewlabel.errors import FewlabelError
from fewlabel.files import write_text
from fewlabel.io.outputs import CLASSES_TABLE, PROBABILITY_TITLE
from fewlabel.io.tables import to_csv
from fewlabel.model import Model, Prepared
from fewlabel.verbs.writers.base import Extras, Job, Writer


class ClassWriter(Writer):
    def __init__(self, model: Model, out: Path, extras: Extras) -> None:
        super().__init__(model, out, extras)
        if extras.overlays:
            raise FewlabelError("A class has no place in the image. Leave out --overlays.")
        self.lines: list[dict[str, Any]] = []

    def paths(self, jobs: list[Job]) -> list[Path]:
        return [self.out / CLASSES_TABLE, *super().paths(jobs)]

    def save(self, job: Job, image: Prepared, found: NDArray[Any]) -> None:
        names = self.scheme.names
        # Significant digits, since rounding small probabilities to zero would lose their order.
        columns = {
            PROBABILITY_TITLE + name: float(f"{probability:.7g}")
            for name, probability in zip(names, found, strict=True)
        }
        self.lines.append({"image": job.file_name, "label": names[found.argmax()]} | columns)

    def finish(self) -> None:
        super().finish()
        if self.lines:
            write_text(self.out / CLASSES_TABLE, to_csv(self.lines))
            self.written.append(self.out / CLASSES_TABLE)
