"""What training, reports and studies may ask about a task's scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from numpy.typing import NDArray

# One case's prediction set against its truth, in a form that JSON can hold.
Outcome = list[Any]


class Measure(NamedTuple):
    """A score's name, and its class's number unless it is for all classes."""

    name: str
    label: int | None = None


class Metric(ABC):
    name: ClassVar[str]

    @abstractmethod
    def outcome(self, found: NDArray[Any], wanted: NDArray[Any]) -> Outcome: ...

    @abstractmethod
    def scores(self, outcomes: Sequence[Outcome]) -> dict[Measure, float]:
        """Those that these cases define, the main one first. Each is in [0, 1]."""

    def score(self, outcomes: Sequence[Outcome]) -> float:
        return next(iter(self.scores(outcomes).values()))

    def merit(self, outcome: Outcome) -> tuple[str, float]:
        """How well one case went, and in what terms."""
        return self.name, self.score([outcome])
