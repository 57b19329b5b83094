"""How far a score could move on other patients."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import pvariance

from fewlabel.metrics.base import Measure

MOST_GROUPS = 30


@dataclass(frozen=True)
class Estimate:
    """A score, with a 95% interval if there are enough patients for one."""

    value: float
    interval: tuple[float, float] | None

    @property
    def outcome(self) -> str:
        """For a difference from the control."""
        low, high = self.interval or (0, 0)
        return "helped" if low > 0 else "hurt" if high < 0 else "cannot tell"

    def describe(self, form: str = ".3f") -> str:
        if self.interval is None:
            return f"{self.value:{form}} (too few patients for an interval)"
        low, high = self.interval
        return f"{self.value:{form}} (95% interval {low:{form}} to {high:{form}})"


def estimate(
    score: Callable[[list[int]], Mapping[Measure, float]],
    patients: Sequence[int],
    lowest: float = 0,
) -> dict[Measure, Estimate]:
    """The jackknife: `score` the cases again without each patient, whose images move together.

    For a mean this is Student's interval. Beyond thirty, patients are left out in groups.
    """
    groups = {who: n % MOST_GROUPS for n, who in enumerate(dict.fromkeys(patients))}
    rests = [
        [case for case, who in enumerate(patients) if groups[who] != group]
        for group in set(groups.values())
    ]
    others = [score(rest) if rest else {} for rest in rests]
    return {
        measure: Estimate(value, _interval(value, [one.get(measure) for one in others], lowest))
        for measure, value in score(list(range(len(patients)))).items()
    }


def _interval(
    value: float, others: list[float | None], lowest: float
) -> tuple[float, float] | None:
    # Patients who do not move a score, as those without its class, add no degree of freedom.
    moved = [other for other in others if other is not None and abs(other - value) > 1e-12]
    if None in others or len(moved) < 2:
        return None
    reach = student_reach(len(moved)) * ((len(moved) - 1) * pvariance(moved)) ** 0.5
    return max(value - reach, lowest), min(value + reach, 1.0)


def student_reach(count: int) -> float:
    """Standard errors from the mean of `count` values to the end of its 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 0.975))
