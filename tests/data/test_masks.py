import numpy as np
import pytest
import tifffile
from fakes import add_images, labels, photo, refusal, save, survey, understood
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter

from fewlabel.data import synthetic
from fewlabel.data.labels import decide, take_tally
from fewlabel.io import Grid
from fewlabel.io.legends import Legend
from fewlabel.io.masks import Mask
from fewlabel.options import MaskOptions

BLACK, RED, GREEN, WHITE = (0, 0, 0), (200, 0, 0), (0, 102, 0), (255, 255, 255)


@pytest.fixture
def folder(tmp_path):
    add_images(tmp_path, "a.png", "b.png", "c.png")
    return tmp_path


def painted(values, mask=None):
    return np.array(values, np.uint8)[labels(len(values) - 1) if mask is None else mask]


def values_of(scheme):
    return [label.value for label in scheme.classes]


def test_both_binary_forms_and_one_bit_are_one_class(folder):
    save(folder / "masks/a.png", labels())
    save(folder / "masks/b.png", labels() * 255)
    save(folder / "masks/c.png", labels().astype(bool))
    scheme, found = understood(folder)
    assert values_of(scheme) == [0, 255]
    assert all((mask == labels()).all() for mask in found.values())


@pytest.mark.parametrize("classes", [1, 3])
def test_255_among_small_ids_is_ignored(folder, classes):
    mask = labels(classes)
    mask[30:] = 255
    save(folder / "masks/a.png", mask)
    scheme, found = understood(folder)
    assert values_of(scheme) == list(range(classes + 1)) and (found["a"] == mask).all()
    assert values_of(understood(folder, ignore="none")[0])[-1] == 255


@pytest.mark.parametrize("values", [(0, 128, 255), (0, 1, 2, 4), (0, 38, 75), (0, 85, 170, 255)])
def test_each_value_is_a_class(folder, values):
    save(folder / "masks/a.png", painted(values))
    scheme, found = understood(folder)
    assert values_of(scheme) == list(values) and (found["a"] == labels(len(values) - 1)).all()


@given(st.sets(st.integers(1, 60_000).filter(lambda v: v != 255), min_size=1, max_size=4))
def test_any_solid_values_come_back_as_they_were(values):
    pixels = np.array([0, *values], np.uint16)[labels(len(values))]
    mask = Mask(pixels, Grid(pixels.shape))
    reading = decide([take_tally(mask, "", MaskOptions())], Legend(), MaskOptions())
    assert (reading.scheme.picture(reading.labels(mask))[0] == pixels).all()


@pytest.mark.parametrize(
    ("values", "tiny"), [((0, 1, 2), np.s_[35, 50]), ((0, 255, 128), np.s_[35:37, 50:52])]
)
def test_a_tiny_class_is_not_taken_for_noise(folder, values, tiny):
    mask = labels()
    mask[tiny] = 2
    save(folder / "masks/a.png", painted(values, mask))
    assert values_of(understood(folder)[0]) == sorted(values)


@pytest.mark.parametrize("ink", [BLACK, RED])
def test_a_white_background_must_be_confirmed(folder, ink):
    save(folder / "masks/a.png", painted([WHITE, ink]))
    answer = refusal(folder).split("--background '")[1].split("'")[0]
    scheme, found = understood(folder, background=answer)
    assert (found["a"] == labels()).all()
    assert (np.atleast_3d(scheme.picture(found["a"])[0]) == painted([WHITE, ink])).all()


@pytest.mark.parametrize("quality", [60, 95])
@pytest.mark.parametrize("values", [(0, 255), (0, 128, 255), (BLACK, RED, GREEN)])
@pytest.mark.parametrize("resaved", [False, True])
def test_jpeg_ringing_is_snapped(folder, values, quality, resaved):
    path = save(folder / "masks/a.jpg", painted(values), quality=quality)
    if resaved:
        save(folder / "masks/a.png", np.asarray(Image.open(path)))
        path.unlink()
    scheme, found = understood(folder)
    assert len(scheme.classes) == len(values)
    assert ((found["a"] > 0) == (labels(len(values) - 1) > 0)).mean() > 0.985


@pytest.mark.parametrize("thin", [False, True])
def test_soft_edges_are_cut_half_way(folder, thin):
    mask = np.eye(40, 60, dtype=np.uint8) | np.eye(40, 60, 1, np.uint8) if thin else labels()
    soft = np.asarray(
        Image.fromarray(mask * 255).filter(ImageFilter.GaussianBlur(0.5 if thin else 1))
    )
    save(folder / "masks/a.png", soft)
    scheme, found = understood(folder)
    assert len(scheme.classes) == 2 and (found["a"] == (soft > 127)).all()


@pytest.mark.parametrize("strays", [[1], [254, 3], [7, 100, 200, 250]])
def test_a_few_stray_greys_are_snapped(folder, strays):
    mask = labels(3).clip(0, 1) * 255
    mask[30, 10 : 10 + 2 * len(strays) : 2] = strays
    save(folder / "masks/a.png", mask)
    scheme, found = understood(folder)
    assert values_of(scheme) == [0, 255] and (found["a"] == (mask > 127)).all()
    assert "snapped" in survey(folder).notes[0].text


def test_the_user_can_name_the_true_values(folder):
    save(folder / "masks/a.png", painted([0, 250, 255]))
    assert values_of(understood(folder, mask_values="0,255")[0]) == [0, 255]


def test_agreeing_palettes_give_indices_even_at_equal_luminance(folder):
    for name in "ab":
        save(folder / f"masks/{name}.png", labels(2), palette=[BLACK, RED, GREEN])
    scheme, found = understood(folder)
    pixels, palette = scheme.picture(found["a"])
    assert (pixels == labels(2)).all() and (palette[:3] == [BLACK, RED, GREEN]).all()


def test_differing_palettes_give_colours(folder):
    save(folder / "masks/a.png", labels(2), palette=[BLACK, RED, GREEN])
    save(folder / "masks/b.png", painted([2, 0, 1]), palette=[RED, GREEN, BLACK])
    scheme, found = understood(folder)
    assert (found["a"] == found["b"]).all()
    assert (scheme.picture(found["b"])[0] == painted([BLACK, RED, GREEN])).all()


@pytest.mark.parametrize("extension", ["gif", "png", "tif"])
def test_a_palette_that_starts_with_white(folder, extension):
    save(folder / f"masks/a.{extension}", 1 - labels(), palette=[WHITE, BLACK], optimize=False)
    assert (understood(folder)[1]["a"] == labels()).all()


def test_a_white_is_zero_tiff_is_read_as_it_is_shown(folder):
    (folder / "masks").mkdir()
    tifffile.imwrite(folder / "masks/a.tif", labels() == 0, photometric="miniswhite")
    assert (understood(folder)[1]["a"] == labels()).all()


def test_one_colour_table_serves_files_that_lack_a_class(folder):
    save(folder / "masks/a.png", painted([BLACK, RED]))
    save(folder / "masks/b.png", painted([BLACK, WHITE]))
    save(folder / "masks/c.png", painted([BLACK, RED, WHITE]))
    _, found = understood(folder)
    assert [found[name].max() for name in "ab"] == [1, 2] and (found["c"] == labels(2)).all()


@pytest.mark.parametrize(
    "pixels",
    [
        [BLACK, WHITE],
        [(*BLACK, 0), (*BLACK, 255)],
        [(*WHITE, 0), (*WHITE, 255)],
        [(*RED, 0), (*RED, 128)],
        [(*WHITE, 0), (*BLACK, 255)],
        [(*BLACK, 255), (*WHITE, 255)],
        [(0, 0), (0, 255)],
    ],
)
def test_equal_channels_and_alpha(folder, pixels):
    save(folder / "masks/a.png", painted(pixels))
    assert (understood(folder)[1]["a"] == labels()).all()


def test_floats_are_rounded_and_fractions_refused(folder):
    save(folder / "masks/a.tif", np.array([0, 0.9882, 2.0235], "f4")[labels(2)])
    assert (understood(folder)[1]["a"] == labels(2)).all()
    save(folder / "masks/a.tif", np.array([0, 0.5, 1], "f4")[labels(2)])
    assert "fractions" in refusal(folder)


def test_instance_ids_are_refused_with_a_way_on(folder):
    for name, count in ("a", 9), ("b", 6):
        mask = np.zeros((40, 60), np.uint16)
        for number in range(count):
            mask[10:14, 2 + 6 * number : 6 + 6 * number] = number + 1
        save(folder / f"masks/{name}.png", mask)
    assert "instance ids" in refusal(folder) and "--mask-values nonzero" in refusal(folder)
    assert (understood(folder, mask_values="nonzero")[1]["b"] == (mask > 0)).all()
    assert len(understood(folder, mask_values="each")[0].classes) == 10


@pytest.mark.parametrize("extension", ["png", "jpg"])
@pytest.mark.parametrize("kind", ["noise", "grey noise", "ramp", "scene"])
def test_an_image_given_as_a_mask_is_refused(folder, kind, extension):
    pixels = {
        "noise": photo(),
        "grey noise": photo()[..., 0],
        "ramp": np.add.outer(np.arange(40), 3 * np.arange(60)).astype(np.uint8),
        "scene": np.asarray(synthetic.draw_shapes(np.random.default_rng(0))[0])[:40, :60],
    }[kind]
    save(folder / f"masks/a.{extension}", pixels)
    assert "swapped" in refusal(folder)


def test_a_mask_of_another_size(folder):
    save(folder / "masks/a.png", labels(2).repeat(2, 0).repeat(2, 1))
    assert "120×80" in refusal(folder) and "--resize-masks" in refusal(folder)
    assert (understood(folder, resize_masks=True)[1]["a"] == labels(2)).all()
    save(folder / "masks/a.png", labels(2).T)
    assert "other proportions" in refusal(folder, resize_masks=True)


def test_mostly_empty_masks_need_an_answer(folder):
    for name, mask in ("a", labels()), ("b", 0 * labels()), ("c", 0 * labels()):
        save(folder / f"masks/{name}.png", mask)
    assert "--empty-masks unlabeled" in refusal(folder)
    assert list(understood(folder, empty_masks="background")[1]) == ["a", "b", "c"]
    roles = [case.role for case in survey(folder, empty_masks="unlabeled").cases]
    assert roles == ["labeled", "unlabeled", "unlabeled"]


def test_too_many_classes_are_refused(tmp_path):
    add_images(tmp_path, "a.png", shape=(80, 80))
    save(
        tmp_path / "masks/a.png",
        np.arange(400, dtype="u2").reshape(20, 20).repeat(4, 0).repeat(4, 1),
    )
    assert "limit is 254" in refusal(tmp_path, mask_values="each")


@pytest.mark.parametrize("quality", [40, 75])
def test_a_jpeg_of_many_thin_lines_is_a_mask(tmp_path, quality):
    rng, drawing = np.random.default_rng(0), Image.new("L", (300, 300))
    for width in (1, 2, 3, 5) * 6:
        ImageDraw.Draw(drawing).line(rng.uniform(0, 300, 4).tolist(), 255, width)
    add_images(tmp_path, "a.png", shape=(300, 300))
    save(tmp_path / "masks/a.jpg", drawing, quality=quality)
    assert (understood(tmp_path)[1]["a"] == (np.asarray(drawing) > 0)).mean() > 0.998
