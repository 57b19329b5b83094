"""Errors that the user can act on. The command prints them without a traceback."""

from collections.abc import Iterable
from importlib.util import find_spec


class FewlabelError(Exception):
    """A mistake in the input or the settings. The message names the cause and the remedy."""


class DataError(FewlabelError):
    """Every problem found in one pass over the data."""

    def __init__(self, problems: Iterable[str], summary: str = "") -> None:
        self.problems, self.summary = list(problems), summary
        super().__init__("\n".join([*self.problems, summary]).strip())


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal, after writing a checkpoint."""

    def __init__(self, signal: int) -> None:
        self.signal = signal
        super().__init__("Stopped and saved. The same command resumes the run.")

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return Interrupted, (self.signal,)


def require(extra: str, *modules: str) -> None:
    """Refuse early if an optional part of the package is not installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise FewlabelError(
            f"This needs fewlabel's '{extra}' extra. Install it: pip install {' '.join(missing)}"
        )
