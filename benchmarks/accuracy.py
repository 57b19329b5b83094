"""Dice of each method on each task, at one time budget. Run it again to resume.

A task is a folder with images, masks, val-images, val-masks, test-images, test-masks and, for a
domain shift, target. Training gets no validation folder, so either split can be scored.
"""

import argparse
import json
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

from measure import fewlabel as command

import fewlabel


def trial(task: Path, run: Path, split: str, options: list[object]) -> float:
    if not (run / "result.json").exists():
        target = ["--target", task / "target"] if (task / "target").exists() else []
        data = "--images", task / "images", "--masks", task / "masks", *target
        cost = command("train", *data, "--out", run, "--val-fraction", 0, *options)
        print(f"{run}: trained in {cost.seconds:.0f} s", flush=True)
    score = run / f"{split}.json"
    if not score.exists():
        fewlabel.predict(run, task / f"{split}-images", out=run / split, overwrite=True)
        found = fewlabel.evaluate(run / split, task / f"{split}-masks")
        score.write_text(json.dumps(found.to_dict()))
    return json.loads(score.read_text())["dice"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", default=["extreme", "supervised"])
    parser.add_argument("--split", choices=["val", "test"], default="val")
    asked = parser.parse_args()
    for task, method in product(asked.tasks, asked.methods):
        scores = []
        for seed in range(asked.seeds):
            run = asked.out / f"{task.name}-{method}-{asked.minutes:g}min-{seed}"
            options = ["--method", method, "--minutes", asked.minutes, "--seed", seed]
            scores.append(trial(task, run, asked.split, options))
        spread = f" ± {stdev(scores):.4f}" if len(scores) > 1 else ""
        print(f"{task.name} {method} {asked.split}: {fmean(scores):.4f}{spread}", flush=True)


if __name__ == "__main__":
    main()
