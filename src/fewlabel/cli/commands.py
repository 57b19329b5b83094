"""One thin function for each verb."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fewlabel import api
from fewlabel.cli.shared import Hardware, MoreFolders, Recipe, StudyChanges, given, taking
from fewlabel.errors import DataError, Interrupted
from fewlabel.options import DataOptions, MaskOptions

app = typer.Typer(
    help="Segment, classify or detect in medical images, from a few labels and many images.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Importing Rich would double the time of --help.
    pretty_exceptions_enable=False,
)

Images = Annotated[
    Path, Option(help="Images. Those without a label are unlabelled.", metavar="DIR")
]
Run = Annotated[Path, Argument(help="A finished run folder.", metavar="RUN")]
Inputs = Annotated[list[Path], Argument(help="Images, or folders of them.", metavar="INPUT...")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier output.")]


def _show(text: str) -> None:
    from fewlabel.console import printable

    print(printable(text))


@contextmanager
def _resumable() -> Iterator[None]:
    from fewlabel.console import say

    try:
        yield
    except Interrupted as stop:
        say(str(stop))
        raise typer.Exit(128 + stop.signal) from None


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("fewlabel"))
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, Option("--version", help="Print the version.", callback=_version)
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Annotated[Path, Option(help="Where to write.", metavar="DIR")] = Path("fewlabel-demo"),
) -> None:
    """Try everything on synthetic shapes, in about a minute."""
    done = api.demo(out)
    _show(
        f"Dice on unseen synthetic images: {done.dice:.3f}\n"
        f"Picture: {done.picture}\nReport: {done.report}"
    )


@app.command()
@taking(MoreFolders, DataOptions, Recipe, Hardware)
def check(
    images: Images,
    sheet: Annotated[
        Path | None,
        Option(help="Where to save the picture (default: a temporary folder).", metavar="FILE.png"),
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Show the pairs, classes, problems and plan, without training."""
    from fewlabel.reports.text import describe_data, describe_problems

    sheet = sheet or Path(tempfile.mkdtemp(prefix="fewlabel-")) / "check.png"
    found = api.check(images, sheet=sheet, **given(options))
    if as_json:
        print(
            json.dumps(
                found.to_dict() | {"sheet": None if found.problems else str(sheet)}, indent=2
            )
        )
    else:
        ending = (
            describe_problems(found.problems) if found.problems else f"No problems. Look at {sheet}"
        )
        _show(f"{describe_data(found, pairs=True)}\n{ending}")
    raise typer.Exit(1 if found.problems else 0)


@app.command()
@taking(MoreFolders, Recipe, Hardware, DataOptions)
def train(
    images: Images,
    out: Annotated[Path, Option(help="The run folder.", metavar="RUN")],
    control: Annotated[
        bool, Option("--control", help="Spend half of the time on the labels alone, and compare.")
    ] = False,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Also log for TensorBoard.")] = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Train a model. The same command resumes a run that was stopped."""
    with _resumable():
        model = api.train(
            images,
            out=out,
            control=control,
            tensorboard=tensorboard,
            overwrite=overwrite,
            **given(options),
        )
    if model.verdict:  # Under torchrun, only the first process has one.
        _show("\n".join([*model.verdict, f"Model: {out}", f"Report: {out / 'report.html'}"]))


@app.command()
@taking(Hardware)
def predict(
    run: Run,
    inputs: Inputs,
    out: Annotated[Path, Option(help="The folder to write to.", metavar="DIR")],
    overlays: Annotated[
        bool | None, Option(help="Also draw each prediction on its image (default: for boxes).")
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Also write each class's map.")
    ] = False,
    table: Annotated[
        bool, Option("--table", help="Also write class sizes and confidence to cases.csv.")
    ] = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Write each image's mask, class or boxes."""
    done = api.predict(
        run, inputs, out=out, overlays=overlays, probabilities=probabilities, table=table,
        overwrite=overwrite, **options,
    )  # fmt: skip
    _show(done.summary(out))


@app.command()
@taking(MaskOptions)
def evaluate(
    predictions: Annotated[Path, Argument(help="What predict wrote.", metavar="PREDICTIONS")],
    truth: Annotated[Path, Argument(help="True masks, classes or boxes.", metavar="TRUTH")],
    as_json: Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    tolerance: Annotated[
        float | None,
        Option(min=0, help="For surface Dice, in mm or px (default: one voxel).", metavar="N"),
    ] = None,
    **options: Any,
) -> None:
    """Score predictions for each case and class."""
    from fewlabel.console import say
    from fewlabel.io.tables import to_csv

    found = api.evaluate(predictions, truth, tolerance=tolerance, **options)
    if found.unscored:
        say(f"Note: {found.unscored} predictions have no truth and are not scored.")
    if as_json:
        print(json.dumps(found.to_dict(), indent=2))
    else:
        _show(to_csv(found.rows()).rstrip() if as_csv else found.describe())


@app.command()
@taking(Hardware)
def suggest(
    run: Run,
    inputs: Inputs,
    count: Annotated[int, Option("-n", min=1, help="How many.", metavar="N")] = 10,
    out: Annotated[Path | None, Option(help="A folder for draft labels.", metavar="DIR")] = None,
    **options: Any,
) -> None:
    """List the images that are most worth labelling next."""
    from fewlabel.reports.text import table

    found = api.suggest(run, inputs, n=count, out=out, **options)
    _show(table([("Image", "Doubt"), *((one.source, one.doubt) for one in found)]))


@app.command()
def export(
    run: Run,
    out: Annotated[Path, Option(help="The file to write.", metavar="FILE.onnx")],
    overwrite: Overwrite = False,
) -> None:
    """Write the model as one ONNX file."""
    gap = api.export(run, out, overwrite=overwrite)
    _show(f"Wrote {out}. Its probabilities are within {gap:.0e} of the model's.")


@app.command()
@taking(StudyChanges, Hardware)
def compare(
    study: Annotated[Path, Argument(help="Data, variants and seeds.", metavar="STUDY.toml")],
    out: Annotated[Path, Option(help="The folder for trials and tables.", metavar="DIR")],
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Find out which method or setting is best on your data. The same command resumes."""
    with _resumable():
        done = api.compare(study, out, overwrite=overwrite, **options)
    _show(f"{done.describe()}\n\nTables and curves: {out}")
    if done.failures:
        raise DataError(done.failures, "The same command tries these trials again.")
