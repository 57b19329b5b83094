"""Ways to turn a batch into a loss. Each is independent of the task."""

from fewlabel.errors import FewlabelError
from fewlabel.methods.base import Method
from fewlabel.methods.extreme import ExtremeConsistency

METHODS: dict[str, type[Method]] = {"extreme": ExtremeConsistency, "supervised": Method}


def find_method(name: str) -> type[Method]:
    if name not in METHODS:
        raise FewlabelError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    return METHODS[name]
