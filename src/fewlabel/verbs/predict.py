"""`predict`: from files to files. One bad file does not stop the rest."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.console import progress_bar
from fewlabel.data.preparation import Orientation
from fewlabel.data.resampling import count_labels
from fewlabel.devices import keep_freed_memory
from fewlabel.errors import FewlabelError
from fewlabel.files import replacing, write_json, write_text
from fewlabel.inference.confidence import confidence
from fewlabel.io import Grid, Source, read_header, read_raster, write_mask
from fewlabel.io.formats import mask_extension
from fewlabel.io.legends import CLASSES_FILE, read_classes
from fewlabel.io.outputs import OVERLAY_FOLDER, PROBABILITY_FOLDER, output_names, refuse_to_replace
from fewlabel.io.tables import to_csv
from fewlabel.model import Model, Prepared
from fewlabel.reports import pictures
from fewlabel.workers import attempt_all

TABLE_FILE = "cases.csv"
OVERLAY_SIDE = 1024


@dataclass(frozen=True)
class Extras:
    """What is written besides the masks."""

    overlays: bool = False
    probabilities: bool = False
    table: bool = False


@dataclass
class Predictions:
    """`failures` has one line for each input that got no mask."""

    masks: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Job:
    source: Source
    grid: Grid
    name: str
    mask: Path
    overlay: Path | None
    probabilities: list[Path]

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.mask, self.overlay, *self.probabilities) if path]


def predict_files(
    model: Model, sources: Sequence[Source], out: Path, extras: Extras, *, overwrite: bool
) -> Predictions:
    keep_freed_memory()
    done, scheme = Predictions(), model.card.labels
    jobs = _plan_jobs(model, sources, out, extras, done.failures)
    paths = [path for job in jobs for path in job.paths] + [out / TABLE_FILE] * extras.table
    named = {label.value: label.name for label in scheme.classes[1:]}
    paths += [out / CLASSES_FILE] * (scheme.named and read_classes(out) != named)
    refuse_to_replace(paths, [job.source for job in jobs], overwrite=overwrite)
    largest = max(
        (math.prod(job.grid.shape) * model.card.input.channels for job in jobs), default=1
    )
    rows = []
    # Decoding runs ahead on other threads, and one more writes behind the network.
    with progress_bar("Predicting") as show, ThreadPoolExecutor(1) as writer:
        writing: Future[None] = writer.submit(lambda: None)
        for job, image in attempt_all(lambda job: model.read(job.source), jobs, largest=largest):
            if isinstance(image, FewlabelError):
                done.failures.append(str(image))
                continue
            labels = model.labels(image)
            writing.result()
            writing = writer.submit(_write, model, job, labels)
            if job.probabilities:
                _write_probabilities(model, job, image)
            if extras.table:
                rows.append(_describe(model, job, image, labels))
            done.masks.append(job.mask)
            show(len(done.masks) / len(jobs), job.name)
        writing.result()
    if rows:
        write_text(out / TABLE_FILE, to_csv(rows))
    if done.masks and scheme.named:
        write_json(out / CLASSES_FILE, {"labels": {c.name: c.value for c in scheme.classes}})
    return done


def _plan_jobs(
    model: Model, sources: Sequence[Source], out: Path, extras: Extras, failures: list[str]
) -> list[_Job]:
    grids = {}
    for source in sources:
        try:
            grids[source] = read_header(source).grid
        except FewlabelError as error:
            failures.append(str(error))
    jobs = []
    values = [label.value for label in model.card.labels.classes[1:]] * extras.probabilities
    for (source, grid), name in zip(grids.items(), output_names(list(grids)), strict=True):
        extension = mask_extension(source, grid)
        overlay = out / OVERLAY_FOLDER / f"{name}.png" if extras.overlays else None
        maps = [out / PROBABILITY_FOLDER / f"{name}_{value}{extension}" for value in values]
        jobs.append(_Job(source, grid, name, out / (name + extension), overlay, maps))
    return jobs


def _write(model: Model, job: _Job, labels: NDArray[np.uint8]) -> None:
    scheme, settings = model.card.labels, model.card.input
    is_png = job.mask.suffix == ".png"
    pixels, palette = scheme.picture(labels) if is_png else (scheme.values(labels), None)
    write_mask(job.mask, pixels, palette, job.source, job.grid)
    if job.overlay:
        side = int(np.clip(max(job.grid.shape), pictures.SIDE, OVERLAY_SIDE))
        shown = pictures.viewable(read_raster(job.source), settings, side)
        turn = Orientation.of(job.grid, thick_first=settings.by_slices)
        with replacing(job.overlay, durable=False) as partial:
            pictures.overlay(shown, turn.apply(labels), side).save(partial, compress_level=1)


def _write_probabilities(model: Model, job: _Job, image: Prepared) -> None:
    """One file per structure, in which 255 means certain. Bytes keep a large scan in memory."""
    shape = image.turn.arrange(job.grid.shape)
    maps, row = np.empty((len(job.probabilities), *shape), np.uint8), 0
    for slab in model.predictor.probabilities(image.pixels, shape):
        maps[:, row : row + slab.shape[1]] = (slab[1:] * 255).round().cpu().numpy()
        row += slab.shape[1]
    for path, one in zip(job.probabilities, maps, strict=True):
        write_mask(path, np.ascontiguousarray(image.turn.undo(one)), None, job.source, job.grid)


def _describe(
    model: Model, job: _Job, image: Prepared, labels: NDArray[np.uint8]
) -> dict[str, Any]:
    spacing, counts = job.grid.spacing, count_labels(labels)
    unit = f"mm{len(spacing)}" if spacing else "px"
    row = {
        "case": job.name,
        "confidence": round(confidence(model.predictor, image.pixels), 4),
        "unit": unit,
    }
    for number, name in enumerate(model.card.labels.names[1:], start=1):
        row[f"{name} size"] = round(int(counts[number]) * math.prod(spacing or ()), 3)
    return row
