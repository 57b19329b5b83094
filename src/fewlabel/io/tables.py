"""Tables as spreadsheets save them, and tables that are safe to open in one."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fewlabel.errors import FewlabelError


def read_columns(path: Path, columns: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Read the columns that have one of the given titles each, preferring earlier titles.

    The header may be in any case and below other lines, with commas, semicolons, tabs or bars.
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
        for number, row in enumerate(rows):
            if places := _find_columns(row, columns):
                cells = [[*line, *[""] * len(row)] for line in rows[number + 1 :]]
                picked = [tuple(line[place].strip() for place in places) for line in cells]
                return [line for line in picked if any(line)]
    wanted = " and ".join(repr(titles[0]) for titles in columns)
    raise FewlabelError(f"{path} needs a header row with the columns {wanted}.")


def _find_columns(row: list[str], columns: Sequence[Sequence[str]]) -> list[int]:
    header = [re.sub(r"[\W_]", "", cell.casefold()) for cell in row]
    places = [next((header.index(t) for t in titles if t in header), -1) for titles in columns]
    return [] if -1 in places else places


def to_csv(rows: Iterable[Mapping[str, Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    rows = list(rows)
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for line in [*map(list, rows[:1]), *(row.values() for row in rows)]:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell
            for cell in line
        )
    return output.getvalue()
