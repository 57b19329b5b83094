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
from fewlabel.metrics import METRICS
from fewlabel.model import Model
from fewlabel.reports import pictures
from fewlabel.reports.text import ROLE_NAMES, class_table
from fewlabel.reports.verdict import Verdict
from fewlabel.training.health import Round
from fewlabel.training.inspection import Inspection
from fewlabel.training.result import Result

SHOWN_AT_EACH_END = 3


def render_report(
    model: Model, verdict: Verdict, inspection: Inspection, rounds: Sequence[Round], deadline: float
) -> str:
    """Past `deadline`, no more cases than the first two are drawn."""
    assert inspection.plan
    scheme, config, result = model.card.labels, inspection.plan.config, verdict.result
    figures: list[dict[str, Any]] = []
    for caption, case, item in _chosen_cases(result, inspection):
        if len(figures) < 2 or time.monotonic() < deadline:
            figures.append({"caption": caption, "name": item.name} | _layers(model, case, item))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewlabel.reports"), autoescape=True
    )
    return environment.get_template("report.html").render(
        lines=model.verdict,
        verdict=verdict,
        troubled=result.collapsed or result.warnings or not result.outcomes,
        curves=_curves(rounds, METRICS[config.task].name, result.shipped_step),
        figures=sorted(figures, key=lambda figure: figure["caption"]),
        colors=[None] * scheme.background
        + [pictures.class_color(n + 1) for n in range(len(scheme.sought))],
        classes=class_table(inspection),
        counts=inspection.counts,
        notes=[note.text for note in inspection.survey.notes],
        roles=ROLE_NAMES,
        choices=inspection.plan.choices,
        config=config,
        result=result,
        duration=duration(result.seconds),
    )


def _chosen_cases(result: Result, inspection: Inspection) -> Iterator[tuple[str, Case, Item]]:
    """The worst and the best in turn, then images that have no label."""
    cases, items = inspection.corpus.cases, inspection.corpus.items
    metric = METRICS[inspection.survey.task]
    merits = [metric.merit(outcome) for outcome in result.outcomes]
    order = sorted(range(len(merits)), key=merits.__getitem__)
    for turn in range(min(len(order), 2 * SHOWN_AT_EACH_END)):
        end, index = ("Best", order.pop()) if turn % 2 else ("Worst", order.pop(0))
        (name, merit), number = merits[index], result.numbers[index]
        caption = f"{end} {turn // 2 + 1}: {name} {merit:.3f}"
        yield caption, cases["val"][number], items["val"][number]
    for role in ("target", "unlabeled"):
        if role == "target" or not merits:
            for case, item in list(zip(cases[role], items[role], strict=True))[:SHOWN_AT_EACH_END]:
                yield f"{ROLE_NAMES[role].capitalize()} image, not scored", case, item


def _layers(model: Model, case: Case, item: Item) -> dict[str, str]:
    prepared, settings = item.image.open(), model.card.input
    flat = settings.dimensions == 2
    shown = pictures.viewable(read_raster(case.image), settings) if flat else prepared
    shape = item.shape if item.labels else shown.shape[1:]
    found = {"truth": item.labels.truth()} if item.labels else {}
    found["prediction"] = model.predictor.predict(prepared, shape)
    depth = pictures.busiest_slice(*found.values())
    image = pictures.picture(shown, depth)
    if model.card.task == "classification":
        names = model.card.labels.names
        true = f"It is {names[found['truth']]}. " if item.labels else ""
        layers = {"remark": f"{true}Predicted: {names[found['prediction'].argmax()]}."}
    else:
        layers = {
            name: _embed(pictures.layer(labels, image.size, depth, shape), "png")
            for name, labels in found.items()
        }
    return layers | {"image": _embed(image, "jpeg")}


def _embed(image: Image.Image, format: str) -> str:
    buffer = io.BytesIO()
    image.save(buffer, format, quality=88)
    return f"data:image/{format};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _curves(rounds: Sequence[Round], metric: str, shipped: int) -> str:
    figure = Figure(figsize=(11, 2.9))
    figure.subplots_adjust(left=0.05, right=0.99, bottom=0.17, top=0.88, wspace=0.22)
    losses, scores, shares = figure.subplots(1, 3)
    lines = [
        (losses, "supervised", "supervised"),
        (losses, "consistency", "consistency"),
        (scores, "val_score", f"validation {metric}"),
        (scores, "agreement", "student against teacher"),
    ]
    for axes, key, label in lines:
        if points := [(one["step"], one[key]) for one in rounds if one.get(key) is not None]:
            axes.plot(*zip(*points, strict=True), ".-", label=label)
            axes.legend(frameon=False)
    for index in range(len(rounds[0]["share"])):
        color = [level / 320 for level in pictures.class_color(index + 1)]
        percent = [100 * one["share"][index] for one in rounds]
        shares.plot([one["step"] for one in rounds], percent, ".-", color=color)
    shares.set_ylim(bottom=0)
    titles = "Loss", "Scores", "Predicted share of each class (%)"
    for axes, title in zip((losses, scores, shares), titles, strict=True):
        axes.axvline(shipped, color="grey", linestyle=":")
        axes.set(title=title, xlabel="step")
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
