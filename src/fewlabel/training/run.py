"""The run folder: who may write to it, and what it holds."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import filelock

from fewlabel.config import parse_config, read_settings
from fewlabel.data.discovery import RUN_MARKER
from fewlabel.errors import FewlabelError
from fewlabel.files import PARTIAL, write_json, write_text
from fewlabel.io.annotations import read_json
from fewlabel.model import CARD_FILE, FORMAT, WEIGHTS_FILE
from fewlabel.planning.plan import Choice, Plan

CONFIG_FILE, SPLIT_FILE, METRICS_FILE = "config.toml", "split.json", "metrics.jsonl"
CHECKPOINT_FILE, RESULT_FILE, REPORT_FILE = "checkpoint.pt", "result.json", "report.html"
CONTROL_FOLDER, TENSORBOARD_FOLDER = "control", "tensorboard"
_CACHE, _LOCK = ".fewlabel-cache", ".fewlabel-lock"
_OWN = (
    CARD_FILE, RESULT_FILE, WEIGHTS_FILE, REPORT_FILE, CHECKPOINT_FILE, METRICS_FILE, SPLIT_FILE,
    CONFIG_FILE, RUN_MARKER,
)  # fmt: skip
_ELSEWHERE = "Choose another --out, or pass --overwrite to replace it."


class Run:
    """`request` is what the user asked for. Only the same request on the same labels resumes."""

    def __init__(self, folder: Path, request: dict[str, Any], *, overwrite: bool) -> None:
        self.folder, self.cache = folder, folder / _CACHE
        self.request = json.loads(json.dumps(request, default=str))
        self.stored: dict[str, Any] | None = None
        if not (folder / RUN_MARKER).exists():
            if taken := [name for name in _OWN if (folder / name).exists()]:
                raise FewlabelError(
                    f"{folder} is no run, but has a {taken[0]}. Choose another --out."
                )
        else:
            # --overwrite must not cost the progress of the very command that it is part of.
            try:
                self.stored = self._resumable()
            except FewlabelError:
                if not overwrite:
                    raise

    def _resumable(self) -> dict[str, Any] | None:
        if (self.folder / RESULT_FILE).exists():
            raise FewlabelError(f"{self.folder} holds a finished run. {_ELSEWHERE}")
        if not (self.folder / CHECKPOINT_FILE).exists():
            return None
        stored = read_json(self.folder / RUN_MARKER)
        if stored.get("format") != FORMAT:
            raise FewlabelError(
                f"{self.folder} was begun by a newer fewlabel. Upgrade to resume it."
            )
        if stored["request"] != self.request:
            raise FewlabelError(
                f"{self.folder} holds an unfinished run with other settings. Repeat its command "
                f"to resume it. {_ELSEWHERE}"
            )
        return stored

    @property
    def stored_plan(self) -> Plan | None:
        if self.stored is None:
            return None
        config = parse_config(read_settings(self.folder / CONFIG_FILE))
        return Plan(config, [Choice(**choice) for choice in self.stored["plan"]])

    def has_other_data(self, fingerprint: str) -> bool:
        return self.stored is not None and self.stored["data"] != fingerprint

    def begin(self, plan: Plan, split: dict[str, list[str]], fingerprint: str) -> None:
        """Called once the data has passed its checks, so that a refusal destroys nothing."""
        if self.has_other_data(fingerprint):
            raise FewlabelError(
                f"The labelled images or masks have changed since {self.folder} was begun. "
                f"Restore them to resume it. {_ELSEWHERE}"
            )
        if self.stored is not None:
            return
        _clear(self.folder)
        choices = [asdict(choice) for choice in plan.choices]
        marker = {"format": FORMAT, "request": self.request, "data": fingerprint, "plan": choices}
        write_json(self.folder / RUN_MARKER, marker)
        write_text(self.folder / CONFIG_FILE, plan.config.to_toml())
        write_json(self.folder / SPLIT_FILE, split)


def read_rounds(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (folder / METRICS_FILE).read_text().splitlines()]


def _clear(folder: Path) -> None:
    """Remove an earlier run's files, and nothing that the user put beside them."""
    if (folder / CONTROL_FOLDER / RUN_MARKER).exists():
        _clear(folder / CONTROL_FOLDER)
    for events in (folder / TENSORBOARD_FOLDER).glob("events.out.tfevents.*"):
        events.unlink()
    for name in _OWN:
        (folder / name).unlink(missing_ok=True)
        (folder / (PARTIAL + name)).unlink(missing_ok=True)


@contextmanager
def open_run(folder: Path, request: dict[str, Any], *, overwrite: bool) -> Iterator[Run]:
    """Lock the folder. The cache lives only as long as the lock, so it can never be stale."""
    if folder.is_file():
        raise FewlabelError(f"{folder} is a file, and a run needs a folder.")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise FewlabelError(f"Another process is training in {folder}.") from None
    try:
        run = Run(folder, request, overwrite=overwrite)
        shutil.rmtree(run.cache, ignore_errors=True)
        run.cache.mkdir()
        yield run
    finally:
        shutil.rmtree(folder / _CACHE, ignore_errors=True)
        lock.release()
        if is_new and not (folder / RUN_MARKER).exists():
            with suppress(OSError):
                (folder / _LOCK).unlink(missing_ok=True)
                folder.rmdir()
