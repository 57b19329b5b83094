"""Which cases train and which validate, once it is known which belong together."""

from collections import defaultdict
from collections.abc import Collection, Iterable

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
    cases = sorted((c for c in group if c.annotations), key=lambda case: group[case] in held)
    return {group[case] for case in first_teachers(survey, cases)} & held


def first_teachers(survey: Survey, cases: Iterable[Case]) -> set[Case]:
    """The cases that show a class which none before them does."""
    taught, found = {IGNORED}, set()
    for case in cases:
        if new := set(survey.counts.get(case.image, ())) - taught:
            found.add(case)
            taught |= new
    return found
