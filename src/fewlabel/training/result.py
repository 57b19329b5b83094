"""`result.json`: what a finished run achieved. Writing it is what finishes the run."""

from fewlabel.config import Settings
from fewlabel.metrics import Outcome


class Result(Settings):
    """`outcomes` has one entry for each of the validation `cases`, as the task's metric keeps it.

    `numbers` are their places in the split's list of validation images.
    `patients` gives cases of one patient the same number, which means nothing outside this file.

    `collapsed` says that the last teacher had lost a class, `retreated` that
    consistency was given up on the way, and `too_short` that it never began. `set_aside` counts
    the unlabelled images that were taken for another subject's. `control` is `outcomes` for the
    run on the labels alone, if there was one.
    """

    steps: int
    seconds: float
    shipped_step: int
    collapsed: bool
    retreated: bool = False
    too_short: bool = False
    set_aside: int = 0
    warnings: list[str]
    cases: list[str]
    numbers: list[int]
    patients: list[int]
    outcomes: list[Outcome]
    control: list[Outcome] | None = None

    def beside(self, control: "Result") -> "Result":
        """With the control's outcomes, on the cases that there was time to score in both runs."""
        theirs = dict(zip(control.numbers, control.outcomes, strict=True))
        kept = [index for index, number in enumerate(self.numbers) if number in theirs]
        by_case = ("cases", "numbers", "patients", "outcomes")
        lists = {name: [getattr(self, name)[index] for index in kept] for name in by_case}
        return self.model_copy(update=lists | {"control": [theirs[n] for n in lists["numbers"]]})
