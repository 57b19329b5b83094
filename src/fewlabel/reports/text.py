"""What the commands print."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fewlabel.options import TRUTH_OPTIONS

if TYPE_CHECKING:
    from fewlabel.training.inspection import Inspection

ROLE_NAMES = {
    "labeled": "labelled",
    "unlabeled": "unlabelled",
    "target": "target",
    "val": "validation",
}
_CLASS_TITLES = {
    "segmentation": ("Value", "Masks", "Share of pixels"),
    "classification": ("Number", "Images", "Share of images"),
    "detection": ("Number", "Images", "Share of boxes"),
}
_SHOWN_PAIRS, _SHOWN_ALIKE = 5, 10


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [list(map(_cell, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: object) -> str:
    return f"{value:.4f}" if isinstance(value, float) else "-" if value is None else str(value)


def class_table(inspection: "Inspection") -> list[Sequence[object]]:
    """A header, then a row for each class."""
    rows = [
        (c["name"], c["color"] or c["value"], c["cases"], f"{c['share']:.2%}")
        for c in inspection.classes
    ]
    return [("Class", *_CLASS_TITLES[inspection.survey.task]), *rows]


def describe_problems(problems: Sequence[str]) -> str:
    """Every kind of problem, with no more than a screenful of files for each."""
    kinds = defaultdict(list)
    for problem in problems:
        kinds[problem[-40:]].append(problem)
    lines = [f"{len(problems)} problem{'s' * (len(problems) > 1)}:"]
    for alike in kinds.values():
        lines += [f"- {problem}" for problem in alike[:_SHOWN_ALIKE]]
        if more := len(alike[_SHOWN_ALIKE:]):
            lines.append(f"  ...and {more} more like it.")
    return "\n".join(lines)


def describe_data(inspection: "Inspection", *, pairs: bool = False) -> str:
    facts = inspection.to_dict()
    counts = [
        f"{facts['counts'][role]} {name}"
        for role, name in ROLE_NAMES.items()
        if facts["counts"][role]
    ]
    parts = [f"Images: {', '.join(counts) or 'none'}"]
    if pairs and facts["pairs"]:
        kind = TRUTH_OPTIONS[inspection.survey.task]
        lines = [f"  {p['image']}  +  {', '.join(p[kind])}" for p in facts["pairs"][:_SHOWN_PAIRS]]
        more = len(facts["pairs"]) - len(lines)
        parts.append(
            "\n".join(
                ["Pairs:", *lines, *[f"  ...and {more} more (--json lists all)"] * bool(more)]
            )
        )
    if facts["classes"]:
        parts.append(table(class_table(inspection)))
    if facts["notes"]:
        parts.append("\n".join(f"Note: {note}" for note in facts["notes"]))
    if inspection.plan and not inspection.problems:
        lines = [f"  {choice}\n      {choice.reason}" for choice in inspection.plan.choices]
        parts.append("\n".join(["Plan:", *lines]))
    return "\n\n".join(parts) + "\n"
