"""The paper's studies of vessels, on the splits of the other benchmarks. Run it again to resume.

The folder holds the tasks `stare` and `hrf`, laid out as for accuracy.py, and `stare-all` and
`hrf-all`, which are the same with a mask for every training image.
"""

import argparse
from pathlib import Path

import tomli_w

import fewlabel
from fewlabel.config import MildSettings, read_settings
from fewlabel.studies.summary import Row, p_value

STUDIES = Path(__file__).parents[1] / "studies"
DATA = {
    "table-1a-stare": {"data": "stare"},
    "table-1b": {"data": "hrf", "target": "stare"},
    "table-2": {"data": "hrf"},
}
FOLDERS = ("images", "masks", "val-images", "val-masks", "test-images", "test-masks")


def data_set(tasks: Path, name: str) -> dict[str, object]:
    places = {folder.replace("-", "_"): f"{name}-all/{folder}" for folder in FOLDERS}
    return places | {"first": sorted(mask.stem for mask in (tasks / name / "masks").iterdir())}


def print_leads(rows: list[Row]) -> None:
    """The paper's claims set its method against each other row."""
    ours = next(row for row in rows if row.name == "Extreme Consistency")
    for row in rows:
        if row is not ours and (p := p_value(ours, row)) is not None:
            print(f"{ours.name} against {row.name}: {ours.mean - row.mean:+.4f}, p = {p:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=DATA, default=DATA)
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--papers-tb", action="store_true", help="in place of the default recipe's")
    asked, settings = parser.parse_args(), read_settings(STUDIES / "on-a-cpu.toml")
    if asked.papers_tb:  # Its shift of 32 px is for patches of 256, and these have 96.
        settings["mild"] = MildSettings(shift=12).model_dump()
    asked.out.mkdir(parents=True, exist_ok=True)
    for table in asked.tables:
        sets = {key: data_set(asked.tasks, name) for key, name in DATA[table].items()}
        study = asked.out / f"{table}.toml"
        study.write_text(tomli_w.dumps(read_settings(STUDIES / study.name) | sets))
        comparison = fewlabel.compare(
            study, asked.out / table, root=asked.tasks, steps=asked.steps, seeds=asked.seeds,
            config=settings,
        )  # fmt: skip
        print(comparison.describe())
        print_leads(comparison.summary.rows)


if __name__ == "__main__":
    main()
