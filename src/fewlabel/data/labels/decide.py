"""Deciding one label scheme for a whole set of masks, or refusing with the option that would."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewlabel.data.labels.scheme import Key, Label, Reading, Scheme, Space, keys_of
from fewlabel.data.labels.tally import NEAR, SMALL_ID, Tally, distances
from fewlabel.errors import FewlabelError
from fewlabel.io.legends import Legend
from fewlabel.io.masks import GREY, pack
from fewlabel.limits import IGNORED, MAX_CLASSES
from fewlabel.options import MaskOptions

WHITE = 255 * GREY
_BACKGROUND_NAMES = ("background", "_background_", "__background__", "bg")
_IGNORE_NAMES = ("ignore", "__ignore__", "void")
_ONE_CLASS = "If any non-zero value is one class, pass --mask-values nonzero"


@dataclass
class _Totals:
    """Pixel counts by key over all masks, and the keys of each."""

    counts: Counter[Key] = field(default_factory=Counter)
    solid: Counter[Key] = field(default_factory=Counter)
    border: Counter[Key] = field(default_factory=Counter)
    exact: set[Key] = field(default_factory=set)
    files: list[set[Key]] = field(default_factory=list)


def decide(
    tallies: Sequence[Tally], legend: Legend, options: MaskOptions, *, scoring: bool = False
) -> Reading:
    """Masks that are all empty can be scored, but not learned from."""
    if scoring and not any(tally.codes.any() for tally in tallies):
        options = replace(options, mask_values="nonzero")
    if options.mask_values == "nonzero":
        classes = (Label(name="background", value=0), Label(name="foreground", value=_top(tallies)))
        return Reading(Scheme(classes=classes), "nonzero", {0: 0, 1: 1})
    if any(tally.names is not None for tally in tallies):
        return _by_name(tallies, options)
    _refuse_instances(tallies, legend)
    palette = _shared_palette(tallies)
    space = _space(tallies, palette)
    names = _names(legend, space, palette)
    totals = _add_up(tallies, space)
    keys = _true_keys(totals, space, names, options)
    ignored = _ignored(keys, totals, space, names, options)
    keys = [key for key in keys if key != ignored]
    background = _background(keys, totals, space, names, palette, options)
    foreground = [key for key in keys if key != background]
    numbers: dict[Key, int] = {key: number for number, key in enumerate([background, *foreground])}
    if space == "value" and _is_binary_twice(foreground, totals) and not options.mask_values:
        foreground = [max(foreground, key=lambda key: sum(key in file for file in totals.files))]
        numbers[255] = 1
    if ignored is not None:
        numbers[ignored] = IGNORED
    _check_count(len(foreground))
    return Reading(_scheme([background, *foreground], space, names, palette), space, numbers)


def _top(tallies: Sequence[Tally]) -> int:
    """The value to write for one merged class: 255 if the masks use it, else 1."""
    return 255 if any(tally.colors or tally.codes.max() >= 255 for tally in tallies) else 1


def _check_count(classes: int) -> None:
    if not classes:
        raise FewlabelError("Every mask is empty. Draw at least one structure.")
    if classes > MAX_CLASSES:
        raise FewlabelError(
            f"The masks have {classes} values and the limit is {MAX_CLASSES} classes. They may "
            f"be instance ids, or images in place of masks. {_ONE_CLASS}."
        )


def _by_name(tallies: Sequence[Tally], options: MaskOptions) -> Reading:
    """Ids differ from file to file, so classes are numbered in the order of their names."""
    found = {name for tally in tallies for name in (tally.names or {}).values()}
    ignored = {
        n
        for n in found
        if (n.lower() in _IGNORE_NAMES and not options.ignore) or n == options.ignore
    }
    ground = {n for n in found if n.lower() in _BACKGROUND_NAMES or n == options.background}
    names = sorted(found - ignored - ground)
    _check_count(len(names))
    for tally in tallies:
        if tally.names is None and (len(names) > 1 or len(tally.codes) > 2):
            raise FewlabelError(
                f"{tally.where} has values where other masks have class names, so their classes "
                f"cannot be matched. Export all masks in one format. {_ONE_CLASS}."
            )
    numbers: dict[Key, int] = {"?": 1, "": 0} | dict.fromkeys(ground, 0)  # type: ignore[assignment]
    numbers |= dict.fromkeys(ignored, IGNORED) | {n: i for i, n in enumerate(names, start=1)}
    classes = [Label(name=name, value=i) for i, name in enumerate(["background", *names])]
    return Reading(Scheme(classes=tuple(classes), named=True), "name", numbers)


def _refuse_instances(tallies: Sequence[Tally], legend: Legend) -> None:
    """Classes recur from file to file, while the number of objects varies or is large."""
    numbered = [tally for tally in tallies if np.count_nonzero(tally.codes) > 1]
    if legend.values or legend.colors or not numbered or not all(t.objects for t in numbered):
        return
    most = max(numbered, key=lambda tally: tally.objects)
    varies = len({tally.objects for tally in numbered}) > 1
    if most.objects >= (5 if varies else 12):
        raise FewlabelError(
            f"{most.where} numbers {most.objects} separate objects, so the masks seem to hold "
            f"instance ids. {_ONE_CLASS}. If each is a class, pass --mask-values each."
        )


def _shared_palette(tallies: Sequence[Tally]) -> dict[int, int] | None:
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


def _space(tallies: Sequence[Tally], palette: dict[int, int] | None) -> Space:
    colored = [t for t in tallies if t.colors or (t.palette is not None and palette is None)]
    if not colored:
        return "value"
    greys = (t for t in tallies if not t.colors and t.palette is None and not t.noisy)
    if numbered := next((t for t in greys if 0 < t.codes.max() < 16), None):
        raise FewlabelError(
            f"{numbered.where} has class numbers and {colored[0].where} has colours, so their "
            f"classes cannot be matched. Export all masks in one form. {_ONE_CLASS}."
        )
    return "color"


def _names(legend: Legend, space: Space, palette: dict[int, int] | None) -> dict[int, str]:
    if space == "color":
        return legend.colors
    if not legend.colors:
        return legend.values
    shades = palette or {value: value * GREY for value in range(256)}
    by_color = {v: legend.colors[color] for v, color in shades.items() if color in legend.colors}
    # Without a palette, an export may hold each class's line number.
    return by_color if palette else dict(enumerate(legend.colors.values())) | by_color


def _add_up(tallies: Sequence[Tally], space: Space) -> _Totals:
    totals = _Totals()
    for tally in tallies:
        keys = keys_of(tally.codes, tally, space)
        for key, count, solid, border in zip(
            keys, tally.counts, tally.solid, tally.border, strict=True
        ):
            totals.counts[key] += int(count)
            totals.solid[key] += int(solid)
            totals.border[key] += int(border)
        totals.files.append(set(keys))
        totals.exact.update([] if tally.noisy else keys)
    return totals


def _true_keys(
    totals: _Totals, space: Space, names: dict[int, str], options: MaskOptions
) -> list[int]:
    """The keys that are classes. The others are stray pixels, or a true key moved by noise."""
    if options.mask_values not in (None, "each"):
        return sorted(
            {_parse(text, space) for text in re.split(r"[,; ]+", options.mask_values.strip())}
        )
    keys = [int(key) for key, _ in totals.counts.most_common()]
    rare = 0.02 * sum(totals.counts[key] for key in keys[1:])
    firm = [k for k in keys if totals.solid[k] or totals.counts[k] > rare or k in names]
    numbered = space == "value" and (
        max(keys) <= SMALL_ID or any(0 < k <= SMALL_ID and k in totals.exact for k in firm)
    )
    if numbered or options.mask_values == "each":
        firm = keys
    kept = [key for key in firm if key in totals.exact]
    for key in (key for key in firm if key not in totals.exact):
        if not kept or distances([key], kept, space == "color").min() > NEAR:
            kept.append(_pure(key, space, names))
    return sorted(set(kept))


def _pure(key: int, space: Space, names: dict[int, str]) -> int:
    """Noise seldom leaves a peak exactly on black, white or a named colour."""
    targets = [*names, 0, WHITE if space == "color" else 255]
    gaps = distances([key], targets, space == "color")[0]
    return targets[gaps.argmin()] if gaps.min() <= NEAR / 2 else key


def _parse(text: str, space: Space) -> int:
    if re.fullmatch(r"-?\d+", text := text.strip()):
        return int(text) * (GREY if space == "color" else 1)
    if re.fullmatch("#[0-9a-fA-F]{6}", text):
        code = int(text[1:], 16)
    elif re.fullmatch(r"\d+, *\d+, *\d+", text):
        code = int(pack(np.array(text.split(","), int)))
    else:
        raise FewlabelError(f"{text!r} is neither a mask value nor a colour such as #ff0000.")
    return code if space == "color" or code % GREY else code // GREY


def _show(key: int, space: Space) -> str:
    return f"#{key:06x}" if space == "color" else str(key)


def _named(names: dict[int, str], among: tuple[str, ...]) -> int | None:
    return next((key for key, name in names.items() if name.lower() in among), None)


def _ignored(
    keys: list[int], totals: _Totals, space: Space, names: dict[int, str], options: MaskOptions
) -> int | None:
    if options.ignore is not None:
        return None if options.ignore.lower() == "none" else _parse(options.ignore, space)
    if (named := _named(names, _IGNORE_NAMES)) is not None:
        return named
    if -1 in keys:
        return -1
    ids = [key for key in keys if key not in (0, 255)]
    if space != "value" or 255 not in keys or 255 in names or not ids or options.mask_values:
        return None
    if options.background and _parse(options.background, space) == 255:
        return None
    if _is_binary_twice([*ids, 255], totals):
        return None
    return 255 if max(ids) < 255 and min(ids) <= 16 else None


def _is_binary_twice(foreground: list[int], totals: _Totals) -> bool:
    """Masks of 0/1 and masks of 0/255 in one folder."""
    return foreground == [1, 255] and not any({1, 255} <= file for file in totals.files)


def _background(
    keys: list[int],
    totals: _Totals,
    space: Space,
    names: dict[int, str],
    palette: dict[int, int] | None,
    options: MaskOptions,
) -> int:
    """Zero or black, unless the user or a legend says otherwise, or the borders raise a doubt."""
    if options.background is not None:
        if (chosen := _parse(options.background, space)) not in (0, *keys):
            found = ", ".join(_show(key, space) for key in keys)
            raise FewlabelError(
                f"No mask has the background {options.background}. They have {found}."
            )
        return chosen
    if (named := _named(names, _BACKGROUND_NAMES)) is not None:
        return named
    shade = {key: (palette or {}).get(key, key * (GREY if space == "value" else 1)) for key in keys}
    framing = max(keys, key=totals.border.__getitem__, default=0)
    if palette and shade.get(framing) == 0:
        return framing
    framed = totals.border[framing] > 0.75 * sum(totals.border[key] for key in keys)
    bright = shade.get(framing) == WHITE or (len(keys) == 2 and framing != 0)
    if keys and (0 not in keys or (framed and bright)):
        value = _show(framing, space)
        raise FewlabelError(
            f"The masks have {value} on most of their borders. If that is the background, pass "
            f"--background '{value}'. If it is a structure, pass --background "
            f"{next((key for key in keys if key != framing and space == 'value'), 0)}."
        )
    return 0


def _scheme(
    keys: list[int], space: Space, names: dict[int, str], palette: dict[int, int] | None
) -> Scheme:
    classes = []
    for number, key in enumerate(keys):
        plain = "foreground" if len(keys) == 2 else _show(key, space)
        name = names.get(key, plain) if number else "background"
        color = key if space == "color" else (palette or {}).get(key, 0) if palette else None
        value = number if space == "color" else key
        classes.append(
            Label(name=name, value=value, color=None if color is None else f"#{color:06x}")
        )
    style = "colors" if space == "color" else "palette" if palette else "values"
    return Scheme(classes=tuple(classes), style=style)  # type: ignore[arg-type]
