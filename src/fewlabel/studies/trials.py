"""Running one trial, and the record that it leaves."""

import time
from pathlib import Path

import torch

from fewlabel.config import Settings
from fewlabel.data.cases import largest_of
from fewlabel.files import write_text
from fewlabel.io.formats import blaming
from fewlabel.metrics import METRICS
from fewlabel.model import Model
from fewlabel.studies.split import Split
from fewlabel.studies.study import Trial
from fewlabel.training.run import CHECKPOINT_FILE, RESULT_FILE, read_rounds
from fewlabel.verbs.train import Order, train_run
from fewlabel.workers import do_all

RECORD_FILE = "trial.json"


class Record(Settings):
    """A trial is finished once it has a `score`. `curve` is progress against validation score."""

    fingerprint: str
    score: float | None = None
    steps: int = 0
    curve: tuple[tuple[float, float], ...] = ()
    error: str = ""


def read_record(folder: Path) -> Record | None:
    if not (folder / RECORD_FILE).exists():
        return None
    with blaming(folder / RECORD_FILE):
        return Record.model_validate_json((folder / RECORD_FILE).read_bytes())


def run_trial(
    trial: Trial, fingerprint: str, split: Split, folder: Path, device: torch.device
) -> Record:
    """A failure is recorded, so that the other trials can go on."""
    record, earlier = Record(fingerprint=fingerprint), read_record(folder)
    if earlier is None or earlier.fingerprint != fingerprint:
        for name in (RESULT_FILE, CHECKPOINT_FILE):
            (folder / name).unlink(missing_ok=True)
    write_text(folder / RECORD_FILE, record.model_dump_json())
    try:
        score = _test(_model(trial, split, folder, device), split)
        rounds = read_rounds(folder)
        curve = [
            (one["progress"], one["val_score"]) for one in rounds if one["val_score"] is not None
        ]
        record = Record(
            fingerprint=fingerprint, score=score, steps=rounds[-1]["step"], curve=tuple(curve)
        )
        (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    except Exception as error:  # Running out of memory, a full disk, or a loss that diverged.
        record = record.model_copy(update={"error": str(error) or type(error).__name__})
    write_text(folder / RECORD_FILE, record.model_dump_json())
    return record


def _model(trial: Trial, split: Split, folder: Path, device: torch.device) -> Model:
    if (folder / RESULT_FILE).exists():
        return Model.load(folder, str(device))
    order = Order(
        data=split.view(trial), out=folder, settings=trial.settings, device=device,
        started=time.monotonic(), overwrite=True,
    )  # fmt: skip
    return train_run(order)


def _test(model: Model, split: Split) -> float:
    metric, truth, cases = METRICS[model.card.task], split.survey.truth, split.test
    assert truth
    images = do_all(lambda c: model.read(c.image, c.header), cases, largest=largest_of(cases))
    return metric.score([metric.outcome(model.infer(one), truth.labels(c)) for c, one in images])
