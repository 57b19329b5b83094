"""Running a program as a user would, and measuring it from outside."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from statistics import fmean, median, stdev
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def python(*arguments: object) -> Cost:
    """Peak memory is the resident set, as Linux reports it."""
    began = time.monotonic()
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()}")
    return Cost(time.monotonic() - began, usage.ru_maxrss * 1024)


def fewlabel(*arguments: object) -> Cost:
    return python("-m", "fewlabel", *arguments)


def in_turn(repeats: int, *jobs: Callable[[], object]) -> list[list[float]]:
    """Each job's seconds. They alternate, so that a slow spell of the machine hits all alike."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats):
        for own, job in zip(seconds, jobs, strict=True):
            began = time.perf_counter()
            job()
            own.append(time.perf_counter() - began)
    return seconds


def ratio(theirs: Sequence[float], ours: Sequence[float]) -> str:
    """The ratio of the medians, and the range of the turns' own ratios."""
    each = [a / b for a, b in zip(theirs, ours, strict=True)]
    return (
        f"{median(theirs) / median(ours):.2f}× ({min(each):.2f} to {max(each):.2f}; "
        f"{median(theirs):.3g} against {median(ours):.3g})"
    )


def spread(scores: Sequence[float]) -> str:
    return f"{fmean(scores):.4f}" + (f" ± {stdev(scores):.4f}" if len(scores) > 1 else "")
