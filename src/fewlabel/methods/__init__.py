"""Ways to turn a batch into a loss. Each is independent of the task."""

from fewlabel.errors import FewlabelError
from fewlabel.methods.base import Method, Supervised
from fewlabel.methods.cui import Cui
from fewlabel.methods.dong import Dong
from fewlabel.methods.extreme import ExtremeConsistency
from fewlabel.methods.fixmatch import FixMatch
from fewlabel.methods.li import Li
from fewlabel.methods.perone import Perone
from fewlabel.methods.unimatch import UniMatch
from fewlabel.options import TaskName

__all__ = ["METHODS", "Method", "find_method"]

METHODS: dict[str, type[Method]] = {
    "extreme": ExtremeConsistency,
    "supervised": Supervised,
    "li": Li,
    "cui": Cui,
    "perone": Perone,
    "dong": Dong,
    "fixmatch": FixMatch,
    "unimatch": UniMatch,
}


def find_method(name: str, task: TaskName) -> type[Method]:
    suited = {key: method for key, method in METHODS.items() if task in method.tasks}
    if name not in suited:
        fault = f"The method {name!r} makes no sense for {task}"
        fault = fault if name in METHODS else f"There is no method {name!r}"
        raise FewlabelError(f"{fault}. Choose from: {', '.join(suited)}.")
    return suited[name]
