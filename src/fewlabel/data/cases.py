"""A case is one image with its masks, if it has any, and the role that the user gave it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fewlabel.data import discovery
from fewlabel.data.pairing import Layout, pair_folders, without_masks
from fewlabel.errors import FewlabelError
from fewlabel.io import Header, Source, read_header
from fewlabel.io.masks import MaskSource
from fewlabel.options import Folders, MaskOptions

Role = Literal["labeled", "unlabeled", "target", "val"]


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    image: Source
    header: Header
    role: Role
    masks: tuple[MaskSource, ...] = ()


def largest_of(cases: Iterable[Case]) -> int:
    return max((math.prod(c.header.grid.shape) * c.header.channels for c in cases), default=1)


def find_cases(folders: Folders, options: MaskOptions, problems: list[str]) -> list[Case]:
    """Pair the folders and read every header. What fails is added to `problems`."""
    if (folders.val_images is None) != (folders.val_masks is None):
        raise FewlabelError("--val-images and --val-masks go together.")
    validation = [path for path in (folders.val_images, folders.val_masks) if path]
    others = [*validation, *folders.unlabeled, *folders.target]
    main = pair_folders(folders.images, folders.masks, options, without=others)
    problems += main.problems
    found: list[tuple[Source, Role, Iterable[MaskSource]]] = [
        (image, "labeled" if image in main.masks else "unlabeled", main.masks.get(image, ()))
        for image in main.images
    ]
    if folders.val_images and folders.val_masks:
        taken = [folders.images, folders.masks]
        held = pair_folders(folders.val_images, folders.val_masks, options, without=taken)
        problems += held.problems
        found += [(image, "val", masks) for image, masks in held.masks.items()]
    known = {p.resolve() for image, _, _ in found for p in image.paths} if others else set()
    pools: dict[Role, tuple[Path, ...]] = {"target": folders.target, "unlabeled": folders.unlabeled}
    for role, paths in pools.items():
        for path in paths:
            pool = _pool(path, main.layout, [folders.masks, *validation], problems)
            found += [(image, role, ()) for image in pool if image.paths[0].resolve() not in known]
            known.update(image.paths[0].resolve() for image in pool)
    cases = []
    for image, role, masks in found:
        try:
            cases.append(Case(image, read_header(image), role, tuple(masks)))
        except FewlabelError as error:
            problems.append(str(error))
    return cases


def _pool(folder: Path, layout: Layout, without: list[Path], problems: list[str]) -> list[Source]:
    images = layout(without_masks(discovery.list_files(folder, without=without).sources))
    if not images:
        problems.append(f"There are no images in {folder}.")
    return images
