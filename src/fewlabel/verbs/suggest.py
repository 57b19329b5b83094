"""`suggest`: which images to label next."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fewlabel.config import parse_config, read_settings
from fewlabel.console import progress_bar, say
from fewlabel.data.inputs import find_inputs
from fewlabel.data.pairing import without_masks
from fewlabel.data.splits import Patients
from fewlabel.errors import FewlabelError
from fewlabel.io import Source
from fewlabel.io.annotations import read_json
from fewlabel.model import Model
from fewlabel.networks import members_of
from fewlabel.options import DataOptions
from fewlabel.training.run import CONFIG_FILE, SPLIT_FILE
from fewlabel.verbs.predict import predict_files
from fewlabel.verbs.writers import Extras
from fewlabel.workers import attempt_all


@dataclass(frozen=True)
class Suggestion:
    """`doubt` is 1 minus the confidence of the image's prediction."""

    source: Source
    doubt: float


def suggest_for_run(
    run: Path, model: Model, inputs: Sequence[Path], count: int, drafts: Path | None
) -> list[Suggestion]:
    """Images that had a label in the run are passed over. Patients are told apart as in it."""
    masked, options = set(), DataOptions()
    if (run / SPLIT_FILE).exists():
        split = read_json(run / SPLIT_FILE)
        masked = {*split["labeled"], *split["val"]}
        options = parse_config(read_settings(run / CONFIG_FILE)).data
    if options.patients and not Path(options.patients).exists():
        say(f"Note: {options.patients} is not here, so patients are told apart by name and header.")
        options = replace(options, patients=None)
    found = find_inputs(inputs, model.card.input, without=[drafts] if drafts else [])
    sources = [source for source in without_masks(found) if source.name not in masked]
    if not (chosen := _suggest(model, sources, count, Patients(options))):
        raise FewlabelError("There is no readable image without a label among the inputs.")
    if drafts:
        predict_files(
            model, [one.source for one in chosen], drafts, Extras(draft=True), overwrite=False
        )
    return chosen


def _suggest(
    model: Model, sources: Sequence[Source], count: int, patients: Patients
) -> list[Suggestion]:
    candidates, looks, groups = [], [], []
    largest = 2**27 if model.card.input.dimensions == 3 else 1
    with progress_bar("Looking") as show:
        for source, image in attempt_all(model.read, sources, largest=largest):
            if isinstance(image, FewlabelError):
                say(f"Passed over: {image}")
                continue
            candidates.append(Suggestion(source, 1 - model.predictor.confidence(image.pixels)))
            looks.append(_appearance(model, image.pixels))
            groups.append(patients.of(source.name, image.patient) or str(source))
            show(len(candidates) / len(sources), source.name)
    if not candidates:
        return []
    doubts = np.array([candidate.doubt for candidate in candidates])
    return [candidates[n] for n in pick(doubts, np.stack(looks), groups, count)]


def pick(doubts: NDArray[Any], looks: NDArray[Any], groups: Sequence[str], count: int) -> list[int]:
    """Take in turn the image that best stands for the doubtful ones not yet stood for.

    The most doubtful images alone would be outliers and near copies of each other. No patient
    gets a second turn before all have had a first.
    """
    looks = (looks - looks.mean(axis=0)) / (looks.std(axis=0) + 1e-6)
    looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-6
    # Ranks, so that a few hopeless images do not outweigh all others.
    weights = ((doubts.argsort().argsort() + 1) / len(doubts)) ** 2
    judges = np.argsort(-doubts)[:1000]  # Keeps the table linear in the pool's size.
    likeness = (looks @ looks[judges].T).clip(0) ** 2
    covered, turns = np.zeros(len(judges)), Counter[str]()
    picked: list[int] = []
    for _ in range(min(count, len(doubts))):
        gain = ((likeness - covered).clip(0) @ weights[judges] + 1e-6) * weights
        waited = np.array([turns[group] for group in groups], float)
        waited[picked] = math.inf
        picked.append(int(np.where(waited == waited.min(), gain, -1).argmax()))
        covered = np.maximum(covered, likeness[picked[-1]])
        turns[groups[picked[-1]]] += 1
    return picked


@torch.inference_mode()
def _appearance(model: Model, prepared: NDArray[Any]) -> NDArray[np.float32]:
    """The encoder's deepest features, averaged over the middle of the image."""
    seen: list[torch.Tensor] = []
    tile = model.card.inference.tile
    sides = (1,) * (prepared.ndim - 1 - len(tile)) + tile
    window = [
        slice(max((n - s) // 2, 0), (n + s) // 2)
        for n, s in zip(prepared.shape[1:], sides, strict=True)
    ]
    middle = prepared[:, *window]
    encoder = members_of(model.predictor.network)[0].encoder
    with encoder.register_forward_hook(lambda _, __, maps: seen.append(maps[-1])):
        model.predictor.predict(middle, middle.shape[1:])
    return seen[0].float().flatten(2).mean(dim=2)[0].cpu().numpy()
