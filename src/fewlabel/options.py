"""How the user's folders are to be read.

These are plain dataclasses because the command builds its options from them at start-up,
before any slow import.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from fewlabel.errors import FewlabelError

Place = str | PathLike[str]
Places = Place | Iterable[Place]
TaskName = Literal["segmentation", "classification", "detection"]
# The option that gives a task's annotations is what chooses the task.
TRUTH_OPTIONS: dict[TaskName, str] = {
    "segmentation": "masks",
    "classification": "labels",
    "detection": "boxes",
}


def as_paths(places: Places) -> tuple[Path, ...]:
    return (Path(places),) if isinstance(places, str | PathLike) else tuple(map(Path, places))


def option(default: Any, help: str, metavar: str | None = None) -> Any:
    return field(default=default, metadata={"help": help, "metavar": metavar})


@dataclass(frozen=True, kw_only=True)
class Folders:
    """Where the data is. `truth` holds the task's annotations."""

    task: TaskName = "segmentation"
    images: Path
    truth: Path
    unlabeled: tuple[Path, ...] = ()
    target: tuple[Path, ...] = ()
    val_images: Path | None = None
    val_truth: Path | None = None

    @classmethod
    def taken_from(cls, options: dict[str, Any], held: str = "val") -> Self:
        """Remove the options that name places, as the user spells them, and check them.

        `held` is what a message calls the held-out folders.
        """
        given = {task: options.pop(name, None) for task, name in TRUTH_OPTIONS.items()}
        if len(tasks := [task for task, place in given.items() if place is not None]) != 1:
            raise FewlabelError(
                "Give one of --masks (to segment), --labels (to classify) and --boxes (to detect). "
                "If the images lie in one folder per class, give their folder as --labels too."
            )
        task, name, truth = tasks[0], TRUTH_OPTIONS[tasks[0]], Path(given[tasks[0]])
        val_images, val_truth = options.pop("val_images", None), options.pop(f"val_{name}", None)
        if any(options.pop(f"val_{other}", None) for other in TRUTH_OPTIONS.values()):
            raise FewlabelError(f"--{name} goes with --{held}-{name}.")
        if val_images and not val_truth and task != "segmentation":
            val_truth = val_images if task == "classification" and truth.is_dir() else truth
        if (val_images is None) != (val_truth is None):
            raise FewlabelError(f"--{held}-images and --{held}-{name} go together.")
        return cls(
            task=task,
            images=Path(options.pop("images")),
            truth=truth,
            unlabeled=as_paths(options.pop("unlabeled", None) or ()),
            target=as_paths(options.pop("target", None) or ()),
            val_images=val_images and Path(val_images),
            val_truth=val_truth and Path(val_truth),
        )


@dataclass(frozen=True, kw_only=True)
class MaskOptions:
    """Answers to the questions that a set of annotations can raise."""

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
    label_column: str | None = option(None, "The column of classes in a table.", "TITLE")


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
