"""Whether a set's classes are told apart by value or by colour, and how users spell those."""

import re
from collections.abc import Sequence

import numpy as np

from fewlabel.data.labels.scheme import ONE_CLASS, Space
from fewlabel.data.labels.tally import SMALL_ID, Tally
from fewlabel.errors import FewlabelError
from fewlabel.io.legends import Legend
from fewlabel.io.masks import GREY, pack


def shared_palette(tallies: Sequence[Tally]) -> dict[int, int] | None:
    """The colour of each index in use, if every file with a palette agrees on them."""
    indexed = [(t.codes, t.palette, t.noisy) for t in tallies if t.palette is not None]
    used = {(int(code), int(palette[code])) for codes, palette, _ in indexed for code in codes}
    shared = dict(sorted(used))
    indices, colors = list(shared), list(shared.values())
    agree = len(shared) == len(used) and (
        len(set(colors)) == len(colors)
        or all(len(p) > indices[-1] and (p[indices] == colors).all() for _, p, _ in indexed)
    )
    plain = {int(code) for t in tallies if t.palette is None for code in t.codes}
    covered = plain <= {0, *shared} or max(plain) <= SMALL_ID
    return shared if indexed and agree and covered and not any(n for *_, n in indexed) else None


def find_space(tallies: Sequence[Tally], palette: dict[int, int] | None) -> Space:
    colored = [t for t in tallies if t.colors or (t.palette is not None and palette is None)]
    if not colored:
        return "value"
    greys = (t for t in tallies if not t.colors and t.palette is None and not t.noisy)
    if numbered := next((t for t in greys if 0 < t.codes.max() < 16), None):
        raise FewlabelError(
            f"{numbered.where} has class numbers and {colored[0].where} has colours, so their "
            f"classes cannot be matched. Export all masks in one form. {ONE_CLASS}."
        )
    return "color"


def key_names(legend: Legend, space: Space, palette: dict[int, int] | None) -> dict[int, str]:
    if space == "color":
        return legend.colors
    if not legend.colors:
        return legend.values
    shades = palette or {value: value * GREY for value in range(256)}
    by_color = {v: legend.colors[color] for v, color in shades.items() if color in legend.colors}
    # Without a palette, an export may hold each class's line number.
    return by_color if palette else dict(enumerate(legend.colors.values())) | by_color


def parse_key(text: str, space: Space) -> int:
    if re.fullmatch(r"-?\d+", text := text.strip()):
        return int(text) * (GREY if space == "color" else 1)
    if re.fullmatch("#[0-9a-fA-F]{6}", text):
        code = int(text[1:], 16)
    elif re.fullmatch(r"\d+, *\d+, *\d+", text):
        code = int(pack(np.array(text.split(","), int)))
    else:
        raise FewlabelError(f"{text!r} is neither a mask value nor a colour such as #ff0000.")
    return code if space == "color" or code % GREY else code // GREY


def show_key(key: int, space: Space) -> str:
    return f"#{key:06x}" if space == "color" else str(key)
