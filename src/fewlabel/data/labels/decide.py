"""Deciding one label scheme for a whole set of masks, or refusing with the option that would."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewlabel.data.labels.keys import find_space, key_names, parse_key, shared_palette, show_key
from fewlabel.data.labels.named import BACKGROUND_NAMES, IGNORE_NAMES, by_name
from fewlabel.data.labels.scheme import (
    ONE_CLASS,
    Key,
    Label,
    Reading,
    Scheme,
    Space,
    check_count,
    keys_of,
)
from fewlabel.data.labels.tally import NEAR, SMALL_ID, Tally, distances
from fewlabel.errors import FewlabelError
from fewlabel.io.legends import Legend
from fewlabel.io.masks import GREY
from fewlabel.limits import IGNORED
from fewlabel.options import MaskOptions

WHITE = 255 * GREY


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
        return by_name(tallies, options)
    _refuse_instances(tallies, legend)
    palette = shared_palette(tallies)
    space = find_space(tallies, palette)
    names = key_names(legend, space, palette)
    totals = _add_up(tallies, space)
    keys = _true_keys(totals, space, names, options)
    totals.border = _snapped(totals.border, keys, space)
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
    check_count(len(foreground))
    return Reading(_scheme([background, *foreground], space, names, palette), space, numbers)


def _top(tallies: Sequence[Tally]) -> int:
    """The value to write for one merged class: 255 if the masks use it, else 1."""
    return 255 if any(tally.colors or tally.codes.max() >= 255 for tally in tallies) else 1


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
            f"instance ids. {ONE_CLASS}. If each is a class, pass --mask-values each."
        )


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
            {parse_key(text, space) for text in re.split(r"[,; ]+", options.mask_values.strip())}
        )
    keys = [int(key) for key, _ in totals.counts.most_common()]
    rare = 0.02 * sum(totals.counts[key] for key in keys[1:])
    firm = [k for k in keys if totals.solid[k] or totals.counts[k] > rare or k in names]
    small = any(0 < key <= SMALL_ID and key in totals.exact for key in firm)
    numbered = space == "value" and (small or max(keys) <= SMALL_ID)
    if numbered or options.mask_values == "each":
        firm = keys
    kept = [key for key in firm if key in totals.exact]
    for key in (key for key in firm if key not in totals.exact):
        if not kept or distances([key], kept, space == "color").min() > NEAR:
            kept.append(_pure(key, space, names))
    return sorted(set(kept))


def _snapped(counts: Counter[Key], keys: list[int], space: Space) -> Counter[Key]:
    snapped: Counter[Key] = Counter()
    nearest = distances(list(counts), keys, space == "color").argmin(axis=1)
    for index, count in zip(nearest, counts.values(), strict=True):
        snapped[keys[index]] += count
    return snapped


def _pure(key: int, space: Space, names: dict[int, str]) -> int:
    """Noise seldom leaves a peak exactly on black, white or a named colour."""
    targets = [*names, 0, WHITE if space == "color" else 255]
    gaps = distances([key], targets, space == "color")[0]
    return targets[gaps.argmin()] if gaps.min() <= NEAR / 2 else key


def _named(names: dict[int, str], among: tuple[str, ...]) -> int | None:
    return next((key for key, name in names.items() if name.lower() in among), None)


def _ignored(
    keys: list[int], totals: _Totals, space: Space, names: dict[int, str], options: MaskOptions
) -> int | None:
    if options.ignore is not None:
        return None if options.ignore.lower() == "none" else parse_key(options.ignore, space)
    if (named := _named(names, IGNORE_NAMES)) is not None:
        return named
    if -1 in keys:
        return -1
    ids = [key for key in keys if key not in (0, 255)]
    if space != "value" or 255 not in keys or 255 in names or not ids or options.mask_values:
        return None
    if options.background and parse_key(options.background, space) == 255:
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
        if (chosen := parse_key(options.background, space)) not in (0, *keys):
            found = ", ".join(show_key(key, space) for key in keys)
            raise FewlabelError(
                f"No mask has the background {options.background}. They have {found}."
            )
        return chosen
    if (named := _named(names, BACKGROUND_NAMES)) is not None:
        return named
    shade = {key: (palette or {}).get(key, key * (GREY if space == "value" else 1)) for key in keys}
    framing = max(keys, key=totals.border.__getitem__, default=0)
    if palette and shade.get(framing) == 0:
        return framing
    framed = totals.border[framing] > 0.75 * sum(totals.border[key] for key in keys)
    bright = shade.get(framing) == WHITE or (len(keys) == 2 and framing != 0)
    if keys and (0 not in keys or (framed and bright)):
        value = show_key(framing, space)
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
        plain = "foreground" if len(keys) == 2 else show_key(key, space)
        name = names.get(key, plain) if number else "background"
        color = key if space == "color" else None
        if palette:
            color = palette.get(key, 0)
        value = number if space == "color" else key
        classes.append(
            Label(name=name, value=value, color=None if color is None else f"#{color:06x}")
        )
    style = "colors" if space == "color" else "palette" if palette else "values"
    return Scheme(classes=tuple(classes), style=style)  # type: ignore[arg-type]
