"""How the user's folders are to be read.

These are plain dataclasses because the command builds its options from them at start-up,
before any slow import.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from fewlabel.errors import FewlabelError


def option(default: Any, help: str, metavar: str | None = None) -> Any:
    return field(default=default, metadata={"help": help, "metavar": metavar})


@dataclass(frozen=True, kw_only=True)
class Folders:
    """Where the data is."""

    images: Path
    masks: Path
    unlabeled: tuple[Path, ...] = ()
    target: tuple[Path, ...] = ()
    val_images: Path | None = None
    val_masks: Path | None = None


@dataclass(frozen=True, kw_only=True)
class MaskOptions:
    """Answers to the questions that a set of masks can raise."""

    mask_suffix: str | None = option(
        None, "Of several masks per image, use those whose name has this text.", "TEXT"
    )
    merge_masks: Literal["union", "classes"] | None = option(
        None, "Join several masks per image into one class, or make each a class."
    )
    skip_orphan_masks: bool = option(False, "Leave out masks that have no image.")
    mask_values: str | None = option(
        None,
        "'nonzero': any non-zero value is one class. 'each': every value is a class. "
        "Or the true values, such as 0,128,255, to which all others are snapped.",
        "RULE",
    )
    background: str | None = option(
        None, "The background's value or colour, such as 255 or #ffffff.", "VALUE"
    )
    ignore: str | None = option(
        None, "The value or colour of pixels that were not drawn, or 'none'.", "VALUE"
    )
    resize_masks: bool = option(False, "Resize masks that have their image's aspect ratio.")
    place_masks: Literal["shown", "stored"] | None = option(
        None, "Lay masks on the image as a viewer shows it, or pixel for pixel as it is stored."
    )


@dataclass(frozen=True, kw_only=True)
class DataOptions(MaskOptions):
    """The mask options, and those that only training needs."""

    empty_masks: Literal["background", "unlabeled"] | None = option(
        None, "Whether an empty mask means 'nothing there' or 'not drawn yet'."
    )
    empty_slices: Literal["background", "unlabeled"] | None = option(
        None, "The same for the empty slices of a volume's mask."
    )
    patient_pattern: str | None = option(
        None, "A regular expression that finds the patient in an image's name.", "REGEX"
    )
    patients: str | None = option(None, "A table with an image and a patient column.", "FILE.csv")
    val_fraction: float | None = option(
        None, "Share of labelled patients held out when there are no validation folders.", "SHARE"
    )

    def __post_init__(self) -> None:
        if not 0 <= (self.val_fraction or 0) < 1:
            raise FewlabelError("--val-fraction (data.val_fraction) is a share, such as 0.2.")
