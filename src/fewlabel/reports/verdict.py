"""What a run's scores allow us to say, in plain words."""

from dataclasses import dataclass
from typing import Self

from fewlabel.metrics import METRICS, Measure, Outcome
from fewlabel.metrics.intervals import Estimate, estimate
from fewlabel.model import Card
from fewlabel.options import TRUTH_OPTIONS
from fewlabel.training.result import Result


@dataclass(frozen=True)
class Verdict:
    """`gains` are this run's scores minus its control's, on the same cases.

    There are none for a run that was too short to differ from its control.
    """

    result: Result
    card: Card
    scores: dict[Measure, Estimate]
    gains: dict[Measure, Estimate]

    @classmethod
    def of(cls, result: Result, card: Card) -> Self:
        # Of two classes that exclude each other, each has the score of both.
        several = len(card.labels.sought) > 1 + (card.task == "classification")

        def scores(outcomes: list[Outcome], cases: list[int]) -> dict[Measure, float]:
            found = METRICS[card.task].scores([outcomes[case] for case in cases])
            return {key: value for key, value in found.items() if key.label is None or several}

        def gains(cases: list[int]) -> dict[Measure, float]:
            ours, theirs = scores(result.outcomes, cases), scores(result.control or [], cases)
            return {key: value - theirs[key] for key, value in ours.items() if key in theirs}

        who = result.patients
        return cls(
            result,
            card,
            estimate(lambda cases: scores(result.outcomes, cases), who) if who else {},
            estimate(gains, who, lowest=-1.0) if result.control and not result.too_short else {},
        )

    def subject(self, measure: Measure) -> str:
        return "all classes" if measure.label is None else self.card.labels.names[measure.label]

    def lines(self, *, shifted: bool) -> list[str]:
        """The headline first. `shifted` says that the model is meant for other, target images."""
        result, lines = self.result, self._headline(shifted)
        for measure, gain in self.gains.items():
            scope = "" if measure.label is None else f" for '{self.subject(measure)}'"
            lines.append(
                f"Against the labels alone{scope}: {gain.outcome}, by {gain.describe('+.3f')} "
                f"in {measure.name}."
            )
        if result.too_short:
            lines.append("The budget was too short to begin on the unlabelled images.")
        if result.set_aside:
            lines.append(
                f"{result.set_aside} unlabelled images were set aside, since the model found "
                "nothing familiar in them. If it is meant for such images, give them as --target."
            )
        if result.retreated:
            lines.append("A class began to drain away, so the run went on with the labels alone.")
        if result.collapsed and result.shipped_step != result.steps:
            lines.append(
                f"Training collapsed, so the healthy model of step {result.shipped_step} was kept."
            )
        return lines + [f"Warning: {warning}" for warning in result.warnings]

    def _headline(self, shifted: bool) -> list[str]:
        result, kind = self.result, TRUTH_OPTIONS[self.card.task]
        if not self.scores:
            return [
                f"There are no validation {kind}, so this model's accuracy is unknown.",
                f"Look at its predictions, or score them on more {kind} with fewlabel evaluate.",
            ]
        images = f"{len(result.cases)} held-out image{'s' * (len(result.cases) > 1)}"
        lines = [
            f"Validation {measure.name} {score.describe()} on {images}."
            for measure, score in self.scores.items()
            if measure.label is None
        ]
        if result.shipped_step != result.steps and not result.collapsed:
            lines.append("These images also chose the checkpoint, so the figure is a little high.")
        if shifted:
            lines.append(
                "It holds for the target images only if the validation images are of their kind."
            )
        return lines
