"""The `fewlabel` command. Results go to standard output, and all else to standard error."""

import sys

from fewlabel.cli.commands import app
from fewlabel.errors import DataError, FewlabelError


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="fewlabel")
    except DataError as error:
        from fewlabel.reports.text import describe_problems

        _fail(f"{describe_problems(error.problems)}\n{error.summary}".strip())
    except FewlabelError as error:
        _fail(f"Error: {error}")
    except OSError as error:
        _fail(
            f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else "")
        )
    except MemoryError:
        _fail("Error: there is not enough memory.")


def _fail(message: str) -> None:
    from fewlabel.console import say

    say(message)
    sys.exit(1)
