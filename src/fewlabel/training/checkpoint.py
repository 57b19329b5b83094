"""Saving and restoring the state of an unfinished run."""

import io
import signal
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from fewlabel.errors import FewlabelError
from fewlabel.files import replacing


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    # PyTorch's own writer would hide a full disk behind an error about its archive.
    content = io.BytesIO()
    torch.save(state, content)
    with replacing(path) as partial:
        partial.write_bytes(content.getbuffer())


def load_checkpoint(path: Path) -> dict[str, Any]:
    try:
        # PyTorch writes checksums but does not read them.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is None:
                return torch.load(path, map_location="cpu", weights_only=True)
        raise zipfile.BadZipFile
    except Exception as error:  # A damaged archive can fail anywhere in the unpickler.
        raise FewlabelError(
            f"{path} is damaged. Restore it from a copy, or delete it to start this run again."
        ) from error


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, so that the loop can stop between two steps."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if is_main else ())
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
