"""Progress and notes, on standard error."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_SECONDS_BETWEEN_LINES = 30


def printable(text: str) -> str:
    """File and class names must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def say(text: str) -> None:
    console.print(printable(text))


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(max(seconds, 0)), 60)
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"


@contextmanager
def progress_bar(title: str, start: float = 0.0) -> Iterator[Callable[[float, str], None]]:
    """Yields `show(share done, remark)`. A log file gets an occasional line in place of a bar."""
    columns = TextColumn(title), BarColumn(), TaskProgressColumn()
    status = TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, status, console=console, transient=True, refresh_per_second=2)
    task, began = bar.add_task("", total=1), time.monotonic()
    last_line = began

    def show(share: float, remark: str) -> None:
        nonlocal last_line
        now = time.monotonic()
        left = (now - began) * (1 - share) / max(share - start, 1e-6)
        text = printable(f"{duration(left)} left  {remark}")
        bar.update(task, completed=share, description=text)
        if not console.is_terminal and now - last_line > _SECONDS_BETWEEN_LINES:
            say(f"{title} {share:4.0%}  {text}")
            last_line = now

    if console.is_terminal:
        with bar:
            yield show
    else:
        yield show
