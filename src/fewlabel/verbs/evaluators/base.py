"""What `evaluate` returns for any task."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from fewlabel.data.listing import Entry, match
from fewlabel.errors import DataError
from fewlabel.io import Source
from fewlabel.io.formats import without_extension
from fewlabel.options import MaskOptions


class Evaluation(Protocol):
    """`unscored` counts the predictions that have no truth."""

    @property
    def unscored(self) -> int: ...

    def to_dict(self) -> dict[str, Any]: ...

    def rows(self) -> list[dict[str, Any]]:
        """For CSV."""

    def describe(self) -> str: ...


def pair_entries(
    names: Sequence[str], truth: Path, entries: Sequence[Entry], options: MaskOptions
) -> tuple[dict[int, list[Any]], int]:
    """The true entries of each prediction that has any, and how many entries have no prediction."""
    numbers = {
        Source(without_extension(name), "photo", (Path(name),)): n for n, name in enumerate(names)
    }
    pairing = match(list(numbers), entries)
    if len(numbers) < len(names):
        pairing.problems.append("The predictions name an image twice.")
    if not options.skip_orphan_masks:
        pairing.problems += [
            f"{e}: no prediction has its name." for e in pairing.orphans if e.alone
        ]
    if pairing.problems or not pairing.annotations:
        raise DataError(pairing.problems or [f"{truth} names none of the predicted images."])
    return {numbers[image]: own for image, own in pairing.annotations.items()}, len(pairing.orphans)


def describe_coverage(cases: int, unpredicted: int) -> str:
    others = f" {unpredicted} more have no prediction." if unpredicted else ""
    return f"{cases} images were scored.{others}"
