"""How well `predict --table`'s confidence ranks cases by their true Dice.

Usage: python benchmarks/confidence.py RUN IMAGES MASKS
"""

import csv
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from scipy.stats import spearmanr

import fewlabel


def main(run: str, images: str, masks: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        fewlabel.predict(run, images, out=out, table=True)
        rows = list(csv.DictReader(Path(out, "cases.csv").read_text().splitlines()))
        scores = fewlabel.evaluate(out, masks).scores
    dice = [fmean([s.dice for s in scores if s.case == row["case"]] or [1]) for row in rows]
    correlation = spearmanr([float(row["confidence"]) for row in rows], dice).statistic
    print(f"Spearman correlation {correlation:.2f} over {len(rows)} cases")


if __name__ == "__main__":
    main(*sys.argv[1:])
