"""Classes that come with names. Their ids differ from file to file, so the names number them."""

from collections.abc import Sequence

from fewlabel.data.labels.scheme import ONE_CLASS, Key, Label, Reading, Scheme, check_count
from fewlabel.data.labels.tally import Tally
from fewlabel.errors import FewlabelError
from fewlabel.limits import IGNORED
from fewlabel.options import MaskOptions

BACKGROUND_NAMES = ("background", "_background_", "__background__", "bg")
IGNORE_NAMES = ("ignore", "__ignore__", "void")


def named_reading(names: Sequence[str]) -> Reading:
    """The keys "" and "?" are the zero of any mask, and the one class of a mask without names."""
    check_count(len(names))
    classes = [Label(name=name, value=n) for n, name in enumerate(["background", *names])]
    numbers: dict[Key, int] = {name: number for number, name in enumerate(["", *names])}
    numbers.setdefault("?", 1)
    return Reading(Scheme(classes=tuple(classes), named=True), "name", numbers)


def by_name(tallies: Sequence[Tally], options: MaskOptions) -> Reading:
    special: dict[Key, int] = {}
    found = {name for tally in tallies for name in (tally.names or {}).values()}
    for name in found:
        if name == options.ignore or (name.lower() in IGNORE_NAMES and not options.ignore):
            special[name] = IGNORED
        elif name == options.background or name.lower() in BACKGROUND_NAMES:
            special[name] = 0
    names = sorted(name for name in found if name not in special)
    for tally in tallies:
        if tally.names is None and (len(names) > 1 or len(tally.codes) > 2):
            raise FewlabelError(
                f"{tally.where} has values where other masks have class names, so their classes "
                f"cannot be matched. Export all masks in one format. {ONE_CLASS}."
            )
    reading = named_reading(names)
    reading.numbers.update(special)
    return reading
