import math
from pathlib import Path
from typing import Annotated

import typer


def demo(
    files: Annotated[list[Path] | None, typer.Argument(help="CWRU files to replay instead.")] = None,
    seconds: Annotated[
        float, typer.Option(min=0, help="Stop after this long.", show_default=False)
    ] = math.inf,
    model: Annotated[str, typer.Option(help="mcfcnn, attention-efficientnet, or a folder.")] = "mcfcnn",
) -> None:
    """Watch a small simulated plant, in which one bearing fails. Needs no server, data or network."""
    from monitor.cli.demo.session import run_demo

    run_demo(files or [], seconds, model)
