"""Decoding files on several threads. The decoders release the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from fewlabel.errors import FewlabelError

Job = TypeVar("Job")
Result = TypeVar("Result")

_VALUES_IN_FLIGHT = 2**27


def attempt_all(
    work: Callable[[Job], Result], jobs: Iterable[Job], *, largest: int = 1, threads: int = 0
) -> Iterator[tuple[Job, Result | FewlabelError]]:
    """Yield each job in order with its result or its refusal, working only a little ahead.

    `largest` is the most values that one job decodes. Large scans are taken one at a time.
    """

    def attempt(job: Job) -> Result | FewlabelError:
        try:
            return work(job)
        except FewlabelError as error:
            return FewlabelError(str(error))  # The traceback would keep the pixels alive.

    ahead = min(2 * min(threads or os.cpu_count() or 1, 16), _VALUES_IN_FLIGHT // largest)
    if ahead < 2:
        yield from ((job, attempt(job)) for job in jobs)
        return
    waiting: deque[tuple[Job, Future[Result | FewlabelError]]] = deque()
    with ThreadPoolExecutor(ahead // 2) as pool:
        for job in jobs:
            waiting.append((job, pool.submit(attempt, job)))
            if len(waiting) == ahead:
                oldest, future = waiting.popleft()
                yield oldest, future.result()
        yield from ((job, future.result()) for job, future in waiting)


def do_all(
    work: Callable[[Job], Result], jobs: Iterable[Job], *, largest: int = 1
) -> Iterator[tuple[Job, Result]]:
    """Like `attempt_all`, but the first refusal is raised."""
    for job, result in attempt_all(work, jobs, largest=largest):
        if isinstance(result, FewlabelError):
            raise result
        yield job, result
