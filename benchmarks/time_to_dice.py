"""How much sooner fewlabel reaches the Dice that each peer ends with. Run it again to resume.

Tasks are laid out as for accuracy.py. Each peer trains for --minutes. fewlabel then gets ever
longer budgets, until its mean over the seeds has caught up with them all.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from accuracy import trial, trial_options
from measure import python, spread

import fewlabel

PEERS = ("nnunet", "monai_unet", "mean_teacher", "pretrained_unet")
SHARES = (1 / 20, 1 / 10, 1 / 8, 1 / 5, 1 / 4, 1 / 2, 1)


def run_peer(
    peer: str, task: Path, out: Path, options: list[object], split: str
) -> dict[str, float]:
    if not (out / "training.json").exists():
        python(Path(__file__).parent / f"peers/{peer}.py", task, out, *options, "--split", split)
    dice = fewlabel.evaluate(out / split, task / f"{split}-masks").dice
    return json.loads((out / "training.json").read_text()) | {"score": dice}


def mean(runs: list[dict[str, float]], key: str) -> float:
    return fmean(run[key] for run in runs)


def describe(runs: list[dict[str, float]]) -> str:
    return f"{spread([run['score'] for run in runs])} in {mean(runs, 'seconds'):.0f} s"


def race(task: Path, asked: argparse.Namespace) -> None:
    plan = fewlabel.check(task / "images", task / "masks", device="cpu").plan.config
    sizes = ["--longer-side", plan.input.longer_side, "--patch", *plan.sampling.patch]
    waiting = {}
    for peer in PEERS if plan.input.dimensions == 2 else PEERS[:-1]:
        waiting[peer] = runs = [
            run_peer(
                peer,
                task,
                asked.out / f"{task.name}-{peer}-{seed}",
                [asked.minutes, seed, *sizes],
                asked.split,
            )
            for seed in range(asked.peer_seeds)
        ]
        print(f"{task.name} {peer}: {describe(runs)}, {mean(runs, 'steps'):.0f} steps", flush=True)
    for minutes in (share * asked.minutes for share in SHARES):
        ours = [
            trial(
                task,
                asked.out / f"{task.name}-extreme-{minutes:g}min-{seed}",
                asked.split,
                ["--minutes", minutes, "--seed", seed],
            )
            for seed in range(asked.seeds)
        ]
        print(f"{task.name} fewlabel: {describe(ours)}", flush=True)
        for peer, runs in list(waiting.items()):
            if mean(ours, "score") >= mean(runs, "score"):
                print(
                    f"  passes {peer} {mean(runs, 'seconds') / mean(ours, 'seconds'):.1f}× sooner"
                )
                del waiting[peer]
        if not waiting:
            return
    print(f"  stays behind {' and '.join(waiting)}")


def main() -> None:
    parser = trial_options(__doc__, minutes=4)
    parser.add_argument("--peer-seeds", type=int, default=3)
    asked = parser.parse_args()
    for task in asked.tasks:
        race(task, asked)


if __name__ == "__main__":
    main()
