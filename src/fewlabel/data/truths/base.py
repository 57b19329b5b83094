"""What the rest of the program may ask of a data set's annotations."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

from fewlabel.data.cache import Labels
from fewlabel.data.cases import Case, Note
from fewlabel.data.labels import Label, Scheme
from fewlabel.data.preparation import Orientation
from fewlabel.errors import FewlabelError
from fewlabel.io import Source
from fewlabel.io.formats import caseless
from fewlabel.limits import MAX_CLASSES


class Truth(Protocol):
    @property
    def scheme(self) -> Scheme: ...

    def labels(self, case: Case, turn: Orientation | None = None) -> NDArray[Any]:
        """A mask of class numbers, one class number, or boxes: on the image's own grid."""

    def cache(self, case: Case, turn: Orientation, shape: Sequence[int], stem: Path) -> Labels:
        """The labels for training, on the image as prepared to `shape`."""


@dataclass
class Understanding:
    """`counts` has each annotated image's pixels, boxes or label, by class number."""

    truth: Truth | None = None
    counts: dict[Source, Counter[int]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def class_key(name: str) -> str:
    """Typed names differ in case and spaces, and a spreadsheet may write 1 as 1.0 or 1,0."""
    key = " ".join(caseless(name).replace("_", " ").split())
    return key[:-2] if key[-2:] in (".0", ",0") and key[:-2].lstrip("-").isdecimal() else key


def named_scheme(names: Iterable[str]) -> Scheme:
    """One class for each name, in its commonest spelling. There is no background."""
    spelled: dict[str, str] = {}
    for name, _ in sorted(Counter(names).items(), key=lambda item: (-item[1], item[0])):
        spelled.setdefault(class_key(name), name)
    if len(spelled) > MAX_CLASSES:
        raise FewlabelError(f"There are {len(spelled)} classes and the limit is {MAX_CLASSES}.")
    order = sorted(spelled, key=lambda key: (len(key) if key.isdecimal() else 99, key))
    classes = [Label(name=spelled[key], value=n) for n, key in enumerate(order, start=1)]
    return Scheme(classes=tuple(classes), named=True, background=False)


def numbers_of(scheme: Scheme) -> dict[str, int]:
    return {class_key(name): number for number, name in enumerate(scheme.names)}
