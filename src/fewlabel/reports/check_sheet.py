"""The picture that `check` draws: labels on their images, and what Te does to a patch."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from fewlabel.config import Config
from fewlabel.data.cache import crop
from fewlabel.data.cases import Case
from fewlabel.data.preparation import Orientation, prepare
from fewlabel.data.sampling import to_unit_range
from fewlabel.data.truths.base import Truth
from fewlabel.devices import seed_device
from fewlabel.errors import FewlabelError
from fewlabel.files import replacing
from fewlabel.io import read_raster
from fewlabel.io.formats import blaming
from fewlabel.reports import pictures
from fewlabel.training.inspection import Inspection
from fewlabel.transforms import Extreme

COLUMNS, SIDE = 6, 240
_MARK = "fewlabel check"


def save_sheet(inspection: Inspection, path: Path) -> None:
    assert inspection.plan and inspection.survey.truth
    if path.suffix.lower() != ".png":
        raise FewlabelError(f"The sheet is a PNG, so {path} should end in .png.")
    if path.exists():
        with blaming(path), Image.open(path) as existing:
            ours = _MARK in existing.info
        if not ours:
            raise FewlabelError(
                f"{path} exists and is not an earlier sheet. Choose another --sheet."
            )
    sheet = _draw(
        inspection.corpus.cases["labeled"], inspection.survey.truth, inspection.plan.config
    )
    notes = PngInfo()
    notes.add_text(_MARK, "")
    with replacing(path, durable=False) as partial:
        sheet.save(partial, pnginfo=notes, compress_level=1)


def _draw(cases: list[Case], truth: Truth, config: Config) -> Image.Image:
    overlays = []
    patches: list[torch.Tensor] = []
    for case in cases[:: max(1, len(cases) // COLUMNS)][:COLUMNS]:
        raster = read_raster(case.image)
        turn = Orientation.of(case.header.grid, thick_first=config.input.by_slices)
        shown = pictures.viewable(raster, config.input)
        labels = truth.labels(case, turn)
        caption = case.image.name + ("" if labels.ndim else f": {truth.scheme.names[labels]}")
        overlays.append((caption, pictures.overlay(shown, labels, SIDE, case.header.grid.shape)))
        if len(patches) < 2:
            patches.append(_central_patch(prepare(raster, config.input), config.sampling.patch))
    with torch.random.fork_rng(devices=[]):
        seed_device(torch.device("cpu"), config.seed)
        distorted = [
            _distortions(one, other, config)
            for one, other in zip(patches, patches[::-1], strict=True)
        ]
    return pictures.sheet([overlays, *distorted])


def _central_patch(prepared: NDArray[Any], patch: tuple[int, ...]) -> torch.Tensor:
    if prepared.ndim - 1 > len(patch):
        prepared = prepared[:, prepared.shape[1] // 2]
    corner = np.subtract(prepared.shape[1:], patch) // 2
    return to_unit_range(torch.from_numpy(crop(prepared, corner, patch, mode="edge")))


def _distortions(
    patch: torch.Tensor, donor: torch.Tensor, config: Config
) -> list[tuple[str, Image.Image]]:
    copies = patch.expand(COLUMNS - 1, *patch.shape)
    views = Extreme(config.extreme).draw(copies).image(copies, donor[None]).clamp(0, 1)
    captioned = [("the teacher sees", patch), *(("the student sees", view) for view in views)]
    return [(caption, pictures.picture(view.numpy(), side=SIDE)) for caption, view in captioned]
