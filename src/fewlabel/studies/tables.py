"""A study's summary as Markdown, CSV, LaTeX and a picture of its curves."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from fewlabel.files import replacing, write_text
from fewlabel.io.tables import to_csv
from fewlabel.metrics.intervals import student_reach
from fewlabel.studies.summary import Row, Summary

CURVES_FILE = "curves.png"
_MARKERS = ("", *"os^vDx")  # One for each round of the ten colours.
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
} | {mark: "\\" + mark for mark in "&%$#_{}"}


def cells(summary: Summary) -> list[list[str]]:
    """A header, then the rows."""

    def shown(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    header = ["Variant", "Labels", "Trials", summary.metric, "Gap closed", "p against lower bound"]
    return [header] + [
        [
            row.name,
            str(row.labeled or "all"),
            f"{len(row.scores)}" + (f" of {row.planned}" if len(row.scores) < row.planned else ""),
            " ± ".join(filter(None, (shown(row.mean, ".4f"), shown(row.deviation, ".4f")))),
            shown(row.gap, ".0%"),
            shown(row.p_lower, ".2g"),
        ]
        for row in summary.rows
    ]


def write_tables(summary: Summary, out: Path) -> None:
    curved = any(row.curves for row in summary.rows)
    picture = f"\n![Validation curves with their 95% bands]({CURVES_FILE})\n" * curved
    write_text(out / "results.md", _markdown(summary) + picture)
    write_text(out / "results.tex", _latex(summary))
    write_text(out / "results.csv", to_csv(map(_facts, summary.rows)))
    if curved:
        with replacing(out / CURVES_FILE) as partial:
            _curves(summary).savefig(partial, dpi=150)


def _facts(row: Row) -> dict[str, object]:
    return {
        "variant": row.name,
        "bound": row.bound,
        "labels": row.labeled or "all",
        "trials": len(row.scores),
        "mean": row.mean,
        "deviation": row.deviation,
        "gap closed": row.gap,
        "p against lower bound": row.p_lower,
        "scores": " ".join(f"{score:.6f}" for score in row.scores),
    }


def _escaped(summary: Summary, escape: Callable[[str], str]) -> tuple[list[list[str]], list[str]]:
    def text(cell: str) -> str:
        return escape(" ".join(cell.split()))

    return [list(map(text, row)) for row in cells(summary)], list(map(text, summary.verdicts))


def _markdown(summary: Summary) -> str:
    (header, *rows), verdicts = _escaped(
        summary, lambda s: re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", s)
    )
    lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
    return "".join(lines) + "".join(f"\n{verdict}\n" for verdict in verdicts)


def _latex(summary: Summary) -> str:
    rows, verdicts = _escaped(summary, lambda s: s.translate(str.maketrans(_LATEX)))
    # The braces keep a name that starts with [ or * from being read as part of the line break.
    header, *body = ("{}" + " & ".join(row) + r" \\" for row in rows)
    table = [r"\begin{tabular}{lrrrrr}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*table, r"\end{tabular}", *(f"% {verdict}" for verdict in verdicts), ""])


def _curves(summary: Summary) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes, rows = figure.subplots(), [row for row in summary.rows if row.curves]
    several = len({row.labeled for row in rows if row.bound != "upper"}) > 1
    lines, names, shown = [], [], []
    for number, row in enumerate(rows):
        places = np.linspace(max(curve[0][0] for curve in row.curves), 1, 50)
        values = np.array([np.interp(places, *np.transpose(curve)) for curve in row.curves])
        mean, color = values.mean(axis=0), colormaps["tab10"](number % 10)
        style = ("--" if row.bound else "-") + _MARKERS[number // 10 % len(_MARKERS)]
        lines += axes.plot(places, mean, style, color=color, markevery=7)
        names.append(row.name + f" ({row.labeled or 'all'})" * several)
        shown += mean[len(mean) // 4 :].tolist()
        if (count := len(values)) > 1:
            reach = student_reach(count) * values.std(axis=0, ddof=1) / count**0.5
            axes.fill_between(places, mean - reach, mean + reach, color=color, alpha=0.12, lw=0)
            shown += [mean[-1] - reach[-1], mean[-1] + reach[-1]]
    # The first rounds are far below the rest, and would squeeze the differences out of sight.
    margin = 0.1 * np.ptp(shown) + 0.005
    axes.set(xlabel="share of the budget", ylabel=f"validation {summary.metric}")
    axes.set_ylim(max(min(shown) - margin, 0), min(max(shown) + margin, 1))
    axes.spines[["top", "right"]].set_visible(False)
    legend = figure.legend(lines, names, loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
