"""The verbs of the command, for Python. Each imports what it needs when it is called."""

import time
from collections.abc import Mapping
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewlabel.errors import DataError, FewlabelError
from fewlabel.options import DataOptions, Folders, MaskOptions, Place, Places, as_paths

if TYPE_CHECKING:
    from fewlabel.model import Model
    from fewlabel.studies.compare import Comparison
    from fewlabel.training.inspection import Inspection
    from fewlabel.verbs.demo import Demo
    from fewlabel.verbs.predict import Predictions
    from fewlabel.verbs.suggest import Suggestion


def train(
    images: Place,
    masks: Place | None = None,
    out: Place | None = None,
    *,
    device: str | None = None,
    overwrite: bool = False,
    control: bool = False,
    tensorboard: bool = False,
    **options: Any,
) -> "Model":
    """Train into the run folder `out`, or resume the same call there.

    `labels` or `boxes` in place of `masks` make it classification or detection. More data
    comes as `unlabeled`, `target`, and `val_images` with `val_masks`, `val_labels` or `val_boxes`.
    The other `options` are `minutes` or `steps`, `method`, `preset`, `seed`, `weights`,
    `start_from`, `config` (a TOML file or nested dictionaries), and the fields of `DataOptions`.
    """
    started = time.monotonic()
    from fewlabel.devices import pick_device
    from fewlabel.verbs.train import Order, train_together

    if out is None:
        raise FewlabelError("Give out, the run folder.")
    options |= {"images": images, "masks": masks}
    order = Order(
        data=Folders.taken_from(options),
        out=Path(out),
        settings=_settings(**options),
        device=pick_device(device),
        started=started,
        overwrite=overwrite,
        control=control,
        tensorboard=tensorboard,
    )
    return train_together(order)


def check(
    images: Place,
    masks: Place | None = None,
    *,
    device: str | None = None,
    sheet: Place | None = None,
    **options: Any,
) -> "Inspection":
    """Run `train`'s checks and planning. With `sheet`, save a picture of overlays and of Te."""
    from fewlabel.devices import pick_device
    from fewlabel.reports.check_sheet import save_sheet
    from fewlabel.training.inspection import inspect_data

    options |= {"images": images, "masks": masks}
    folders = Folders.taken_from(options)
    inspection = inspect_data(folders, _settings(**options), pick_device(device))
    if sheet is not None and not inspection.problems:
        save_sheet(inspection, Path(sheet))
    return inspection


def load(run: Place, *, device: str | None = None) -> "Model":
    """Open the model of a finished run."""
    from fewlabel.model import Model

    return Model.load(Path(run), device)


def predict(
    run: "Place | Model",
    inputs: Places,
    *,
    out: Place,
    overlays: bool | None = None,
    probabilities: bool = False,
    table: bool = False,
    overwrite: bool = False,
    device: str | None = None,
) -> "Predictions":
    """Write each image's mask, class or boxes. `DataError` lists any that failed, after the rest.

    `overlays` are drawn by default for boxes only.
    """
    from fewlabel.data.inputs import find_inputs
    from fewlabel.verbs.predict import predict_files
    from fewlabel.verbs.writers import Extras

    model = _model(run, device)
    sources = find_inputs(as_paths(inputs), model.card.input, without=[Path(out)])
    drawn = model.card.task == "detection" if overlays is None else overlays
    extras = Extras(drawn, probabilities, table)
    done = predict_files(model, sources, Path(out), extras, overwrite=overwrite)
    if done.failures:
        raise DataError(done.failures, done.summary(out))
    return done


def evaluate(
    predictions: Place, truth: Place, *, tolerance: float | None = None, **options: Any
) -> Any:
    """Score masks, classes or boxes. The result has the task's scores and `to_dict()`.

    `tolerance` is surface Dice's; `options` are those of `MaskOptions`.
    """
    from fewlabel.verbs.evaluate import evaluate_files

    return evaluate_files(Path(predictions), Path(truth), MaskOptions(**options), tolerance)


def suggest(
    run: Place,
    inputs: Places,
    *,
    n: int = 10,
    out: Place | None = None,
    device: str | None = None,
) -> list["Suggestion"]:
    """The `n` images to label next, best first. With `out`, write draft labels for them there."""
    from fewlabel.verbs.suggest import suggest_for_run

    return suggest_for_run(Path(run), _model(run, device), as_paths(inputs), n, _path(out))


def export(run: "Place | Model", out: Place, *, overwrite: bool = False) -> float:
    """Write one ONNX file. Returns the largest difference in probability that its check found."""
    from fewlabel.io.outputs import refuse_to_replace
    from fewlabel.verbs.export import export_onnx

    refuse_to_replace([Path(out)], [], overwrite=overwrite)
    return export_onnx(_model(run, "cpu"), Path(out))


def compare(
    study: Place,
    out: Place,
    *,
    root: Place | None = None,
    minutes: float | None = None,
    seeds: int | None = None,
    steps: int | None = None,
    preset: str | None = None,
    config: Place | Mapping[str, Any] | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> "Comparison":
    """Run a study into the folder `out`, or resume it there.

    The study's paths start at `root`, or else beside its file. `minutes` are for all trials
    together, and `steps` for each.
    """
    from fewlabel.devices import pick_device
    from fewlabel.studies.compare import run_study
    from fewlabel.studies.study import list_trials, read_study

    if minutes is not None and steps is not None:
        raise FewlabelError("Give either --minutes or --steps.")
    asked, base = read_study(Path(study)), _path(root) or Path(study).parent
    trials = list_trials(
        asked, _settings(config=config, steps=steps, preset=preset), seeds, minutes
    )
    return run_study(asked, trials, base, Path(out), pick_device(device), overwrite)


def demo(out: Place = "fewlabel-demo", *, minutes: float = 0.85) -> "Demo":
    """Generate synthetic shapes, train on a few of their masks, predict, score and draw."""
    from fewlabel.verbs.demo import run_demo

    return run_demo(Path(out), minutes)


def _model(run: "Place | Model", device: str | None) -> "Model":
    return load(run, device=device) if isinstance(run, str | PathLike) else run


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


def _settings(
    *,
    config: Place | Mapping[str, Any] | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    method: str | None = None,
    preset: str | None = None,
    seed: int | None = None,
    weights: Place | None = None,
    start_from: Place | None = None,
    **data: Any,
) -> dict[str, Any]:
    """Nest the arguments as `config.toml` does. They win over the file."""
    from fewlabel.config import merge_settings, read_settings

    def given(**values: Any) -> dict[str, Any]:
        kept = {k: v for k, v in values.items() if v is not None and v is not False and v != {}}
        return {k: str(v) if isinstance(v, PathLike) else v for k, v in kept.items()}

    if unknown := data.keys() - {field.name for field in fields(DataOptions)}:
        raise FewlabelError(f"There is no option {min(unknown)!r}.")
    base = read_settings(Path(config)) if isinstance(config, str | PathLike) else dict(config or {})
    arguments = given(
        method=method,
        preset=preset,
        seed=seed,
        start_from=start_from,
        budget=given(minutes=minutes, steps=steps),
        network=given(weights=weights),
        data=given(**data),
    )
    return merge_settings(base, arguments)
