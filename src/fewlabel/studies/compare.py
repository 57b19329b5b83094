"""`compare`: run a study's unfinished trials, and write its tables."""

from dataclasses import dataclass
from pathlib import Path

import filelock
import torch

from fewlabel.config import parse_config
from fewlabel.console import say
from fewlabel.errors import FewlabelError
from fewlabel.files import PARTIAL, write_json
from fewlabel.methods import find_method
from fewlabel.metrics import METRICS
from fewlabel.reports.text import table
from fewlabel.studies.split import Split, make_split
from fewlabel.studies.study import Study, Trial
from fewlabel.studies.summary import Summary, summarize
from fewlabel.studies.tables import cells, write_tables
from fewlabel.studies.trials import Record, read_record, run_trial
from fewlabel.training.ranks import Ranks

STUDY_FILE, _LOCK = "study-split.json", ".fewlabel-lock"


@dataclass(frozen=True)
class Comparison:
    """`failures` has a line for each trial that failed. The same call tries them again."""

    summary: Summary
    failures: list[str]

    def describe(self) -> str:
        return "\n\n".join([table(cells(self.summary)), *self.summary.verdicts])


def run_study(
    study: Study, trials: list[Trial], root: Path, out: Path, device: torch.device, overwrite: bool
) -> Comparison:
    """Under `torchrun` each rank takes its share of the trials. None waits for another."""
    split = make_split(study, root, parse_config(trials[0].settings).data)
    for trial in trials:
        find_method(parse_config(trial.settings).method, split.survey.task)
    fingerprints = {trial.folder: split.fingerprint(trial) for trial in trials}

    def record(trial: Trial) -> Record | None:
        found = read_record(out / trial.folder)
        return found if found and found.fingerprint == fingerprints[trial.folder] else None

    stale = [t for t in trials if not record(t) and _is_finished(read_record(out / t.folder))]
    if stale and not overwrite:
        raise FewlabelError(
            f"{out} holds the trial '{stale[0]}' with other settings or data. Choose another "
            "--out, or pass --overwrite to run such trials again."
        )
    _claim(out, split)
    ranks, failures = Ranks.launched(), []
    for number, trial in list(enumerate(trials, start=1))[ranks.own :: ranks.count]:
        if not _is_finished(record(trial)):
            say(f"Trial {number} of {len(trials)}: {trial}")
            fingerprint = fingerprints[trial.folder]
            if error := run_trial(trial, fingerprint, split, out / trial.folder, device).error:
                failures.append(f"The trial '{trial}' failed: {error}")
                say(failures[-1])
    with filelock.FileLock(out / _LOCK):
        summary = summarize(METRICS[split.survey.task].name, [(t, record(t)) for t in trials])
        write_tables(summary, out)
    return Comparison(summary, failures)


def _is_finished(record: Record | None) -> bool:
    return record is not None and record.score is not None


def _claim(out: Path, split: Split) -> None:
    """The tables have common names, so they go only where a study has written them before."""
    names = [path.name for path in out.iterdir()] if out.exists() else []
    if STUDY_FILE not in names and any(not n.startswith((PARTIAL, _LOCK)) for n in names):
        raise FewlabelError(f"{out} is not empty, and holds no study. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(out / _LOCK):
        write_json(out / STUDY_FILE, split.to_dict())
    for note in split.survey.notes:
        say(f"Note: {note}")
