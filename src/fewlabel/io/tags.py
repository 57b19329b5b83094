"""The class of each image, as a table gives it."""

from dataclasses import dataclass
from pathlib import Path

from fewlabel.errors import FewlabelError
from fewlabel.io.tables import IMAGE_TITLES, Table, read_table

LABEL_TITLES = (
    "label", "labels", "class", "classname", "diagnosis", "dx", "category", "target", "finding",
)  # fmt: skip
_NO_LABEL = ("", "na", "n/a", "#n/a", "nan", "null", "?", "unlabeled", "unlabelled")


@dataclass(frozen=True)
class Tag:
    """`name` is the image's, as the table or folder `path` has it."""

    name: str
    label: str
    path: Path
    alone = False

    def __str__(self) -> str:
        return f"{self.label} ({self.path})"


def is_label(text: str) -> bool:
    return text.casefold() not in _NO_LABEL


def read_tags(path: Path, column: str | None) -> list[Tag]:
    table = read_table(path, IMAGE_TITLES)
    images = table.find(IMAGE_TITLES)[0]
    labels = _label_column(table, images, column, path)
    return [
        Tag(row[images], row[labels], path)
        for row in table.rows
        if row[images] and is_label(row[labels])
    ]


def _label_column(table: Table, images: int, asked: str | None, path: Path) -> int:
    others = [n for n, title in enumerate(table.header) if title and n != images]
    found = table.find([asked]) if asked else table.find(LABEL_TITLES) or others
    if len(found) != 1:
        titles = ", ".join(repr(table.header[n]) for n in others)
        raise FewlabelError(
            f"{path}: which column holds the class? Pass --label-column with one of {titles}."
        )
    return found[0]
