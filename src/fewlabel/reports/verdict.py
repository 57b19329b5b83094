"""What a run's scores allow us to say, in plain words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from fewlabel.tasks.overlap import case_dice
from fewlabel.training.result import Result

OVERALL = "all classes"


@dataclass(frozen=True)
class Estimate:
    """A mean over cases, with a 95% interval if they come from more than one patient."""

    mean: float
    interval: tuple[float, float] | None
    cases: int

    @property
    def outcome(self) -> str:
        """For a difference from the control."""
        low, high = self.interval or (0, 0)
        return "helped" if low > 0 else "hurt" if high < 0 else "cannot tell"

    def describe(self, form: str = ".3f") -> str:
        if self.interval is None:
            return f"{self.mean:{form}} (one patient, so no interval)"
        low, high = self.interval
        return f"{self.mean:{form}} (95% interval {low:{form}} to {high:{form}})"


def estimate(values: Sequence[tuple[int, float]], lowest: float = 0.0) -> Estimate:
    """From (patient, value). Student's t over patients, whose own images move together."""
    from scipy.special import stdtrit

    mean = fmean(value for _, value in values)
    residuals: dict[int, float] = defaultdict(float)
    for patient, value in values:
        residuals[patient] += value - mean
    if (patients := len(residuals)) < 2:
        return Estimate(mean, None, len(values))
    error = stdev(residuals.values()) * patients**0.5 / len(values)
    reach = float(stdtrit(patients - 1, 0.975)) * error
    return Estimate(mean, (max(mean - reach, lowest), min(mean + reach, 1.0)), len(values))


def scores(result: Result, names: Sequence[str]) -> list[tuple[str, Estimate]]:
    """Dice overall, then for each class if there are several."""
    cases = list(zip(result.patients, result.dice, strict=True))
    rows = [(OVERALL, [(who, case_dice(dice.values())) for who, dice in cases])]
    for label in _classes(names):
        rows.append((names[label], [(who, dice[label]) for who, dice in cases if label in dice]))
    return [(name, estimate(values)) for name, values in rows if values]


def differences(result: Result, names: Sequence[str]) -> list[tuple[str, Estimate]]:
    """This run minus its control, case by case. A class that is rightly absent counts as 1."""
    cases = list(zip(result.patients, result.dice, result.control or [], strict=False))
    rows = [
        (OVERALL, [(who, case_dice(a.values()) - case_dice(b.values())) for who, a, b in cases])
    ]
    for label in _classes(names):
        pairs = [(who, a.get(label, 1) - b.get(label, 1)) for who, a, b in cases if label in a | b]
        rows.append((names[label], pairs))
    return [(name, estimate(values, lowest=-1.0)) for name, values in rows if values]


def _classes(names: Sequence[str]) -> range:
    return range(1, len(names) if len(names) > 2 else 0)


def verdict(result: Result, names: Sequence[str], *, shifted: bool) -> list[str]:
    """The headline first. `shifted` says that the model is meant for other, target images."""
    if not result.dice:
        lines = [
            "There are no validation masks, so this model's accuracy is unknown.",
            "Look at its predictions, or draw more masks and score them with fewlabel evaluate.",
        ]
    else:
        dice = scores(result, names)[0][1]
        images = f"{dice.cases} held-out image{'s' * (dice.cases > 1)}"
        lines = [f"Validation Dice {dice.describe()} on {images}."]
        if result.shipped_step != result.steps and not result.collapsed:
            lines.append("These images also chose the checkpoint, so the figure is a little high.")
        if shifted:
            lines.append(
                "It holds for the target images only if the validation images are of their kind."
            )
    for name, gain in differences(result, names):
        scope = "" if name == OVERALL else f" for '{name}'"
        lines.append(
            f"Against the labels alone{scope}: {gain.outcome}, by {gain.describe('+.3f')}."
        )
    if result.retreated:
        lines.append("A class began to drain away, so the run went on with the labels alone.")
    if result.collapsed and result.shipped_step != result.steps:
        lines.append(
            f"Training collapsed, so the healthy model of step {result.shipped_step} was kept."
        )
    return lines + [f"Warning: {warning}" for warning in result.warnings]
