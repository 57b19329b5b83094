"""Tables as spreadsheets save them, and tables that are safe to open in one."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewlabel.errors import FewlabelError

IMAGE_TITLES = (
    "image", "imagename", "imageid", "imagefile", "imagepath", "filename", "filepath", "file",
    "img", "name", "case", "caseid", "scan", "path", "id",
)  # fmt: skip
_FORMULA = r"\s*[=+\-@]|[\t\r]"


@dataclass(frozen=True)
class Table:
    """Every row is as long as `header`, and none is empty."""

    header: list[str]
    rows: list[list[str]]

    def find(self, titles: Sequence[str]) -> list[int]:
        """The columns that have one of these titles, in their order, in any case or spelling."""
        own = [_plain(title) for title in self.header]
        return [n for title in titles for n, found in enumerate(own) if found == _plain(title)]


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.casefold())


def read_table(path: Path, *columns: Sequence[str]) -> Table:
    """The table below the first row that has, for each of `columns`, one of its titles.

    Cells may be set apart by commas, semicolons, tabs or bars.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = [
            list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True))
            for mark in ",;\t|"
        ]
    except (UnicodeError, csv.Error):
        raise FewlabelError(f"{path} is not a text table. Save it as CSV in UTF-8.") from None
    for rows in tables:
        for number, header in enumerate(rows):
            if sum(map(bool, header)) > 1 and all(map(Table(header, []).find, columns)):
                header, *cells = (_cells(row, len(header)) for row in rows[number:])
                return Table(header, [row for row in cells if any(row) and row != header])
    wanted = " and ".join(repr(titles[0]) for titles in columns)
    others = "s" if len(columns) > 1 else ""
    raise FewlabelError(f"{path} needs a header row that names the column{others} {wanted}.")


def _cells(row: list[str], count: int) -> list[str]:
    """Without the apostrophe that keeps a spreadsheet from running a cell."""
    cells = [re.sub(f"^'(?={_FORMULA})", "", cell.strip("\0").strip()) for cell in row[:count]]
    return cells + [""] * (count - len(cells))


def to_csv(rows: Iterable[Mapping[str, Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    rows = list(rows)
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for line in [*map(list, rows[:1]), *(row.values() for row in rows)]:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell
            for cell in line
        )
    return output.getvalue()
