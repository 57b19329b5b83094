"""Finding the images and masks below a folder."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fewlabel.errors import FewlabelError
from fewlabel.io import Source
from fewlabel.io.annotations import SlicerMask, masks_in_json
from fewlabel.io.formats import identify, module_for
from fewlabel.io.masks import MaskFile, MaskSource

RUN_MARKER = "run.json"
_CHANNEL = re.compile(r"(.+)_(00\d\d)")


@dataclass
class Listing:
    """What lies below a folder: images in any format, and JSON and XML files."""

    sources: list[Source] = field(default_factory=list)
    documents: list[tuple[Path, str]] = field(default_factory=list)


def list_files(root: Path, *, without: Collection[Path] = ()) -> Listing:
    """Search a folder, or take one file. Sub-folders in `without` have another role."""
    if not root.exists():
        raise FewlabelError(f"{root} does not exist.")
    listing = Listing()
    top = root if root.is_dir() else root.parent
    for files in _walk(root, {path.resolve() for path in without}):
        slices = []
        for path in files:
            format, extension = identify(path)
            if format == "dicom" or (not format and _is_dicom(path)):
                slices.append(path)
            elif format:
                listing.sources.append(Source(_name(path, top, extension), format, (path,)))
            elif path.suffix.lower() in (".json", ".xml"):
                listing.documents.append((path, _name(path, top, path.suffix)))
        if slices:
            listing.sources += _dicom_sources(slices, top)
    return listing


def as_mask(source: Source) -> MaskSource:
    return SlicerMask(source) if source.format == "itk" else MaskFile(source)


def annotations_in(listing: Listing, problems: list[str]) -> list[MaskSource]:
    masks = []
    for path, name in listing.documents:
        try:
            masks += masks_in_json(path, name) if path.suffix.lower() == ".json" else []
        except FewlabelError as error:
            problems.append(str(error))
    return masks


def join_channels(sources: Iterable[Source], count: int | None = None) -> list[Source]:
    """Make one image of `a_0000`, `a_0001` and so on, as nnU-Net names channels."""
    groups: dict[str, list[Source]] = defaultdict(list)
    joined: list[Source] = []
    for source in sources:
        match = source.format != "dicom" and _CHANNEL.fullmatch(source.name)
        (groups[match[1]] if match else joined).append(source)
    for name, parts in groups.items():
        parts.sort(key=lambda part: part.name)
        if len(parts) > 1 and [int(p.name[-4:]) for p in parts] == list(range(count or len(parts))):
            joined.append(Source(name, parts[0].format, tuple(part.paths[0] for part in parts)))
        else:
            joined += parts
    return sorted(joined, key=lambda source: source.name)


def split_series(sources: Iterable[Source]) -> list[Source]:
    """Make each slice of a DICOM series an image of its own."""
    split = []
    for source in sources:
        if source.format != "dicom" or len(source.paths) == 1:
            split.append(source)
            continue
        split += [
            Source(_name(path, source.root or path.parent, identify(path)[1]), "dicom", (path,))
            for path in source.paths
        ]
    return split


def _walk(root: Path, without: set[Path]) -> Iterator[list[Path]]:
    """Each folder's files in order. Hidden entries and fewlabel's own runs are passed over."""
    if root.is_file():
        yield [root]
        return
    seen = without - {root.resolve()}
    for folder, children, names in os.walk(root, followlinks=True, onerror=_raise):
        place = Path(folder)
        is_run = RUN_MARKER in names and "config.toml" in names and place != root
        if is_run or place.resolve() in seen:
            children.clear()
            continue
        seen.add(place.resolve())
        children[:] = sorted(c for c in children if not c.startswith(".") and c != "__MACOSX")
        yield [place / name for name in sorted(names) if not name.startswith(".")]


def _raise(error: OSError) -> None:
    raise error


def _name(path: Path, top: Path, extension: str) -> str:
    name = path.relative_to(top).as_posix()
    return name[: len(name) - len(extension)]


def _is_dicom(path: Path) -> bool:
    """Scanners often write no extension, or a dotted number."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _dicom_sources(files: list[Path], top: Path) -> list[Source]:
    """A series is named after its folder, with its number if it shares the folder."""
    folder = files[0].parent
    base = top.resolve().name if folder == top else _name(folder, top, "")
    found = module_for("dicom").find_series(files)
    numbers = [number for number, paths in found if len(paths) > 1]
    sources: list[Source] = []
    for index, (number, paths) in enumerate(found, start=1):
        if len(paths) == 1:
            name = _name(paths[0], top, identify(paths[0])[1])
        elif len(numbers) == 1:
            name = base
        else:
            name = f"{base}_{number}" + (f"_{index}" if numbers.count(number) > 1 else "")
        sources.append(Source(name, "dicom", tuple(paths), top))
    return sources
