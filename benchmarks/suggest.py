"""Ten random masks, then ten more: those of `suggest` against random ones. Run again to resume.

The task is a folder with images, masks for all of them, test-images and test-masks.
Both second rounds start from the first round's model.
"""

import argparse
import random
import shutil
from pathlib import Path
from statistics import fmean, stdev

import fewlabel

PICKS = 10


def train(task: Path, folder: Path, names: list[str], **options: object) -> Path:
    if not (folder / "run/result.json").exists():
        (folder / "masks").mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copy(task / "masks" / f"{name}.png", folder / "masks")
        fewlabel.train(task / "images", folder / "masks", folder / "run", val_fraction=0, **options)
    return folder / "run"


def score(task: Path, run: Path) -> float:
    fewlabel.predict(run, task / "test-images", out=run / "test", overwrite=True)
    return fewlabel.evaluate(run / "test", task / "test-masks").dice


def trial(task: Path, out: Path, seed: int, steps: int) -> dict[str, float]:
    names = sorted(path.stem for path in (task / "masks").iterdir())
    random.Random(seed).shuffle(names)
    first = train(task, out / "first", names[:PICKS], seed=seed, steps=steps)
    suggested = [one.source.name for one in fewlabel.suggest(first, task / "images", n=PICKS)]
    scores = {"first": score(task, first)}
    for name, more in {"random": names[PICKS : 2 * PICKS], "suggested": suggested}.items():
        chosen = names[:PICKS] + more
        run = train(task, out / name, chosen, seed=seed, steps=steps, start_from=first)
        scores[name] = score(task, run)
    print(f"seed {seed}: {scores}", flush=True)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=400)
    asked = parser.parse_args()
    trials = [trial(asked.task, asked.out / str(seed), seed, asked.steps) for seed in range(3)]
    for name in trials[0]:
        scores = [one[name] for one in trials]
        print(f"{name}: {fmean(scores):.4f} ± {stdev(scores):.4f}")


if __name__ == "__main__":
    main()
