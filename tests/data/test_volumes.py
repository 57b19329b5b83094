import itertools
import json

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from fakes import TINY, TINY_3D, affine, read, refusal, save_nifti, save_series, scan, understood
from scipy.spatial.transform import Rotation

import fewlabel
from fewlabel.data.preparation import prepare
from fewlabel.data.sampling import Sampler

ORDERS = [
    np.array(list(zip(axes, signs, strict=True)))
    for axes in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]
TILT = nibabel.affines.from_matvec(Rotation.from_euler("xz", [12, 20], degrees=True).as_matrix())
OBLIQUE = TILT @ affine((0.8, 1.2, 2.0))


def add_scans(folder, count=2, matrix=None, change=lambda image: image):
    for seed in range(count):
        image, mask = scan(seed)
        save_nifti(folder / f"images/s{seed}.nii.gz", change(image), matrix)
        save_nifti(folder / f"masks/s{seed}.nii.gz", mask, matrix)


def plan(folder, **options):
    found = fewlabel.check(folder / "images", folder / "masks", **options)
    assert found.problems == []
    return found.plan.config


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    add_scans(folder, 3)
    return fewlabel.train(
        folder / "images", folder / "masks", folder / "run", steps=80, config=TINY_3D
    )


def test_all_48_axis_orders_get_one_mask_on_their_own_grid(model, tmp_path):
    image, mask = scan(7)
    original = nibabel.Nifti1Image(image, OBLIQUE)
    for number, order in enumerate(ORDERS):
        original.as_reoriented(order).to_filename(tmp_path / f"{number}.nii.gz")
    fewlabel.predict(model, tmp_path, out=tmp_path / "out")
    first = np.asarray(nibabel.load(tmp_path / "out/0.nii.gz").dataobj)
    assert (first != mask).sum() < 0.4 * mask.sum()
    for number, order in enumerate(ORDERS):
        given, found = (nibabel.load(tmp_path / f"{f}{number}.nii.gz") for f in ("", "out/"))
        assert found.get_data_dtype() == np.uint8
        for form, code in found.get_sform(coded=True), found.get_qform(coded=True):
            assert code > 0 and np.allclose(form, given.affine, atol=1e-3)
        assert (found.get_fdata() == nibabel.apply_orientation(first, order)).all()


def test_nifti_nrrd_mha_and_dicom_get_one_mask_in_world_space(model, tmp_path):
    image = scan(7)[0]
    path = save_nifti(tmp_path / "in/a.nii", image, OBLIQUE)
    sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(path), "PIL"), tmp_path / "in/b.nrrd")
    sitk.WriteImage(sitk.ReadImage(path), tmp_path / "in/c.mha")
    save_series(tmp_path / "in/d", image, OBLIQUE)
    masks = fewlabel.predict(model, tmp_path / "in", out=tmp_path / "out").files
    assert [mask.name for mask in masks] == ["a.nii", "b.nrrd", "c.mha", "d.nii.gz"]
    wanted = model.predict(path)
    assert wanted.any() and (model.predict(image, affine=OBLIQUE) == wanted).all()
    for mask in masks:
        placed = sitk.Resample(
            sitk.ReadImage(mask), sitk.ReadImage(path), sitk.Transform(), sitk.sitkNearestNeighbor
        )
        assert (wanted == sitk.GetArrayFromImage(placed).T).all()


def test_a_bare_array_is_refused_by_a_model_that_needs_its_orientation(model):
    with pytest.raises(fewlabel.FewlabelError, match="affine="):
        model.predict(scan()[0])


def test_sform_wins_and_shear_and_rounding_are_accepted(tmp_path):
    image, mask = scan()
    sheared = affine()
    sheared[0, 2] = 0.02
    stored = nibabel.Nifti1Image(image, sheared)
    stored.set_qform(affine(origin=(50, 50, 50)), code=1, update_affine=False)
    (tmp_path / "images").mkdir()
    stored.to_filename(tmp_path / "images/a.nii")
    sheared[:3, 3] += 0.0003
    save_nifti(tmp_path / "masks/a.nii", mask, sheared)
    assert (understood(tmp_path)[1]["a"] == mask.T).all()


@pytest.mark.parametrize("change", ["flipped", "permuted", "cropped", "finer"])
def test_a_mask_on_another_grid_is_placed_through_world_space(tmp_path, change):
    image, mask = scan()
    path = save_nifti(tmp_path / "images/a.nii", image, OBLIQUE)
    stored = nibabel.Nifti1Image(mask, nibabel.load(path).affine)
    halves = nibabel.affines.from_matvec(np.diag([0.5, 1, 1]), [-0.25, 0, 0])
    changed = {
        "flipped": stored.as_reoriented(ORDERS[4]),
        "permuted": stored.as_reoriented(ORDERS[29]),
        "cropped": stored.slicer[1:16, 1:14, 1:12],
        "finer": nibabel.Nifti1Image(mask.repeat(2, axis=0), OBLIQUE @ halves),
    }[change]
    save_nifti(tmp_path / "masks/a.nii", np.asarray(changed.dataobj), changed.affine)
    assert (understood(tmp_path)[1]["a"] == mask.T).all()


@pytest.mark.parametrize("lost", [np.eye(4), affine(origin=(500, 0, 0))])
def test_a_mask_that_lost_its_place_is_refused(tmp_path, lost):
    image, mask = scan()
    save_nifti(tmp_path / "images/a.nii", image, affine(origin=(-2, 0, 0)))
    save_nifti(tmp_path / "masks/a.nii", mask, lost)
    assert "--place-masks stored" in refusal(tmp_path)
    assert (understood(tmp_path, place_masks="stored")[1]["a"] == mask.T).all()


@pytest.mark.parametrize("extension", ["nii", "nii.gz", "nrrd", "mha"])
def test_a_truncated_volume_is_refused(tmp_path, extension):
    path = tmp_path / f"cut.{extension}"
    sitk.WriteImage(sitk.GetImageFromArray(scan()[0]), path)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(fewlabel.FewlabelError, match=f"cut.{extension}: it is damaged"):
        read(path)


def test_the_voxel_limit_is_checked_from_the_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(fewlabel.FewlabelError, match="8,000,000,000 voxels"):
        read(tmp_path / "a.nii")


def test_channel_files_and_a_fourth_axis_are_one_case(tmp_path):
    image, mask = scan()
    for name in "ab":
        save_nifti(tmp_path / f"imagesTr/{name}_0000.nii.gz", image + ord(name))
        save_nifti(tmp_path / f"imagesTr/{name}_0001.nii.gz", -image)
    save_nifti(tmp_path / "labelsTr/a.nii.gz", mask)
    legend = {"labels": {"background": 0, "lesion": 1}, "channel_names": {"0": "T1", "1": "CT"}}
    (tmp_path / "dataset.json").write_text(json.dumps(legend))
    model = fewlabel.train(
        tmp_path / "imagesTr", tmp_path / "labelsTr", tmp_path / "run", steps=30, config=TINY_3D
    )
    assert model.classes == {0: "background", 1: "lesion"}
    assert [window.channel for window in model.card.input.windows] == [1]
    masks = fewlabel.predict(model, tmp_path / "imagesTr", out=tmp_path / "out").files
    assert [mask.name for mask in masks] == ["a.nii.gz", "b.nii.gz"]
    joined = save_nifti(tmp_path / "joined.nii", np.stack([image + ord("a"), -image], axis=-1))
    assert model.predict(joined).any()
    assert (model.predict(joined) == nibabel.load(masks[0]).get_fdata()).all()
    with pytest.raises(fewlabel.FewlabelError, match="has 1 channel"):
        model.predict(tmp_path / "imagesTr/a_0000.nii.gz")


def test_ct_gets_one_window_around_its_structures(tmp_path):
    add_scans(
        tmp_path, change=lambda image: np.where(np.arange(16) > 12, -1000, image - 200).astype("i2")
    )
    (window,) = plan(tmp_path).input.windows
    assert -100 < window.low < 60 and 140 < window.high < 300


def test_mr_is_scaled_by_its_own_range(tmp_path):
    add_scans(tmp_path)
    settings, image = plan(tmp_path).input, scan()[0]
    dim, bright = (
        read(save_nifti(tmp_path / "x.nii", image.astype("f4") * k)) for k in (0.3, 3000)
    )
    assert np.abs(prepare(dim, settings) - prepare(bright, settings)).max() <= 1
    assert not settings.windows and np.ptp(prepare(dim, settings)) > 20_000


def test_left_and_right_classes_are_never_mirrored(tmp_path):
    add_scans(tmp_path)
    assert 2 in plan(tmp_path).mild.flips
    for seed in range(2):
        mask = scan(seed)[1]
        mask[:, :, :] = 0
        mask[2:9, 5:12, 4:10], mask[15:22, 5:12, 4:10] = 1, 2
        save_nifti(tmp_path / f"masks/s{seed}.nii.gz", mask)
    for config in plan(tmp_path), plan(tmp_path, preset="paper"):
        assert 2 not in (*config.mild.flips, *config.extreme.flips, *config.inference.flips)


def test_thick_slices_are_trained_in_2d(tmp_path):
    add_scans(tmp_path, matrix=affine((1, 6, 1)))
    model = fewlabel.train(
        tmp_path / "images",
        tmp_path / "masks",
        tmp_path / "run",
        steps=60,
        config=TINY | {"input": {}},
    )
    assert model.card.input.by_slices and model.card.input.spacing == (6, 1, 1)
    found, wanted = model.predict(tmp_path / "images/s0.nii.gz"), scan(0)[1]
    assert (found.any(axis=(0, 2)) == wanted.any(axis=(0, 2))).all()
    assert 2 * (found & wanted).sum() / (found.sum() + wanted.sum()) > 0.8


@pytest.mark.parametrize("axis", range(3))
def test_undrawn_slices_get_no_supervision(tmp_path, axis):
    image, mask = scan()
    mask[2:14, 2:14, 2:14] = 1
    drawn = np.isin(np.indices(mask.shape)[axis], (5, 8))
    save_nifti(tmp_path / "images/a.nii", image)
    save_nifti(tmp_path / "masks/a.nii", mask * drawn)
    assert "--empty-slices unlabeled" in refusal(tmp_path)
    found = understood(tmp_path, empty_slices="unlabeled")[1]["a"]
    assert (np.where(drawn, mask, 255) == found.T).all()


def test_a_tiff_stack_gets_a_tiff_stack_with_its_spacing(model, tmp_path):
    metadata = {"axes": "ZYX", "spacing": 1.5, "unit": "mm"}
    image, mask = scan(7)
    tifffile.imwrite(
        tmp_path / "a.tif", image.T, imagej=True, resolution=(1, 1 / 1.2), metadata=metadata
    )
    found = read(fewlabel.predict(model, tmp_path / "a.tif", out=tmp_path / "out").files[0])
    assert found.header.grid.spacing == pytest.approx((1.5, 1.2, 1))
    assert (found.pixels[0] != mask.T).sum() < 0.3 * mask.sum()


def test_undrawn_voxels_get_consistency_beside_the_unlabelled_scans(tmp_path, monkeypatch):
    add_scans(tmp_path, 3)
    mask = scan(0)[1]
    mask[:, :, 6:] = 255
    save_nifti(tmp_path / "masks/s0.nii.gz", mask)
    (tmp_path / "masks/s2.nii.gz").unlink()
    cut, pool = Sampler._cut, set()
    monkeypatch.setattr(
        Sampler,
        "_cut",
        lambda s, item, rng: (s.labeled or pool.add(item.name), cut(s, item, rng))[1],
    )
    # Screening would cut patches from every labelled scan too, though not to train on.
    config = TINY_3D | {"consistency": TINY_3D["consistency"] | {"screen": 0}}
    fewlabel.train(tmp_path / "images", tmp_path / "masks", tmp_path / "r", steps=12, config=config)
    assert pool == {"s0", "s2"}
