"""Naming the files that `predict` writes, so that none lands on another or on the user's."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from fewlabel.errors import FewlabelError
from fewlabel.io import Source
from fewlabel.io.formats import caseless

OVERLAY_FOLDER, PROBABILITY_FOLDER = "overlays", "probabilities"
CLASSES_TABLE, PROBABILITY_TITLE = "predictions.csv", "probability "
BOXES_FILE = "detections.json"


def output_names(sources: Sequence[Source]) -> list[str]:
    """Each image's own name. Those that clash get their extension, their folder or a number."""
    names = [source.name for source in sources]
    marks: tuple[Callable[[int], str], ...] = (
        lambda n: sources[n].paths[0].suffix.lstrip("."),
        lambda n: sources[n].paths[0].resolve().parents[sources[n].name.count("/")].name,
    )
    clashing = _clashing(names)
    for mark in marks:
        marked = {n: f"{sources[n].name}_{mark(n)}" for n in clashing}
        trial = [marked.get(n, name) for n, name in enumerate(names)]
        solved = clashing - _clashing(trial)
        names = [trial[n] if n in solved else name for n, name in enumerate(names)]
        clashing -= solved
    while clashing:
        names = [f"{name}_{n + 1}" if n in clashing else name for n, name in enumerate(names)]
        clashing = _clashing(names)
    return names


def _clashing(names: Sequence[str]) -> set[int]:
    keys = [caseless(name) for name in names]
    counts = Counter(keys)
    return {number for number, key in enumerate(keys) if counts[key] > 1}


def refuse_to_replace(paths: Iterable[Path], inputs: Iterable[Source], *, overwrite: bool) -> None:
    existing = [path for path in paths if path.exists()]
    if not existing:
        return
    read = {(s.st_dev, s.st_ino) for source in inputs for s in map(Path.stat, source.paths)}
    for path in existing:
        if (path.stat().st_dev, path.stat().st_ino) in read:
            raise FewlabelError(f"{path} is an input and would be replaced. Choose another --out.")
    if not overwrite:
        raise FewlabelError(
            f"{existing[0]} exists already ({len(existing)} such files). "
            "Choose another --out, or pass --overwrite."
        )
