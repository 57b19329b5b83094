"""What the commands print."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fewlabel.training.inspection import Inspection
    from fewlabel.verbs.evaluate import Evaluation

ROLE_NAMES = {
    "labeled": "labelled",
    "unlabeled": "unlabelled",
    "target": "target",
    "val": "validation",
}
_SHOWN_PAIRS, _SHOWN_ALIKE = 5, 10


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [
        [f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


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
        lines = [
            f"  {p['image']}  +  {', '.join(p['masks'])}" for p in facts["pairs"][:_SHOWN_PAIRS]
        ]
        more = len(facts["pairs"]) - len(lines)
        parts.append(
            "\n".join(
                ["Pairs:", *lines, *[f"  ...and {more} more (--json lists all)"] * bool(more)]
            )
        )
    if facts["classes"]:
        rows = [
            (c["name"], c["color"] or c["value"], c["cases"], f"{c['share']:.2%}")
            for c in facts["classes"]
        ]
        parts.append(table([("Class", "Value", "Masks", "Share of pixels"), *rows]))
    if facts["notes"]:
        parts.append("\n".join(f"Note: {note}" for note in facts["notes"]))
    if inspection.plan and not inspection.problems:
        lines = [f"  {choice}\n      {choice.reason}" for choice in inspection.plan.choices]
        parts.append("\n".join(["Plan:", *lines]))
    return "\n\n".join(parts) + "\n"


def describe_evaluation(evaluation: "Evaluation") -> str:
    from fewlabel.verbs.evaluate import METRICS

    units = " or ".join(sorted({score.unit for score in evaluation.scores})) or "px"
    header = (
        "Case",
        "Class",
        "Dice",
        "IoU",
        "Precision",
        "Recall",
        f"HD95 ({units})",
        "Surface Dice",
    )
    rows = [
        (s.case, s.label, *(getattr(s, metric) for metric in METRICS)) for s in evaluation.scores
    ]
    by_class = evaluation.by_class()
    if len(by_class) > 1:
        rows += [("mean", label, *means.values()) for label, means in by_class.items()]
    return table([header, *rows, ("mean", "all", *map(evaluation.mean, METRICS))])
