"""Options that `train` and `evaluate` share."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from models.base.errors import InputError
from models.base.units import MAX_RATE_HZ, MIN_RATE_HZ

Data = Annotated[
    Path, typer.Argument(help="A folder with a subfolder of recordings for each class, or with CWRU's files.")
]
Rate = Annotated[
    float | None,
    typer.Option(
        min=MIN_RATE_HZ, max=MAX_RATE_HZ, help="The recordings' rate in Hz, if they don't state it."
    ),
]
Channel = Annotated[str | None, typer.Option(help="Variable, column name or number; for CWRU, DE or FE.")]
Loads = Annotated[
    list[int] | None, typer.Option("--load", min=0, max=3, help="Only this CWRU load, in HP. Repeatable.")
]
RecipeName = Annotated[str, typer.Option("--recipe", help="ours, or paper for that of the network's paper.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Training steps; by default the recipe's.")]
Image = Annotated[str | None, typer.Option(help="An image network's input, as HEIGHTxWIDTH.")]
Imagenet = Annotated[
    Path | None, typer.Option(help="A folder with timm's model.safetensors, in place of a download.")
]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
FRONT_ENDS = "An image network's: sharp-morlet, morlet, symlet, coiflet or reshape."
MAX_BATCH = 4096


def image_options(front_end: str | None, image: str | None) -> dict[str, Any]:
    options: dict[str, Any] = {"front_end": front_end} if front_end else {}
    if image:
        if not re.fullmatch(r"[0-9]{1,4}x[0-9]{1,4}", image):
            raise InputError(f"--image {image}: give a height and a width, such as 260x260")
        options["image"] = [int(side) for side in image.split("x")]
    return options


def snr_of(text: str) -> float | None:
    if text == "clean":
        return None
    if not re.fullmatch(r"[-+]?[0-9]{1,2}(\.[0-9]+)?", text):
        raise InputError(f"--snr {text}: give decibels between -99 and 99, or `clean`")
    return float(text)
