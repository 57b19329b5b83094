"""One thin function for each verb."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fewlabel import api
from fewlabel.cli.shared import Hardware, MoreFolders, Recipe, given, taking
from fewlabel.errors import Interrupted
from fewlabel.options import DataOptions, MaskOptions

app = typer.Typer(
    help="Medical image segmentation from a few masks and many unlabelled images.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Importing Rich would double the time of --help.
    pretty_exceptions_enable=False,
)

Images = Annotated[Path, Option(help="Images. Those without a mask are unlabelled.", metavar="DIR")]
Masks = Annotated[Path, Option(help="Masks or annotations. May be the same folder.", metavar="DIR")]
Run = Annotated[Path, Argument(help="A finished run folder.", metavar="RUN")]
Inputs = Annotated[list[Path], Argument(help="Images, or folders of them.", metavar="INPUT...")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier output.")]


def _show(text: str) -> None:
    from fewlabel.console import printable

    print(printable(text))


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
    masks: Masks,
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
    found = api.check(images, masks, sheet=sheet, **given(options))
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
    masks: Masks,
    out: Annotated[Path, Option(help="The run folder.", metavar="RUN")],
    control: Annotated[
        bool, Option("--control", help="Spend half of the time on the labels alone, and compare.")
    ] = False,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Also log for TensorBoard.")] = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Train a model. The same command resumes a run that was stopped."""
    from fewlabel.console import say

    try:
        model = api.train(
            images,
            masks,
            out,
            control=control,
            tensorboard=tensorboard,
            overwrite=overwrite,
            **given(options),
        )
    except Interrupted as stop:
        say(str(stop))
        raise typer.Exit(128 + stop.signal) from None
    _show("\n".join([*model.verdict, f"Model: {out}", f"Report: {out / 'report.html'}"]))


@app.command()
@taking(Hardware)
def predict(
    run: Run,
    inputs: Inputs,
    out: Annotated[Path, Option(help="The folder for the masks.", metavar="DIR")],
    overlays: Annotated[
        bool, Option("--overlays", help="Also draw each mask on its image.")
    ] = False,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Also write each class's map.")
    ] = False,
    table: Annotated[
        bool, Option("--table", help="Also write class sizes and confidence to cases.csv.")
    ] = False,
    overwrite: Overwrite = False,
    **options: Any,
) -> None:
    """Write a mask for each image, at its size and in your own mask values."""
    done = api.predict(
        run, inputs, out=out, overlays=overlays, probabilities=probabilities, table=table,
        overwrite=overwrite, **options,
    )  # fmt: skip
    _show(f"{len(done.masks)} masks were written to {out}.")


@app.command()
@taking(MaskOptions)
def evaluate(
    predictions: Annotated[Path, Argument(help="Predicted masks.", metavar="PREDICTIONS")],
    truth: Annotated[Path, Argument(help="True masks.", metavar="TRUTH")],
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
    from fewlabel.reports.text import describe_evaluation

    found = api.evaluate(predictions, truth, tolerance=tolerance, **options)
    if found.unscored:
        say(f"Note: {found.unscored} predictions have no true mask and are not scored.")
    if as_json:
        print(json.dumps(found.to_dict(), indent=2))
    else:
        _show(to_csv(map(asdict, found.scores)).rstrip() if as_csv else describe_evaluation(found))


@app.command()
@taking(Hardware)
def suggest(
    run: Run,
    inputs: Inputs,
    count: Annotated[int, Option("-n", min=1, help="How many.", metavar="N")] = 10,
    out: Annotated[Path | None, Option(help="A folder for draft masks.", metavar="DIR")] = None,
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
