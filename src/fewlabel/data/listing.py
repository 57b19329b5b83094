"""Pairing images with class labels or boxes, which name their image in full."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from fewlabel.data import discovery
from fewlabel.data.pairing import Layout, Pairing, images_in, layouts_of, without_masks
from fewlabel.errors import FewlabelError
from fewlabel.io import Source
from fewlabel.io.boxes import BoxList, read_boxes
from fewlabel.io.formats import caseless, identify
from fewlabel.io.tags import Tag, is_label, read_tags
from fewlabel.options import MaskOptions

Entry = Tag | BoxList
_NO_CLASSES = ("train", "training", "val", "valid", "validation", "images", "masks")


def pair_labels(
    images: Path, labels: Path, options: MaskOptions, *, without: Sequence[Path] = ()
) -> Pairing:
    """`labels` is a table, or a folder that holds one folder of images for each class."""
    if not labels.is_dir():
        return _pair(images, labels, read_tags(labels, options.label_column), options, without)
    pairing = Pairing([], list)
    folders: dict[str, dict[Source, Source]] = defaultdict(dict)
    for image in discovery.list_files(labels, without=[images, *without]).sources:
        folder, _, name = image.name.partition("/") if "/" in image.name else ("", "", image.name)
        # A class may be called "seg" or "label", so only the rest of a name can mark a mask.
        folders[folder][replace(image, name=name)] = image
    for folder, own in folders.items():
        for image in (own[one] for one in without_masks(list(own))):
            pairing.images.append(image)
            if is_label(folder):
                pairing.annotations[image].append(Tag(image.name, folder, labels))
    if parts := [folder for folder in folders if folder.casefold() in _NO_CLASSES]:
        pairing.problems.append(
            f"{labels / parts[0]} is a part of a data set, not a class. Give as --labels the "
            "folder whose own sub-folders are the classes."
        )
    if images.resolve() != labels.resolve():
        pairing.images += images_in(images, [labels, *without])
    if not pairing.annotations:
        pairing.problems.append(f"{labels} has no folder of images for each class.")
    return pairing


def pair_boxes(
    images: Path, boxes: Path, options: MaskOptions, *, without: Sequence[Path] = ()
) -> Pairing:
    problems: list[str] = []
    pairing = _pair(images, boxes, find_boxes(boxes, problems, without), options, without)
    pairing.problems = problems or pairing.problems
    return pairing


def find_boxes(root: Path, problems: list[str], without: Sequence[Path] = ()) -> list[BoxList]:
    found = []
    for path, name in discovery.list_files(root, without=without).documents:
        try:
            found += read_boxes(path, name)
        except FewlabelError as error:
            problems.append(str(error))
    if not found and not problems:
        problems.append(f"{root} holds no Pascal VOC XML or COCO JSON.")
    return found


def _pair(
    images: Path,
    path: Path,
    entries: Sequence[Entry],
    options: MaskOptions,
    without: Sequence[Path],
) -> Pairing:
    """A file that lists many images may list others too, such as those of a test set."""
    sources = images_in(images, without)
    pairings = [match(found, entries, layout) for layout, found in layouts_of(sources).items()]
    pairing = min(pairings, key=lambda one: len(one.orphans))
    if not sources:
        pairing.problems = [f"There are no images in {images}."]
    elif not entries:
        pairing.problems = [f"{path} gives no image a class."]
    elif not pairing.annotations and not pairing.problems:
        pairing.problems = [
            f"{path} names no image of {images}: it has {entries[0].name!r}, where an image is "
            f"{sources[0].name!r}."
        ]
    elif not options.skip_orphan_masks:
        pairing.problems += [
            f"{entry}: no image has its name. Add the image, or pass --skip-orphan-masks."
            for entry in pairing.orphans
            if entry.alone
        ]
    return pairing


def match(images: list[Source], entries: Sequence[Entry], layout: Layout = list) -> Pairing:
    """A name may have folders and an extension. The entry with most folders in common wins."""
    pairing, by_stem = Pairing(images, layout), defaultdict(list)
    for image in pairing.images:
        by_stem[_number(_parts(image.name, None)[-1])].append(image)
    closest: dict[Source, tuple[int, ...]] = {}
    for entry in entries:
        parts, extension = _split(entry.name)
        fits = {image: _fit(parts, extension, image) for image in by_stem[_number(parts[-1])]}
        best = max(fits.values(), default=())
        found = [image for image, fit in fits.items() if fit and fit == best]
        if not found:
            pairing.orphans.append(entry)
        elif len(found) > 1:
            pairing.problems.append(
                f"{entry.path}: {entry.name!r} could be {found[0]} or {found[1]}. Give its folder "
                "and extension."
            )
        elif best[:2] > closest.get(found[0], ()):
            closest[found[0]], pairing.annotations[found[0]] = best[:2], [entry]
        elif best[:2] == closest[found[0]]:
            pairing.annotations[found[0]].append(entry)
    return pairing


def _split(name: str) -> tuple[tuple[str, ...], str]:
    extension = identify(Path(PureWindowsPath(name.strip()).name))[1]
    return _parts(name, extension), extension


def _parts(name: str, extension: str | None) -> tuple[str, ...]:
    plain = " ".join(caseless(name).split())
    return PureWindowsPath(plain.removesuffix(extension or "")).parts or ("",)


def _number(stem: str) -> str:
    """A spreadsheet turns the name 007 into 7, and some programs into 7.0."""
    digits = re.fullmatch(r"0*(\d+)(\.0)?", stem)
    return digits[1] if digits else stem


def _fit(parts: tuple[str, ...], extension: str, image: Source) -> tuple[int, ...]:
    """Empty if the two lie in different folders. Otherwise larger for a closer fit."""
    own = _parts(image.name, None)
    if any(a != b for a, b in zip(parts[-2::-1], own[-2::-1], strict=False)):
        return ()
    above = map(caseless, reversed(image.paths[0].absolute().parent.parts))
    shared = sum(a == b for a, b in zip(parts[-2::-1], above, strict=False))
    return shared, parts[-1] == own[-1], extension == identify(image.paths[0])[1]
