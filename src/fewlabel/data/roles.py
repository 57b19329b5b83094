"""Which cases train and which validate, once it is known which belong together."""

from collections import defaultdict
from collections.abc import Collection

from fewlabel.data.cases import Case, Note, Role
from fewlabel.data.splits import hold_out
from fewlabel.data.survey import Survey
from fewlabel.limits import IGNORED
from fewlabel.options import DataOptions


def assign_roles(
    survey: Survey,
    group: dict[Case, int],
    who: dict[Case, str | None],
    options: DataOptions,
    trained_on: Collection[str],
) -> dict[Case, Role]:
    """A case that would leak a validation `group` into training gets no role."""
    cases = list(group)
    held = {group[case] for case in cases if case.role == "val"}
    if not (given := bool(held)):
        keys: dict[int, list[str]] = defaultdict(list)
        for case in (case for case in cases if case.annotations):
            keys[group[case]].append(who[case] or case.image.name)
        held = hold_out({n: min(names) for n, names in keys.items()}, options.val_fraction)
        held -= {group[case] for case in cases if case.image.name in trained_on}
        held -= _last_teachers(survey, group, held)
    roles: dict[Case, Role] = {}
    for case in cases:
        if group[case] not in held:
            roles[case] = case.role
        elif case.role == "val" or (case.annotations and not given):
            roles[case] = "val"
    if dropped := [case for case in cases if case not in roles]:
        text = (
            f"{len(dropped)} images are left out of training because validation has the same "
            "patient or pixels."
        )
        survey.notes.append(Note(text, str(dropped[0].image)))
    return roles


def _last_teachers(survey: Survey, group: dict[Case, int], held: set[int]) -> set[int]:
    """Groups that must stay in training, since no other would show one of their classes."""
    counts = [
        (group[case], survey.counts.get(case.image, ())) for case in group if case.annotations
    ]
    taught = {label for number, labels in counts if number not in held for label in labels}
    needed = set()
    for number, labels in counts:
        if new := set(labels) - taught - {IGNORED}:
            needed.add(number)
            taught |= new
    return needed
