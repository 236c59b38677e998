import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from models.base.errors import InputError
from models.base.outputs import check_replaceable
from models.base.units import MAX_RATE_HZ, MIN_RATE_HZ
from monitor.cli.commands import learning

if TYPE_CHECKING:
    from models.training.results import Results

SNRS = ["-10", "-6", "-4", "-2", "0", "2", "4", "6", "clean"]


def evaluate(
    data: learning.Data,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The folder for results.json and report.html.")
    ] = Path("runs/evaluation"),
    model: Annotated[
        list[str] | None, typer.Option(help="Score this saved model; mcfcnn by default. Repeatable.")
    ] = None,
    architecture: Annotated[
        list[str] | None, typer.Option(help="Train this network afresh, and score it. Repeatable.")
    ] = None,
    protocol: Annotated[str, typer.Option(help="time, overlapping, loads or bearings.")] = "time",
    snr: Annotated[list[str] | None, typer.Option(help="Added noise in dB, or clean. Repeatable.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many times to repeat each run.")] = 3,
    windows: Annotated[int, typer.Option(min=1, max=10_000, help="Test windows of each class.")] = 250,
    separate: Annotated[
        bool, typer.Option("--separate", help="Test on windows that share no samples, in place of --windows.")
    ] = False,
    foreign: Annotated[
        list[Path] | None,
        typer.Option(
            help="Recordings of something else, which a saved model should call unknown. Repeatable."
        ),
    ] = None,
    foreign_rate: Annotated[
        float | None, typer.Option(min=MIN_RATE_HZ, max=MAX_RATE_HZ, help="--rate for those recordings.")
    ] = None,
    rate: learning.Rate = None,
    channel: learning.Channel = None,
    loads: learning.Loads = None,
    recipe_name: learning.RecipeName = "ours",
    steps: learning.Steps = None,
    batch: Annotated[
        list[int] | None, typer.Option(min=2, max=learning.MAX_BATCH, help="Windows a step. Repeatable.")
    ] = None,
    front_end: Annotated[list[str] | None, typer.Option(help=f"{learning.FRONT_ENDS} Repeatable.")] = None,
    image: learning.Image = None,
    imagenet: learning.Imagenet = None,
    device: learning.Device = "auto",
) -> None:
    """Measure accuracy against noise, and write JSON and an HTML report."""
    import msgspec

    from models.data.dataset import read_dataset, read_foreign
    from models.networks.saved import write_atomically
    from models.training.evaluation import Evaluation
    from models.training.job import make_writable
    from models.training.recipe import make_recipe
    from models.training.trainer import pick_device

    try:
        from models.training.report import write_report
    except ModuleNotFoundError as error:
        raise InputError(f"the report needs {error.name}; pip install '.[train]' in a clone") from error

    trains = any([architecture, protocol != "time", recipe_name != "ours", steps, batch, front_end, image])
    if trains and (model or foreign):
        raise InputError(
            "--model and --foreign score saved models, on the time split that they were trained with; "
            "leave them out to train networks afresh under a --protocol or --recipe"
        )
    check_replaceable(
        out / "results.json", rb'"data":.*"protocol":.*"recipe":', "an evaluation's results", "--out"
    )
    check_replaceable(
        out / "report.html", b"<title>bearingwatch evaluation", "an evaluation's report", "--out"
    )
    snrs_db = [learning.snr_of(text) for text in snr or SNRS]
    dataset = read_dataset(data, rate, channel, loads or ())
    per_class = None if separate else windows
    evaluation = Evaluation(dataset, protocol, snrs_db, seeds, per_class, pick_device(device))
    recipes = {}
    if trains:
        for network, end, size in itertools.product(
            architecture or ["mcfcnn"], front_end or [""], batch or [0]
        ):
            recipes[", ".join(filter(None, [network, end, f"batch {size}" if size else ""]))] = make_recipe(
                recipe_name,
                network,
                len(dataset.labels),
                options=learning.image_options(end, image),
                steps=steps,
                batch=size,
                imagenet=imagenet,
            )
    others = [signal for path in foreign or () for signal in read_foreign(path, foreign_rate)]
    make_writable(out)
    for variant in recipes or dict.fromkeys(model or ["mcfcnn"]):
        if trains:
            evaluation.measure_recipe(variant, recipes[variant])
        else:
            evaluation.measure_model(variant, others)
        results = evaluation.results(recipe_name if trains else "as saved")  # kept, should a later one fail
        write_atomically(out / "results.json", msgspec.json.encode(results))
    _print(results)
    write_report(out / "report.html", results, list(evaluation.exhibits.values()))
    typer.echo(f"Wrote {out / 'results.json'} and {out / 'report.html'}", err=True)


def _print(results: "Results") -> None:
    from rich.console import Console
    from rich.table import Table

    from models.training.results import snr_name

    table = Table("Network", "SNR", "Runs", "Accuracy, %", "Precision", "Recall", "Type", "Unknown", box=None)
    for row in results.summary:
        others = (
            f"{100 * one.mean:.2f}" for one in (row.precision, row.recall, row.type_accuracy, row.unknown)
        )
        accuracy = f"{100 * row.accuracy.mean:.2f} ± {100 * row.accuracy.deviation:.2f}"
        table.add_row(row.variant, snr_name(row.snr_db), str(row.runs), accuracy, *others)
    Console(markup=False, highlight=False, width=120).print(table)
    for one in results.foreign:
        typer.echo(f"{one.variant} labelled {one.labelled:.2%} of {one.windows} windows of {one.source}")
