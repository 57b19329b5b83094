"""Errors that the user can act on. The command prints them without a traceback."""

from collections.abc import Iterable


class FewlabelError(Exception):
    """A mistake in the input or the settings. The message names the cause and the remedy."""


class DataError(FewlabelError):
    """Every problem found in one pass over the data."""

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(self.problems))
