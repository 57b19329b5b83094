"""The manual's snippets run, and its links and lists are complete."""

import dataclasses
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from fakes import TINY, write_config
from typer.testing import CliRunner

import fewlabel
from fewlabel.cli.commands import app
from fewlabel.config import Config, Settings, parse_config, validated
from fewlabel.options import DataOptions
from fewlabel.studies.study import Study, list_trials

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(language, pages=PAGES):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [code for page in pages for code in pattern.findall(page.read_text())]


def commands(pages=PAGES):
    lines = "".join(snippets("sh", pages)).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("fewlabel ")]


@pytest.fixture
def workplace(shapes, tmp_path, monkeypatch):
    for name in ("images", "masks"):
        shutil.copytree(shapes / name, tmp_path / name)
        shutil.copytree(shapes / f"val-{name}", tmp_path / f"test-{name}")
    shutil.copy(shapes / "images/synthetic_007.png", tmp_path / "photo.png")
    monkeypatch.chdir(tmp_path)


def test_the_tutorial_works(workplace):
    brief = ["--steps", "6", "--config", str(write_config(Path("tiny.toml"), TINY))]
    for words in commands([ROOT / "docs/tutorial.md"]):
        words = words[: words.index("--minutes")] + brief if "--minutes" in words else words
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        for draft in Path("drafts").glob("*.png"):
            draft.rename(Path("masks", draft.name))
    assert len(list(Path("masks").iterdir())) == 9 and Path("model.onnx").exists()


def test_the_python_snippets_run_and_onnx_gives_predicts_mask(workplace, run):
    shutil.copytree(run, "run")
    fewlabel.export("run", "model.onnx")
    wanted, masks = fewlabel.load("run").predict("photo.png"), []
    for code in snippets("python"):
        exec(code, names := {})
        masks += [names["mask"]] if "mask" in names else []
    assert len(masks) >= 2 and all((mask == wanted).mean() > 0.995 for mask in masks)


@pytest.mark.parametrize("words", commands(), ids=" ".join)
def test_every_command_uses_options_that_exist(words):
    offered = CliRunner().invoke(app, [words[0], "--help"]).output.split()
    assert [word for word in words if word.startswith("-") and word not in offered] == []


def test_every_settings_snippet_is_valid():
    found = [tomllib.loads(code) for code in snippets("toml")]
    studies = [validated(Study, one) for one in found if "variants" in one]
    assert [len(list_trials(study, {}, None, None)) for study in studies] == [35]
    assert [parse_config(one) != Config() for one in found if "variants" not in one] == [True] * 2


def test_every_setting_and_data_option_is_described():
    sections = [value for _, value in Config() if isinstance(value, Settings)]
    keys = {key for section in sections for key, _ in section}
    assert {
        key for key in keys if f"`{key}`" not in (ROOT / "docs/settings.md").read_text()
    } == set()
    manual = "".join(page.read_text() for page in PAGES)
    options = ["--" + field.name.replace("_", "-") for field in dataclasses.fields(DataOptions)]
    assert [option for option in options if option not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not heading or f"# {heading.replace('-', ' ')}\n" in target.read_text().lower()
