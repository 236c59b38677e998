import math
import sys
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from models.base.errors import InputError
from monitor.cli.commands.run import ConfigOption


def record(
    label: Annotated[
        str, Argument(help="The bearings' condition, such as healthy. It names the class's folder.")
    ],
    config: ConfigOption,
    out: Annotated[Path, Option(help="Gets a folder per class, as `train` takes it.")] = Path("recordings"),
    sensor: Annotated[
        list[str] | None,
        Option(
            help="MACHINE/BEARING or MACHINE/BEARING/AXIS, with * for any; may be repeated. By default, all."
        ),
    ] = None,
    seconds: Annotated[float, Option(min=0, help="How long to listen; 0 is until Ctrl-C.")] = 60,
) -> None:
    """Save live signal under a label, for training."""
    from monitor.cli.tools.recorder import Recorder
    from monitor.cli.tools.tap import Tap
    from monitor.config.loading import load_config
    from monitor.mqtt.link import Link
    from monitor.system.signals import stop_on_signal

    if not label or label.startswith(".") or not label.isprintable() or {*label} & {"/", "\\"}:
        raise InputError(f"the label {label!r} can't name a folder; use a word such as healthy or outer")
    settings, folder, wanted = load_config(config), out / label, sensor or ["*"]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"--out: {folder}: {error.strerror}; choose a folder that you can write to"
        ) from None
    tap, recorder = Tap(settings), Recorder(folder)
    try:
        with stop_on_signal() as stop, Link(settings.mqtt, tap.intake.filters) as link, closing(recorder):
            print(f"recording into {folder}; Ctrl-C stops and saves", file=sys.stderr)
            for heard, (piece, joins) in tap.pieces(link, stop, seconds or math.inf):
                names = str(heard), f"{heard.machine}/{heard.bearing}"
                if any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in wanted):
                    recorder.add(heard, piece, joins, tap.sensors[heard].source.unit_known)
    finally:
        for path, length_s in recorder.saved:
            print(f"{path}: {length_s:.2f} s")
        if not any(folder.iterdir()):
            folder.rmdir()  # `train` would refuse an empty class
    if recorder.dropped:
        print(f"left out {recorder.dropped} samples, in runs too short or beside NaN", file=sys.stderr)
    if not recorder.saved:
        others = ", ".join(map(str, list(tap.sensors)[:10])) or "no sensor"
        print(f"error: nothing was recorded; heard {others}; `check --listen` shows why", file=sys.stderr)
        raise Exit(1)
