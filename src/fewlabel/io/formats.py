"""Reading and writing an image in whichever format it has."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.errors import FewlabelError
from fewlabel.files import replacing
from fewlabel.io.raster import Format, Grid, Header, Raster, Source

_EXTENSIONS: dict[Format, tuple[str, ...]] = {
    "nifti": (".nii.gz", ".nii"),
    "itk": (".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd"),
    "tiff": (".ome.tiff", ".ome.tif", ".tiff", ".tif"),
    "dicom": (".dcm", ".dicom", ".ima"),
    "photo": (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".ppm", ".pgm", ".pbm", ".webp", ".jp2"),
}
# A detached header names its data file, so the pair could not be moved into place at once.
_WRITTEN_AS = {".nhdr": ".nrrd", ".mhd": ".mha", ".seg.nrrd": ".nrrd"}


def identify(path: Path) -> tuple[Format | None, str]:
    """The format that a file's name stands for, and its extension in lower case."""
    name = path.name.lower()
    for format, extensions in _EXTENSIONS.items():
        for extension in extensions:
            if name.endswith(extension):
                return format, extension
    return None, ""


def without_extension(name: str) -> str:
    """A file's name without the extension of its image format, if it has one."""
    return name[: len(name) - len(identify(Path(name))[1])]


def caseless(name: str) -> str:
    """A name without what many file systems ignore: its case and the form of its accents."""
    return unicodedata.normalize("NFC", name).casefold()


def module_for(format: str) -> Any:
    """Imported on first use, so that photographs never wait for ITK."""
    return import_module(f"fewlabel.io.{format}")


@contextmanager
def blaming(subject: object) -> Iterator[None]:
    """Turn any failure to read a file into one line that names it."""
    try:
        yield
    except FewlabelError as error:
        raise FewlabelError(f"{subject}: {error}.") from error
    except (FileNotFoundError, PermissionError, MemoryError) as error:
        cause = getattr(error, "strerror", None) or str(error) or "Not enough memory"
        raise FewlabelError(f"{subject}: {cause}.") from error
    except Exception as error:  # Decoders raise every kind of error on damaged files.
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1][:160]
        raise FewlabelError(
            f"{subject}: it is damaged, truncated or not what its name says ({cause}). "
            "Replace or remove it."
        ) from error


def read_header(source: Source) -> Header:
    with blaming(source):
        if source.format == "dicom":
            return module_for("dicom").read_header(source.paths)
        return _joined([_module(path).read_header(path) for path in source.paths])


def read_raster(source: Source) -> Raster:
    with blaming(source):
        if source.format == "dicom":
            return module_for("dicom").read(source.paths)
        parts = [_module(path).read(path) for path in source.paths]
        if len(parts) == 1:
            return parts[0]
        header = _joined([part.header for part in parts])
        return Raster(header, np.concatenate([part.pixels for part in parts]))


def mask_extension(source: Source, grid: Grid) -> str:
    if source.format in ("nifti", "itk"):
        extension = identify(source.paths[0])[1]
        return _WRITTEN_AS.get(extension, extension)
    if len(grid.shape) == 2:
        return ".png"
    return ".nii.gz" if source.format == "dicom" else source.paths[0].suffix.lower()


def write_mask(
    path: Path, values: NDArray[Any], palette: NDArray[np.uint8] | None, source: Source, grid: Grid
) -> None:
    """Write values on the grid of the image that they describe."""
    with replacing(path, durable=False) as partial:
        if source.format in ("nifti", "itk"):
            module_for(source.format).write_like(partial, values, source.paths[0])
        elif len(grid.shape) == 2:
            module_for("photo").write(partial, values, palette)
        elif source.format == "dicom":
            module_for("nifti").write(partial, values, grid.affine)
        else:
            module_for("tiff").write(partial, values, grid)


def _module(path: Path) -> Any:
    return module_for(identify(path)[0] or "photo")


def _joined(headers: list[Header]) -> Header:
    """The header of an image that has one file per channel."""
    first = headers[0]
    if len(headers) == 1:
        return first
    for grid in (header.grid for header in headers):
        placed = grid.affine is not None and first.grid.affine is not None
        moved = placed and not np.allclose(grid.affine, first.grid.affine, atol=0.01)  # type: ignore[arg-type]
        if moved or grid.shape != first.grid.shape:
            raise FewlabelError("its channel files lie on different grids. Register them first")
    channels = sum(header.channels for header in headers)
    return replace(first, channels=channels, color=False, bytes=all(h.bytes for h in headers))
