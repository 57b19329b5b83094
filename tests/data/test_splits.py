import pytest
from fakes import labels, photo, save
from hypothesis import given
from hypothesis import strategies as st

import fewlabel
from fewlabel.data.splits import Patients, find_groups, hold_out
from fewlabel.options import DataOptions


def add(folder, names, masked):
    for seed, name in enumerate(names):
        save(folder / f"images/{name}.png", photo(seed))
    for name in masked:
        save(folder / f"masks/{name}.png", labels())


def split(folder, **options):
    found = fewlabel.check(folder / "images", folder / "masks", **options)
    assert found.problems == []
    return found.corpus.split()


def test_a_user_with_few_masks_spares_none(tmp_path):
    add(tmp_path, "abcdefg", "abcdefg")
    assert split(tmp_path)["val"] == []
    assert split(tmp_path, val_fraction=0.3)["val"] != []


def test_adding_masks_moves_no_patient():
    groups = {number: f"case {number}" for number in range(200)}
    final = hold_out(groups, None)
    assert len(final) == pytest.approx(30, abs=10)
    for count in (20, 50, 100):
        assert hold_out(dict(list(groups.items())[:count]), None) == {n for n in final if n < count}


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("Image_{:02}{}", {}),
        ("patient{:02}_view{}", {}),
        ("sub-{:02}/scan {}", {}),
        ("x{:02}-{}-y", {"patient_pattern": r"x(\d+)"}),
    ],
)
def test_a_validation_patient_is_in_no_other_part(tmp_path, form, options):
    patient = {form.format(number, view): number for number in range(12) for view in "LR"}
    add(tmp_path, patient, [name for name in patient if "L" in name or patient[name] % 2])
    found = {
        role: {patient[n] for n in names} for role, names in split(tmp_path, **options).items()
    }
    assert found["val"] and found["unlabeled"]
    assert not found["val"] & (found["labeled"] | found["unlabeled"])


def test_the_same_pixels_under_another_name_stay_out_of_training(tmp_path):
    add(tmp_path, "abcd", "ab")
    for name, seed in ("v", 1), ("w", 2):
        save(tmp_path / f"val/{name}.tif", photo(seed))
        save(tmp_path / f"val/{name}_mask.png", labels())
    found = split(tmp_path, val_images=tmp_path / "val", val_masks=tmp_path / "val")
    assert (found["labeled"], found["unlabeled"], found["val"]) == (["a"], ["d"], ["v", "w"])


@pytest.mark.parametrize(
    "text",
    [
        "image,patient\na,7\nb,7\nc,8\n",
        "\ufeffPatient ID;File name\r\n7;A.PNG\r\n7;b.png\r\n;\r\n8;c.png\r\n",
        "Study list\n\nnotes\timage\tsubject\n\t C:\\scans\\a.png \t7\nx\tb\t7\n\t c\t8",
    ],
)
def test_a_patient_table_as_people_save_it(tmp_path, text):
    (tmp_path / "p.csv").write_text(text, newline="")
    patients = Patients(DataOptions(patients=str(tmp_path / "p.csv")))
    assert [patients.of(name, "") for name in "abc"] == ["7", "7", "8"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,7\nb,8\n", "header row"), ("image,patient\na,7\na,8\n", "two different patients")],
)
def test_an_unclear_patient_table_is_refused(tmp_path, text, cause):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(fewlabel.FewlabelError, match=cause):
        Patients(DataOptions(patients=str(tmp_path / "p.csv")))


@given(st.lists(st.lists(st.sampled_from("abcdefgh"), max_size=2), max_size=10))
def test_groups_are_the_connected_cases(links):
    groups = find_groups(links)
    for case, own in enumerate(links):
        reached = set(own)
        for other in links * len(links):
            reached |= set(other) if reached & set(other) else set()
        linked = {case} | {n for n, other in enumerate(links) if reached & set(other)}
        assert {n for n, group in enumerate(groups) if group == groups[case]} == linked


def test_a_labelled_image_that_the_table_misses_is_refused(tmp_path):
    add(tmp_path, "abc", "ab")
    (tmp_path / "p.csv").write_text("image,patient\na,7\nbb,7\n")
    found = fewlabel.check(tmp_path / "images", tmp_path / "masks", patients=tmp_path / "p.csv")
    assert [problem.split(":")[0] for problem in found.problems] == ["b"]
