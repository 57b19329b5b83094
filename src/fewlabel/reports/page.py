"""`report.html`: one file that works offline and runs no script."""

import base64
import io
import time
from collections.abc import Iterator, Sequence
from typing import Any

import jinja2
from matplotlib.figure import Figure
from PIL import Image

from fewlabel.console import duration
from fewlabel.data.cache import Item
from fewlabel.data.cases import Case
from fewlabel.io import read_raster
from fewlabel.model import Model
from fewlabel.reports import pictures, verdict
from fewlabel.reports.text import ROLE_NAMES
from fewlabel.tasks.overlap import case_dice
from fewlabel.training.health import Round
from fewlabel.training.inspection import Inspection
from fewlabel.training.result import Result

SHOWN_AT_EACH_END = 3


def render_report(
    model: Model, result: Result, inspection: Inspection, rounds: Sequence[Round], deadline: float
) -> str:
    """Past `deadline`, no more cases than the first two are drawn."""
    assert inspection.plan
    names, config = model.card.labels.names, inspection.plan.config
    figures: list[dict[str, Any]] = []
    for caption, case, item in _chosen_cases(result, inspection):
        if len(figures) < 2 or time.monotonic() < deadline:
            figures.append({"caption": caption, "name": item.name} | _layers(model, case, item))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewlabel.reports"), autoescape=True
    )
    return environment.get_template("report.html").render(
        verdict=verdict.verdict(result, names, shifted=bool(inspection.corpus.cases["target"])),
        troubled=result.collapsed or result.warnings or not result.dice,
        scores=verdict.scores(result, names),
        differences=verdict.differences(result, names),
        curves=_curves(rounds, names, result.shipped_step),
        figures=sorted(figures, key=lambda figure: figure["caption"]),
        colors=[pictures.class_color(label) for label in range(len(names))],
        data=inspection.to_dict(),
        # Notes can name paths on the trainer's machine, which a colleague has no use for.
        notes=[note.split(", such as")[0].rstrip(".") + "." for note in inspection.survey.notes],
        roles=ROLE_NAMES,
        choices=inspection.plan.choices,
        config=config,
        result=result,
        duration=duration(result.seconds),
    )


def _chosen_cases(result: Result, inspection: Inspection) -> Iterator[tuple[str, Case, Item]]:
    """The worst and the best in turn, then images that have no mask."""
    cases, items = inspection.corpus.cases, inspection.corpus.items
    dice = [case_dice(case.values()) for case in result.dice]
    order = sorted(range(len(dice)), key=dice.__getitem__)
    for turn in range(min(len(order), 2 * SHOWN_AT_EACH_END)):
        end, index = ("Best", order.pop()) if turn % 2 else ("Worst", order.pop(0))
        yield (
            f"{end} {turn // 2 + 1}: Dice {dice[index]:.3f}",
            cases["val"][index],
            items["val"][index],
        )
    for role in ("target", "unlabeled"):
        if role == "target" or not dice:
            for case, item in list(zip(cases[role], items[role], strict=True))[:SHOWN_AT_EACH_END]:
                yield f"{ROLE_NAMES[role].capitalize()} image, not scored", case, item


def _layers(model: Model, case: Case, item: Item) -> dict[str, str]:
    prepared, settings = item.image.open(), model.card.input
    masks = {"truth": item.truth.open()} if item.truth else {}
    flat = settings.dimensions == 2
    shown = pictures.viewable(read_raster(case.image), settings) if flat else prepared
    masks["prediction"] = model.predictor.labels(prepared, masks.get("truth", shown[0]).shape)
    depth = pictures.busiest_slice(*masks.values())
    image = pictures.picture(shown, depth)
    layers = {
        name: _embed(pictures.layer(mask, image.size, depth), "png") for name, mask in masks.items()
    }
    return layers | {"image": _embed(image, "jpeg")}


def _embed(image: Image.Image, format: str) -> str:
    buffer = io.BytesIO()
    image.save(buffer, format, quality=88)
    return f"data:image/{format};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _curves(rounds: Sequence[Round], names: Sequence[str], shipped: int) -> str:
    figure = Figure(figsize=(11, 2.9))
    figure.subplots_adjust(left=0.05, right=0.99, bottom=0.17, top=0.88, wspace=0.22)
    losses, scores, shares = figure.subplots(1, 3)
    lines = [
        (losses, "supervised", "supervised"),
        (losses, "consistency", "consistency"),
        (scores, "val_dice", "validation"),
        (scores, "agreement", "student against teacher"),
    ]
    for axes, key, label in lines:
        if points := [(one["step"], one[key]) for one in rounds if one.get(key) is not None]:
            axes.plot(*zip(*points, strict=True), ".-", label=label)
            axes.legend(frameon=False)
    for index in range(len(names) - 1):
        color = [level / 320 for level in pictures.class_color(index + 1)]
        percent = [100 * one["share"][index] for one in rounds]
        shares.plot([one["step"] for one in rounds], percent, ".-", color=color)
    shares.set_ylim(bottom=0)
    titles = "Loss", "Dice", "Predicted share of each class (%)"
    for axes, title in zip((losses, scores, shares), titles, strict=True):
        axes.axvline(shipped, color="grey", linestyle=":")
        axes.set(title=title, xlabel="step")
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
