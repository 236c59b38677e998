"""The command line. Exit codes: 0 done, 1 failed, 2 bad usage, config or input."""

import importlib
import sys

import typer

from models.base.errors import InputError
from monitor.cli.commands import operate

COMMANDS = ["run", "check", "demo", "replay", "analyze", "download", "record", "train", "evaluate", "bench"]
OPERATIONS = ["status", "acknowledge", "shelve", "unshelve", "reset", "forget"]  # on a running daemon


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Bearing fault monitoring: MQTT in, verdicts and alerts out.")(lambda: None)
    for name in COMMANDS:
        app.command()(getattr(importlib.import_module(f"monitor.cli.commands.{name}"), name))
    for name in OPERATIONS:
        app.command(rich_help_panel="On a running daemon")(getattr(operate, name))
    return app


def main() -> None:
    try:
        build_app()()
    except (InputError, OSError) as error:
        print("error:", str(error).replace("\n", "\nerror: "), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
