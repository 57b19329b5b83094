"""From the trials' scores to what can be claimed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, stdev

from fewlabel.studies.study import Bound, Trial
from fewlabel.studies.trials import Record

FEWEST_TRIALS = 3
LEVEL = 0.05


@dataclass
class Row:
    """One variant at one count of labels. `gap` is the share closed between the two bounds."""

    name: str
    bound: Bound | None
    labeled: int | None
    planned: int = 0
    scores: list[float] = field(default_factory=list)
    curves: list[tuple[tuple[float, float], ...]] = field(default_factory=list)
    gap: float | None = None
    p_lower: float | None = None

    @property
    def mean(self) -> float | None:
        return fmean(self.scores) if self.scores else None

    @property
    def deviation(self) -> float | None:
        return stdev(self.scores) if len(self.scores) > 1 else None


@dataclass(frozen=True)
class Summary:
    """`verdicts` has one sentence for each count of labels, on the best against the runner-up."""

    metric: str
    rows: list[Row]
    verdicts: list[str]


def p_value(first: Row, second: Row) -> float | None:
    """Welch's two-sided test over the seeds."""
    from scipy.stats import ttest_ind_from_stats

    rows = first, second
    if min(len(row.scores) for row in rows) < FEWEST_TRIALS or not any(r.deviation for r in rows):
        return None
    moments = [value for row in rows for value in (row.mean, row.deviation, len(row.scores))]
    return float(ttest_ind_from_stats(*moments, equal_var=False).pvalue)


def summarize(metric: str, trials: Iterable[tuple[Trial, Record | None]]) -> Summary:
    rows: dict[tuple[str, int | None], Row] = {}
    for trial, record in trials:
        row = rows.setdefault(
            (trial.name, trial.labeled), Row(trial.name, trial.bound, trial.labeled)
        )
        row.planned += 1
        if record and record.score is not None:
            row.scores.append(record.score)
            row.curves += [record.curve] if record.curve else []
    uppers = [row for row in rows.values() if row.bound == "upper"]
    by_count = defaultdict(list)
    for row in rows.values():
        if row.bound != "upper":
            by_count[row.labeled].append(row)
    for rivals in by_count.values():
        _set_against_bounds(rivals, uppers[0].mean if uppers else None)
    verdicts = [_verdict(rivals) for rivals in by_count.values() if len(rivals) > 1]
    return Summary(
        metric, [row for rivals in by_count.values() for row in rivals] + uppers, verdicts
    )


def _set_against_bounds(rivals: list[Row], upper: float | None) -> None:
    """Of several bounds of a kind, the first counts."""
    lower = next((row for row in rivals if row.bound == "lower"), None)
    if lower is None or lower.mean is None:
        return
    for row in rivals:
        if not row.bound and row.mean is not None:
            row.p_lower = p_value(row, lower)
            if upper is not None and upper > lower.mean:
                row.gap = (row.mean - lower.mean) / (upper - lower.mean)


def _verdict(rivals: list[Row]) -> str:
    scope = f"With {rivals[0].labeled} labels" if rivals[0].labeled else "With all labels"
    if unscored := [row.name for row in rivals if not row.scores]:
        return f"{scope}: cannot tell, since {unscored[0]} has no finished trial."
    best, second = sorted(rivals, key=lambda row: -fmean(row.scores))[:2]
    lead = f"{best.name} leads {second.name} by {fmean(best.scores) - fmean(second.scores):.4f}"
    if (p := p_value(best, second)) is None:
        return f"{scope}: cannot tell. {lead}, but a test needs {FEWEST_TRIALS} differing trials."
    answer = f"{best.name} is best" if p < LEVEL else "cannot tell"
    return f"{scope}: {answer}. {lead} (Welch's test, p = {p:.2g})."
