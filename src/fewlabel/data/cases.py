"""A case is one image with its annotations, if it has any, and the role that the user gave it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fewlabel.data.listing import pair_boxes, pair_labels
from fewlabel.data.pairing import Layout, images_in, pair_masks
from fewlabel.errors import FewlabelError
from fewlabel.io import Header, Source, read_header
from fewlabel.options import Folders, MaskOptions

Role = Literal["labeled", "unlabeled", "target", "val"]
_PAIR = {"segmentation": pair_masks, "classification": pair_labels, "detection": pair_boxes}


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    """`annotations` are masks, tags or lists of boxes, as the task has it."""

    image: Source
    header: Header
    role: Role
    annotations: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Note:
    """Something that the user should know. `example` is a path, which a shared page leaves out."""

    text: str
    example: str = ""

    def __str__(self) -> str:
        return f"{self.text} One is {self.example}." if self.example else self.text


def largest_of(cases: Iterable[Case]) -> int:
    return max((math.prod(c.header.grid.shape) * c.header.channels for c in cases), default=1)


def find_cases(
    folders: Folders, options: MaskOptions, problems: list[str], notes: list[Note]
) -> list[Case]:
    """Pair the folders and read every header. What fails is added to `problems`."""
    pair = _PAIR[folders.task]
    validation = [path for path in (folders.val_images, folders.val_truth) if path]
    others = [*validation, *folders.unlabeled, *folders.target]
    main = pair(folders.images, folders.truth, options, without=others)
    problems += main.problems
    orphans = set(main.orphans) if folders.task != "segmentation" else set()
    found: list[tuple[Source, Role, Iterable[Any]]] = [
        (image, "labeled", own)
        if (own := main.annotations.get(image))
        else (image, "unlabeled", ())
        for image in main.images
    ]
    if folders.val_images and folders.val_truth:
        taken = [folders.images, folders.truth]
        held = pair(folders.val_images, folders.val_truth, options, without=taken)
        problems += held.problems
        found += [(image, "val", own) for image, own in held.annotations.items()]
        used = {entry.name for own in held.annotations.values() for entry in own}
        orphans = {entry for entry in orphans if entry.name not in used}
    if orphans:
        text = f"{len(orphans)} entries name none of these images, and are passed over."
        notes.append(Note(text, min(entry.name for entry in orphans)))
    known = {p.resolve() for image, _, _ in found for p in image.paths} if others else set()
    pools: dict[Role, tuple[Path, ...]] = {"target": folders.target, "unlabeled": folders.unlabeled}
    for role, paths in pools.items():
        for path in paths:
            pool = _pool(path, main.layout, [folders.truth, *validation], problems)
            found += [(image, role, ()) for image in pool if image.paths[0].resolve() not in known]
            known.update(image.paths[0].resolve() for image in pool)
    cases = []
    for image, role, annotations in found:
        try:
            cases.append(Case(image, read_header(image), role, tuple(annotations)))
        except FewlabelError as error:
            problems.append(str(error))
    return cases


def _pool(folder: Path, layout: Layout, without: list[Path], problems: list[str]) -> list[Source]:
    images = layout(images_in(folder, without))
    if not images:
        problems.append(f"There are no images in {folder}.")
    return images
