"""Running the command as a user would, and measuring it from outside."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def fewlabel(*arguments: object) -> Cost:
    """Peak memory is the resident set, as Linux reports it."""
    began = time.monotonic()
    command = [sys.executable, "-m", "fewlabel", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()}")
    return Cost(time.monotonic() - began, usage.ru_maxrss * 1024)
