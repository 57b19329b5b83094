"""The score of each method on each task, at one time budget. Run it again to resume.

A task is a folder with images, val-images and test-images, and for each of them masks, boxes or
labels.csv under the same prefix. A domain shift also has target. Training gets no validation
folder, so either split can be scored.
"""

import argparse
import json
from itertools import product
from pathlib import Path

from measure import fewlabel as command
from measure import spread

import fewlabel

MAIN_SCORES = {"masks": "dice", "boxes": "map50", "labels.csv": "auc"}


def trial(task: Path, run: Path, split: str, options: list[object]) -> dict[str, float]:
    """The score, and the seconds that the whole `train` command took."""
    kind = next(name for name in MAIN_SCORES if (task / name).exists())
    cost, scores = run / "cost.json", run / f"{split}.json"
    if not cost.exists():
        target = ["--target", task / "target"] if (task / "target").exists() else []
        data = "--images", task / "images", f"--{Path(kind).stem}", task / kind, *target
        spent = command("train", *data, "--out", run, "--val-fraction", 0, "--overwrite", *options)
        cost.write_text(json.dumps(spent._asdict()))
    if not scores.exists():
        images = task / f"{split}-images"
        fewlabel.predict(run, images, out=run / split, overlays=False, overwrite=True)
        scores.write_text(
            json.dumps(fewlabel.evaluate(run / split, task / f"{split}-{kind}").to_dict())
        )
    return json.loads(cost.read_text()) | {
        "score": json.loads(scores.read_text())[MAIN_SCORES[kind]]
    }


def trial_options(description: str, minutes: float) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tasks", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=minutes)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--split", choices=["val", "test"], default="val")
    return parser


def main() -> None:
    parser = trial_options(__doc__, minutes=10)
    parser.add_argument("--methods", nargs="+", default=["extreme", "supervised"])
    asked, more = parser.parse_known_args()  # Any other option goes to `train`.
    for task, method in product(asked.tasks, asked.methods):
        scores = []
        for seed in range(asked.seeds):
            run = asked.out / f"{task.name}-{method}-{asked.minutes:g}min-{seed}"
            options = ["--method", method, "--minutes", asked.minutes, "--seed", seed, *more]
            scores.append(trial(task, run, asked.split, options)["score"])
        print(f"{task.name} {method} {asked.split}: {spread(scores)}", flush=True)


if __name__ == "__main__":
    main()
