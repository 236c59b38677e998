from pathlib import Path
from typing import Annotated

import typer

from models.base.errors import InputError
from monitor.cli.commands import learning


def train(
    data: learning.Data,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to save the model in.")],
    architecture: Annotated[
        str | None, typer.Option(help="mcfcnn (the default), attention-efficientnet, or a relative.")
    ] = None,
    start_from: Annotated[
        str | None, typer.Option("--from", help="Start from this model: a shipped name or a path.")
    ] = None,
    rate: learning.Rate = None,
    channel: learning.Channel = None,
    condition: Annotated[
        list[str] | None,
        typer.Option(help="CLASS=healthy, inner, outer, ball, cage, fault or unrated. Repeatable."),
    ] = None,
    model_rate: Annotated[
        float | None,
        typer.Option(min=25, help="The rate that the model works at; 12000 Hz at most by default."),
    ] = None,
    loads: learning.Loads = None,
    recipe_name: learning.RecipeName = "ours",
    steps: learning.Steps = None,
    batch: Annotated[int | None, typer.Option(min=2, max=learning.MAX_BATCH, help="Windows a step.")] = None,
    snr: Annotated[
        str, typer.Option(help="Added noise in dB: the lowest for our recipe, the only one for a paper's.")
    ] = "",
    front_end: Annotated[str | None, typer.Option(help=learning.FRONT_ENDS)] = None,
    image: learning.Image = None,
    imagenet: learning.Imagenet = None,
    seed: Annotated[int, typer.Option(min=0, max=2**30, help="The same seed gives the same model.")] = 0,
    device: learning.Device = "auto",
) -> None:
    """Train a model. If it is interrupted, the same command resumes it."""
    from models.base.card import load_card
    from models.data.dataset import read_dataset
    from models.data.splits import by_time
    from models.training.job import train_and_save
    from models.training.recipe import draft_card, make_recipe
    from models.training.trainer import pick_device

    options = learning.image_options(front_end, image)
    if start_from:
        if architecture or options or imagenet:
            raise InputError("--from settles the network; leave out --architecture and its options")
        source = load_card(start_from)
        architecture, options = source.architecture, source.options
    where = pick_device(device)
    dataset = read_dataset(data, rate, channel, loads or ())
    recipe = make_recipe(
        recipe_name,
        architecture or "mcfcnn",
        len(dataset.labels),
        options=options,
        steps=steps,
        batch=batch,
        snr_db=learning.snr_of(snr or "clean"),
        seed=seed,
        start_from=start_from,
        imagenet=imagenet,
    )
    stated = {label: value for label, _, value in (pair.rpartition("=") for pair in condition or ())}
    card = draft_card(out.resolve().name[:64], recipe, dataset, stated, model_rate)
    split = by_time(dataset, card)

    meanings = ", ".join(
        f"{label}={meaning}" for label, meaning in zip(card.labels, card.conditions, strict=True)
    )
    typer.echo(f"Classes, and what they mean for alerts (change with --condition): {meanings}", err=True)
    if "healthy" not in card.conditions:
        typer.echo(
            "No class is healthy, so unrated ones raise no alert; use --condition CLASS=healthy", err=True
        )
    card = train_and_save(recipe, card, split, where, out)
    typer.echo(f"Saved {out}. On the last quarter of each recording, with unknown counted as wrong:")
    for noise, one in card.scores["test"].items():
        typer.echo(f"  {noise:>6}: {one['accuracy']:6.1%} right, {one['unknown']:5.1%} unknown")
    typer.echo(f"To use it, set `model: {out.resolve()}` in the config, or pass --model to analyze.")
