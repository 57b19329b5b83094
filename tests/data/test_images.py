import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from fakes import TINY, labels, photo, read, refusal, save, understood
from PIL import Image, ImageOps

import fewlabel
from fewlabel.config import InputSettings
from fewlabel.data.preparation import prepare

DEEP = np.random.default_rng(0).integers(0, 2**16, (40, 60, 3), np.uint16)


def pixels_of(path):
    return np.moveaxis(read(path).pixels, 0, -1).squeeze()


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


@pytest.mark.parametrize("extension", ["png", "tif", "jp2", "ppm"])
@pytest.mark.parametrize("pixels", [DEEP, DEEP[..., 0].copy()], ids=["colour", "grey"])
def test_sixteen_bits_are_kept(tmp_path, pixels, extension):
    if extension == "ppm":
        header = b"P%d 60 40 65535\n" % (pixels.ndim + 3)
        (tmp_path / "a.ppm").write_bytes(header + pixels.astype(">u2").tobytes())
    else:
        imagecodecs.imwrite(tmp_path / f"a.{extension}", pixels)
    assert (pixels_of(tmp_path / f"a.{extension}") == pixels).all()
    prepared = prepare(read(tmp_path / f"a.{extension}"), InputSettings(scaling="percentile"))
    assert len(np.unique(prepared[0])) > 2000


@pytest.mark.parametrize("mode", ["RGBA", "CMYK", "P"])
@pytest.mark.parametrize("extension", ["png", "tif"])
def test_every_colour_mode_gives_the_same_input(tmp_path, mode, extension):
    image = Image.fromarray(photo()).quantize(64)
    extension = "tif" if mode == "CMYK" else extension
    path = save(
        tmp_path / f"a.{extension}", image.convert("RGB").convert(mode) if mode != "P" else image
    )
    assert (np.moveaxis(prepare(read(path), InputSettings()), 0, -1) == image.convert("RGB")).all()


@pytest.mark.parametrize(("colour", "channels"), [(False, 1), (True, 3)])
def test_one_channel_policy_serves_a_mixed_folder(tmp_path, colour, channels):
    save(tmp_path / "images/a.png", photo(1)[..., 0])
    save(tmp_path / "images/b.png", photo(2) if colour else photo(2)[..., [0, 0, 0]])
    for name in "ab":
        save(tmp_path / f"masks/{name}.png", labels())
    fewlabel.train(tmp_path / "images", tmp_path / "masks", tmp_path / "run", steps=1, config=TINY)
    model, grey = fewlabel.load(tmp_path / "run"), photo(1)[..., 0]
    assert model.card.input.channels == channels
    assert (model.predict(grey) == model.predict(np.dstack([grey] * 3))).all()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("extension", ["jpg", "png", "tif"])
def test_exif_orientation_is_applied(tmp_path, orientation, extension):
    path = save(tmp_path / f"a.{extension}", photo(), exif=exif(orientation))
    with path.open("rb") as file:
        wanted = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    assert (pixels_of(path) == wanted).all() and read(path).header.grid.shape == wanted.shape[:2]


@pytest.mark.parametrize("upright", [False, True])
def test_the_mask_follows_a_quarter_turn(tmp_path, upright):
    save(tmp_path / "images/a.jpg", photo(), exif=exif(6))
    save(tmp_path / "masks/a.png", np.rot90(labels(), -1) if upright else labels())
    assert (understood(tmp_path)[1]["a"] == np.rot90(labels(), -1)).all()


def test_a_half_turn_has_two_readings(tmp_path):
    save(tmp_path / "images/a.jpg", photo(), exif=exif(3))
    save(tmp_path / "masks/a.png", labels())
    assert "--place-masks" in refusal(tmp_path)
    assert (understood(tmp_path, place_masks="shown")[1]["a"] == labels()).all()
    assert (understood(tmp_path, place_masks="stored")[1]["a"] == labels()[::-1, ::-1]).all()


@pytest.mark.parametrize(("compression", "error"), [("lzw", 0), ("jpeg", 3)])
def test_compressed_tiff(tmp_path, compression, error):
    smooth = np.dstack([np.add.outer(np.arange(40), np.arange(60)) + n for n in (0, 60, 120)])
    tifffile.imwrite(tmp_path / "a.tif", smooth.astype("u1"), compression=compression)
    assert np.abs(pixels_of(tmp_path / "a.tif") - smooth).max() <= error


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
def test_a_stack_has_its_axes_and_spacing(tmp_path, flavour):
    stack = photo(shape=(5, 2, 8, 9))
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.25, "PhysicalSizeX": 0.5}
    metadata = {"axes": "ZCYX"} | (sizes if flavour == "ome" else {"spacing": 2, "unit": "um"})
    tifffile.imwrite(
        tmp_path / "a.tif", stack, resolution=(2, 4), metadata=metadata, **{flavour: True}
    )
    raster = read(tmp_path / "a.tif")
    assert (raster.pixels == stack.swapaxes(0, 1)).all()
    assert raster.header.grid.spacing == pytest.approx((0.002, 0.00025, 0.0005))


def test_a_stack_saved_page_by_page_is_read_whole(tmp_path):
    stack = photo(shape=(5, 8, 9))
    for page in stack:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    assert (read(tmp_path / "a.tif").pixels[0] == stack).all()


@pytest.mark.parametrize("extension", ["png", "jpg", "tif"])
def test_print_resolution_is_no_spacing(tmp_path, extension):
    path = save(tmp_path / f"a.{extension}", photo(), dpi=(300, 300))
    assert read(path).header.grid.spacing is None


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_nan_and_constant_images_are_counted_and_harmless(tmp_path):
    holed = DEEP[..., 0].astype("f4") / 7
    holed[:3, 0] = np.nan, np.inf, -np.inf
    images = {"a": holed, "b": np.full((40, 60), 7, "f4"), "c": np.full((40, 60), np.nan, "f4")}
    for name, pixels in images.items():
        save(tmp_path / f"images/{name}.tif", pixels)
        save(tmp_path / f"masks/{name}.png", labels())
    notes = fewlabel.check(tmp_path / "images", tmp_path / "masks").survey.notes
    assert "2403 NaN or infinite pixels in 2 images are replaced." in map(str, notes)
    fewlabel.train(tmp_path / "images", tmp_path / "masks", tmp_path / "run", steps=4, config=TINY)
    assert (tmp_path / "run/metrics.jsonl").read_text().count('"skipped": 0.0') == 2


@pytest.mark.parametrize("extension", ["png", "jpg", "tif", "bmp", "ppm"])
def test_a_truncated_image_is_refused_by_name(tmp_path, extension):
    path = save(tmp_path / f"cut.{extension}", photo())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(fewlabel.FewlabelError, match=f"cut.{extension}: it is damaged"):
        read(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [20_000, 90_000])
def test_the_pixel_limit_is_checked_before_decoding(tmp_path, side):
    path = save(tmp_path / "huge.png", photo())
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(fewlabel.FewlabelError, match=r"huge\.png: .*limit.* 250,000,000"):
        read(path)
