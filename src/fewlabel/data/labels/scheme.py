"""The classes of a data set, and the ways between them and the user's own values."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fewlabel.config import Settings
from fewlabel.data.labels.tally import Tally, distances, runs
from fewlabel.errors import FewlabelError
from fewlabel.io.masks import GREY, Mask, unpack
from fewlabel.limits import MAX_CLASSES

# What identifies a class across files: a value, a colour or a name. Under "nonzero" it is 0 or 1.
Space = Literal["value", "color", "name", "nonzero"]
Key = int | str

ONE_CLASS = "If any non-zero value is one class, pass --mask-values nonzero"


def check_count(classes: int) -> None:
    if not classes:
        raise FewlabelError("Every mask is empty. Draw at least one structure.")
    if classes > MAX_CLASSES:
        raise FewlabelError(
            f"The masks have {classes} classes and the limit is {MAX_CLASSES}. They may "
            f"be instance ids, or images in place of masks. {ONE_CLASS}."
        )


class Label(Settings):
    name: str
    value: Annotated[int, Field(ge=0, lt=2**31)]
    color: Annotated[str, Field(pattern="^#[0-9a-f]{6}$")] | None = None


class Scheme(Settings):
    """`style` is how a PNG is written; volumes always get values.

    `named` says that the values are fewlabel's own, for classes that came with names only.
    `background` says that class 0 is the background, as it is in masks.
    """

    classes: Annotated[tuple[Label, ...], Field(min_length=1, max_length=MAX_CLASSES + 1)]
    style: Literal["values", "palette", "colors"] = "values"
    named: bool = False
    background: bool = True

    @property
    def names(self) -> list[str]:
        return [label.name for label in self.classes]

    @property
    def sought(self) -> list[str]:
        """The names of the classes to be found."""
        return self.names[self.background :]

    def values(self, labels: NDArray[np.uint8]) -> NDArray[Any]:
        values = [label.value for label in self.classes]
        return np.array(values, np.min_scalar_type(max(values)))[labels]

    def picture(self, labels: NDArray[np.uint8]) -> tuple[NDArray[Any], NDArray[np.uint8] | None]:
        """Pixels for a PNG, and its palette if it has one."""
        if self.style == "values":
            return self.values(labels), None
        colors = unpack([int((c.color or "#0")[1:], 16) for c in self.classes]).astype(np.uint8)
        if self.style == "colors":
            return colors[labels], None
        palette = np.zeros((256, 3), np.uint8)
        palette[[label.value for label in self.classes]] = colors
        return self.values(labels), palette


def keys_of(codes: NDArray[Any], mask: Mask | Tally, space: Space) -> list[Key]:
    """A mask's own codes, in the terms that the whole set shares."""
    if space == "nonzero":
        return (codes != 0).astype(int).tolist()
    if space == "name":
        return [(mask.names or {}).get(code, "?") if code else "" for code in codes.tolist()]
    if space == "color" and not mask.colors:
        codes = codes.astype(np.int64) * GREY if mask.palette is None else mask.palette[codes]
    return codes.tolist()


@dataclass(frozen=True)
class Reading:
    """How to turn this set's masks into class numbers. Unknown keys snap to the nearest known."""

    scheme: Scheme
    space: Space
    numbers: dict[Key, int]

    def labels(self, mask: Mask) -> NDArray[np.uint8]:
        codes, lengths = runs(mask.codes)
        distinct, which = np.unique(codes, return_inverse=True)
        return np.repeat(self.classify(distinct, mask)[which], lengths).reshape(mask.codes.shape)

    def knows(self, tally: Tally) -> bool:
        return all(key in self.numbers for key in keys_of(tally.codes, tally, self.space))

    def classify(self, codes: NDArray[Any], mask: Mask | Tally) -> NDArray[np.uint8]:
        keys = keys_of(codes, mask, self.space)
        if all(key in self.numbers for key in keys):
            return np.array([self.numbers[key] for key in keys], np.uint8)
        nearest = distances(keys, list(self.numbers), self.space == "color").argmin(axis=1)
        return np.array(list(self.numbers.values()), np.uint8)[nearest]
