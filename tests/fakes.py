"""Small generated files, in the forms that users bring."""

import subprocess
import sys

import nibabel
import numpy as np
import tomli_w
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from fewlabel.data.discovery import list_files
from fewlabel.data.survey import survey_data
from fewlabel.io import read_raster
from fewlabel.options import DataOptions, Folders

TINY = {
    "network": {
        "encoder": "plain",
        "weights": "none",
        "stages": 2,
        "widths": [8, 16],
        "output_stride": 1,
    },
    "input": {"scale": 1.0},
    "sampling": {"patch": [32, 32], "labeled": 4, "unlabeled": 2},
    "consistency": {"earliest_step": 0},
    "optimizer": {"rate": 0.01},
    "validation": {"rounds": 2},
}
SCREENED = TINY | {
    "sampling": {"patch": [64, 64], "whole": True, "labeled": 2, "unlabeled": 3},
    "consistency": {"screen": 0.7, "ramp": [0.6, 0.8], "earliest_step": 0},
    "validation": {"rounds": 5},
}
TINY_3D = TINY | {"input": {}, "sampling": {"patch": [16, 16, 16], "labeled": 2, "unlabeled": 1}}


def photo(seed=0, shape=(40, 60, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def labels(classes=1, shape=(40, 60)):
    """Boxes of the classes 1, 2, ..., placed so that any flip or turn moves them."""
    mask = np.zeros(shape, np.uint8)
    for label in range(1, classes + 1):
        mask[5 : 15 + 3 * label, 12 * label - 8 : 12 * label + 2] = label
    return mask


def save(path, pixels, palette=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    if palette is not None:
        image.putpalette(np.ravel(palette).tolist())
    image.save(path, **options)
    return path


def add_images(folder, *names, shape=(40, 60, 3)):
    for seed, name in enumerate(names):
        save(folder / "images" / name, photo(seed, shape))


def scan(seed=0, shape=(24, 20, 16)):
    """A noisy volume in nibabel's axis order with one bright box, and its mask."""
    rng = np.random.default_rng(seed)
    mask = np.zeros(shape, np.uint8)
    x, y, z = rng.integers(2, 5, 3)
    mask[x : x + 10, y : y + 8, z : z + 6] = 1
    return (rng.normal(100, 10, shape) + 200.0 * mask).astype(np.int16), mask


def affine(spacing=(1.0, 1.2, 1.5), origin=(-10, 5, 20)):
    return nibabel.affines.from_matvec(np.diag(spacing), origin)


def save_nifti(path, values, matrix=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(values, affine() if matrix is None else matrix).to_filename(path)
    return path


def save_dicom(path, pixels, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    file = Dataset()
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    file.SOPClassUID, file.SOPInstanceUID = CTImageStorage, generate_uid()
    file.PatientName, file.PatientID = "SECRETNAME", "SECRETID"
    look = tags.pop("PhotometricInterpretation", "RGB" if pixels.ndim == 3 else "MONOCHROME2")
    file.set_pixel_data(pixels, look, 8 * pixels.itemsize, generate_instance_uid=False)
    for name, value in tags.items():
        setattr(file, name, value)
    file.save_as(path, enforce_file_format=True)
    return path


def save_series(folder, values, matrix=None, *, prefix="", rescale=False, **tags):
    """Neither the file names nor the instance numbers follow the slices' order."""
    lps = np.diag([-1, -1, 1, 1]) @ (affine() if matrix is None else matrix)
    steps = np.linalg.norm(lps[:3, :3], axis=0)
    tags = {"SeriesInstanceUID": generate_uid(), "SeriesNumber": 1, "SliceThickness": 9} | tags
    paths = []
    for k, number in enumerate(np.random.default_rng(0).permutation(values.shape[2]).tolist()):
        slope, intercept = (0.5, -0.5 * k) if rescale and k else (1, 0)
        paths.append(
            save_dicom(
                folder / f"{prefix}IM{number:04}",
                np.ascontiguousarray((values[:, :, k].T - intercept) / slope).astype(np.int16),
                ImagePositionPatient=(lps @ [0, 0, k, 1])[:3].round(6).tolist(),
                ImageOrientationPatient=(lps[:3, :2] / steps[:2]).T.ravel().round(8).tolist(),
                PixelSpacing=steps[1::-1].round(6).tolist(),
                InstanceNumber=number,
                RescaleSlope=slope,
                RescaleIntercept=intercept,
                **tags,
            )
        )
    return paths


def read(path):
    (source,) = list_files(path).sources
    return read_raster(source)


def survey(folder, images="images", masks="masks", **options):
    return survey_data(
        Folders(images=folder / images, truth=folder / masks), DataOptions(**options)
    )


def understood(folder, **options):
    """The scheme, and each labelled image's class numbers by its name."""
    found = survey(folder, **options)
    assert found.problems == []
    return found.truth.scheme, {
        c.image.name: found.truth.labels(c) for c in found.cases if c.annotations
    }


def refusal(folder, **options):
    (problem,) = survey(folder, **options).problems
    return problem


def write_config(path, settings=TINY):
    path.write_text(tomli_w.dumps(settings))
    return path


def command(*arguments):
    return [sys.executable, "-m", "fewlabel", *map(str, arguments)]


def cli(*arguments):
    done = subprocess.run(command(*arguments), capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def add_haze(folder):
    """Six images that have nothing in common with the synthetic shapes."""
    for seed in range(6):
        save(folder / f"haze{seed}.png", photo(seed, (96, 96, 3)) // 32 + 60)
    return folder
