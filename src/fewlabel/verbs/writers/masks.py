"""A mask for each image, on its grid and in the user's own values."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.data.resampling import count_labels
from fewlabel.files import write_json
from fewlabel.inference import MaskPredictor
from fewlabel.io import write_mask
from fewlabel.io.formats import mask_extension
from fewlabel.io.legends import CLASSES_FILE, read_classes
from fewlabel.io.outputs import PROBABILITY_FOLDER
from fewlabel.model import Prepared
from fewlabel.verbs.writers.base import Job, Writer


class MaskWriter(Writer):
    def paths(self, jobs: list[Job]) -> list[Path]:
        named = {label.value: label.name for label in self.scheme.classes[1:]}
        legend = [self.out / CLASSES_FILE] * (self.scheme.named and read_classes(self.out) != named)
        own = [path for job in jobs for path in (self._mask(job), *self._maps(job))]
        return own + super().paths(jobs) + legend

    def save(self, job: Job, image: Prepared, found: NDArray[Any]) -> None:
        path, scheme = self._mask(job), self.scheme
        is_png = path.suffix == ".png"
        pixels, palette = scheme.picture(found) if is_png else (scheme.values(found), None)
        write_mask(path, pixels, palette, job.source, job.header.grid)
        self.written.append(path)
        if self.extras.probabilities:
            self._save_maps(job, image)

    def sizes(self, job: Job, found: NDArray[Any]) -> dict[str, Any]:
        spacing, counts = job.header.grid.spacing, count_labels(found)[1:].tolist()
        sizes = {
            f"{name} size": round(count * math.prod(spacing or ()), 3)
            for name, count in zip(self.scheme.sought, counts, strict=False)
        }
        return {"unit": f"mm{len(spacing)}" if spacing else "px"} | sizes

    def finish(self) -> None:
        super().finish()
        if self.written and self.scheme.named:
            labels = {label.name: label.value for label in self.scheme.classes}
            write_json(self.out / CLASSES_FILE, {"labels": labels})

    def _mask(self, job: Job) -> Path:
        return self.out / (job.name + mask_extension(job.source, job.header.grid))

    def _maps(self, job: Job) -> list[Path]:
        extension = mask_extension(job.source, job.header.grid)
        labels = self.scheme.classes[1:] if self.extras.probabilities else ()
        return [self.out / PROBABILITY_FOLDER / f"{job.name}_{c.value}{extension}" for c in labels]

    def _save_maps(self, job: Job, image: Prepared) -> None:
        """One file per structure, in which 255 means certain. Bytes keep a large scan in memory."""
        predictor, paths, grid = self.model.predictor, self._maps(job), job.header.grid
        assert isinstance(predictor, MaskPredictor)
        shape = image.turn.arrange(grid.shape)
        maps, row = np.empty((len(paths), *shape), np.uint8), 0
        for slab in predictor.probabilities(image.pixels, shape):
            maps[:, row : row + slab.shape[1]] = (slab[1:] * 255).round().cpu().numpy()
            row += slab.shape[1]
        for path, one in zip(paths, maps, strict=True):
            write_mask(path, np.ascontiguousarray(image.turn.undo(one)), None, job.source, grid)
