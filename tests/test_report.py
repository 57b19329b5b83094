import json
import shutil

import numpy as np
import pytest
from fakes import TINY, labels, photo, save
from playwright.sync_api import sync_playwright
from scipy import stats

import fewlabel
from fewlabel.reports.verdict import differences, estimate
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


def test_the_interval_is_students():
    values = np.random.default_rng(0).uniform(0.6, 0.9, 7)
    wanted = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate(list(enumerate(values))).interval == pytest.approx(wanted)
    assert estimate(list(enumerate(values)) * 3).interval == pytest.approx(wanted)
    assert estimate([(0, 0.5), (0, 0.7)]).interval is None


def test_the_control_is_judged_class_by_class():
    base = [{1: 0.5, 2: 0.6, 3: 0.7}] * 4
    ours = [{1: 0.6 + e, 2: 0.5 + e, 3: 0.7 + e} for e in (0.01, -0.01, 0.02, -0.02)]
    result = Result(
        steps=1, seconds=1, shipped_step=1, collapsed=False, warnings=[], cases=list("abcd"),
        patients=[0, 1, 2, 3], dice=ours, control=base,
    )  # fmt: skip
    found = [gain.outcome for _, gain in differences(result, "0abc")]
    assert found == ["cannot tell", "helped", "hurt", "cannot tell"]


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
