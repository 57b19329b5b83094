import json
import shutil

import numpy as np
import pytest
from fakes import TINY, labels, photo, save
from playwright.sync_api import sync_playwright
from scipy import stats

import fewlabel
from fewlabel.data.labels import Label, Scheme
from fewlabel.metrics import Measure
from fewlabel.metrics.intervals import estimate
from fewlabel.model import read_card
from fewlabel.reports.verdict import Verdict
from fewlabel.training.result import Result

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@pytest.fixture(scope="module")
def browser():
    if BROWSER is None:
        pytest.skip("needs Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


def interval(values, patients):
    def mean(cases):
        return {Measure("Dice"): np.mean([values[case] for case in cases])}

    return estimate(mean, patients)[Measure("Dice")].interval


def test_the_interval_is_students_over_patients():
    values = np.random.default_rng(0).uniform(0.6, 0.9, 7).tolist()
    wanted = stats.ttest_1samp(values, 0).confidence_interval()
    assert interval(values, range(7)) == pytest.approx(wanted)
    assert interval(values * 3, [*range(7)] * 3) == pytest.approx(wanted)
    assert interval([0.5, 0.7], [0, 0]) is None and interval([1, 1, 1], range(3)) is None


def test_the_interval_covers_the_truth_for_many_patients():
    samples = np.random.default_rng(0).uniform(0, 1, (100, 70))
    found = [interval(values, range(70)) for values in samples]
    assert 88 <= sum(low < 0.5 < high for low, high in found) < 100


def test_the_control_is_judged_class_by_class(run):
    base = [[[1, 0.5], [2, 0.6], [3, 0.7]]] * 4
    ours = [[[1, 0.6 + e], [2, 0.5 + e], [3, 0.7 + e]] for e in (0.01, -0.01, 0.02, -0.02)]
    result = Result(
        steps=1, seconds=1, shipped_step=1, collapsed=False, warnings=[], cases=list("abcd"),
        numbers=range(4), patients=range(4), outcomes=ours, control=base,
    )  # fmt: skip
    scheme = Scheme(classes=[Label(name=name, value=n) for n, name in enumerate("0abc")])
    gains = Verdict.of(result, read_card(run).model_copy(update={"labels": scheme})).gains
    assert [g.outcome for g in gains.values()] == ["cannot tell", "helped", "hurt", "cannot tell"]


def test_a_note_keeps_its_words_and_loses_its_path(tmp_path):
    save(tmp_path / "images/a.png", photo(1))
    save(tmp_path / "images/blank.png", photo(2) * 0)
    save(tmp_path / "masks/a.png", labels())
    fewlabel.train(tmp_path / "images", tmp_path / "masks", tmp_path / "run", steps=2, config=TINY)
    page = (tmp_path / "run/report.html").read_text()
    assert "look like masks, and are left out." in page and "blank.png" not in page


def test_the_page_works_offline_and_its_overlays_switch(browser, run, shapes):
    page, fetched = browser.new_page(offline=True), []
    page.on("request", lambda request: fetched.append(request.url))
    page.set_content((run / "report.html").read_text())
    assert page.inner_text("h1").startswith("Validation Dice 0.")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert all(url.startswith("data:") for url in fetched) and str(shapes) not in page.content()
    assert page.locator("img.prediction:visible").count() == 4
    page.uncheck("#prediction")
    assert [page.locator(f"img.{n}:visible").count() for n in ("prediction", "truth")] == [0, 4]


def test_names_stay_text_in_the_page(browser, tmp_path):
    name = '"><img id=x src=a> $\\frac$'
    save(tmp_path / "images/a.png", photo(1))
    save(tmp_path / f"images/{name}.png", photo(2))
    save(tmp_path / "masks/a.png", labels())
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": {name: 1}}))
    fewlabel.train(tmp_path / "images", tmp_path / "masks", tmp_path / "run", steps=2, config=TINY)
    page = browser.new_page(offline=True)
    page.set_content((tmp_path / "run/report.html").read_text())
    assert "no validation masks" in page.inner_text("h1") and page.locator("#x").count() == 0
    assert name in page.inner_text("#classes") and name in page.inner_text("figcaption")
