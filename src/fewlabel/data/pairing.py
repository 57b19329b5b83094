"""Which mask belongs to which image."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fewlabel.data import discovery, names
from fewlabel.io import Source
from fewlabel.io.masks import MaskSource
from fewlabel.options import MaskOptions

Layout = Callable[[Iterable[Source]], list[Source]]
_NO_SUFFIX = "none"
_RENAME = "Give each mask its image's name, with any suffix"


@dataclass
class Pairing:
    """`layout` says how files were grouped into images, so that other folders can follow."""

    images: list[Source]
    layout: Layout
    annotations: dict[Source, list[Any]] = field(default_factory=lambda: defaultdict(list))
    orphans: list[Any] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def pair_masks(
    images: Path, masks: Path, options: MaskOptions, *, without: Sequence[Path] = ()
) -> Pairing:
    """Pair two folders, which may be one and the same."""
    problems: list[str] = []
    listing = discovery.list_files(masks, without=[images, *without])
    if images.resolve() == masks.resolve():
        sources, mask_sources = separate(listing.sources)
    else:
        mask_sources = listing.sources
        sources = images_in(images, [masks, *without])
    found = [*map(discovery.as_mask, mask_sources), *discovery.annotations_in(listing, problems)]
    pairing = pair(sources, found, options)
    pairing.problems += problems
    if not sources:
        pairing.problems = [f"There are no images in {images}."]
    elif not found and not problems:
        pairing.problems.append(f"There are no masks in {masks}.")
    return pairing


def pair(images: Sequence[Source], masks: Sequence[MaskSource], options: MaskOptions) -> Pairing:
    """The masks decide whether `a_0001` is a channel, and whether a DICOM slice stands alone."""
    if options.mask_suffix and masks:
        masks = _with_suffix(masks, options.mask_suffix, images)
        if not masks:
            problem = f"No mask has {options.mask_suffix!r} in its name."
            return Pairing(list(images), list, problems=[problem])
    pairings = [_match(found, masks, layout) for layout, found in layouts_of(images).items()]
    pairing = min(pairings, key=_misfit)
    if not options.skip_orphan_masks:
        remedy = "Add the image, or pass --skip-orphan-masks" if pairing.annotations else _RENAME
        pairing.problems += [
            f"{mask}: no image has its name. {remedy}." for mask in pairing.orphans
        ]
    if not options.merge_masks:
        pairing.problems += _several_masks(pairing)
    return pairing


def layouts_of(sources: Sequence[Source]) -> dict[Layout, list[Source]]:
    """The ways in which these files can be grouped, and the images that each way gives."""
    found: dict[Layout, list[Source]] = {list: list(sources)}
    for layout in (discovery.join_channels, discovery.split_series):
        if len(images := layout(sources)) != len(sources):
            found[layout] = images
    return found


def _with_suffix(
    masks: Sequence[MaskSource], suffix: str, images: Sequence[Source]
) -> list[MaskSource]:
    """Whole words come first, so that `gt1` does not also pick `gt10`."""
    if suffix == _NO_SUFFIX:
        known = {word for image in images for word in names.words(image.name)}
        return [mask for mask in masks if known.issuperset(names.words(mask.name))]
    wanted = set(names.words(suffix))
    whole = [mask for mask in masks if wanted.issubset(names.words(mask.name))]
    return whole or [mask for mask in masks if suffix.casefold() in mask.name.casefold()]


def _match(images: list[Source], masks: Sequence[MaskSource], layout: Layout) -> Pairing:
    pairing, index = Pairing(images, layout), names.NameIndex([image.name for image in images])
    for mask in masks:
        found = [images[number] for number in index.find(mask.name)]
        if len(found) == 1:
            pairing.annotations[found[0]].append(mask)
        elif found:
            pairing.problems.append(
                f"{mask}: it could belong to {found[0]} or {found[1]}. Give it its image's name, "
                "or if these are channels of one scan, end their names in _0000, _0001 and so on."
            )
        else:
            pairing.orphans.append(mask)
    return pairing


def _misfit(pairing: Pairing) -> tuple[int, int]:
    inexact = sum(
        m.name != image.name for image, masks in pairing.annotations.items() for m in masks
    )
    return len(pairing.orphans) + len(pairing.problems), inexact


def _several_masks(pairing: Pairing) -> list[str]:
    """One question for the whole set."""
    several = {image: masks for image, masks in pairing.annotations.items() if len(masks) > 1}
    if not several:
        return []
    image, masks = next(iter(several.items()))
    suffixes = dict.fromkeys(names.difference(mask.name, image.name) for mask in masks)
    picks = " or ".join(f"--mask-suffix {suffix or _NO_SUFFIX}" for suffix in suffixes)
    return [
        f"{len(several)} of the images have several masks: {image} has "
        f"{' and '.join(map(str, masks))}. "
        + (f"Pick one with {picks}. " if len(suffixes) > 1 else "Remove all but one. ")
        + "Or join them with --merge-masks union, or make each a class with --merge-masks classes."
    ]


def separate(sources: Sequence[Source]) -> tuple[list[Source], list[Source]]:
    """Tell images from masks in a folder that holds both."""
    masks = {source for source in sources if _is_named_mask(source)}
    if len(masks) == len(sources):  # The word is in every name, so it says nothing.
        masks = set()
    if not masks:
        masks = _by_suffix(sources) or _by_format(sources)
    return [s for s in sources if s not in masks], [s for s in sources if s in masks]


def images_in(folder: Path, without: Sequence[Path]) -> list[Source]:
    return without_masks(discovery.list_files(folder, without=without).sources)


def without_masks(sources: Sequence[Source]) -> list[Source]:
    """Leave out files that are named as the mask of another file among them."""
    images = [source for source in sources if not _is_named_mask(source)]
    if len(images) == len(sources):
        return images
    index = names.NameIndex([image.name for image in images])
    return [s for s in sources if not (_is_named_mask(s) and index.find(s.name))]


def _is_named_mask(source: Source) -> bool:
    return names.says_mask(source.name) or source.paths[0].name.lower().endswith(".seg.nrrd")


def _by_suffix(sources: Sequence[Source]) -> set[Source]:
    """Files that add a suffix to another's name, and all others with such a suffix."""
    split = {source: names.words(source.name) for source in sources}
    whole = set(split.values())
    suffixes = {
        words[cut:]
        for words in whole
        for cut in range(1, len(words))
        if words[:cut] in whole and not words[cut].isdecimal()
    }
    return {
        source
        for source, words in split.items()
        if any(words[cut:] in suffixes for cut in range(1, len(words)))
    }


def _by_format(sources: Sequence[Source]) -> set[Source]:
    """Where `a.jpg` or `a.dcm` lies beside `a.png`, the masks are the files of the second kind."""
    count = Counter(source.name for source in sources)
    twins = {s.paths[0].suffix.lower() for s in sources if count[s.name] > 1}
    kinds = twins - {".jpg", ".jpeg", ".dcm", ".ppm"}
    if kinds == twins:
        return set()
    return {source for source in sources if source.paths[0].suffix.lower() in kinds}
