import imagecodecs
import numpy as np
import pydicom
import pytest
from fakes import (
    TINY_3D,
    affine,
    labels,
    photo,
    read,
    save,
    save_dicom,
    save_nifti,
    save_series,
    scan,
    understood,
)
from pydicom import uid

import fewlabel
from fewlabel.data.discovery import list_files

X_RAY = np.arange(40 * 60, dtype=np.uint16).reshape(40, 60)
RADIOGRAPH = {"SOPClassUID": uid.ComputedRadiographyImageStorage}


@pytest.mark.parametrize("tilt", [0, 0.4])
def test_a_series_is_ordered_spaced_and_rescaled_slice_by_slice(tmp_path, tilt):
    values, matrix = scan()[0] + 0.5 * (np.arange(16) > 0), affine()
    matrix[1, 2] = tilt
    save_series(tmp_path, values, matrix, rescale=True)
    raster = read(tmp_path)
    assert (raster.pixels[0] == values.T).all()
    np.testing.assert_allclose(raster.header.grid.affine[:, [2, 1, 0, 3]], matrix, atol=1e-5)


def test_series_in_one_folder_are_told_apart_from_each_other_and_from_the_rest(tmp_path):
    save_series(tmp_path / "p", scan(1)[0], prefix="a", SeriesNumber=3)
    save_series(tmp_path / "p", scan(2)[0], prefix="b", SeriesNumber=4)
    save_dicom(tmp_path / "p/scout.dcm", X_RAY, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    save_dicom(tmp_path / "p/plan.dcm", X_RAY, SOPClassUID=uid.RTStructureSetStorage)
    assert [(s.name, len(s.paths)) for s in list_files(tmp_path).sources] == [
        ("p_3", 16),
        ("p_4", 16),
    ]


def test_a_missing_or_repeated_slice_is_refused(tmp_path):
    paths = save_series(tmp_path, scan()[0])
    paths[7].unlink()
    with pytest.raises(fewlabel.FewlabelError, match=r"1\.5 to 3 mm apart"):
        read(tmp_path)
    paths[7].write_bytes(paths[6].read_bytes())
    with pytest.raises(fewlabel.FewlabelError, match="share a position"):
        read(tmp_path)


def test_monochrome1_is_inverted_exactly_once(tmp_path):
    path = save_dicom(
        tmp_path / "a.dcm", X_RAY, PhotometricInterpretation="MONOCHROME1", **RADIOGRAPH
    )
    assert (np.diff(read(path).pixels.ravel().astype(int)) == -1).all()


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (
            uid.JPEGLosslessSV1,
            lambda a: imagecodecs.jpeg8_encode(a, lossless=True, predictor=1, bitspersample=16),
        ),
    ],
)
def test_losslessly_compressed_dicom(tmp_path, syntax, encode):
    file = pydicom.dcmread(save_dicom(tmp_path / "a.dcm", X_RAY, **RADIOGRAPH))
    file.PixelData = pydicom.encaps.encapsulate([bytes(encode(X_RAY))])
    file["PixelData"].VR, file.file_meta.TransferSyntaxUID = "OB", syntax
    file.save_as(tmp_path / "a.dcm")
    assert (read(tmp_path / "a.dcm").pixels[0] == X_RAY).all()


def test_colour_ultrasound(tmp_path):
    raster = read(save_dicom(tmp_path / "a.dcm", photo(), SOPClassUID=uid.UltrasoundImageStorage))
    assert raster.header.color and (np.moveaxis(raster.pixels, 0, -1) == photo()).all()


def test_x_rays_of_one_series_stay_single_images(tmp_path):
    for name in "ab":
        save_dicom(tmp_path / f"images/{name}.dcm", X_RAY, SeriesInstanceUID="1.2.3", **RADIOGRAPH)
    save(tmp_path / "masks/b.png", labels())
    assert (understood(tmp_path)[1]["b"] == labels()).all()


def test_slices_with_a_png_mask_each_are_2d_images(tmp_path):
    image, mask = scan()
    paths = save_series(tmp_path / "images/p1", image)
    save(tmp_path / f"masks/p1/{paths[6].name}.png", mask[:, :, 6].T)
    assert (understood(tmp_path)[1][f"p1/{paths[6].name}"] == mask[:, :, 6].T).all()


def test_a_patient_stays_on_one_side_and_is_named_nowhere(tmp_path, capfd):
    for seed, (name, patient) in enumerate({"a": "1", "b": "2", "c": "3", "d": "3"}.items()):
        image, mask = scan(seed)
        kind = "val-" if name == "d" else ""
        save_series(tmp_path / f"{kind}images/{name}", image, PatientID=f"SECRETID{patient}")
        if name in "ad":
            save_nifti(tmp_path / f"{kind}masks/{name}.nii.gz", mask)
    folders = {"val_images": tmp_path / "val-images", "val_masks": tmp_path / "val-masks"}
    out = tmp_path / "out"
    model = fewlabel.train(
        tmp_path / "images", tmp_path / "masks", out, steps=2, config=TINY_3D, **folders
    )
    fewlabel.predict(model, tmp_path / "images", out=out / "masks", table=True)
    found = fewlabel.check(tmp_path / "images", tmp_path / "masks", **folders)
    assert found.corpus.split() == {
        "labeled": ["a"],
        "val": ["d"],
        "target": [],
        "unlabeled": ["b"],
    }
    assert "SECRET" not in str(found.to_dict()) + str(capfd.readouterr())
    assert not [path for path in out.rglob("*.*") if b"SECRET" in path.read_bytes()]
