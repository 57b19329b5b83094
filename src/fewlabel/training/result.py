"""`result.json`: what a finished run achieved. Writing it is what finishes the run."""

from fewlabel.config import Settings


class Result(Settings):
    """`dice` has one entry for each of the validation `cases`: Dice by class number.

    `patients` gives cases of one patient the same number, which means nothing outside this file.

    `collapsed` says that the last teacher had lost a class, and `retreated` that
    consistency was given up on the way. `control` is `dice` for the run on
    the labels alone, if there was one.
    """

    steps: int
    seconds: float
    shipped_step: int
    collapsed: bool
    retreated: bool = False
    warnings: list[str]
    cases: list[str]
    patients: list[int]
    dice: list[dict[int, float]]
    control: list[dict[int, float]] | None = None
