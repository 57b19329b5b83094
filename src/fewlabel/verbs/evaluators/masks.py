"""Scoring a folder of predicted masks against a folder of true ones."""

from dataclasses import dataclass, replace
from pathlib import Path

from fewlabel.data import discovery
from fewlabel.data.cases import Case, largest_of
from fewlabel.data.labels import Reading, Tally, decide, take_tally
from fewlabel.data.labels.named import named_reading
from fewlabel.data.pairing import pair, separate
from fewlabel.data.placement import covers
from fewlabel.data.truths.mask_survey import tally_cases
from fewlabel.data.truths.masks import MaskTruth, find_structures
from fewlabel.errors import DataError, FewlabelError
from fewlabel.io import Source, read_header
from fewlabel.io.formats import blaming
from fewlabel.io.legends import CLASSES_FILE, find_legend, read_classes
from fewlabel.io.masks import Mask, MaskFile
from fewlabel.io.outputs import OVERLAY_FOLDER, PROBABILITY_FOLDER
from fewlabel.limits import IGNORED
from fewlabel.metrics.masks import overlaps, surface_scores
from fewlabel.options import MaskOptions
from fewlabel.verbs.evaluators.mask_scores import MaskEvaluation, Score
from fewlabel.workers import attempt_all


def evaluate_masks(
    predictions: Path, truth: Path, options: MaskOptions, tolerance: float | None
) -> MaskEvaluation:
    cases, unscored = _pair(predictions, truth, options)
    scorer = _make_scorer(cases, predictions, truth, options, tolerance)
    scores, problems = [], []
    for _, result in attempt_all(scorer.score, cases, largest=largest_of(cases)):
        if isinstance(result, FewlabelError):
            problems.append(str(result))
        else:
            scores += result
    if problems:
        raise DataError(problems)
    return MaskEvaluation([case.image.name for case in cases], scores, unscored)


def _pair(predictions: Path, truth: Path, options: MaskOptions) -> tuple[list[Case], int]:
    """A prediction stands in for an image: the true masks are paired with it and laid on it."""
    problems: list[str] = []
    extras = predictions / OVERLAY_FOLDER, predictions / PROBABILITY_FOLDER
    found = discovery.list_files(predictions, without=[truth, *extras]).sources
    listing = discovery.list_files(truth, without=[predictions])
    # The true masks may lie beside their images.
    masks = discovery.annotations_in(listing, problems)
    masks = masks or [*map(discovery.as_mask, _only_masks(listing.sources))]
    if not masks or not found:
        raise DataError(problems or [f"There are no masks in {predictions if masks else truth}."])
    if predictions.is_file() and truth.is_file() and len(masks) == 1:
        found = [replace(found[0], name=masks[0].name)]
    pairing = pair(found, masks, replace(options, skip_orphan_masks=True))
    problems += pairing.problems
    if not options.skip_orphan_masks or not pairing.annotations:
        problems += [f"{mask}: no prediction has its name." for mask in pairing.orphans]
    cases = []
    for source, own in sorted(pairing.annotations.items(), key=lambda item: item[0].name):
        try:
            cases.append(Case(source, read_header(source), "val", tuple(own)))
            _refuse_crop(cases[-1], options)
        except FewlabelError as error:
            problems.append(str(error))
    if problems:
        raise DataError(problems)
    return cases, len(found) - len(cases)


def _refuse_crop(case: Case, options: MaskOptions) -> None:
    """What a prediction does not cover would drop out of the score."""
    for mask in case.annotations if options.place_masks != "stored" else ():
        if isinstance(mask, MaskFile) and not covers(
            case.header.grid, read_header(mask.source).grid
        ):
            raise FewlabelError(
                f"{case.image}: in world space it does not cover {mask}. If the two match voxel "
                "for voxel, pass --place-masks stored."
            )


def _only_masks(sources: list[Source]) -> list[Source]:
    """Names alone could drop a true mask from the score, so the pixels must agree."""
    images, masks = separate(sources)
    return masks if masks and all(map(_is_picture, images)) else sources


def _is_picture(source: Source) -> bool:
    try:
        take_tally(MaskFile(source).read(), "", MaskOptions())
    except FewlabelError:
        return True
    return False


@dataclass(frozen=True)
class _Scorer:
    """`names` are those of the predictions' values, where classes are matched by name."""

    truth: MaskTruth
    predicted: Reading
    names: dict[int, str] | None
    tolerance: float | None

    def score(self, case: Case) -> list[Score]:
        found = self.predicted.labels(_read_prediction(case, self.names))
        wanted = self.truth.labels(case)
        found[wanted == IGNORED] = 0
        spacing = case.header.grid.spacing or (1.0,) * found.ndim
        unit = "mm" if case.header.grid.spacing else "px"
        tolerance = max(spacing) if self.tolerance is None else self.tolerance
        scores = []
        for label, one in overlaps(found, wanted).items():
            surface = surface_scores(found == label, wanted == label, spacing, tolerance)
            where = case.image.name, self.truth.scheme.names[label]
            scores.append(
                Score(*where, one.dice, one.iou, one.precision, one.recall, *surface, unit)
            )
        return scores


def _read_prediction(case: Case, names: dict[int, str] | None) -> Mask:
    return replace(MaskFile(case.image).read(), names=names)


def _tally_prediction(case: Case, names: dict[int, str] | None, options: MaskOptions) -> Tally:
    """A poor prediction can be all specks, which in a drawn mask would pass for noise."""
    mask, where = _read_prediction(case, names), str(case.image)
    with blaming(where):
        exact = take_tally(mask, where, replace(options, mask_values="each"))
        plain = not mask.lossy and (len(exact.codes) <= 32 or mask.codes.ndim == 3)
        return exact if plain else take_tally(mask, where, options)


def _make_scorer(
    cases: list[Case], predictions: Path, truth: Path, options: MaskOptions, tolerance: float | None
) -> _Scorer:
    """One scheme serves both folders, so that a class which only one of them has still counts."""
    problems: list[str] = []
    tallies = [t for one in tally_cases(cases, options, problems).values() for t in one.tallies]
    if problems:
        raise DataError(problems)
    structures = find_structures(cases, options)
    by_name = structures or any(tally.names is not None for tally in tallies)
    names = read_classes(predictions) if by_name else None
    predicted = [] if structures else [_tally_prediction(c, names, options) for c in cases]
    reading = decide(tallies + predicted, find_legend(truth), options, scoring=True)
    drawn = {number for t in tallies for number in reading.classify(t.codes, t).tolist()}
    if drawn == {0, IGNORED} and options.ignore is None:
        raise FewlabelError(
            "The predictions have class numbers, and the true masks only 0 and 255. Pass "
            "--mask-values nonzero to score one class, or --ignore 255 if that means undrawn."
        )
    if not structures:
        return _Scorer(MaskTruth(reading, options), reading, names, tolerance)
    if names is None:
        raise FewlabelError(f"--merge-masks classes needs {CLASSES_FILE} with the predictions.")
    merged = MaskTruth(reading, options, tuple(sorted({*structures, *names.values()})))
    return _Scorer(merged, named_reading(merged.structures), names, tolerance)
